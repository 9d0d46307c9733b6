"""The catalogue in Paddle. In this file `abs`, `max`, `slice` and `sum` are kernels."""

import paddle
import paddle.nn.functional as F
from paddle import Tensor

from . import common

add = paddle.add
sub = paddle.subtract
mul = paddle.multiply
div = paddle.divide
maximum = paddle.maximum
neg = paddle.neg
abs = paddle.abs
exp = paddle.exp
log = paddle.log
sqrt = paddle.sqrt
tanh = paddle.tanh
sigmoid = F.sigmoid
sum = common.reduction(lambda x, axes, keepdims: paddle.sum(x, axes, keepdim=keepdims))
mean = common.reduction(paddle.mean)
max = common.reduction(paddle.amax)
cumsum = paddle.cumsum
reshape = paddle.reshape
slice = paddle.slice
where = paddle.where
diag_embed = paddle.diag_embed

relu = F.relu
silu = F.silu
softplus = F.softplus
gelu = F.gelu
softmax = F.softmax
log_softmax = F.log_softmax
rms_norm = common.lacking("Paddle has no RMS norm for the CPU")
bce_loss = F.binary_cross_entropy
bce_with_logits = F.binary_cross_entropy_with_logits
cross_entropy = F.cross_entropy
conv2d = F.conv2d

svd = paddle.linalg.svd
cholesky_solve = paddle.linalg.cholesky_solve
cholesky = paddle.linalg.cholesky
triangular_solve = paddle.linalg.triangular_solve
solve = common.solver(paddle.linalg.solve)
inv = paddle.linalg.inv
det = paddle.linalg.det
qr = paddle.linalg.qr
eigh = paddle.linalg.eigh


def matmul(x: Tensor, y: Tensor, *, transpose_x: bool, transpose_y: bool) -> Tensor:
    """Paddle ignores the flag of a vector, which the catalogue takes for a column of x or a row of y."""
    is_column, is_row = transpose_x and x.ndim == 1, transpose_y and y.ndim == 1
    return paddle.matmul(x[None] if is_column else x, y[:, None] if is_row else y, transpose_x, transpose_y)


@common.reduction
def logsumexp(x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    common.require(x.ndim <= 4, "Paddle takes 4 axes at most")
    return paddle.logsumexp(x, axes, keepdims)


def transpose(x: Tensor, *, perm: list[int] | None) -> Tensor:
    return paddle.transpose(x, common.reversed_axes(x) if perm is None else perm)


def concat(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return paddle.concat([x, y], axis)


def cast(x: Tensor, *, to: str) -> Tensor:
    return paddle.cast(x, to)


def gather(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    return paddle.gather(x, index.flatten(), axis).reshape(common.gathered_shape(x, index, axis))


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    common.require(eps <= 1e-3, "Paddle takes an eps of 0.001 at most")
    common.require(x.ndim > 1, "Paddle needs a batch axis")
    return F.layer_norm(x, x.shape[-1], weight, bias, eps)


def max_pool2d(x: Tensor, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Tensor:
    return F.max_pool2d(x, kernel, stride, padding)


def avg_pool2d(x: Tensor, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Tensor:
    return F.avg_pool2d(x, kernel, stride, padding, exclusive=False)


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *, causal: bool, scale: float | None) -> Tensor:
    common.require(mask is None or not causal, "Paddle takes a mask or is_causal, not both")
    return common.with_one_head(
        lambda *tensors: F.scaled_dot_product_attention(*tensors, is_causal=causal, scale=scale),
        paddle.broadcast_to,
        (q, k, v, mask),
    )
