"""References with linear algebra. Other signs, bases and pivots pass, and what only looks like them fails."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
linalg = torch.linalg


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def matrix(*shape):
    return torch.randn(shape, requires_grad=True)


def definite(x):
    return x @ x.mT + torch.eye(x.shape[-2])


def signs(count):
    return torch.tensor([-1.0, 1, -1, -1, 1, 1])[:count]


def first_of(results):
    return results if torch.is_tensor(results) else results[0]


REFERENCES = {
    "cholesky": lambda x: linalg.cholesky(definite(x), upper=True),
    "cholesky_solve": lambda x: torch.cholesky_solve(x, linalg.cholesky(definite(x))),
    "inv": lambda x: linalg.inv(definite(x)),
    "solve": lambda x: (linalg.solve(definite(x), x[..., 0]), linalg.solve(definite(x), x.mT, left=False)),
    "solve_triangular": lambda x: linalg.solve_triangular(x[:, :3], x, upper=False, left=False, unitriangular=True),
    "slogdet": lambda x: linalg.slogdet(x[:, :3])[::-1],
    "det": lambda x: linalg.det(x[:, :3]),
    "matrix_exp": lambda x: linalg.matrix_exp(x[:, :3]),
    "pinv": linalg.pinv,
    "lstsq": lambda x: linalg.lstsq(x[..., :2], x[..., 2:], driver="gelsd")[:3],
    "lu": lambda x: linalg.lu(x)[::-1],
    "lu_solve": lambda x: linalg.lu_solve(*linalg.lu_factor(x[:, :3]), x, left=False),
    "geqrf": lambda x: torch.ormqr(*torch.geqrf(x.detach()), x, transpose=True),
    "ldl": lambda x: linalg.ldl_solve(*linalg.ldl_factor(definite(x.detach()).flip(-1, -2) - 3), x.detach()),
    "nuclear_norm": lambda x: linalg.matrix_norm(x, "nuc"),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_passes_and_a_small_error_fails(name):
    reference, arguments = REFERENCES[name], (matrix(2, 5, 3),)
    assert is_traced(passes(reference, reference, arguments))
    failure_of(lambda x: 1.001 * first_of(reference(x)), lambda x: first_of(reference(x)), arguments)
    if name not in ("geqrf", "ldl"):
        failure_of(lambda x: reference(x.detach() + 1.01 * (x - x.detach())), reference, arguments)


def other_svd(x, full_matrices=False):
    """With other signs, and another basis beyond the values."""
    u, s, vh = linalg.svd(x, full_matrices=full_matrices)
    k = s.shape[-1]
    u, v = (torch.cat([side[..., :k] * signs(k), side[..., k:].flip(-1)], -1) for side in (u, vh.mT))
    return u, s, v.mT


def other_qr(x):
    q, r = linalg.qr(x)
    return q * signs(3), r * signs(3)[:, None]


def other_eigh(x):
    values, vectors = linalg.eigh(x)
    return values, vectors * signs(3)


# Each takes the decomposition to use.
USES_OF_SVD = {
    "whole": lambda svd, x: tuple(svd(x, False)),
    "transposed": lambda svd, x: ((parts := svd(x, False))[2].mT, parts[1], parts[0]),
    "leading": lambda svd, x: svd(x, False)[0][..., :2],
    "projection": lambda svd, x: 1 + x @ svd(x, False)[2].mT,
    "detached": lambda svd, x: svd(x, False)[0].detach() * x,
    "polar": lambda svd, x: ((parts := svd(x, False))[0] @ parts[2], parts[0]),
    "two_steps": lambda svd, x: (q := linalg.qr(x)[0]) @ svd(q.mT @ x, False)[0],
}


@pytest.mark.parametrize("name", USES_OF_SVD)
def test_the_signs_of_singular_vectors_are_free(name):
    use, arguments = USES_OF_SVD[name], (matrix(2, 5, 3),)
    assert is_traced(passes(lambda x: use(other_svd, x), lambda x: use(linalg.svd, x), arguments))
    failure_of(lambda x: use(other_svd, x + 0.01 * x.flip(-1)), lambda x: use(linalg.svd, x), arguments)


@pytest.mark.parametrize("name", ["whole", "transposed", "polar"])
def test_both_vectors_of_a_value_change_sign_together(name):
    def unpaired(x, full_matrices):
        return other_svd(x)[0], *linalg.svd(x, False)[1:]

    use = USES_OF_SVD[name]
    failure_of(lambda x: use(unpaired, x), lambda x: use(linalg.svd, x), (matrix(5, 3).detach(),))


def test_the_signs_of_qr_and_eigh_are_free():
    x = matrix(2, 5, 3)
    assert is_traced(passes(other_qr, linalg.qr, (x,)))
    assert is_traced(passes(lambda x: other_qr(x)[1], lambda x: linalg.qr(x, "r")[1], (x.detach(),)))
    assert is_traced(passes(other_eigh, linalg.eigh, (definite(x.mT).detach().requires_grad_(),)))
    failure_of(lambda x: (other_qr(x)[0], linalg.qr(x)[1]), linalg.qr, (x,))


@pytest.mark.parametrize("shape", [(2, 6, 3), (3, 6), (6, 5), (5, 6)])
def test_the_further_vectors_are_any_orthonormal_ones(shape):
    def spoilt(x, change):
        u, s, vh = linalg.svd(x)
        longer = u.mT if u.shape[-1] == 6 else vh
        longer[..., 5, :] = change(longer)
        return u, s, vh

    x = matrix(*shape)
    assert is_traced(passes(lambda x: other_svd(x, True), linalg.svd, (x,)))
    for change in (lambda v: 1.001 * v[..., 5, :], lambda v: v[..., 4, :], lambda v: v[..., 0, :], lambda v: 0):
        failure_of(lambda x, change=change: spoilt(x, change), linalg.svd, (x.detach(),))


def test_further_vectors_that_are_left_out_fail():
    def padded(x):
        q, r = linalg.qr(x, "complete")
        return q * (torch.arange(6) < 3), r

    failure_of(padded, lambda x: linalg.qr(x, "complete"), (torch.randn(6, 3),))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_single_null_vector_has_either_sign(sign):
    def doubled(x):
        return 2 * linalg.svd(x)[2][-1]

    arguments = (torch.randn(5, 6),)
    assert is_traced(passes(lambda x: sign * doubled(x), doubled, arguments))
    failure_of(lambda x: sign * 1.001 * doubled(x), doubled, arguments)


def test_the_further_vectors_of_a_singular_matrix_are_not_blamed():
    x = torch.randn(20, 2, 9) * (torch.rand(20, 2, 9) < 0.2)
    assert is_traced(passes(lambda x: other_svd(x, True), linalg.svd, (x,)))


def test_the_projector_on_a_null_space_is_judged():
    def projector(x, svd=linalg.svd):
        null = svd(x, True)[2][3:]
        return null.T @ null

    x = matrix(3, 6).detach()
    assert is_traced(passes(lambda x: torch.eye(6) - linalg.pinv(x) @ x, projector, (x,)))
    failure_of(lambda x: 1.001 * projector(x), projector, (x,))


def test_the_vectors_of_equal_values_may_turn():
    def turned(x, first):
        values, vectors = linalg.eigh(x)
        turn = torch.eye(3)
        turn[first : first + 2, first : first + 2] = torch.tensor([[0.6, -0.8], [0.8, 0.6]])
        return values, vectors @ turn

    x = torch.eye(3) + 1  # its values are 1, 1 and 4
    assert is_traced(passes(lambda x: turned(x, 0), linalg.eigh, (x,)))
    failure_of(lambda x: turned(x, 1), linalg.eigh, (x,))


def lu_from_last_row(x):
    p, lower, upper = linalg.lu(x.flip(0))
    return p.flip(0), lower, upper


def test_a_tied_pivot_is_free_and_a_smaller_one_is_wrong():
    x = torch.randn(6, 6)
    x[:, 0] = 3 * signs(6)
    assert not lu_from_last_row(x)[0].equal(linalg.lu(x)[0])
    assert is_traced(passes(lu_from_last_row, linalg.lu, (x.requires_grad_(),)))
    assert is_traced(passes(lu_from_last_row, linalg.lu, (matrix(8, 3),)))

    def with_scaled_rows(x):
        scales = torch.tensor([1, 1, 1.01, 1, 1, 1])[:, None]
        p, lower, upper = linalg.lu(x * scales)
        return p, lower * (p.T @ scales).T / (p.T @ scales), upper / (p.T @ scales)

    x = x.detach()
    x[2, 0] *= 0.999
    assert torch.allclose(linalg.multi_dot(with_scaled_rows(x)), x, atol=1e-5)
    failure_of(with_scaled_rows, linalg.lu, (x,))


def test_a_pseudoinverse_must_drop_the_values_that_are_zero():
    x = torch.randn(8, 2) @ torch.randn(2, 6)
    assert is_traced(passes(lambda x: linalg.pinv(x.T).T, linalg.pinv, (x.requires_grad_(),)))
    failure_of(lambda x: linalg.pinv(x, rtol=0), linalg.pinv, (x.detach(),))


def test_the_gradient_of_a_triangle_that_is_not_read_is_free():
    def by_substitution(b, factor):
        return linalg.solve_triangular(factor.T, linalg.solve_triangular(factor, b, upper=False), upper=True)

    arguments = (matrix(4, 2), linalg.cholesky(definite(torch.randn(4, 4))).requires_grad_())
    assert is_traced(passes(by_substitution, torch.cholesky_solve, arguments))
    assert is_traced(passes(torch.cholesky_solve, torch.cholesky_solve, arguments))
    failure_of(lambda b, x: by_substitution(b, x.detach() + 1.01 * (x - x.detach())), torch.cholesky_solve, arguments)


def test_a_matrix_without_a_cholesky_factor_leaves_the_others_judged():
    def factors(x, gains):
        factor, info = linalg.cholesky_ex(x)
        return factor * torch.tensor(gains)[:, None, None], info

    arguments = (torch.stack([definite(torch.randn(3, 3)), torch.ones(3, 3)]).requires_grad_(),)
    assert is_traced(passes(lambda x: factors(x, [1, 7]), linalg.cholesky_ex, arguments))
    failure_of(lambda x: factors(x, [1.001, 1]), linalg.cholesky_ex, arguments)


def test_the_norm_of_zeros_has_the_gradient_zero():
    x = torch.randn(3, 5)
    x[1] = 0
    arguments = (x.requires_grad_(),)
    assert is_traced(passes(lambda x: x.norm(dim=1), lambda x: x.norm(dim=1), arguments))
    failure_of(lambda x: x.square().sum(1).sqrt(), lambda x: x.norm(dim=1), arguments)


JAX_REFERENCES = {
    "cholesky": lambda jax, x: jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(x.T @ x), x.T),
    "solve": lambda jax, x: jax.numpy.linalg.solve(x[:3], x.T),
    "slogdet": lambda jax, x: jax.numpy.linalg.slogdet(x[:3])[1],
    "lu": lambda jax, x: jax.scipy.linalg.lu(x)[1],
    "svd": lambda jax, x: jax.numpy.linalg.svd(x, full_matrices=False)[0],
    "eigh": lambda jax, x: jax.numpy.linalg.eigh(x.T @ x)[1],
    "qr": lambda jax, x: jax.numpy.linalg.qr(x)[0],
}


@pytest.mark.parametrize("name", JAX_REFERENCES)
def test_a_jax_reference_passes_and_a_small_error_fails(name):
    jax = pytest.importorskip("jax")

    def reference(x):
        return JAX_REFERENCES[name](jax, x)

    arguments = (jax.numpy.asarray(torch.randn(5, 3).numpy()),)
    assert is_traced(passes(reference, reference, arguments))
    failure_of(lambda x: 1.001 * reference(x), reference, arguments, checks=["output"])
