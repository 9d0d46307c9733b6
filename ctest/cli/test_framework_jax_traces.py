"""A JAX reference is traced from its jaxpr. Each passes against itself, and fails a result that is a little off."""

import numpy as np
import pytest
from checking import failure_of, is_traced, passes

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax

ROWS = np.array([2, 0, 2, 9])


def recurrence(x, reverse):
    def step(state, row):
        state = 0.9 * state + x[0] * row
        return state, jnp.tanh(state)

    return lax.scan(step, x[1], x, reverse=reverse)


def attention(x):
    heads = x.reshape(1, 4, 2, 3)
    return jax.nn.dot_product_attention(heads, heads * 0.5, heads + 1, is_causal=True)


def routed(x):
    weights, experts = lax.top_k(jax.nn.softmax(x), 2)
    return jnp.einsum("tk,tkd->td", weights, x.T[experts]), experts


def convolution(x, **options):
    return lax.conv_general_dilated(
        x.reshape(1, 6, 4), x.reshape(3, 4, 2), (1,), dimension_numbers=("NWC", "WIO", "NWC"), **options
    )


REFERENCES = {
    "activations": lambda x: jax.nn.gelu(x) + jax.nn.silu(x) * jax.nn.softplus(x) - jax.nn.elu(x) + jax.nn.relu(x),
    "functions": lambda x: jnp.arctan2(x, 2.0) + jnp.exp2(x) * lax.erf(x) + jnp.log1p(x**2) - (x * x + 1) ** -3,
    "rms_norm": lambda x: x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6),
    "statistics": lambda x: (x.var(0), x.prod(1), x.min(), jax.nn.logsumexp(x, 1), jax.nn.log_softmax(x, 0)),
    "roundings": lambda x: x + jnp.round(3 * x) + lax.round(x) + jnp.sign(x) * jnp.clip(x, -0.5, 0.5) + x % 0.75,
    "moves": lambda x: jnp.concatenate([jnp.tile(x[::-1, 1::2], 2), jnp.roll(x, 2, 1), jnp.stack(jnp.unstack(x))]).T,
    "pad": lambda x: (lax.pad(x, 0.5, [(1, -1, 1), (0, 2, 0)]), *jnp.split(jnp.pad(x, 1, "reflect"), 2)),
    "masks": lambda x: jnp.where(jnp.tri(4, 6, dtype=bool) & jnp.isfinite(x) & ~(x > 1).all(0), x, 2 * x),
    "gather": lambda x: (x[ROWS % 4, 1:4], x.at[ROWS].get(mode="fill", fill_value=7), jnp.take(x, ROWS % 6, 1)),
    "gather_by_values": lambda x: (jnp.take_along_axis(x, jnp.argsort(x), 1), x[x.argmax(0), 1:3], jnp.sort(x, 0)),
    "scatter": lambda x: (x.at[ROWS].add(x), x.at[1, ::2].set(x[0, :3]), jax.ops.segment_sum(x, x.argmin(1), 3)),
    "windows": lambda x: lax.dynamic_update_slice(
        x, 2 * lax.dynamic_slice(x, (3, x[0].argmax()), (2, 3)), (x[:, 0].argmax(), 1)
    ),
    "scans": lambda x: (x.cumsum(1), lax.cummax(x, 1, reverse=True), x.cumprod(0), lax.cumlogsumexp(x, 1)),
    "associative_scan": lambda x: lax.associative_scan(lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (x, x), axis=1),
    "scan": lambda x: recurrence(x, False),
    "reversed_scan": lambda x: recurrence(x, True),
    "cond": lambda x: lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x) + lax.switch(2, [jnp.sin, jnp.cos, jnp.exp], x),
    "fori_loop": lambda x: lax.fori_loop(0, 3, lambda i, total: total + x[i] * i, x[0]),
    "checkpoint": lambda x: jax.checkpoint(jnp.tanh)(x) * lax.stop_gradient(x),
    "products": lambda x: (x @ x.T, jnp.einsum("abc,acd->dab", x.reshape(2, 3, 4), x.reshape(2, 4, 3)), x[0] @ x[1]),
    "attention": attention,
    "router": routed,
    "convolution": lambda x: (convolution(x, padding="SAME"), convolution(x, padding=[(2, 0)], lhs_dilation=(2,))),
    "pools": lambda x: (
        lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (1, 2), "SAME"),
        lax.reduce_window(x, 0.0, lax.add, (1, 3), (1, 1), "VALID"),
    ),
    "random_mask": lambda x: x * jax.random.bernoulli(jax.random.key(1), 0.8, x.shape),
    "bits": lambda x: x * ((lax.bitcast_convert_type(x, jnp.int32) >> 23) & 255),
}


