"""A rank is judged as sharply however the reference counts it, and so is an LU with a subnormal pivot."""

import numpy as np
import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
linalg = torch.linalg


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def cutoff(x):
    return torch.finfo(x.dtype).eps * max(x.shape[-2:])


def above_cutoff(x):
    values = linalg.svdvals(x)
    return values > cutoff(x) * values[..., :1]


def by_ratios(x):
    values = linalg.svd(x).S
    return torch.count_nonzero((values / values.amax(-1, keepdim=True)) ** 2 >= cutoff(x) ** 2, -1)


def by_eigenvalues(x):
    sizes = linalg.eigvalsh(x).abs()
    return x.shape[-1] - (sizes <= cutoff(x) * sizes.amax(-1, keepdim=True)).sum(-1)


COUNTS = {
    "singular values": lambda x: above_cutoff(x).sum(-1),
    "ratios": by_ratios,
    "eigenvalues": by_eigenvalues,
    "of a product": lambda x: above_cutoff(x @ x.mH).sum(-1),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("name", COUNTS)
def test_a_rank_that_is_counted_by_hand_is_judged(name, dtype):
    rank, factor = COUNTS[name], draw(4, 8, 3, dtype=dtype)
    x = (factor @ factor.mH,)
    assert is_traced(passes(lambda x: rank(x.flip(-1, -2)), rank, x))
    failure_of(lambda x: rank(x) + 1, rank, x)
    failure_of(lambda x: rank(x) - 1, rank, x)


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (3, 5), (40, 30)])
def test_the_rank_of_jax_is_judged(shape):
    jnp = pytest.importorskip("jax.numpy")

    def rank(x):
        return jnp.linalg.matrix_rank(x)

    inner = min(shape) - 1
    x = (jnp.array((draw(6, shape[0], inner).double() @ draw(6, inner, shape[1]).double()).float().numpy()),)
    assert is_traced(passes(lambda x: rank(x.mT[:, ::-1]), rank, x, checks=["output"]))
    failure_of(lambda x: rank(x) + 1, rank, x)


def test_a_value_that_rounding_takes_across_the_cutoff_may_count_or_not():
    def rank(x, share=1.0):
        return (linalg.svdvals(x) > share * 1e-6).sum(-1)

    x = (torch.diag_embed(torch.tensor([[1, 0.5, 1.1e-6, 0], [1, 0.5, 0.25, 0]])),)
    assert is_traced(passes(lambda x: rank(x, 1.2), lambda x: rank(x), x))
    failure_of(lambda x: rank(x, -1), lambda x: rank(x), x)


def test_the_values_beside_a_rank_keep_their_allowed_error_and_gradient():
    def both(x, shift=0.0, slope=1.0):
        values = linalg.svdvals(x * slope + x.detach() * (1 - slope))
        return values + shift * values[0].detach(), (values > 1e-6 * values[0]).sum()

    x = ((draw(5, 5) * torch.logspace(0, -3, 5)).requires_grad_(),)
    assert is_traced(passes(lambda x: both(x, shift=3e-6), lambda x: both(x), x))
    assert "grad" in str(failure_of(lambda x: both(x, slope=1.01), lambda x: both(x), x))


def eliminated(x, scale):
    factors, pivots = x.clone(), torch.zeros(x.shape[:-1], dtype=torch.int32)
    for matrix, swaps in zip(factors, pivots):
        for step in range(len(matrix)):
            row = step + int(matrix[step:, step].abs().argmax())
            matrix[[step, row]], swaps[step] = matrix[[row, step]], row + 1
            matrix[step + 1 :, step] = scale(matrix[step + 1 :, step], matrix[step, step])
            matrix[step + 1 :, step + 1 :] -= matrix[step + 1 :, step, None] * matrix[step, step + 1 :]
    return factors, pivots


@pytest.mark.parametrize("scale", [torch.div, lambda column, pivot: column * (1 / pivot)], ids=["divide", "invert"])
@pytest.mark.parametrize("factor", [linalg.lu_factor, linalg.lu_factor_ex])
def test_a_subnormal_pivot_excuses_no_finite_error(scale, factor):
    def reference(x):
        return tuple(factor(x))[:2]

    x = draw(3, 5, 5)
    x[0, :, 2] *= 1e-40
    assert is_traced(passes(lambda x: eliminated(x, scale), reference, (x,)))
    for place in (0, 4, 0), (0, 2, 4), (0, 4, 2), (0, 4, 4), (1, 4, 4):

        def bent(x, place=place):
            factors, pivots = eliminated(x, scale)
            factors[place] = factors[place] * 1.01 if np.isfinite(float(factors[place])) else 7
            return factors, pivots

        failure_of(bent, reference, (x,))
