"""Whatever a plain comparison of the caller's own PyTorch call would show, `opvet.check` shows too."""

import contextlib
import dataclasses
import random
import warnings

import numpy as np
import opvet as package
import pytest
from checking import checks_in, error_of, failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional
torch.manual_seed(0)
X, W = torch.randn(4, 24), torch.randn(24)


def trained(tensor):
    return tensor.clone().requires_grad_()


@contextlib.contextmanager
def setting(get, put, value):
    earlier = get()
    put(value)
    try:
        yield
    finally:
        put(earlier)


def attribute(owner, name, value):
    return setting(lambda: getattr(owner, name), lambda new: setattr(owner, name, new), value)


def is_patched():
    return not torch.nn.SiLU()(torch.ones(1, device="cpu")).item() < 1


# Each is a state that the caller may be in, and how a kernel sees it.
STATES = {
    "no_grad": (torch.no_grad, lambda: not torch.is_grad_enabled()),
    "inference": (torch.inference_mode, torch.is_inference_mode_enabled),
    "autocast": (lambda: torch.autocast("cpu"), lambda: torch.is_autocast_enabled("cpu")),
    "default device": (lambda: torch.device("meta"), lambda: torch.empty(1).is_meta),
    "float64": (
        lambda: setting(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
        lambda: torch.empty(1).itemsize == 8,
    ),
    "tf32": (
        lambda: attribute(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: torch.backends.cuda.matmul.allow_tf32,
    ),
    "no mkldnn": (
        lambda: attribute(torch.backends.mkldnn, "enabled", False),
        lambda: not torch.backends.mkldnn.enabled,
    ),
    "math attention": (
        lambda: torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
        lambda: not torch.backends.cuda.flash_sdp_enabled(),
    ),
    "threads": (lambda: setting(torch.get_num_threads, torch.set_num_threads, 3), lambda: torch.get_num_threads() == 3),
    "patch": (lambda: attribute(torch.nn.SiLU, "forward", lambda self, x: 2 * x), is_patched),
}


def tagged(tensor):
    tensor = tensor.clone()
    tensor.is_packed = True
    return tensor


# Each is a way to pass two arguments, and how a kernel sees it.
ARGUMENTS = {
    "trained": (lambda a, b: (trained(a), b), lambda x, y: x.requires_grad),
    "no leaf": (lambda a, b: (trained(a) * 1, b), lambda x, y: not x.is_leaf),
    "parameter": (lambda a, b: (a, torch.nn.Parameter(b)), lambda x, y: isinstance(y, torch.nn.Parameter)),
    "attribute": (lambda a, b: (a, tagged(b)), lambda x, y: hasattr(y, "is_packed")),
    "transposed": (lambda a, b: (a.t().contiguous().t(), b), lambda x, y: x.stride(0) == 1),
    "offset": (lambda a, b: (torch.cat([a] * 3)[-len(a) :], b), lambda x, y: x.storage_offset() > 0),
    "expanded": (lambda a, b: (a, b[:1].expand_as(a)), lambda x, y: y.stride(0) == 0),
    "same": (lambda a, b: (a, a), lambda x, y: x is y),
    "its transpose": (lambda a, b: (a, a.t()), lambda x, y: x.data_ptr() == y.data_ptr()),
    "halves": (lambda a, b: torch.cat([a, b], 1).chunk(2, 1), lambda x, y: y.data_ptr() - x.data_ptr() == 4 * len(x)),
    "inference tensor": (lambda a, b: (torch.inference_mode()(a.clone)(), b.detach()), lambda x, y: x.is_inference()),
}
FAULTS = [
    lambda out: 2 * out,
    lambda out: 0 * out,
    lambda out: out + 1,
    lambda out: out.roll(1, 0),
    lambda out: out[5000],
]


def plain_comparison_rejects(kernel, reference, args):
    try:
        got = kernel(*args)
    except IndexError:
        return True
    expected = reference(*(arg.double() for arg in args))
    return bool((got - expected).norm() > 0.1 * expected.norm())


@pytest.mark.parametrize("seed", range(6))
def test_a_kernel_that_depends_on_the_callers_state_gets_the_verdict_of_a_plain_comparison(seed):
    draw, outcomes = random.Random(seed), set()
    for _ in range(20):
        states, way = draw.sample(sorted(STATES), draw.randint(0, 3)), draw.choice(sorted(ARGUMENTS))
        # Mostly it looks at what is there, and it is wrong either where that holds or where it does not.
        seen = draw.choice([*states, way, draw.choice(sorted({**STATES, **ARGUMENTS}))])
        is_wrong_where, fault = draw.random() < 0.5, draw.choice(FAULTS)

        def kernel(x, y, seen=seen, is_wrong_where=is_wrong_where, fault=fault):
            holds = STATES[seen][1]() if seen in STATES else ARGUMENTS[seen][1](x, y)
            return fault(x.tanh() * y + x) if holds == is_wrong_where else x.tanh() * y + x

        def reference(x, y):
            return x + y * x.tanh()

        generator = torch.Generator().manual_seed(draw.getrandbits(32))
        args = ARGUMENTS[way][0](*torch.randn(2, 8, 8, generator=generator).unbind())
        args = args if seen != "halves" or way == "halves" else (args[0], args[1].clone())
        with contextlib.ExitStack() as stack:
            for state in states:
                stack.enter_context(STATES[state][0]())
            is_rejected = plain_comparison_rejects(kernel, reference, args)
            try:
                has_passed = bool(passes(kernel, reference, args))
            except package.Mismatch:
                has_passed = False
        assert has_passed != is_rejected, (states, way, seen, is_wrong_where)
        outcomes.add(has_passed)
    assert outcomes == {True, False}


def test_the_check_leaves_the_callers_state_as_it_was():
    norm, total, generator = torch.nn.BatchNorm1d(24), torch.zeros(()), torch.Generator().manual_seed(1)
    x, cache = trained(X), torch.zeros(4, 24)

    def step(x, cache, generator):
        total.add_(random.random() + np.random.rand())
        cache.copy_(x.detach())
        return F.dropout(norm(x), 0.5) + torch.rand((), generator=generator)

    def state():
        backends = torch.backends
        return repr([
            norm.state_dict(), total, x, x.grad, x._version, cache, generator.get_state().tolist(),
            torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist(), warnings.filters,
            torch.is_grad_enabled(), backends.cudnn.enabled, backends.mkldnn.enabled, torch.get_float32_matmul_precision(),
        ])  # fmt: skip

    with STATES["tf32"][0]():
        passes(torch.sin, torch.sin, (x,))  # a first import may add filters
        before = state()
        passes(step, step, (x, cache, generator), cases=3, contract={"finite": True, "max_abs": 100})
        assert state() == before


def softmax_with(training, inference=1):
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(p := x.softmax(-1))
            return p * (training if context.needs_input_grad[0] else inference)

        @staticmethod
        def backward(context, d_out):
            (p,) = context.saved_tensors
            return p * (d_out - (d_out * p).sum(-1, keepdim=True))

    return Softmax.apply, lambda x: x.softmax(-1), (trained(X),)


def test_the_paths_of_training_and_of_inference_are_both_judged():
    assert len(passes(*softmax_with(1), cases=2).results) == 3
    assert "output out" in str(failure_of(*softmax_with(2), checks=["output"]))
    assert "without gradients" in str(failure_of(*softmax_with(1, 2), cases=2))


def test_a_gradient_that_vanishes_in_a_variant_fails():
    def kernel(x):
        return x.sin() if x.shape[-1] <= 32 else x.detach().sin()

    assert "is over 32" in str(failure_of(kernel, torch.sin, (trained(X),), cases=12))
    assert len(failure_of(lambda x: x.detach().sin(), torch.sin, (trained(X),), cases=5).report.findings) == 1


@pytest.mark.parametrize("name", ["d_out", "out"])
def test_a_cotangent_that_the_backward_overwrites_can_be_named(name):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(context, d_out):
            return d_out.mul_(2 * context.saved_tensors[0])

    assert "changed its input d_out" in str(failure_of(Square.apply, torch.square, (trained(X),), strict=True))
    passes(Square.apply, torch.square, (trained(X),), mutates=[name], strict=True)


def test_one_tensor_as_input_and_output_stays_one():
    def clears_first(x, out):
        out.zero_().add_(2 * x)

    def reference(x, out):
        out.copy_(2 * x)

    passes(clears_first, reference, (X, X.clone()), cases=3)
    passes(reference, reference, (X, X.detach()), cases=3)
    failure_of(clears_first, reference, (X, X))
    assert "shares some entries with x" in error_of(reference, reference, (X[1:], X[:-1]))
    passes(reference, reference, X.chunk(2, 1))


def test_arguments_that_are_one_tensor_vary_apart():
    passes(lambda x, y: x * x, torch.mul, (X, X))
    failure_of(lambda x, y: x * x, torch.mul, (X, X), cases=3)


def test_an_optimiser_gets_its_leaf_and_its_gradient():
    def step(rate):
        return lambda parameter: torch.optim.SGD([parameter], lr=rate).step()

    parameter = torch.nn.Parameter(X.clone())
    parameter.grad = X.cos()
    reference = torch.no_grad()(lambda parameter: parameter.sub_(0.1 * parameter.grad) is None or None)
    assert checks_in(passes(step(0.1), reference, (parameter,))) == {("output", "parameter.updated")}
    failure_of(step(0.11), reference, (parameter,))


@dataclasses.dataclass(frozen=True)
class Scaled:
    values: torch.Tensor
    width: int
    layout: torch.layout = torch.strided


class Cache:
    __slots__ = ("keys", "steps")

    def __init__(self):
        self.keys, self.steps = [], 0


def test_arguments_and_results_may_be_objects():
    def reference(x, scaled):
        return Scaled(x * scaled.values, scaled.width)

    def kernel(x, scaled, rows=1000, **fields):
        return dataclasses.replace(
            scaled, values=(x * scaled.values).view(-1, scaled.width)[:rows].view_as(x), **fields
        )

    args = (X, Scaled(trained(W), 24))
    report = passes(lambda x, scaled: kernel(x, scaled, 10**9), reference, args, cases=10)
    assert ("grad", "scaled.values") in checks_in(report) and is_traced(report)
    assert "out.width" in str(failure_of(lambda x, scaled: kernel(x, scaled, width=3), reference, args))
    assert "out.layout" in str(
        failure_of(lambda x, scaled: kernel(x, scaled, layout=torch.sparse_coo), reference, args)
    )
    finding = failure_of(
        lambda x, scaled: reference(x * (len(x) < 9), scaled), reference, args, cases=12
    ).report.findings[0]
    assert type(finding.args[1]) is Scaled and finding.args[1].values is not args[1].values


def test_what_the_reference_puts_into_an_object_is_compared():
    def append(x, cache, factor=2, steps=1):
        cache.keys.append(factor * x)
        cache.steps += steps
        return torch.cat(cache.keys)

    cache = Cache()
    passes(append, append, (X, cache), cases=3)
    assert "cache.steps.updated" in str(failure_of(lambda x, cache: append(x, cache, steps=0), append, (X, cache)))
    assert "cache.keys.0.updated" in str(failure_of(lambda x, cache: 2 * x, append, (X, cache)))
    assert (cache.keys, cache.steps) == ([], 0)


def test_a_module_may_be_an_argument():
    linear = torch.nn.Linear(24, 5)
    report = passes(
        lambda x, layer: F.linear(x, layer.weight, layer.bias), lambda x, layer: layer(x), (X, linear), cases=4
    )
    assert ("grad", "layer.bias") in checks_in(report)
    failure_of(lambda x, layer: F.linear(x, layer.weight, layer.bias.detach()), lambda x, layer: layer(x), (X, linear))


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        (lambda x: x.sum().view(1), "has the shape [1]"),
        (lambda x: x.sum().to_sparse(), "has the layout torch.sparse_coo"),
    ],
)
def test_a_result_has_the_form_of_the_references(kernel, complaint):
    assert complaint in str(failure_of(kernel, torch.sum, (X,)))


