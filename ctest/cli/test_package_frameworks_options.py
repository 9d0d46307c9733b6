"""Failures and limits in `opvet.check`, and its options `strict`, `fixed` and `domains`."""

import ast
import inspect
from dataclasses import fields

import opvet as package
import pytest
from checking import checks_in, error_of, failure_of, passes
from opvet._cases.options import Keywords, Options

torch = pytest.importorskip("torch")

torch.manual_seed(0)
X = torch.randn(4, 6)
TABLE = torch.randn(9, 2).t()[0]
SMALL = {"cases": 16, "max_entries": 500}


def doubled(x):
    return x + x


def contiguous_only(x):
    assert x.is_contiguous(), "x must be contiguous"
    return 2 * x


def kinds_of(findings):
    return [finding.result["kind"] for finding in findings]


def recording(function, calls):
    def kernel(*args):
        calls.append([one.clone() if torch.is_tensor(one) else one for one in args])
        return function(*args)

    return kernel


def test_each_option_has_a_type_a_default_and_a_line_of_help():
    names = [field.name for field in fields(Options)]
    assert list(Keywords.__annotations__) == names
    assert [name for name in names if f"\n{name}: " not in inspect.getdoc(package.check)] == []


def test_a_limit_is_reported_with_arguments_that_show_it_and_fails_under_strict():
    report = package.check(contiguous_only, doubled, (X,), **SMALL)
    assert (kinds_of(report.findings), set(kinds_of(report.limits))) == ([], {"refused"})
    with pytest.raises(AssertionError, match="must be contiguous"):
        contiguous_only(*report.limits[0].args)
    strict = failure_of(contiguous_only, doubled, (X,), strict=True, **SMALL).report
    assert (set(kinds_of(strict.findings)), strict.limits) == ({"refused"}, [])


def test_a_limit_on_the_given_arguments_is_a_verdict():
    class Doubling(torch.autograd.Function):
        forward = staticmethod(lambda context, x: contiguous_only(x))
        backward = staticmethod(lambda context, d_out: d_out.mul_(2))

    arguments = (Doubling.apply, doubled, (X.clone().requires_grad_(),))
    assert kinds_of(package.check(*arguments, cases=0).limits) == ["overwrites"]
    assert set(kinds_of(package.check(*arguments, **SMALL).limits)) == {"overwrites", "refused"}


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (lambda x: None, "it returned nothing, and the reference returns out.0"),
        (lambda x: (x, "sum", x), "it returned out.0, out.2"),
        (lambda x: (x, "mean"), "it returned 'mean' as out.1"),
        (lambda x: (x.to("meta"), "sum"), "out.0 cannot be read"),
    ],
)
def test_a_malformed_result_of_a_variant_is_no_refusal(slip, complaint):
    def kernel(x):
        return (2 * x, "sum") if x.numel() < 40 else slip(2 * x)

    failure = failure_of(kernel, lambda x: (x + x, "sum"), (X,), **SMALL)
    assert complaint in str(failure) and kinds_of(failure.report.findings)[0] == "wrong"


def test_a_reference_that_returns_other_things_refuses_the_variant():
    report = package.check(lambda x: 2 * x, lambda x: x + x if x.numel() < 40 else None, (X,), **SMALL)
    assert not report.limits


def test_a_state_that_is_updated_is_never_a_broadcast_view():
    strides = []

    def kernel(x, state):
        strides.extend(stride for stride, length in zip(state.stride(), state.shape) if length > 1 and state.numel())
        return 2 * x + 0 * state.zero_()

    package.check(kernel, lambda x, state: x + x, (X, X.clone()), mutates=["state"], cases=40, max_entries=500)
    assert len(set(strides)) > 3 and 0 not in strides


@pytest.mark.parametrize("fixed", [[1], [-1], ["book"], ["book.table"]])
def test_a_fixed_tensor_keeps_its_entries_and_strides(fixed):
    shapes = set()

    def kernel(x, book):
        shapes.add(x.shape)
        is_kept = book["table"].stride() == TABLE.stride() and torch.equal(book["table"], TABLE)
        return x * book["table"][3] + (not is_kept)

    arguments = (kernel, lambda x, book: book["table"][3] * x, (X, {"table": TABLE}))
    assert not package.check(*arguments, fixed=fixed, **SMALL).limits
    assert len(shapes) > 3


@pytest.mark.parametrize("cases", [0, 16])
def test_a_kernel_may_have_its_fixed_argument_built_in(cases):
    arguments = (lambda x, table: x * TABLE[3], lambda x, table: table[3] * x, (X, TABLE))
    package.check(*arguments, fixed=["table"], cases=cases, max_entries=500)


@pytest.mark.parametrize("cases", [0, 16])
def test_no_guard_leaves_a_domain(cases):
    arguments = (lambda x: 2 * x.clamp(1, 2), doubled, (1 + X.abs().clamp(max=1),))
    package.check(*arguments, domains={0: (1, 2)}, contract={"finite": True}, cases=cases, max_entries=500)


def test_a_finding_has_a_fixed_tensor_as_it_was_given():
    arguments = (lambda x, table: x * table[3] * (x.numel() < 40), lambda x, table: x * table[3], (X, TABLE))
    table = failure_of(*arguments, fixed=["table"], **SMALL).report.findings[0].args[1]
    assert torch.equal(table, TABLE) and table.stride() == TABLE.stride()


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"fixed": ["n"]}, {5}),
        ({"domains": {"n": (4, 6)}}, {4, 5, 6}),
        ({"domains": {1: (3.5, None)}}, {4, 5, 6, 10}),
        ({"domains": {"n": (4, None)}, "contract": {"attrs": {"n": [3, 5, 9]}}}, {5, 9}),
    ],
)
def test_an_integer_takes_only_the_values_that_it_may(options, values):
    calls = []
    package.check(recording(torch.mul, calls), lambda x, n: n * x, (X, 5), cases=40, max_entries=500, **options)
    assert {n for _, n in calls} == values


