"""Every primitive in PyTorch, as a kernel file."""

import operator

import torch
import torch.nn.functional as F

FRAMEWORK = "torch"


def _given(**attrs):
    return {name: value for name, value in attrs.items() if value is not None}


def _put(x, offsets, values):
    """PyTorch gives a gradient to every value at an offset, and not only to the last."""
    flat = x.flatten().clone()
    for offset, value in zip(offsets, values):
        flat[offset] = value
    return flat.reshape(x.shape)


def _put_strided(x, values, *, strides, offset):
    out = x.clone()
    out.as_strided(values.shape, strides, offset).copy_(values)
    return out


def _airy_ai(x, *, derivative):
    """By its series, since PyTorch's has no gradient."""
    coefficients = [0.35502805388781724, -0.2588194037928068, 0]
    for n in range(3, 60):
        coefficients.append(coefficients[n - 3] / (n * (n - 1)))
    return sum(coefficient * x.double() ** n for n, coefficient in enumerate(coefficients)).to(x.dtype)


def _chebyshev_t(x, n, *, family, derivative):
    return torch.cos(n * x.double().acos()).to(x.dtype)


def _symmetric(x, *, upper):
    return x.tril() + x.tril(-1).mT


def _lu(x, *, as_matrix, first_row):
    factors, pivots = torch.linalg.lu_factor(x)
    return factors, pivots - 1


def _permutation(pivots, *, rows, first_row):
    return torch.lu_unpack(torch.zeros(rows, len(pivots)), pivots + 1)[0].bool()


def _by_rank(name, x):
    return getattr(F, f"{name}{x.dim() - 2}d")


_SAME_NAME = """log2 log1p expm1 erf erfc sin cos tan asin acos atan sinh cosh asinh acosh atanh pow atan2 minimum round floor
    ceil trunc less less_equal greater greater_equal not_equal floor_divide remainder bitwise_and bitwise_or bitwise_xor
    take where"""
_KERNELS = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(torch, name) for name in ("lgamma", "erfinv", "nextafter", "matrix_exp")},
    **{name: getattr(torch.special, name) for name in ("zeta", "ndtri", "erfcx", "log_ndtr")},
    "polygamma": lambda x, *, order: torch.polygamma(order, x),
    "igamma": lambda a, x, *, upper: torch.igamma(a, x),
    "bessel": lambda x, *, kind, order: getattr(torch.special, f"{kind}{order}")(x),
    "airy_ai": _airy_ai,
    "polynomial": _chebyshev_t,
    "symmetric": _symmetric,
    "cholesky": torch.linalg.cholesky,
    "slogdet": lambda x: tuple(torch.linalg.slogdet(x))[::-1],
    "pinv": lambda x, kept: torch.linalg.pinv(x),
    "lu": _lu,
    "permutation": _permutation,
    "free_triangle": lambda x, *, upper: x.clone(),
    "complete_basis": torch.clone,
    "equal": torch.eq,
    "is_nan": torch.isnan,
    "bitcast": lambda x, *, to: x.view(getattr(torch, to)),
    "exponent": lambda x: torch.frexp(x).exponent,
    "ldexp": lambda x, y: x * y.to(x.dtype).exp2(),  # the gradient of torch.ldexp is zero for a negative integer
    "int_add": operator.add,
    "int_sub": operator.sub,
    "int_mul": operator.mul,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "int_cumsum": lambda x, *, axis: x.cumsum(axis),
    "cumprod": lambda x, *, axis: x.cumprod(axis),
    "cummax": lambda x, *, axis: x.cummax(axis).values,
    "logcumsumexp": lambda x, *, axis: x.logcumsumexp(axis),
    "running_argmax": lambda x, *, axis, largest: (x.cummax(axis) if largest else x.cummin(axis)).indices,
    "var": lambda x, *, axes, keepdims, correction: x.var(axes, correction=correction, keepdim=keepdims),
    "convert": lambda x, *, to: x.to(getattr(torch, to)),
    "topk": lambda x, *, k, axis, largest, sorted: tuple(x.topk(k, axis, largest, sorted)),
    "sort": lambda x, *, axis, descending, stable: tuple(x.sort(dim=axis, descending=descending, stable=stable)),
    "argmax": lambda x, *, axis, largest: x.argmax(axis) if largest else x.argmin(axis),
    "strided": lambda x, *, shape, strides, offset: x.clone().as_strided(shape, strides, offset),
    "put_strided": _put_strided,
    "put": _put,
    "put_add": lambda x, offsets, values: x.put(offsets, values, accumulate=True),
    "concat": lambda *parts, axis: torch.cat(parts, axis),
    "detach": torch.detach,
    "free_angle": lambda x, is_sign: x.detach(),
    "free_order": lambda angles: torch.ones_like(angles).diag_embed(),
    "free_unitary": lambda x: torch.stack([torch.ones_like(x).diag_embed(), torch.zeros_like(x).diag_embed()], -1),
    "counted_values": lambda values, matrices, *, side: values.clone(),
    "may_shift": lambda x, *, axis: x.clone(),
    "may_reorder": lambda x, factors, *, axis, backward: x.clone(),
    "may_round": lambda x, *, to, gradient: x.clone(),
    "conv": lambda x, weight, bias, **attrs: _by_rank("conv", x)(x, weight, bias, **_given(**attrs)),
    "conv_transpose": lambda x, weight, bias, **attrs: _by_rank("conv_transpose", x)(
        x, weight, bias, **_given(**attrs)
    ),
    "max_pool": lambda x, *, kernel, **attrs: _by_rank("max_pool", x)(x, kernel, **_given(**attrs)),
    "avg_pool": lambda x, *, kernel, count_padding, **attrs: _by_rank("avg_pool", x)(
        x, kernel, count_include_pad=count_padding, **_given(**attrs)
    ),
}


def _on_pairs(function):
    return lambda z, **attrs: torch.view_as_real(function(torch.complex(z[..., 0], z[..., 1]), **attrs))


def _fft(z, *, rank, inverse):
    axes = list(range(-rank, 0))
    return torch.fft.ifftn(z, dim=axes, norm="forward") if inverse else torch.fft.fftn(z, dim=axes)


_KERNELS["fft"] = _on_pairs(_fft)
for _name in ("reciprocal", "sqrt", "exp", "expm1", "log", "log1p"):
    _KERNELS[f"complex_{_name}"] = _on_pairs(getattr(torch, _name))
for _name in (f"{arc}{name}{h}" for arc in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")):
    _KERNELS[f"complex_{_name}"] = _on_pairs(getattr(torch, _name))
globals().update({f"prim.{name}": kernel for name, kernel in _KERNELS.items()})
