"""The catalogue in JAX. In this file `abs`, `max`, `slice` and `sum` are kernels."""

import math

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array, lax

from . import common

add = jnp.add
sub = jnp.subtract
mul = jnp.multiply
div = jnp.divide
maximum = jnp.maximum
neg = jnp.negative
abs = jnp.abs
exp = jnp.exp
log = jnp.log
sqrt = jnp.sqrt
tanh = jnp.tanh
sigmoid = jax.nn.sigmoid
sum = common.reduction(lambda x, axes, keepdims: jnp.sum(x, axes, keepdims=keepdims))
mean = common.reduction(lambda x, axes, keepdims: jnp.mean(x, axes, keepdims=keepdims))
max = common.reduction(lambda x, axes, keepdims: jnp.max(x, axes, keepdims=keepdims))
logsumexp = common.reduction(lambda x, axes, keepdims: jax.nn.logsumexp(x, tuple(axes), keepdims=keepdims))
cumsum = jnp.cumsum
reshape = jnp.reshape
where = jnp.where
diag_embed = jnp.vectorize(jnp.diag, signature="(n)->(n,n)")
gather = jnp.take

relu = jax.nn.relu
silu = jax.nn.silu
softplus = jax.nn.softplus
softmax = jax.nn.softmax
log_softmax = jax.nn.log_softmax
rms_norm = common.lacking("JAX has no RMS norm; it leaves that to Flax")
bce_loss = bce_with_logits = cross_entropy = common.lacking("JAX has no losses; it leaves them to Optax")

svd = jnp.linalg.svd
cholesky = jnp.linalg.cholesky
solve = jnp.linalg.solve
inv = jnp.linalg.inv
det = jnp.linalg.det
qr = jnp.linalg.qr
eigh = jnp.linalg.eigh


def matmul(x: Array, y: Array, *, transpose_x: bool, transpose_y: bool) -> Array:
    return jnp.matmul(*common.matmul_operands(x, y, transpose_x, transpose_y))


def transpose(x: Array, *, perm: list[int] | None) -> Array:
    return jnp.transpose(x, perm)


def slice(x: Array, *, axes: list[int], starts: list[int], ends: list[int]) -> Array:
    return x[common.subscript(x, axes, starts, ends)]


def concat(x: Array, y: Array, *, axis: int) -> Array:
    return jnp.concatenate((x, y), axis)


def cast(x: Array, *, to: str) -> Array:
    return x.astype(getattr(jnp, to))


def gelu(x: Array, *, approximate: str) -> Array:
    return jax.nn.gelu(x, approximate == "tanh")


def layer_norm(x: Array, weight: Array | None, bias: Array | None, *, eps: float) -> Array:
    common.require(weight is None and bias is None, "jax.nn.standardize has no weight or bias")
    return jax.nn.standardize(x, epsilon=eps)


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Array:
    pads = [(pad, pad) for pad in padding]
    out = lax.conv_general_dilated(x, weight, stride, pads, rhs_dilation=dilation, feature_group_count=groups)
    return out if bias is None else out + bias[:, None, None]


def _windows(kernel: list[int], stride: list[int] | None, padding: list[int]) -> tuple:
    return (1, 1, *kernel), (1, 1, *(stride or kernel)), [(pad, pad) for pad in (0, 0, *padding)]


def max_pool2d(x: Array, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Array:
    return lax.reduce_window(x, -math.inf, lax.max, *_windows(kernel, stride, padding))


def avg_pool2d(x: Array, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Array:
    return lax.reduce_window(x, 0.0, lax.add, *_windows(kernel, stride, padding)) / math.prod(kernel)


def attention(q: Array, k: Array, v: Array, mask: Array | None, *, causal: bool, scale: float | None) -> Array:
    common.require(q.shape[-1] == v.shape[-1], "JAX takes only values as wide as the keys")
    return common.with_one_head(
        lambda *tensors: jax.nn.dot_product_attention(*tensors, scale=scale, is_causal=causal),
        jnp.broadcast_to,
        (q, k, v, mask),
    )


def _with_one_batch(a: Array, b: Array) -> tuple[Array, Array]:
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])


def cholesky_solve(x: Array, y: Array, *, upper: bool) -> Array:
    y, x = _with_one_batch(y, x)
    return jax.scipy.linalg.cho_solve((y, not upper), x)


def triangular_solve(a: Array, b: Array, *, upper: bool) -> Array:
    return lax.linalg.triangular_solve(*_with_one_batch(a, b), left_side=True, lower=not upper)
