"""The order of eigenpairs, the further vectors of a complex decomposition, and the signs of many mixed vectors."""

import pytest
from checking import error_of, failure_of, is_traced, passes

torch = pytest.importorskip("torch")
linalg = torch.linalg


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def other_eig(x):
    """It has another order, other signs, and other phases where the vectors are complex."""
    values, vectors = linalg.eig(x.flip(-1, -2))
    turns = torch.where((values.imag == 0) & (not x.is_complex()), -1, values.detach().sgn())
    return values.roll(1, -1), (vectors.flip(-2) * turns[..., None, :]).roll(1, -1)


USES = {
    "both": lambda values, vectors: (values, vectors),
    "values": lambda values, vectors: values,
    "vectors": lambda values, vectors: vectors,
    "sizes": lambda values, vectors: (values.abs(), vectors.abs()),
    "one of them": lambda values, vectors: values[..., 0].exp(),
    "largest": lambda values, vectors: values.abs().amax(-1),
}


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize(("shape", "dtype"), [((2, 5, 5), torch.float32), ((4, 4), torch.complex128)])
def test_eigenpairs_may_have_any_order(name, shape, dtype):
    def reference(x):
        return USES[name](*linalg.eig(x))

    x = (draw(*shape, dtype=dtype),)
    assert is_traced(passes(lambda x: USES[name](*other_eig(x)), reference, x))
    failure_of(lambda x: USES[name](*(part * 1.002 for part in other_eig(x))), reference, x)


def test_each_eigenvalue_comes_once_and_with_its_vector():
    def reference(x):
        return tuple(linalg.eig(x))

    x = (draw(6, 6),)
    failure_of(lambda x: (other_eig(x)[0], other_eig(x)[1].roll(1, -1)), reference, x)
    failure_of(lambda x: (other_eig(x)[0], other_eig(x)[1].conj().resolve_conj()), reference, x)
    failure_of(lambda x: tuple(part[..., [0, 0, 2, 3, 4, 5]] for part in other_eig(x)), reference, x)
    assert is_traced(passes(lambda x: other_eig(x)[0], lambda x: linalg.eigvals(x), x))


def test_a_real_eigenvector_is_free_only_in_its_sign():
    def reference(x):
        return linalg.eig(x + x.T).eigenvectors.real

    x = (draw(5, 5),)
    assert is_traced(passes(lambda x: linalg.eigh(x + x.T).eigenvectors, reference, x))
    failure_of(lambda x: reference(x) * 0.9, reference, x)


UNBALANCED = [
    [5e-6, 2e-6, 4e-9, 2e-10],
    [-576, -3e-10, -9216, -8e-7],
    [256, 8192, -3e-9, -1e-8],
    [-2e-6, 0, -2e-4, -4096],
]


@pytest.mark.parametrize("x", [torch.ones(4, 4), torch.tensor(UNBALANCED)], ids=["repeated", "unbalanced"])
def test_eigenpairs_of_hard_matrices_are_judged(x):
    def reference(x):
        return tuple(linalg.eig(x))

    assert is_traced(passes(other_eig, reference, (x,)))
    failure_of(lambda x: other_eig(x * 1.01), reference, (x,))


def test_a_mask_of_eigenvalues_picks_no_others():
    def picked(x, sign=1):
        values = linalg.eigvals(x).real
        return values[sign * values > 0].sum()

    x = (torch.diag(torch.tensor([1.0, -2, 3, -4])) + draw(4, 4) / 10,)
    assert is_traced(passes(lambda x: picked(x.flip(0, 1)), lambda x: picked(x), x))
    failure_of(lambda x: picked(x, -1), lambda x: picked(x), x)


@pytest.mark.parametrize("name", ["values", "sizes"])
def test_the_gradient_of_eigenpairs_follows_their_order(name):
    def reference(x):
        return USES[name](*linalg.eig(x))

    x = (draw(4, 4).requires_grad_(),)
    assert is_traced(passes(lambda x: USES[name](*other_eig(x)), reference, x))
    assert "grad" in str(failure_of(lambda x: USES[name](*other_eig(x * 1.01 - x.detach() * 0.01)), reference, x))


SQUARES = {
    "left": lambda z: linalg.svd(z).U,
    "right": lambda z: linalg.svd(z.mH).Vh.mH.resolve_conj(),
    "q": lambda z: linalg.qr(z, "complete").Q,
}