def test_the_advice_can_be_passed_beside_the_options_that_it_was_made_with():
    arguments = (lambda x, n: n * x.nan_to_num(), lambda x, n: x * n, (X, 5))
    advice = package.check(*arguments, fixed=["n"], cases=40, max_entries=500).limits[-1].result["advice"]
    name, _, value = advice.partition("=")
    advised = package.check(*arguments, fixed=["n"], cases=40, max_entries=500, **{name: ast.literal_eval(value)})
    assert "nonfinite" not in kinds_of(advised.limits)


def test_a_domain_narrows_the_values():
    arguments = (lambda x: 2 * x.clamp(-5, 7), doubled, (X,))
    failure_of(*arguments, **SMALL)
    package.check(*arguments, domains={0: (-5, 7)}, contract={"finite": True}, strict=True, **SMALL)


def test_a_domain_widens_the_values_that_would_be_inferred():
    arguments = (lambda x: 2 * x.abs(), doubled, (X.abs(),))
    failure = failure_of(*arguments, domains={"x": (None, None)}, **SMALL)
    assert failure.report.findings[0].args[0].min() < 0
    package.check(*arguments, domains={"x": (0, None)}, **SMALL)


def test_a_domain_ends_where_the_dtype_rounds_it_and_an_absent_argument_is_inside():
    arguments = (X.bfloat16().clamp(max=0.1), None, 0.5)
    domains = {"x": (None, 0.1), "bias": (0, 1), "rate": (0, 1)}
    package.check(lambda x, *_: -x, lambda x, bias, rate: -x, arguments, domains=domains, cases=0)


@pytest.mark.parametrize("weight", ["0.weight", "self.0.weight"])
def test_the_parameters_of_a_module_may_be_fixed_or_bounded(weight):
    reference, candidate = (torch.nn.Sequential(torch.nn.Linear(6, 3)).requires_grad_(False) for _ in range(2))
    reference[0].bias.fill_(0.25)
    seen = []
    candidate[0].register_forward_pre_hook(lambda layer, _: seen.append((layer.weight.clone(), layer.bias.clone())))
    options = {"fixed": [weight], "domains": {"0.bias": (0.25, 0.5)}, "contract": {"finite": True}}
    package.check_module(candidate, reference, (X,), **options, **SMALL)
    biases = torch.cat([bias for _, bias in seen])
    assert all(torch.equal(one, reference[0].weight) for one, _ in seen)
    assert 0.25 == biases.min() < biases.max() <= 0.5
    complaint = error_of(candidate, reference, (X,), check=package.check_module, fixed=["weight"])
    assert "no argument or parameter 'weight'; they are input, 0.weight, 0.bias" in complaint


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"stric": True}, "there is no option 'stric'; did you mean 'strict'?"),
        ({"strict": "no"}, "strict must be True or False, not 'no'"),
        ({"fixed": "x"}, "fixed is a list; write ['x']"),
        ({"fixed": ["y"]}, "fixed: there is no argument 'y'; they are x, n, mode"),
        ({"fixed": [3]}, "fixed: there is no argument 3"),
        ({"domains": [(0, 1)]}, "domains is a dict by position or name"),
        ({"domains": {"y": (0, 1)}}, "domains: there is no argument 'y'"),
        ({"domains": {0: 1}}, "domains: 0 needs (low, high)"),
        ({"domains": {0: (0, float("nan"))}}, "domains: 0 needs (low, high)"),
        ({"domains": {0: (2, 1)}}, "the low end 2, which is over its high end 1"),
        ({"domains": {0: (0, None)}}, "domains: x holds -1.0, which is outside [0, inf]"),
        ({"domains": {"n": (None, 4)}}, "domains: n holds 5, which is outside [-inf, 4]"),
        ({"domains": {"mode": (0, 1)}}, "the argument 'mode' holds no plain tensor and no number"),
        ({"fixed": ["n"], "contract": {"attrs": 5}}, "attrs"),
    ],
)
def test_a_bad_option_gets_an_error_that_names_it(options, complaint):
    def reference(x, n, mode):
        return n * x

    assert complaint in error_of(reference, reference, (torch.tensor([2.0, -1.0]), 5, "fast"), **options)


def test_a_hessian_has_the_blocks_of_the_cotangent():
    class Shift(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, bias, bug):
            ctx.bug = bug
            return x + bias

        @staticmethod
        def backward(ctx, cotangent):
            return cotangent, Total.apply(cotangent, ctx.bug), None

    class Total(torch.autograd.Function):
        @staticmethod
        def forward(ctx, rows, bug):
            ctx.shape, ctx.factor = rows.shape, 0.5 if bug else 1
            return rows.sum(0)

        @staticmethod
        def backward(ctx, cotangent):
            return ctx.factor * cotangent.expand(ctx.shape), None

    arguments = torch.randn(3, 4, requires_grad=True), torch.randn(4, requires_grad=True)
    report = passes(
        lambda x, bias: Shift.apply(x, bias, False), lambda x, bias: x + bias, arguments, checks=["hessian"]
    )
    assert ("hessian", "bias/d_out") in checks_in(report)
    found = failure_of(
        lambda x, bias: Shift.apply(x, bias, True), lambda x, bias: x + bias, arguments, checks=["hessian"]
    )
    assert "hessian bias/d_out" in str(found)
