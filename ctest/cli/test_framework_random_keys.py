"""A JAX key among the arguments follows opvet's seed, as a generator does."""

import numpy as np
import pytest
from checking import failure_of, is_traced, passes

jax = pytest.importorskip("jax")
X = jax.numpy.ones((64, 160))  # so many entries take few calls
FORWARD = {"checks": ["output"]}


@jax.jit
def reference(x, key):
    return x * jax.random.bernoulli(key, 0.9, x.shape) / 0.9


def dropout(p):
    return jax.jit(lambda x, key: x * (jax.random.uniform(key, x.shape) >= p) / 0.9)


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_kernel_may_use_its_key_in_another_way(make_key):
    arguments = (X, make_key(0))
    assert is_traced(passes(reference, reference, arguments))
    passes(dropout(0.1), reference, arguments, **FORWARD)
    assert "distribution differs" in str(failure_of(dropout(0.13), reference, arguments, **FORWARD))


def test_a_pair_of_integers_is_no_key():
    pair = jax.numpy.array([3, 5], np.uint32)
    assert "distribution" not in str(failure_of(lambda key: key * 5, lambda key: key * 3, (pair,)))
    assert "distribution" not in str(failure_of(lambda key: key, lambda key: key[::-1], (pair,)))


def test_jax_linearises_a_kernel_once_for_each_gradient():
    calls = []

    @jax.custom_vjp
    def doubled(x):
        return 2 * x

    doubled.defvjp(lambda x: (2 * x, calls.append("forward")), lambda _, d: (calls.append("backward") or 2 * d,))
    passes(doubled, lambda x: 2 * x, (X[:2],))
    assert calls.count("forward") == calls.count("backward") > 0
