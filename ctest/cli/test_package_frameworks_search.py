"""Everything in the example of `opvet.check` varies, and its search goes by the code. Each fault hides on the example."""

import functools
import inspect

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional

CASES = 24


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def needs_of(kernel, reference, arguments, cases=CASES, **options):
    """The first finding of the faulty kernel, and its conditions. Its twin passes."""
    faulty, twin = (functools.partial(kernel, bug=bug) for bug in (True, False))
    passes(faulty, reference, arguments, **options)
    assert not passes(twin, reference, arguments, cases=cases, **options).findings
    found = failure_of(faulty, reference, arguments, cases=cases, **options).report.findings[0]
    return found, "; ".join(found.result.get("needs", []))


def unreached(*arguments, cases=8, **options):
    return passes(*arguments, cases=cases, **options).json.get("never_reached", [])


def cap(x, limit):
    return limit * torch.tanh(x / limit) if limit > 0 else x + 0


def test_a_real_that_is_zero_varies():
    found, needs = needs_of(lambda x, limit, bug: cap(x, limit / (1 + bug)), cap, (torch.randn(4, 9), 0.0))
    assert needs.startswith("limit is") and type(found.args[1]) is float and found.args[1] > 0


def test_fixed_and_domains_bound_a_real():
    def kernel(x, limit):
        return cap(x, min(limit, 2.0))

    arguments = torch.randn(4, 9), 1.5
    failure_of(kernel, cap, arguments, cases=CASES)
    passes(kernel, cap, arguments, cases=CASES, fixed=["limit"])
    passes(kernel, cap, arguments, cases=CASES, domains={"limit": (0, 2)})


def test_a_flag_that_is_left_at_its_default_varies():
    def reference(x, reverse=False):
        return x.flip(-1).cumsum(-1).flip(-1) if reverse else x.cumsum(-1)

    def kernel(x, reverse=False, *, bug):
        return reference(x, reverse and not bug)

    found, needs = needs_of(kernel, reference, (torch.randn(4, 9),))
    assert "reverse is true" in needs and found.kwargs == {"reverse": True}
    passes(functools.partial(kernel, bug=True), reference, (torch.randn(4, 9),), cases=8, fixed=["reverse"])


def test_a_word_takes_those_that_the_reference_compares_it_with():
    def reference(x, mode):
        return x.amax(-1) if mode == "top" else x.sum(-1)

    _, needs = needs_of(lambda x, mode, bug: reference(x, "" if bug else mode), reference, (torch.randn(4, 9), "sum"))
    assert 'mode is "top"' in needs


def test_a_rate_of_dropout_stays_off():
    def kernel(x, p=0.0, training=False):
        return x * (torch.rand(x.shape[::-1]).permute(*range(x.ndim)[::-1]) >= p * training) / (1 - p * training or 1)

    passes(kernel, lambda x, p=0.0, training=False: F.dropout(x, p, training), (torch.randn(4, 9),), cases=CASES)


def test_a_flag_for_working_in_place_stays():
    assert "inplace other than False" in unreached(F.relu, F.relu, (torch.randn(4, 9),), cases=CASES)


def test_a_value_that_the_kernel_refuses_is_told_and_no_limit():
    def kernel(x, negate=False):
        assert not negate
        return x + 0

    report = passes(kernel, lambda x, negate=False: -x if negate else x + 0, (torch.randn(4, 9),), cases=8, strict=True)
    assert "negate=true, which the kernel refuses" in report.json["never_reached"]


def test_an_optional_tensor_comes_and_goes():
    def reference(x, weight, bias=None):
        return F.linear(x, weight, bias)

    def without_bias(x, weight, bias=None, *, bug):
        return F.linear(x, weight, None if bug else bias)

    def with_stale_bias(x, weight, bias=None, *, bug):
        return F.linear(x, weight, bias) + (bug and bias is None)

    x, weight = torch.randn(4, 9), torch.randn(5, 9)
    assert needs_of(without_bias, reference, (x, weight))[0].kwargs["bias"].ndim == 1
    assert needs_of(with_stale_bias, reference, (x, weight, torch.randn(5)))[0].args[2] is None


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, fault):
        ctx.save_for_backward(x, y)
        ctx.fault = fault
        return x * y

    @staticmethod
    def backward(ctx, d_out):
        x, y = ctx.saved_tensors
        is_lost = ctx.fault == "always" or (ctx.fault == "alone" and not ctx.needs_input_grad[0])
        return d_out * y, None if is_lost else d_out * x, None


