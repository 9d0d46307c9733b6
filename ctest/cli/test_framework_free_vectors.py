"""The signs and phases of a decomposition's vectors are a kernel's to choose, and all else is judged."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
linalg = torch.linalg


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


SIGNS = torch.tensor([[1.0, -1, -1, 1, -1], [-1, -1, 1, 1, 1]])[:, None]
MIXES = {
    "sum of all": lambda u: u.sum((-2, -1)),
    "product of two": lambda u: u[..., 0] * u[..., 1],
    "sum of positive parts": lambda u: u.relu().sum(-1),
    "change of basis": lambda u: u.mT @ draw(7, 7) @ u,
    "largest entries": lambda u: u.amax(-2),
}


@pytest.mark.parametrize("name", MIXES)
def test_a_result_that_mixes_vectors_may_have_other_signs(name):
    def mixed(x, factors=1):
        return MIXES[name](linalg.svd(x, full_matrices=False).U * factors)

    x = (draw(2, 7, 5).requires_grad_(),)
    assert is_traced(passes(lambda x: mixed(x, SIGNS), lambda x: mixed(x), x))
    failure_of(lambda x: mixed(x, SIGNS * 1.005), lambda x: mixed(x), x)


def phases(count, dtype):
    return torch.polar(torch.ones(count, dtype=torch.float64), 2 * torch.arange(1.0, count + 1).double()).to(dtype)


def svd(z, turn=lambda count, dtype: 1):
    u, s, vh = linalg.svd(z, full_matrices=False)
    return u * turn(s.shape[-1], z.dtype), s, (vh.mH * turn(s.shape[-1], z.dtype)).mH.resolve_conj()


def eigh(z, turn=lambda count, dtype: 1):
    values, vectors = linalg.eigh(z.mH @ z, "U")
    return vectors * turn(z.shape[-1], z.dtype), values


def qr(z, turn=lambda count, dtype: 1):
    q, r = linalg.qr(z)
    return q * turn(q.shape[-1], z.dtype), (r.mH * turn(q.shape[-1], z.dtype)).mH.resolve_conj()


@pytest.mark.parametrize("decompose", [svd, eigh, qr])
@pytest.mark.parametrize(("shape", "dtype"), [((2, 5, 4), torch.complex64), ((3, 3), torch.complex128)])
def test_complex_vectors_may_have_other_phases(decompose, shape, dtype):
    def bent(z):
        first, *rest = decompose(z, phases)
        return first * torch.where(torch.arange(first.shape[-2])[:, None] == 1, 1 + 0.01j, 1), *rest

    z = (draw(*shape, dtype=dtype),)
    assert is_traced(passes(lambda z: decompose(z, phases), lambda z: decompose(z), z))
    failure_of(bent, lambda z: decompose(z), z)


@pytest.mark.parametrize("decompose", [svd, eigh, qr])
def test_a_part_that_is_zero_has_room_for_the_rounding_of_a_phase(decompose):
    z = (draw(20, 1, 1, dtype=torch.complex64),)
    assert is_traced(passes(lambda z: decompose(z, phases), lambda z: decompose(z), z))


def test_the_two_vectors_of_a_singular_value_share_their_phase():
    failure_of(lambda z: (svd(z, phases)[0], *svd(z)[1:]), lambda z: svd(z), (draw(3, 5, dtype=torch.complex64),))


@pytest.mark.parametrize("use", [torch.real, lambda u: u.sum(-1), lambda u: u[:, :2] @ u[:, :2].mH])
def test_what_follows_from_complex_vectors_follows_their_phases(use):
    z = (draw(5, 4, dtype=torch.complex64),)
    assert is_traced(passes(lambda z: use(svd(z, phases)[0]), lambda z: use(svd(z)[0]), z))
    failure_of(lambda z: use(svd(z, phases)[0]) * 1.01, lambda z: use(svd(z)[0]), z)


@pytest.mark.parametrize("decompose", [svd, eigh, qr])
def test_the_gradient_through_complex_vectors_is_judged(decompose):
    def sizes(z, slope=1):
        return decompose(z * slope + z.detach() * (1 - slope))[0].abs()

    z = (draw(4, 3, dtype=torch.complex64).requires_grad_(),)
    assert is_traced(passes(lambda z: sizes(z), lambda z: sizes(z), z))
    failure_of(lambda z: sizes(z, 1.01), lambda z: sizes(z), z)