class Wrapped(torch.Tensor):
    def __new__(cls, inner):
        return torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)

    def __init__(self, inner):
        self.inner = inner

    @classmethod
    def __torch_dispatch__(cls, op, types, args, kwargs=None):
        raise NotImplementedError(op)


def test_a_subclass_that_opvet_cannot_read_is_passed_as_it_is():
    passes(lambda x, w: w.inner * x, lambda x, w: x * w.inner, (X, Wrapped(W)))
    failure_of(lambda x, w: w.inner * x * 1.001, lambda x, w: x * w.inner, (X, Wrapped(W)))


@pytest.mark.parametrize(
    ("kernel", "reference", "args", "complaint"),
    [
        (torch.clone, lambda x: x.view(torch.bits8), (X,), "the reference's out has the dtype bits8"),
        (Wrapped, torch.clone, (X,), "out is a Wrapped, whose entries opvet cannot read"),
        (Wrapped, Wrapped, (X,), "out is a Wrapped"),
        (torch.mul, torch.mul, (X, Wrapped(W).requires_grad_()), "whose entries and gradient opvet cannot read"),
        (torch.neg, torch.neg, (X.to_sparse(),), "has the layout torch.sparse_coo"),
        (torch.neg, torch.neg, (X.to("meta"),), "is on the device meta"),
    ],
)
def test_what_opvet_cannot_judge_is_an_error(kernel, reference, args, complaint):
    assert complaint in error_of(kernel, reference, args, cases=3)