@pytest.mark.parametrize(
    ("fault", "need"), [("always", "y.requires_grad is true"), ("alone", "x.requires_grad is false")]
)
def test_which_tensors_require_a_gradient_varies(fault, need):
    def reference(x, y):
        assert x.shape == y.shape
        return x * y

    arguments = torch.randn(4, 9, requires_grad=True), torch.randn(4, 9, requires_grad=fault == "alone")
    found, needs = needs_of(lambda x, y, bug: Product.apply(x, y, bug and fault), reference, arguments)
    assert need in needs and found.args[1].requires_grad


def test_a_table_of_cosines_needs_no_gradient():
    arguments = torch.randn(4, 9, requires_grad=True), torch.randn(4, 9)
    assert "a gradient by cos" in unreached(
        lambda x, cos: Product.apply(x, cos, "always"), lambda x, cos: x * cos, arguments
    )


def test_equal_lengths_part():
    def kernel(a, b, bug):
        return a @ b / (len(a) if bug else len(b))

    _, needs = needs_of(kernel, lambda a, b: a @ b / len(b), (torch.randn(6, 6), torch.randn(6, 6)))
    assert "differ in length" in needs


def test_lengths_stay_equal_where_the_reference_only_fails_to_check_them():
    def apart(x, y):
        return x.sum(-1), y.sum(-1)

    def zipped(x, y):
        return torch.stack([row.sum() * other.sum() for row, other in zip(x, y)])

    def with_one_batch(function):
        return lambda x, y: function(x, y.flatten(1)[torch.arange(len(x)) % len(y)].reshape(len(x), *y.shape[1:]))

    for reference in (apart, zipped):
        report = passes(with_one_batch(reference), reference, (torch.randn(4, 5), torch.randn(4, 7)), cases=8)
        assert "x [N4, N5], y [N4, N7]" in report.text


def test_the_batches_of_inputs_that_never_meet_stay_equal_beside_other_equal_axes():
    def both(q, k):
        return q + 1, k + 1

    assert "q [N2b, N2, N5], k [N2b, N2, N5]" in passes(both, both, tuple(torch.randn(2, 2, 2, 5)), cases=2).text


@pytest.mark.parametrize("shape", [(1, 1, 9), (0, 3, 9)])
def test_axes_of_length_zero_and_one_grow(shape):
    def kernel(x):
        return x[:1, :1].expand(x.shape) + 0

    reference = lambda x: x + 0
    with pytest.raises(AssertionError, match="kind: wrong"):
        passes(kernel, reference, (torch.randn(shape),), cases=CASES)


@pytest.mark.parametrize("make", [torch.zeros, torch.ones])
def test_a_constant_gets_other_values(make):
    needs_of(lambda x, y, bug: x + (y * y if bug else y), lambda x, y: x + y, (torch.randn(4, 9), make(9)))


def test_a_buffer_of_zeros_that_the_reference_overwrites_stays_zero():
    arguments = torch.randn(4, 9), torch.zeros(4, 9)
    assert "out other than 0" in unreached(
        lambda x, out: out.add_(x), lambda x, out: out.copy_(x), arguments, cases=CASES
    )


def test_a_finite_wrong_answer_for_the_other_sign_fails_and_a_nan_is_a_limit():
    x = torch.rand(4, 9) + 0.5
    assert (
        "x holds values of both signs"
        in needs_of(lambda x, bug: x + 0 if bug else x.relu(), lambda x: x.relu(), (x,))[1]
    )
    report = passes(lambda x: x.sqrt() * x.sqrt() * x, lambda x: x * x, (x,), cases=CASES)
    assert "range" in [limit.result["kind"] for limit in report.limits]
    assert "x below 0" in unreached(torch.sqrt, lambda x: x.sqrt(), (x,))


