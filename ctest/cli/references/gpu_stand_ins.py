"""CPU kernels for the ATen ops that only a GPU has. They work in NumPy and float64, and have no backward."""

import itertools
import warnings

import numpy as np
import torch

_LIBRARY = torch.library.Library("aten", "IMPL")


def _stands_in(name, dtypes=lambda x, *_, **__: itertools.repeat(x.dtype)):
    """An op that this version of PyTorch lacks is left out."""

    def to_array(item):
        return item.detach().double().numpy() if torch.is_tensor(item) else item

    def register(function):
        def kernel(*arguments, **options):
            found = function(*map(to_array, arguments), **{key: to_array(item) for key, item in options.items()})
            results = tuple(
                torch.from_numpy(np.array(item, order="C")).to(dtype) if isinstance(item, np.ndarray) else item
                for item, dtype in zip(found if isinstance(found, tuple) else [found], dtypes(*arguments, **options))
            )
            return results if isinstance(found, tuple) else results[0]

        packet, _, overload = name.partition(".")
        if hasattr(getattr(torch.ops.aten, packet, None), overload or "default"):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # some have a CPU kernel, which lacks a case
                _LIBRARY.impl(name, kernel, "CPU")
        return function

    return register


def _nothing():
    return torch.empty(0)


def _correlate(x, w, bias, stride, padding, dilation, groups):
    axes = range(2, x.ndim)
    x = np.pad(x, [(0, 0), (0, 0), *((width, width) for width in padding)])
    spans = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(axes))
    windows = windows[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    summed = [1, *range(x.ndim, windows.ndim)], [1, *axes]
    parts = [np.tensordot(*pair, summed) for pair in zip(np.split(windows, groups, 1), np.split(w, groups))]
    return np.moveaxis(np.concatenate(parts, -1) + (0 if bias is None else bias), -1, 1)


def _spread(x, w, bias, stride, padding, extra, dilation, groups):
    """Each entry adds its filter to the result."""
    sizes = [(x.shape[2 + i] - 1) * stride[i] + (w.shape[2 + i] - 1) * dilation[i] + 1 + extra[i] for i in (0, 1)]
    out = np.zeros((len(x), groups, w.shape[1], *sizes))
    for channel, *place in np.ndindex(x.shape[1:]):
        for tap in np.ndindex(w.shape[2:]):
            row, column = (place[i] * stride[i] + tap[i] * dilation[i] for i in (0, 1))
            term = np.outer(x[:, channel, place[0], place[1]], w[channel, :, tap[0], tap[1]])
            out[:, channel * groups // x.shape[1], :, row, column] += term
    out = out.reshape(len(x), -1, *sizes)[..., padding[0] : sizes[0] - padding[0], padding[1] : sizes[1] - padding[1]]
    return out if bias is None else out + bias[:, None, None]


def _with_relu(x, w, z, alpha, *options):
    return np.maximum(_correlate(x, w, *options) + alpha * z, 0)


def _depthwise(x, w, kernel, bias, *steps):
    return _correlate(x, w, bias, *steps, x.shape[1])


for _name, _function in {
    "cudnn_convolution": lambda x, w, p, s, d, g, *_: _correlate(x, w, None, s, p, d, g),
    "miopen_convolution": lambda x, w, b, p, s, d, g, *_: _correlate(x, w, b, s, p, d, g),
    "miopen_depthwise_convolution": lambda x, w, b, p, s, d, g, *_: _correlate(x, w, b, s, p, d, g),
    "_mps_convolution": lambda x, w, b, p, s, d, g: _correlate(x, w, b, s, p, d, g),
    "convolution_overrideable": lambda x, w, b, s, p, d, transposed, extra, g: _correlate(x, w, b, s, p, d, g),
    "_conv_depthwise2d": _depthwise,
    "conv_depthwise3d": _depthwise,
    "cudnn_convolution_relu": lambda x, w, *options: _with_relu(x, w, 0, 0, *options),
    "miopen_convolution_relu": lambda x, w, *options: _with_relu(x, w, 0, 0, *options),
    "cudnn_convolution_add_relu": _with_relu,
    "miopen_convolution_add_relu": _with_relu,
    "cudnn_convolution_transpose": lambda x, w, p, extra, s, d, g, *_: _spread(x, w, None, s, p, extra, d, g),
    "_mps_convolution_transpose": lambda x, w, p, extra, s, d, g: _spread(x, w, None, s, p, extra, d, g),
    "miopen_convolution_transpose": lambda x, w, b, p, extra, s, d, g, *_: _spread(x, w, b, s, p, extra, d, g),
}.items():
    _stands_in(_name)(_function)


def _batch_norm(x, weight, bias, running_mean, running_var, is_training, momentum, eps):
    lines = np.moveaxis(x.detach().double().numpy(), 1, -1)
    rows = lines.reshape(-1, x.shape[1])
    mean, var = (rows.mean(0), rows.var(0)) if is_training else (running_mean.numpy(), running_var.numpy())
    out = (lines - mean) / np.sqrt(var + eps) * weight.detach().numpy() + bias.detach().numpy()
    if is_training:
        for running, new in ((running_mean.numpy(), mean), (running_var.numpy(), rows.var(0, ddof=1))):
            running += momentum * (new - running)
    saved = (torch.tensor(one).to(weight.dtype) for one in (mean, (var + eps) ** -0.5))
    return torch.tensor(np.moveaxis(out, -1, 1)).to(x.dtype), *saved


_LIBRARY.impl("miopen_batch_norm", _batch_norm, "CPU")
_LIBRARY.impl("cudnn_batch_norm", lambda *arguments: (*_batch_norm(*arguments), _nothing().byte()), "CPU")


def _attend(q, k, v, bias, last_key, scale):
    """Row i sees the keys up to i + last_key, or all. It gives the result and the logsumexp."""
    out, lse = np.zeros((*q.shape[:-1], v.shape[-1])), np.full(q.shape[:-1], np.inf)
    bias = np.broadcast_to(0 if bias is None else bias, (*q.shape[:-1], k.shape[2]))
    for batch, head, row in np.ndindex(lse.shape):
        shared = batch, head * k.shape[1] // q.shape[1], slice(None if last_key is None else max(row + last_key + 1, 0))
        scores = k[shared] @ q[batch, head, row] * (scale or q.shape[-1] ** -0.5) + bias[batch, head, row, shared[2]]
        if np.isfinite(scores).any():
            lse[batch, head, row] = np.logaddexp.reduce(scores)
            out[batch, head, row] = np.exp(scores - lse[batch, head, row]) @ v[shared]
    return out, lse


def _with_float32(x, *_, **__):
    return itertools.chain([x.dtype], itertools.repeat(torch.float32))


def _unused(q, k):
    return None, None, q.shape[2], k.shape[2], _nothing(), _nothing(), _nothing()


@_stands_in("_scaled_dot_product_flash_attention", _with_float32)
def _flash(q, k, v, dropout=0, is_causal=False, debug=False, scale=None):
    return *_attend(q, k, v, None, k.shape[2] - q.shape[2] if is_causal else None, scale), *_unused(q, k)


@_stands_in("_scaled_dot_product_fused_attention_overrideable", _with_float32)
def _overrideable(q, k, v, bias=None, dropout=0, is_causal=False, debug=False, scale=None):
    return *_attend(q, k, v, bias, 0 if is_causal else None, scale), *_unused(q, k)


@_stands_in("_scaled_dot_product_cudnn_attention", _with_float32)
def _cudnn(q, k, v, bias, needs_lse, *options, scale=None):
    return _overrideable(q, k, v, bias, *options, scale=scale)


@_stands_in("_cudnn_attention_forward", _with_float32)
def _cudnn_forward(q, k, v, bias, q_starts, k_starts, most_q, most_k, *options, scale=None):
    return _cudnn(q, k, v, bias, *options, scale=scale)


@_stands_in("_scaled_dot_product_efficient_attention", _with_float32)
def _efficient(q, k, v, bias, needs_lse, *options, scale=None):
    return _overrideable(q, k, v, bias, *options, scale=scale)[0], _nothing(), _nothing(), _nothing()


@_stands_in("_scaled_dot_product_attention_math_for_mps")
def _for_mps(q, k, v, *options, scale=None):
    return _overrideable(q, k, v, *options, scale=scale)[0], _nothing()


@_stands_in("_flash_attention_forward", _with_float32)
def _flash_forward(q, k, v, q_starts, k_starts, most_q, most_k, *options, scale=None, **_):
    out, lse, *_ = _flash(*(one.swapaxes(1, 2) for one in (q, k, v)), *options, scale=scale)
    return out.swapaxes(1, 2), lse, _nothing(), _nothing(), _nothing()


@_stands_in("_efficient_attention_forward", _with_float32)
def _efficient_forward(q, k, v, bias, q_starts, k_starts, most_q, most_k, dropout, corner, needs_lse=False, scale=None):
    last_key = (None, 0, k.shape[1] - q.shape[1])[corner]
    out, _ = _attend(*(one.swapaxes(1, 2) for one in (q, k, v)), bias, last_key, scale)
    return out.swapaxes(1, 2), _nothing(), _nothing(), _nothing(), q.shape[1], k.shape[1]


@_stands_in("_scaled_mm", lambda *arguments: [arguments[6]])
def _scaled_mm(x, y, x_scale, y_scale, bias, *_):
    return (x * x_scale) @ (y * y_scale) + (0 if bias is None else bias)


@_stands_in("_scaled_mm_v2", lambda *arguments: [arguments[9]])
def _scaled_mm_v2(x, y, x_scales, x_recipe, x_swizzle, y_scales, y_recipe, y_swizzle, bias, *_):
    return _scaled_mm(x, y, x_scales[0].detach().numpy(), y_scales[0].detach().numpy(), bias)


for _name in ("mm.dtype", "bmm.dtype"):
    _stands_in(_name, lambda x, y, dtype: [dtype])(lambda x, y, dtype: x @ y)
for _name in ("addmm.dtype", "baddbmm.dtype"):
    _stands_in(_name, lambda bias, x, y, dtype, **_: [dtype])(
        lambda bias, x, y, dtype, beta=1, alpha=1: beta * bias + alpha * (x @ y)
    )


def _of_softmax(x, dim, half_to_float):
    return [torch.float32 if half_to_float else x.dtype]


@_stands_in("_log_softmax", _of_softmax)
def _log_softmax(x, dim, half_to_float):
    return x - np.logaddexp.reduce(x, dim, keepdims=True)


@_stands_in("_softmax", _of_softmax)
def _softmax(*arguments):
    return np.exp(_log_softmax(*arguments))


@_stands_in("_fused_rms_norm", _with_float32)
def _rms_norm(x, shape, weight, eps):
    factor = ((x * x).mean(tuple(range(-len(shape), 0)), keepdims=True) + eps) ** -0.5
    return x * factor * weight, factor


def _sigmoid(x):
    return 0.5 + np.tanh(x / 2) / 2


@_stands_in("_thnn_fused_lstm_cell")
def _lstm_cell(a, b, c, a_bias=0, b_bias=0):
    i, f, g, o = np.split(a + b + a_bias + b_bias, 4, 1)
    c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
    return _sigmoid(o) * np.tanh(c), c, a


@_stands_in("_thnn_fused_gru_cell")
def _gru_cell(a, b, h, a_bias=0, b_bias=0):
    r, z, _ = np.split(_sigmoid(a + a_bias + b + b_bias), 3, 1)
    n = np.tanh(np.split(a + a_bias, 3, 1)[2] + r * np.split(b + b_bias, 3, 1)[2])
    return (1 - z) * n + z * h, a


def _fused_dropout(x, kept, generator=None):
    mask = torch.rand(x.shape) < kept
    return x * mask / kept, mask.byte()


_LIBRARY.impl("_fused_dropout", _fused_dropout, "CPU")
_stands_in("_masked_scale")(lambda x, mask, scale: x * mask * scale)
