"""Verdicts at a cutoff, at the end of a domain, and at the end of the range."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
linalg = torch.linalg


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("options", [{}, {"hermitian": True}, {"rtol": 2e-6}, {"tol": 1e-4}], ids=str)
def test_a_rank_that_is_too_high_fails(dtype, options):
    def rank(x):
        return linalg.matrix_rank(x, **options)

    factor = draw(4, 8, 3, dtype=dtype)
    x = (factor @ factor.mH,)
    assert is_traced(passes(lambda x: rank(x.flip(-1, -2)), rank, x))
    failure_of(lambda x: rank(x) + 1, rank, x)
    failure_of(lambda x: rank(x) - 1, rank, x)


STEPS = 2.0 ** torch.linspace(-23, -1, 200)
# Each has a formula that a right kernel may take.
BESIDE_ONE = {
    torch.log1p: (STEPS - 1, lambda x: (1 + x).log()),
    torch.atanh: (STEPS - 1, lambda x: ((1 + x) / (1 - x)).log() / 2),
    torch.asin: (1 - STEPS, lambda x: torch.atan2(x, (1 - x * x).sqrt())),
    torch.acos: (1 - STEPS, lambda x: torch.pi / 2 - x.asin()),
    torch.acosh: (1 + STEPS, lambda x: (x + (x * x - 1).sqrt()).log()),
    torch.erfinv: (1 - STEPS, lambda x: -torch.special.ndtri((1 - x) / 2) / 2**0.5),
}


@pytest.mark.parametrize("function", BESIDE_ONE, ids=lambda function: function.__name__)
def test_a_function_is_sharp_at_the_end_of_its_domain(function):
    x, formula = BESIDE_ONE[function]
    assert is_traced(passes(formula, function, (x,)))
    failure_of(lambda x: function(x.nextafter(x.new_tensor(2 if function is torch.acosh else 0))), function, (x[:1],))


@pytest.mark.parametrize("factor", [linalg.lu, linalg.lu_factor])
def test_a_subnormal_pivot_leaves_only_the_later_steps_open(factor):
    def reference(x):
        return tuple(factor(x))

    x = draw(3, 5, 5)
    x[0, :, 2] *= 1e-40
    passes(reference, reference, (x,))
    failure_of(lambda x: reference(x * torch.tensor([1.01, 1, 1])[:, None, None]), reference, (x,))