def test_an_index_reaches_the_end_of_its_axis():
    def kernel(table, ids, bug):
        return table[ids.to(torch.int8).long() if bug else ids]

    needs_of(kernel, lambda table, ids: F.embedding(ids, table), (torch.randn(50, 3), torch.randint(20, (7,))))


def test_a_target_equals_the_index_to_ignore():
    def reference(x, target, ignore_index):
        return F.nll_loss(x, target, ignore_index=ignore_index, reduction="sum")

    def kernel(x, target, ignore_index, bug):
        return reference(x, target.clamp(min=0) if bug else target, -100 if bug else ignore_index)

    needs_of(kernel, reference, (torch.randn(7, 50), torch.randint(50, (7,)), -100))


@pytest.mark.parametrize(
    ("dtype", "narrow"), [(torch.int8, lambda x: x.clamp(min=-127)), (torch.int64, torch.Tensor.float)]
)
def test_integers_take_their_whole_range(dtype, narrow):
    x = torch.randint(-20, 20, (4, 9), dtype=dtype)
    needs_of(lambda x, bug: (narrow(x) if bug else x).long().amin(-1), lambda x: x.long().amin(-1), (x,))


def test_packed_codes_and_counts_do_not():
    codes = torch.arange(32, dtype=torch.uint8).view(4, 8).flip(0) * 7 % 16
    assert "x outside 0 to 15" in unreached(lambda x: (x & 15).float(), lambda x: x.float(), (codes,))

    def reference(counts):
        assert counts.numel() == 0 or counts.max() < 1e6
        return torch.arange(len(counts)).repeat_interleave(counts)

    needs_of(
        lambda counts, bug: reference(counts.clamp(max=1024) if bug else counts), reference, (torch.tensor([3, 1, 4]),)
    )


def tuned(x, bug):
    rows, width = x.flatten(1).shape
    if width == 1152 and rows > 37:
        return x * (2 + bug)
    if bug is None:
        return x
    return x + x


def test_the_numbers_of_the_code_become_sizes_and_what_is_left_is_told():
    options = {"shapes": [["N", "D"]], "cases": 50}
    found, _ = needs_of(tuned, lambda x: 2 * x, (torch.randn(6, 20),), **options)
    assert found.args[0].shape[1] == 1152 and "-found-" in found.result["case"]
    lines, first = inspect.getsourcelines(tuned)
    left = unreached(functools.partial(tuned, bug=False), lambda x: 2 * x, (torch.randn(6, 20),), **options)
    assert left == [f"test_package_frameworks_search.py:{first + lines.index('        return x' + chr(10))}"]


def test_a_comparison_that_went_one_way_is_told():
    def reference(x):
        return torch.where(x * x < -1, 0, x)

    assert any(
        phrase.endswith("where its < is true") for phrase in unreached(torch.clone, reference, (torch.randn(9),))
    )


def test_the_largest_size_meets_all_ties():
    def kernel(x, bug):
        count = (x == x.max()).sum()
        return count.clamp(max=65504) if bug else count

    _, needs = needs_of(kernel, lambda x: (x == x.max()).sum(), (torch.randn(45, 3),), cases=50)
    assert "x holds" in needs


def test_offsets_pass_32_bits():
    def kernel(x, bug):
        if x.stride(-1) != 1 or x.numel() == 0:
            return x + 0
        starts = torch.arange(len(x)) * x.stride(0)
        memory = x.as_strided([int(starts[-1]) + x.shape[1]], [1])
        return memory[(starts.int() if bug else starts)[:, None] + torch.arange(x.shape[1])]

    found, needs = needs_of(kernel, lambda x: x + 0, (torch.randn(5, 20),), shapes=[["N", "D"]])
    assert "offsets pass 2^31" in needs and (len(found.args[0]) - 1) * found.args[0].stride(0) >= 2**31