@pytest.mark.parametrize("rows", [4, 90_000], ids=["whole", "in tiles"])
def test_a_kept_result_is_stale(rows):
    kept = {}
    failure = failure_of(lambda x: kept.setdefault(x.shape, x.tanh()).clone(), torch.tanh, (torch.randn(rows, 24),))
    assert "stale" in str(failure)


def test_a_kept_weight_is_stale_and_a_precondition_is_not():
    kept = {}
    assert "smaller w" in str(failure_of(lambda x, w: x * kept.setdefault(0, w.clone()), lambda x, w: x * w, (X, W)))
    passes(lambda p: 1 - p[:, 1:].sum(1), lambda p: p[:, 0] * 1.0 + (p.sum(1) - p.sum(1)), (torch.full((4, 4), 0.25),))
    passes(lambda x: x / x.abs().max(), lambda x: x / x.abs().max().item(), (X,))


def test_the_reference_runs_without_tf32_and_the_kernel_with_it():
    def rounding_as_a_gpu(x, w):
        if torch.backends.cuda.matmul.allow_tf32 and x.dtype == torch.float32:
            x = ((x.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)
        return x @ w

    with STATES["tf32"][0]():
        assert is_traced(passes(lambda x, w: (x * w).sum(1), rounding_as_a_gpu, (X, W)))
        failure_of(rounding_as_a_gpu, torch.matmul, (X, W))


def test_flags_may_be_frozen_as_in_pytorchs_own_tests():
    with attribute(getattr(torch.backends, "m", torch.backends), "__allow_nonbracketed_mutation_flag", False):
        assert is_traced(passes(torch.tanh, torch.tanh, (X,), cases=2))


def test_a_device_without_views_gets_verdicts():
    with contextlib.suppress(RuntimeError):
        pytest.importorskip("torch._lazy.ts_backend").init()
    devices = set()

    def kernel(x, w, slip=0):
        devices.add((x.device.type, w.device.type))
        return x.tanh() * (w + slip)

    args = (X.to("lazy"), torch.tensor(0.5))
    assert is_traced(passes(kernel, lambda x, w: w * x.tanh(), args, cases=3, contract={"finite": True}))
    assert devices == {("lazy", "cpu")}
    failure_of(lambda x, w: kernel(x, w, 1e-4), lambda x, w: w * x.tanh(), args)
    assert "has the device cpu" in str(failure_of(lambda x, w: kernel(x, w).cpu(), lambda x, w: w * x.tanh(), args))


def test_a_fork_has_the_callers_state_too():
    x = torch.randn(300, 300)
    x @ x  # so that the pool of threads has started
    with torch.no_grad():
        passes(lambda x: x @ x * (not torch.is_grad_enabled()), lambda x: x @ x, (x,), isolate=True)
    passes(*softmax_with(1), isolate=True, cases=2)
    failure_of(*softmax_with(2), isolate=True)
    with attribute(torch.cuda, "is_initialized", lambda: True):
        assert "cannot use a GPU" in error_of(torch.neg, torch.neg, (X,), isolate=True)


def test_a_traced_check_makes_only_the_calls_of_its_guards():
    calls = []

    def kernel(x):
        calls.append(x.shape)
        return x.exp()

    passes(kernel, torch.exp, (torch.randn(3, 5, requires_grad=True),))
    forwards, backwards = 5, 6
    assert len(calls) == forwards + backwards