@pytest.mark.parametrize("name", SQUARES)
@pytest.mark.parametrize(("shape", "dtype"), [((2, 6, 3), torch.complex64), ((3, 2), torch.complex128)])
@pytest.mark.parametrize("first", [0, -1])
def test_further_complex_vectors_may_be_any_orthonormal_ones(name, shape, dtype, first):
    count = shape[-1]
    turn = linalg.qr(draw(shape[-2] - count, shape[-2] - count, dtype=dtype)).Q * 1j

    def turned(z, change=lambda further, square: further):
        square = SQUARES[name](z)
        return torch.cat([square[..., :count], change(square[..., count:] @ turn, square)], -1)[..., first:]

    def reference(z):
        return SQUARES[name](z)[..., first:]

    z = (draw(*shape, dtype=dtype),)
    assert is_traced(passes(lambda z: turned(z), reference, z))
    failure_of(lambda z: turned(z, lambda further, square: further * 1.002), reference, z)
    failure_of(lambda z: turned(z, lambda further, square: further + square[..., :1] / 200), reference, z)
    if first == 0 and len(turn) > 1:
        failure_of(lambda z: turned(z, lambda further, square: further[..., [0, 0, 2]]), reference, z)


def test_complex_singular_vectors_have_room_for_the_errors_of_lapack():
    z = (draw(40, 9, dtype=torch.complex128),)
    left = SQUARES["left"]
    assert is_traced(passes(lambda z: left(z.flip(-2)).flip(-2), left, z))
    failure_of(lambda z: left(z + z.flip(-1) * 1e-11), left, z)


VECTORS = {
    "singular": lambda x: linalg.svd(x).U[:, 0],
    "further": lambda x: linalg.svd(x[:2, :3]).Vh[-1],
    "of qr": lambda x: linalg.qr(x).Q[:, 1],
    "complex": lambda x: linalg.svd(x + 0j).U[:, 0],
}


@pytest.mark.parametrize("name", VECTORS)
@pytest.mark.parametrize("read", [lambda entry: entry, torch.Tensor.item], ids=["tensor", "item"])
def test_a_sign_that_a_branch_fixes_is_not_free(name, read):
    def reference(x):
        vector = VECTORS[name](x)
        return -vector if read(vector[0].real) < 0 else vector

    x = (draw(4, 4),)
    passes(lambda x: VECTORS[name](x) * VECTORS[name](x)[0].real.sign(), reference, x)
    failure_of(lambda x: -reference(x), reference, x)


def test_a_branch_on_a_size_leaves_the_signs_free():
    def reference(x):
        u = linalg.svd(x).U
        return u if u.abs().max() > 0.1 and u[0, 0].square().item() < 2 else u * 0

    assert is_traced(passes(lambda x: -reference(x), reference, (draw(4, 4),)))


@pytest.mark.parametrize(("vectors", "entries"), [(20, 4), (48, 48)])
def test_a_few_entries_may_mix_many_vectors(vectors, entries):
    weights, signs = draw(entries, vectors + 2), draw(vectors).sign()

    def mixed(x, factors=1):
        return weights @ (linalg.qr(x).Q * factors).sum(-1)

    x = (draw(vectors + 2, vectors),)
    assert is_traced(passes(lambda x: mixed(x, signs), lambda x: mixed(x), x))
    failure_of(lambda x: mixed(x, signs * 1.01), lambda x: mixed(x), x)


def left_vectors(x, has_other_signs=False):
    u = linalg.svd(x).U
    return u * u[..., :1, :].detach().sign() if has_other_signs else u


def test_each_matrix_may_add_up_a_dozen_vectors():
    x = (draw(4, 12, 12),)
    assert is_traced(passes(lambda x: left_vectors(x, True).sum((1, 2)), lambda x: left_vectors(x).sum((1, 2)), x))
    failure_of(lambda x: 1.01 * left_vectors(x).sum((1, 2)), lambda x: left_vectors(x).sum((1, 2)), x)


@pytest.mark.parametrize(
    ("shape", "mix"), [((24, 24), torch.sum), ((5, 4, 4), torch.sum), ((40, 40), lambda u: u[:8].sum(1))]
)
def test_a_sum_of_more_signs_than_it_tells_neither_fails_nor_passes(shape, mix):
    def reference(x):
        return mix(left_vectors(x))

    x = (draw(*shape).requires_grad_(),)
    for kernel in (lambda x: mix(left_vectors(x, True)), lambda x: 1.01 * reference(x)):
        assert "free signs" in error_of(kernel, reference, x)
    failure_of(lambda x: reference(x) * torch.nan, reference, x)


def test_vectors_are_judged_beside_a_sum_that_is_undecided():
    def results(u):
        return u[:, :3], u.sum()

    x = (draw(24, 24),)
    passes(lambda x: results(left_vectors(x, True)), lambda x: results(left_vectors(x)), x)
    failure_of(lambda x: results(1.001 * left_vectors(x)), lambda x: results(left_vectors(x)), x)