def test_a_variant_that_would_take_all_memory_is_dropped():
    def kernel(x):
        if x.shape[-1] == 4444:
            return x + torch.empty(1 << 36)[0] * 0
        return x + 0

    assert not passes(kernel, lambda x: x + 0, (torch.randn(20),), cases=CASES).limits


def test_a_declared_bound_comes_early():
    def kernel(x):
        return x + (x.shape[-1] == 3000)

    failure_of(kernel, lambda x: x + 0, (torch.randn(4, 9),), shapes=[["N", "D"]], dims={"D": {"max": 3000}}, cases=2)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_cases_do_not_depend_on_the_name_of_the_function(seed):
    def calls_under(name):
        calls = []

        def kernel(x):
            calls.append((x.shape, x.stride(), x.detach().nan_to_num().double().sum().item()))
            return x * 3

        kernel.__name__ = name
        torch.manual_seed(0)
        passes(kernel, lambda x: 3 * x, (torch.randn(4, 9, requires_grad=True),), cases=8, seed=seed)
        return repr(calls)

    assert calls_under("one") == calls_under("another")


def test_a_ranking_of_probabilities_that_underflow_keeps_its_trace():
    logits = torch.tensor([[0, -745.6189, -745.2436, -745.248, -745.248, -744.8748]])
    assert is_traced(passes(lambda x: x.topk(6).indices, lambda x: x.softmax(-1).topk(6).indices, (logits,)))


def test_a_flag_that_makes_both_work_in_place_is_judged_so():
    def reference(x, mutate=False):
        return x.relu_() if mutate else x.relu()

    def kernel(x, mutate=False, *, bug):
        return reference(x, mutate and not bug)

    assert needs_of(kernel, reference, (torch.randn(4, 9),))[0].kwargs == {"mutate": True}


def test_a_variant_in_which_the_reference_writes_an_argument_is_refused():
    def clipped(x, mode="copy"):
        return x.relu_() if mode == "reuse" else x.relu()

    assert "other values of mode" in unreached(clipped, clipped, (torch.randn(4, 9),), cases=CASES)


def test_an_optional_tensor_that_the_kernel_refuses_is_told():
    def kernel(x, weight, bias=None):
        assert bias is None
        return x @ weight.mT

    arguments = torch.randn(4, 9), torch.randn(5, 9)
    phrases = unreached(kernel, lambda x, weight, bias=None: F.linear(x, weight, bias), arguments)
    assert "a tensor as bias, which the kernel refuses" in phrases


def total_and_peak(x, return_peak=False, backend="plain"):
    return (x.sum(-1), x.amax(-1)) if return_peak else x.sum(-1)


def test_a_flag_for_a_further_result_varies():
    def kernel(x, return_peak=False, *, bug):
        return (x.sum(-1), (x.abs() if bug else x).amax(-1)) if return_peak else x.sum(-1)

    assert needs_of(kernel, total_and_peak, (torch.randn(4, 9),))[0].kwargs == {"return_peak": True}


def test_a_kernel_that_returns_other_things_for_that_flag_is_not_blamed():
    def kernel(x, return_peak=False):
        return (x.sum(-1), *x.max(-1)) if return_peak else x.sum(-1)

    assert "return_peak=True, which the kernel refuses" in unreached(kernel, total_and_peak, (torch.randn(4, 9),))


def test_a_word_that_only_the_kernel_reads_varies():
    def kernel(x, backend="plain", *, bug):
        if backend == "tiled":
            return x[..., : -1 if bug else None].sum(-1)
        return x.sum(-1)

    assert needs_of(kernel, total_and_peak, (torch.randn(4, 9),))[0].kwargs == {"backend": "tiled"}


def test_a_slope_gets_both_signs():
    def kernel(x, slope, bug):
        return torch.where(x > 0, x, x * (abs(slope) if bug else slope))

    assert needs_of(kernel, lambda x, slope: F.leaky_relu(x, slope), (torch.randn(4, 9), 0.1))[0].args[1] < 0


