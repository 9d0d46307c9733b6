"""A JAX reference with complex numbers is traced, and its vectors have the freedom of PyTorch's."""

import numpy as np
import pytest
from checking import failure_of, is_traced, passes

jax = pytest.importorskip("jax")
jnp = jax.numpy


def draw(*shape):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return jnp.array(real + 1j * imaginary)


EXPRESSIONS = {
    "arithmetic": lambda z: (z * z.conj()[::-1] - 2j) / (z**2 + 3) + z.real * jnp.abs(z) + z**-1,
    "functions": lambda z: jnp.exp(1j * jnp.arange(6)) * jnp.log(z) + jnp.sqrt(z) * jnp.tanh(z / 4),
    "moves": lambda z: jnp.where(z.real > 0, jnp.pad(z, 1)[:4, 2:], z[jnp.array([2, 0, 0, 1])].cumsum(1)).at[0].add(1j),
    "product": lambda z: jax.lax.scan(lambda sums, row: (sums * 0.5j + row,) * 2, z[0], z)[1] @ z.T,
    "transforms": lambda z: jnp.fft.ifft2(jnp.fft.fft(z) * z) + jnp.fft.irfft(jnp.fft.rfft(z.imag) * z[:, :4]),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_complex_expressions_are_traced(name):
    reference, z = jax.jit(EXPRESSIONS[name]), (draw(4, 6),)
    assert is_traced(passes(reference, reference, z))
    failure_of(lambda z: reference(z) * 1.0002, reference, z)


def phases(count):
    return jnp.exp(2j * jnp.arange(1, count + 1))


def svd(z, turn):
    u, s, vh = jnp.linalg.svd(z, full_matrices=False)
    return u * turn(len(s)), s, vh * jnp.conj(turn(len(s)))[:, None]


def qr(z, turn):
    q, r = jnp.linalg.qr(z)
    return q * turn(len(r)), r * jnp.conj(turn(len(r)))[:, None]


DECOMPOSITIONS = {
    "tall svd": svd,
    "wide svd": lambda z, turn: svd(z.T, turn),
    "qr": qr,
    "eigh": lambda z, turn: (jnp.linalg.eigh(z[:3])[1] * turn(3),),
}


@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_vectors_may_have_other_phases(name):
    kernel, reference = (jax.jit(lambda z, turn=turn: DECOMPOSITIONS[name](z, turn)) for turn in (phases, jnp.ones))
    z = (draw(5, 3),)
    assert is_traced(passes(kernel, reference, z))
    failure_of(lambda z: kernel(z + z[::-1] / 500), reference, z)
    assert "grad" in str(failure_of(lambda z: kernel(z * 1.01 - jax.lax.stop_gradient(z) * 0.01), reference, z))


@pytest.mark.parametrize("matrix", [lambda z: z, jnp.real])
def test_eigenpairs_may_have_another_order(matrix):
    def reference(z):
        return tuple(jnp.linalg.eig(matrix(z)))

    def kernel(z, shift=1):
        values, vectors = reference(z)
        return jnp.roll(values, 1), -jnp.roll(vectors, shift, 1)

    z = (draw(4, 4),)
    assert is_traced(passes(kernel, reference, z, checks=["output"]))
    failure_of(lambda z: kernel(z, 2), reference, z, checks=["output"])
    assert is_traced(passes(lambda z: jnp.linalg.eigvals(matrix(z))[::-1], lambda z: jnp.linalg.eigvals(matrix(z)), z))


def test_further_vectors_may_be_any_orthonormal_ones():
    def reference(z):
        return jnp.linalg.svd(z)[0]

    z = (draw(5, 2),)
    assert is_traced(passes(lambda z: reference(z[::-1])[::-1], reference, z, checks=["output"]))
    failure_of(lambda z: reference(z)[:, jnp.array([0, 1, 2, 2, 4])], reference, z, checks=["output"])
