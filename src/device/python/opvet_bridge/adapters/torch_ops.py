"""The catalogue in PyTorch. In this file `abs`, `max`, `slice` and `sum` are kernels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from . import common

add = torch.add
sub = torch.sub
mul = torch.mul
div = torch.div
maximum = torch.maximum
neg = torch.neg
abs = torch.abs
exp = torch.exp
log = torch.log
sqrt = torch.sqrt
tanh = torch.tanh
sigmoid = torch.sigmoid
sum = common.reduction(torch.sum)
mean = common.reduction(torch.mean)
max = common.reduction(torch.amax)
logsumexp = common.reduction(torch.logsumexp)
cumsum = torch.cumsum
reshape = torch.reshape
where = torch.where
diag_embed = torch.diag_embed

relu = F.relu
silu = F.silu
softplus = F.softplus
gelu = F.gelu
softmax = torch.softmax
log_softmax = torch.log_softmax
bce_loss = F.binary_cross_entropy
bce_with_logits = F.binary_cross_entropy_with_logits
cross_entropy = F.cross_entropy
conv2d = F.conv2d

svd = torch.linalg.svd
cholesky_solve = torch.cholesky_solve
cholesky = torch.linalg.cholesky
triangular_solve = torch.linalg.solve_triangular
solve = common.solver(torch.linalg.solve)
inv = torch.linalg.inv
det = torch.linalg.det
qr = torch.linalg.qr
eigh = torch.linalg.eigh


def matmul(x: Tensor, y: Tensor, *, transpose_x: bool, transpose_y: bool) -> Tensor:
    return torch.matmul(*common.matmul_operands(x, y, transpose_x, transpose_y))


def transpose(x: Tensor, *, perm: list[int] | None) -> Tensor:
    return x.permute(common.reversed_axes(x) if perm is None else perm)


def slice(x: Tensor, *, axes: list[int], starts: list[int], ends: list[int]) -> Tensor:
    return x[common.subscript(x, axes, starts, ends)]


def concat(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return torch.cat((x, y), axis)


def cast(x: Tensor, *, to: str) -> Tensor:
    return x.to(getattr(torch, to))


def gather(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    return x.index_select(axis, index.reshape(-1)).reshape(common.gathered_shape(x, index, axis))


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def rms_norm(x: Tensor, weight: Tensor | None, *, eps: float) -> Tensor:
    return F.rms_norm(x, list(x.shape[-1:]), weight, eps)


def _require_half_padding(kernel: list[int], padding: list[int]) -> None:
    common.require(all(2 * pad <= size for size, pad in zip(kernel, padding)), "PyTorch pads by half a kernel at most")


def max_pool2d(x: Tensor, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Tensor:
    _require_half_padding(kernel, padding)
    return F.max_pool2d(x, kernel, stride, padding)


def avg_pool2d(x: Tensor, *, kernel: list[int], stride: list[int] | None, padding: list[int]) -> Tensor:
    _require_half_padding(kernel, padding)
    return F.avg_pool2d(x, kernel, stride or kernel, padding)


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *, causal: bool, scale: float | None) -> Tensor:
    common.require(mask is None or not causal, "PyTorch takes a mask or is_causal, not both")
    if mask is not None:
        batch = torch.broadcast_shapes(q.shape[:-2], k.shape[:-2])
        common.require(torch.broadcast_shapes(batch, mask.shape[:-2]) == batch, "PyTorch's mask adds no batch axes")
    return F.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale)