def spoiled(reference):
    def kernel(*arguments):
        first, *others = leaves = jax.tree.leaves(results := reference(*arguments))
        off = first.ravel().at[jnp.abs(first).argmax()].multiply(1 + 3e-4).reshape(first.shape)
        return jax.tree.unflatten(jax.tree.structure(results), [off, *others]) if leaves else results

    return kernel


def normal(*shape, seed=0):
    return jax.random.normal(jax.random.key(seed), shape)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_is_traced_with_its_gradient(name):
    reference, arguments = REFERENCES[name], (normal(4, 6),)
    report = passes(reference, reference, arguments)
    assert is_traced(report), report.text
    failure_of(spoiled(reference), reference, arguments, checks=["output"])


def test_a_loop_ends_where_the_values_say():
    def halved(x):
        return lax.while_loop(lambda x: jnp.abs(x).max() > 0.3, lambda x: x / 2 + 0.01, x)

    assert is_traced(passes(halved, halved, (normal(4, 6),), checks=["output"]))
    failure_of(spoiled(halved), halved, (normal(4, 6),), checks=["output"])


def test_an_integer_argument_may_steer_python():
    def head(x, length):
        return x[: length.item()].sum(0)

    assert is_traced(passes(head, head, (normal(4, 6), jnp.array([3]))))


def softmax(x, floor=0, gain=1):
    out = jax.nn.softmax(x.astype(jnp.float32))
    return (jnp.where(out < floor, 0, out) * gain).astype(x.dtype)


def test_small_entries_and_half_types_are_judged_sharply():
    def reference(x):
        return jax.nn.softmax(x.astype(jnp.float32)).astype(x.dtype)

    x = 6 * normal(8, 200)
    assert is_traced(passes(lambda x: softmax(x), reference, (x.astype(jnp.bfloat16),), strict=True))
    failure_of(lambda x: softmax(x, floor=1e-8), reference, (x,), strict=True)
    failure_of(lambda x: softmax(x, gain=1.03), reference, (x.astype(jnp.bfloat16),))


def test_a_kernel_may_keep_a_number_finer_than_a_half_type_does():
    x = (1 + 0.01 * normal(4, 64)).astype(jnp.bfloat16)
    assert is_traced(passes(lambda x: (x.astype(jnp.float32) - 0.99).astype(x.dtype), lambda x: x - 0.99, (x,)))


def test_a_reference_with_another_gradient_than_its_formula_is_measured():
    @jax.custom_vjp
    def reversed_gradient(x):
        return 2 * x

    reversed_gradient.defvjp(lambda x: (2 * x, None), lambda _, cotangent: (-cotangent,))
    assert not is_traced(passes(reversed_gradient, reversed_gradient, (normal(4, 6),)))
    failure_of(lambda x: 2 * x, reversed_gradient, (normal(4, 6),))


def test_an_unknown_primitive_is_named():
    def share(x):
        return lax.betainc(2.0, 3.0, jax.nn.sigmoid(x))

    assert "the primitive regularized_incomplete_beta is unknown" in passes(share, share, (normal(5),)).text


def test_a_half_scan_may_round_its_partial_sums():
    def running(x):
        return jnp.cumsum(x, -1)

    x = jnp.asarray(np.random.default_rng(0).normal(size=(8, 300)), jnp.bfloat16)
    assert is_traced(passes(running, running, (x,)))
    failure_of(lambda x: running(x) * 1.05, running, (x,))
