"""What a reference means for `opvet.check`, whether it is traced or has to be measured."""

import warnings

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def measured(function):
    """The same function, with an op that no trace knows."""
    return lambda x, *others: function(x + 0 * torch._standard_gamma_grad(*[x.detach().clamp(1, 2)] * 2), *others)


def steeper(function):
    return lambda x, *others: function(x + 0.01 * (x - x.detach()), *others)


def quantised(x):
    scale = x.abs().amax(-1) / 127
    return (x / scale[:, None]).round().int(), scale


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "function",
    [
        torch.maximum,
        lambda x, y: (x[:, None] - y).abs().sum(-1),
        lambda x, y: x.max(-1),
        lambda x, y: F.leaky_relu(x - y),
        lambda x, y: x / x.abs().amax().detach(),
        lambda x, y: x + (x.round() - x).detach(),
    ],
    ids=["maximum", "distance", "indices", "leaky", "detached scale", "straight through"],
)
def test_a_measured_gradient_is_the_references_and_stays_sharp(function, seed):
    args = (randn(8, 16, seed=seed).requires_grad_(), randn(8, 16, seed=9))
    assert not is_traced(passes(function, measured(function), args))
    assert "grad x" in str(failure_of(steeper(function), measured(function), args))


@pytest.mark.parametrize("function", [torch.linalg.cholesky, torch.linalg.eigvalsh])
def test_differences_do_not_overrule_a_gradient_by_convention(function):
    root = randn(4, 4)
    args = ((root @ root.T + torch.eye(4)).requires_grad_(),)
    passes(function, measured(function), args)
    failure_of(steeper(function), measured(function), args)


def test_integer_results_do_not_blunt_a_measured_float_beside_them():
    passes(quantised, measured(quantised), (randn(8, 128),))
    wrong = failure_of(lambda x: (quantised(x)[0], quantised(x)[1] * 1.0001), measured(quantised), (randn(8, 128),))
    assert "output out.1" in str(wrong)


def test_an_exact_tie_of_a_measured_reference_stays_exact():
    def reference(x, y):
        return torch.where(x >= y, x, -x)

    x, y = randn(64), randn(64, seed=1)
    y[5] = x[5]
    passes(reference, measured(reference), (x, y))
    for other in (-x, 0.5 * x):
        failure_of(lambda x, y, other=other: torch.where(x == y, other, reference(x, y)), measured(reference), (x, y))


def test_an_index_that_follows_from_a_tie_of_two_inputs_stays_exact():
    edges = torch.arange(10.0) * 0.37 + 0.1
    arguments = (edges, torch.stack([edges[4], edges[6] + 0.1]))
    passes(torch.searchsorted, measured(torch.searchsorted), arguments)
    failure_of(lambda *both: torch.searchsorted(*both, right=True), measured(torch.searchsorted), arguments)


def test_tied_entries_of_a_measured_reference_may_rank_in_any_order():
    x = torch.tensor([[0.3, 1.7, 1.7, -0.2]] * 3)
    passes(lambda x: 3 - x.flip(-1).argmax(-1), measured(lambda x: x.argmax(-1)), (x,))
    failure_of(lambda x: x.argmin(-1), measured(lambda x: x.argmax(-1)), (x,))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e4])
def test_large_scores_leave_no_row_of_a_half_attention_undecided(dtype, value):
    def reference(q, k, v):
        return torch.softmax(q @ k.mT / 8, -1) @ v

    def fused(*inputs):
        return reference(*(one.float() for one in inputs)).to(dtype)

    q, k, v = randn(16, 64), 1 + 0.005 * randn(16, 64, seed=1), randn(16, 64, seed=2)
    q[5] += 12.5 if dtype == torch.bfloat16 else 100
    args = tuple(one.to(dtype) for one in (q, k, v))
    assert "undecided" not in passes(fused, reference, args).results[0]["checks"][0]
    failure_of(lambda *inputs: fused(*inputs).index_fill(0, torch.tensor([5]), value), reference, args)


def test_a_reference_that_loses_digits_keeps_its_trace():
    def coarse_tanh(x):
        out = torch.sinh(x) / torch.cosh(x)
        return out.bfloat16().float() if x.dtype == torch.float32 else out

    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about replacing PyTorch's kernel
        library.impl("tanh", coarse_tanh, "CPU")
    try:
        assert is_traced(passes(lambda x: torch.sinh(x) / torch.cosh(x), torch.tanh, (randn(50),)))
        failure_of(torch.tanh, torch.tanh, (randn(50),))
    finally:
        library._destroy()


@pytest.mark.parametrize("function", [torch.linalg.cross, lambda x, y: torch.logit(x.abs() / 8 + y.abs() / 8)])
def test_in_a_half_type_a_kernel_may_round_as_its_reference_does_or_as_the_trace_does(function):
    args = tuple(randn(200, 3, seed=seed).bfloat16().requires_grad_() for seed in (0, 1))
    passes(function, function, args)
    assert is_traced(passes(lambda x, y: function(x.float(), y.float()).bfloat16(), function, args))
    failure_of(lambda x, y: 1.25 * function(x, y), function, args)


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x.T[::2], lambda x: x[:1].expand(4, 16)])
def test_a_random_op_is_judged_on_the_kernels_layout(view):
    def dropout(x):
        return F.dropout(x, 0.25)

    args = (view(randn(4, 16)).requires_grad_(),)
    assert is_traced(passes(dropout, dropout, args))
    failure_of(lambda x: dropout(x) * 0.75, dropout, args)


def test_a_measured_random_op_that_draws_otherwise_in_its_wide_run_is_not_blamed():
    def noisy(x):
        return x * torch.rand_like(x)

    passes(noisy, measured(noisy), (randn(16, 16).T,))
    failure_of(lambda x: 0.9 * noisy(x), measured(noisy), (randn(16, 16).T,))