class Magnitude(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        ctx.save_for_backward(torch.ones_like(x) if bug else x.sign())
        return x.abs()

    @staticmethod
    def backward(ctx, cotangent):
        return cotangent * ctx.saved_tensors[0], None


def test_a_backward_that_is_right_on_the_example_is_varied_though_nothing_requires_a_gradient():
    found, _ = needs_of(lambda x, bug: Magnitude.apply(x, bug), lambda x: x.abs(), (torch.rand(4, 9) + 1,))
    assert found.args[0].requires_grad and found.args[0].min() < 0


def test_a_backward_that_differs_on_such_an_example_may_do_so_by_design():
    phrases = unreached(lambda x: Magnitude.apply(x, True), lambda x: x.abs(), (torch.randn(4, 9),))
    assert "the kernel's backward, since no argument requires a gradient" in phrases


def test_a_kernel_without_a_backward_of_its_own_owes_no_gradient():
    def kernel(x):
        return torch.where(x.abs() > 5, x.abs().detach(), x.abs())

    assert passes(kernel, lambda x: x.abs(), (torch.randn(4, 9),), cases=CASES)


def add(x, y):
    return x + y


def test_a_kernel_that_broadcasts_must_do_so_along_each_axis():
    def kernel(x, y, bug):
        if bug and x.shape[-1:] == y.shape[-1:] and x.numel() > y.numel():
            return x + y.flatten().repeat(x.numel() // y.numel()).view(x.shape)
        return x + y

    found, needs = needs_of(kernel, add, (torch.randn(3, 4, 5), torch.randn(3, 4, 5)))
    assert found.args[1].shape[1] == 1 < found.args[0].shape[1] and "y has shape" in needs


def test_a_kernel_that_assumes_equal_shapes_is_not_blamed():
    def kernel(x, y):
        return (x.flatten() + F.pad(y.flatten(), (0, x.numel() - y.numel()))).view(x.shape)

    assert passes(kernel, add, (torch.randn(3, 4, 5), torch.randn(3, 4, 5)), cases=CASES)


def test_a_kernel_that_reads_memory_itself_gets_no_broadcast():
    shapes = set()

    def kernel(x, y):
        shapes.add((x.shape, y.shape))
        return torch.from_numpy(x.numpy() + y.numpy())

    passes(kernel, add, (torch.randn(3, 4, 5), torch.randn(3, 4, 5)), cases=CASES)
    assert len(shapes) > CASES and all(one == other for one, other in shapes)


def test_a_number_stands_in_for_a_tensor():
    def kernel(x, y, bug):
        return x + (int(y) if bug and not torch.is_tensor(y) else y)

    assert type(needs_of(kernel, add, (torch.randn(4, 9), torch.randn(4, 9)))[0].args[1]) is float


def test_one_tensor_is_given_twice():
    def kernel(x, y, bug):
        return x + (y * 0 if bug and y is x else y)

    found, _ = needs_of(kernel, add, (torch.randn(4, 9), torch.randn(4, 9)))
    assert found.args[0] is found.args[1]


def test_a_large_integer_meets_a_large_size():
    def kernel(x, levels, bug):
        count = torch.tensor(x.numel() * levels)
        return x * (count.int() if bug else count).sign()

    found, _ = needs_of(kernel, lambda x, levels: x * float(x.numel() * levels > 0), (torch.randn(4, 9), 15), cases=50)
    assert found.args[0].numel() * found.args[1] >= 2**31


def test_the_search_follows_the_lines_of_a_hook():
    def spoil(gradient):
        if gradient.shape[-1] == 1111:
            return 2 * gradient
        return gradient

    def kernel(x):
        out = x + x
        if out.requires_grad:
            out.register_hook(spoil)
        return out

    torch.manual_seed(0)
    failure = failure_of(kernel, lambda x: 2 * x, (torch.randn(4, 100, requires_grad=True),), cases=50)
    assert failure.report.findings[0].args[0].shape[-1] == 1111
