"""Small references that between them reach every rule of the tracer. x and y are [4, 6], and i is [4, 3] from 0 to 3."""

import math

import torch
import torch.nn.functional as F

FRAMEWORK = "torch"
_TABLE = torch.linspace(-1, 2, 6)
_TURNS = torch.polar(torch.ones(3), _TABLE[:3])


def _in_place(x, y, i):
    out = x.clone()
    out[1:, ::2] += y[:3, :3]
    out.T[1].mul_(y[:, 0])
    out[0].zero_()
    out[:, 5] = 0.1
    out[out < -1] = -1
    out.unsqueeze_(0).clamp_(max=1.5)
    return out


def _with_out(x, y, i):
    out = torch.empty(2, 4, 6, dtype=x.dtype)
    torch.mul(x.detach(), y.detach(), out=out[0])
    torch.exp(x.detach(), out=out[1])
    return out * x + y


def _branches(x, y, i):
    total = torch.zeros_like(x[0])
    for row, count in zip(x, i[:, 0].tolist()):
        if row.sum() > 0 or row.exp().sum().item() > 100:
            total = total + row * count
        else:
            total = total - row.tanh()
    return total


def _packed_codes(x, y, i):
    codes = ((x.float() * 3).round().clamp(-8, 7) + 8).to(torch.uint8)
    packed = codes[:, ::2] | (codes[:, 1::2] << 4)
    packed ^= 5
    return ((packed >> 4) & 15).float() * y[:, :3] + (~packed).float() + (packed // 3 - packed % 5).float()


def _recurrent_layer(x, y, i):
    weights = [y.repeat(6, 1) / 4, y.flip(0).repeat(6, 1) / 4]
    state = x.new_zeros(1, 1, 6)
    return torch.lstm(x[:, None], (state, state), weights, False, 1, 0.0, False, False, False)[0]


def _rotated(x, y, i):
    pairs = torch.view_as_complex(x.to(torch.promote_types(x.dtype, torch.float32)).reshape(4, 3, 2))
    angles = y[:, :3].to(pairs.real.dtype)
    turned = pairs * torch.polar(torch.ones_like(angles), angles).conj() * _TURNS - torch.complex(angles, angles) + 2j
    return torch.view_as_real(turned)


def _bags(x, y, i):
    starts = torch.tensor([0, 5, 5, 7])
    weighted = F.embedding_bag(i.flatten(), x, starts, mode="sum", per_sample_weights=y.flatten()[:12])
    return weighted + F.embedding_bag(i.flatten(), y, starts, mode="mean")


def _image(x):
    return x.reshape(1, 2, 3, 4)


def _reduced(x, y, i, how):
    return x.scatter_reduce(1, i, y[:, :3], how) + x.scatter_reduce(0, i, y[:, :3], how, include_self=False)


EXPRESSIONS = {
    "in_place": _in_place,
    "with_out": _with_out,
    "branches": _branches,
    "packed_codes": _packed_codes,
    "recurrent_layer": _recurrent_layer,
    "constant": lambda x, y, i: (
        x * _TABLE.to(x.dtype) + torch.full_like(x, 0.1) + torch.arange(0.1, 0.65, 0.1).to(x.dtype)
    ),
    "rotated": _rotated,
    "bags": _bags,
    "running": lambda x, y, i: x.logcumsumexp(0) + y.cummax(1).values + x.cummin(0).indices,
    "buckets": lambda x, y, i: torch.bucketize(x, _TABLE) * y + torch.searchsorted(y.sort().values, x, right=True) * x,
    "unchanged": lambda x, y, i: x,
    "views": lambda x, y, i: x.T.flatten()[2::3].unfold(0, 3, 2) * y.diagonal()[:3].expand(3, 3),
    "arithmetic": lambda x, y, i: torch.add(1 - x, y, alpha=2) / (y * y + 1) + torch.lerp(x, y, 0.3).addcmul(x, y),
    "powers": lambda x, y, i: (
        x**3 + (y.abs() + 1) ** x + (y * y + 1) ** -0.5 + 2**x + x.exp2() + (y * y + 1).reciprocal()
    ),
    "logarithms": lambda x, y, i: (x * x + 1).log2() + (y * y + 1).log10() + torch.logaddexp(x, y) + (x * x).log1p(),
    "trigonometry": lambda x, y, i: x.sin() * y.cos() + torch.atan2(x, y) + x.erf() + y.expm1() + torch.hypot(x, y),
    "activations": lambda x, y, i: F.gelu(x) + F.silu(y) + F.mish(x) + F.elu(y) + F.selu(x) + F.celu(y, 2) + x.relu(),
    "more_activations": lambda x, y, i: (
        F.hardswish(x) + F.leaky_relu(y) + F.logsigmoid(x) + F.softplus(y, 2, 1) + F.relu6(x)
    ),
    "gate": lambda x, y, i: F.glu(x) + F.prelu(x, y[0])[:, 3:],
    "steps": lambda x, y, i: (
        x.floor() * y + x.sign() + torch.remainder(x, 0.7) + x.round(decimals=1) + x.detach() // 0.3
    ),
    "logic": lambda x, y, i: torch.where((x > 0) & ~(y <= x) | (x == y), x, y * 2) * x.ne(x).logical_not(),
    "extremes": lambda x, y, i: torch.max(x, y) + x.clamp(y.min(), y.amax(0)) + x.amin(1, True) + y.max(0).values,
    "counts": lambda x, y, i: x * (x > 0).sum(1, True) + y * (y > 1).any(0) + (y < 1).all(1, True) + (x > 0).cumsum(1),
    "statistics": lambda x, y, i: x.var(1, keepdim=True) + y.std(0) + torch.var_mean(x)[1] + y.norm() + x.logsumexp(0),
    "scans": lambda x, y, i: x.cumsum(1) + y.cumprod(0) + x.prod(1, True),
    "rankings": lambda x, y, i: (
        x.sort(0).values + y.topk(6).values + x.median(1, True).values + y.kthvalue(2, 0).values
    ),
    "chosen": lambda x, y, i: y.gather(1, x.argsort(1)) + F.one_hot(x.argmin(1), 6) * y + y[x.argmax(0), 0],
    "softmaxes": lambda x, y, i: x.softmax(0) + y.log_softmax(1) + (x - x.amax(1, True)).exp(),
    "masked_rows": lambda x, y, i: (
        x.masked_fill(torch.arange(4)[:, None] < torch.arange(1, 7), -math.inf).softmax(1).nan_to_num()
    ),
    "losses": lambda x, y, i: (
        F.cross_entropy(x, i[:, 0], label_smoothing=0.1) + F.smooth_l1_loss(x, y) + F.mse_loss(x, y)
    ),
    "more_losses": lambda x, y, i: (
        F.kl_div(x, y.softmax(1), reduction="sum") + F.binary_cross_entropy_with_logits(x, y.sigmoid())
    ),
    "similarity": lambda x, y, i: F.cosine_similarity(x, y) + F.normalize(x)[:, 0],
    "subscripts": lambda x, y, i: x[i - 4, 1:4].sum(2) + y.reshape(4, 2, 3)[i, :, i % 3].sum(2) + x[:, i[0]],
    "masks": lambda x, y, i: x[y > 0].sum() + y.masked_select(x > 0).square().sum() + x[(y > 0).nonzero()[:, 0]].sum(),
    "lookups": lambda x, y, i: F.embedding(i, x, padding_idx=1).sum(1) + y.index_select(0, i[:, 0]) + x.take(i[:, :1]),
    "writes": lambda x, y, i: (
        x.index_add(0, i[:, 0], y, alpha=2) + x.index_fill(1, i[0], 3) + x.scatter_add(1, i, y[:, :3])
    ),
    "more_writes": lambda x, y, i: (
        x.index_put((i[:, 0],), y, True) + y.scatter(1, i, 2) + x.index_copy(0, torch.arange(4).flip(0), y)
    ),
    "segment_sums": lambda x, y, i: _reduced(x, y, i, "sum") + _reduced(x, y, i, "mean"),
    "segment_extremes": lambda x, y, i: _reduced(x, y, i, "amax") + _reduced(x, y, i, "amin"),
    "histogram": lambda x, y, i: torch.bincount(x.argmax(1), minlength=6) * y,
    "rearranged": lambda x, y, i: (
        x.flip(1).roll(1, 0).tril() + F.pad(y, (2, -2), value=0.5) + F.pad(x, (1, 0), "reflect")[:, :6]
    ),
    "joined": lambda x, y, i: (
        torch.cat([x, y[:0], y]).repeat_interleave(2, 0) + torch.stack([x, y] * 2, 1).flatten(0, 1)
    ),
    "products": lambda x, y, i: F.linear(x, y, x[:, 0]) + (x @ y[0]) + x[0] @ y[1] + torch.einsum("ik,jk->ij", x, y),
    "convolutions": lambda x, y, i: F.conv2d(_image(x), y.reshape(3, 2, 2, 2), y[0, :3], padding=1, dilation=(1, 2)),
    "transposed_convolution": lambda x, y, i: F.conv_transpose1d(x[None], y.reshape(4, 2, 3), None, 2, 1, 1, 2),
    "pools": lambda x, y, i: (
        F.max_pool2d(_image(x), 2, ceil_mode=True) + F.avg_pool2d(_image(y), 3, 2, 1, False, False)
    ),
    "adaptive_pools": lambda x, y, i: (
        F.adaptive_avg_pool2d(_image(x), (2, 3)) + F.adaptive_max_pool2d(_image(y), (2, 3))
    ),
    "resized": lambda x, y, i: (
        F.interpolate(_image(x), scale_factor=2) + F.interpolate(_image(y), (6, 8), mode="bilinear")
    ),
    "norms": lambda x, y, i: (
        F.layer_norm(x, [6], y[0], y[1]) + F.group_norm(x, 2, y[2], y[3]) + F.rms_norm(x, [6], y[0])
    ),
    "batch_norms": lambda x, y, i: (
        F.batch_norm(x, None, None, y[0], y[1], True)
        + F.batch_norm(x, _TABLE.to(x.dtype), _TABLE.to(x.dtype) + 2, y[2])
    ),
    "attention": lambda x, y, i: F.scaled_dot_product_attention(
        _image(x), _image(y)[:, :1], _image(x + y)[:, :1], None, 0, True, enable_gqa=True
    ),
    "masked_attention": lambda x, y, i: F.scaled_dot_product_attention(_image(x), _image(y), _image(y), i[:3] > 1),
    "solved": lambda x, y, i: torch.linalg.solve_triangular(
        x[:, :4].float(), y.float(), upper=False, unitriangular=True
    ),
    "straight_through": lambda x, y, i: y * (x + ((x.float() * 4).round().to(x.dtype) / 4 - x).detach()),
    "in_float64": lambda x, y, i: (x.double().exp() * y.double()).sum(1).to(x.dtype),
    "float8": lambda x, y, i: (x.detach().float() * 50).to(torch.float8_e4m3fn).float() * y,
    "dropout": lambda x, y, i: F.dropout(x, 0.25) + torch.rand_like(y) * y,
}
globals().update({f"of_{name}": function for name, function in EXPRESSIONS.items()})
