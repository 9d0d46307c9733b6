"""Complex ops in terms of simpler ones. A formula gets the op and its real arguments, and runs under the tracer."""

import math
from typing import Any

import torch
from torch.utils._pytree import tree_map

from ...building.formulas import LARGEST_MULTIPLIED_POWER
from ...building.tables import RuleTable
from ..rules import named

COMPLEX_FORMULAS = RuleTable()
formula = COMPLEX_FORMULAS.rule

# These only move and add entries, so each part goes its own way.
LINEAR = (
    *("cat", "stack", "flip", "roll", "repeat", "tril", "triu", "diag_embed", "im2col", "col2im", "trace"),
    *("index", "_unsafe_index", "index_select", "gather", "take", "embedding", "masked_select", "where"),
    *("masked_fill", "masked_scatter", "index_put", "_index_put_impl", "index_copy", "index_fill", "put", "fill"),
    *("scatter", "scatter_add", "neg", "sum", "mean", "cumsum", "constant_pad_nd", "unfold_backward"),
    *(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)),
    *("pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "copy", "full_like"),
    *(f"{view}_scatter" for view in ("as_strided", "diagonal", "select", "slice")),
)


def is_complex(operand: Any) -> bool:
    return operand.is_complex() if torch.is_tensor(operand) else isinstance(operand, complex)


def parts_of(operand: Any) -> tuple[Any, Any]:
    if is_complex(operand) or not torch.is_tensor(operand):
        return operand.real, operand.imag
    return operand, torch.zeros_like(operand)


def from_parts(real: torch.Tensor, imaginary: Any) -> torch.Tensor:
    """Either may be of integers or narrower, and the second a number."""
    dtype = torch.promote_types(torch.result_type(real, imaginary), torch.float16)
    dtype = dtype if real.is_floating_point() else torch.promote_types(dtype, torch.get_default_dtype())
    return torch.complex(real.to(dtype), torch.as_tensor(imaginary, dtype=dtype, device=real.device))


@formula(*LINEAR)
def part_by_part(op: Any, *arguments: Any, **options: Any) -> Any:
    if options.get("reduce") == "multiply":
        return NotImplemented
    given = named(op, arguments, options)

    def result_for(part: int) -> torch.Tensor:
        def its_part(item: Any) -> Any:
            if isinstance(item, torch.dtype):
                return item.to_real()
            has_entries = torch.is_tensor(item) and (item.is_complex() or item.is_floating_point())
            return parts_of(item)[part] if has_entries else item

        own = {
            name: parts_of(one)[part]
            if name.endswith("value") and not torch.is_tensor(one)
            else tree_map(its_part, one)
            for name, one in given.items()
        }
        positional = [own.pop(item.name) for item in op._schema.arguments if not item.kwarg_only]
        return op(*positional, **own)

    return from_parts(result_for(0), result_for(1))


@formula("mul", "mm", "bmm", "mv", "dot")
def product(op: Any, x: Any, y: Any) -> torch.Tensor:
    times = op.overloadpacket
    if not is_complex(y):
        return from_parts(times(x.real, y), times(x.imag, y))
    if not is_complex(x):
        return from_parts(times(x, y.real), times(x, y.imag))
    return from_parts(times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real))


@formula("add", "sub")
def total(op: Any, x: Any, y: Any, alpha: complex = 1) -> torch.Tensor:
    (a, b), (c, d) = parts_of(x), parts_of(y if alpha == 1 else y * alpha)
    return from_parts(op.overloadpacket(a, c), op.overloadpacket(b, d))


@formula("div")
def quotient(op: Any, x: Any, y: Any, rounding_mode: None = None) -> torch.Tensor:
    if not is_complex(y):
        return from_parts(x.real / y, x.imag / y)
    return x * (y if torch.is_tensor(y) else torch.tensor(y, device=x.device)).to(torch.result_type(x, y)).reciprocal()


@formula("pow")
def power(op: Any, base: Any, exponent: Any) -> torch.Tensor:
    if not torch.is_tensor(exponent) and exponent in range(LARGEST_MULTIPLIED_POWER + 1):
        factors = [base] * int(exponent.real)
        return (
            math.prod(factors[1:], start=base).to(torch.result_type(base, exponent))
            if factors
            else torch.ones_like(base)
        )
    device = (base if torch.is_tensor(base) else exponent).device
    return (torch.as_tensor(base, dtype=torch.result_type(base, exponent), device=device).log() * exponent).exp()


@formula("_to_copy")
def converted(op: Any, x: torch.Tensor, dtype: torch.dtype | None = None, **options: Any) -> torch.Tensor:
    dtype = dtype or x.dtype
    if dtype == torch.bool:
        return x != 0
    real, imaginary = parts_of(x)
    return (
        torch.complex(real.to(dtype.to_real()), imaginary.to(dtype.to_real())) if dtype.is_complex else real.to(dtype)
    )


@formula("eq", "ne")
def equality(op: Any, x: Any, y: Any) -> torch.Tensor:
    (a, b), (c, d) = parts_of(x), parts_of(y)
    return (a == c) & (b == d) if op.overloadpacket.__name__ == "eq" else (a != c) | (b != d)


@formula(
    "any",
    "all",
    "nonzero",
    "nonzero_static",
    "count_nonzero",
    *(f"logical_{name}" for name in ("not", "and", "or", "xor")),
)
def on_truths(op: Any, *arguments: Any, **options: Any) -> torch.Tensor:
    return op(*(one != 0 if is_complex(one) else one for one in arguments), **options)


@formula("sgn")
def direction(op: Any, z: torch.Tensor) -> torch.Tensor:
    is_zero = z == 0
    return (z / z.abs().masked_fill(is_zero, 1)).masked_fill(is_zero, 0)


@formula("var")
def variance(op: Any, z: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
    return op(z.real, *arguments, **options) + op(z.imag, *arguments, **options)


@formula("var_mean", "std_mean")
def spread_and_mean(op: Any, z: torch.Tensor, dim: Any = None, *, keepdim: bool = False, **options: Any) -> Any:
    spread = getattr(torch, op.overloadpacket.__name__.removesuffix("_mean"))
    return spread(z, dim, keepdim=keepdim, **options), z.mean(dim, keepdim)


@formula("linalg_vector_norm")
def norm(op: Any, z: torch.Tensor, *arguments: Any, dtype: torch.dtype | None = None, **options: Any) -> torch.Tensor:
    return op(z.to(dtype or z.dtype).abs(), *arguments, **options)


@formula("cumprod")
def running_product(op: Any, z: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Its rule takes no other dtype."""
    return z.to(dtype or z.dtype).cumprod(dim)


@formula("prod")
def whole_product(op: Any, z: torch.Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> torch.Tensor:
    z, dim = (z.flatten(), 0) if dim is None or not z.ndim else (z, dim)
    if z.shape[dim] == 0:
        return z.sum(dim, keepdim, dtype=dtype) + 1
    return z.cumprod(dim, dtype=dtype).narrow(dim, -1, 1).sum(dim, keepdim)


@formula("logaddexp")
def log_of_sum(op: Any, z: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """It stays on the branch of the larger term."""
    is_first = z.real >= w.real
    larger, smaller = z.where(is_first, w), w.where(is_first, z)
    return larger + (smaller - larger).exp().log1p()


COMPLEX_FORMULAS.update(
    {
        "_conj_physical": lambda op, z: z.conj().clone(),
        "conj_physical": lambda op, z: z.conj().clone(),
        "polar": lambda op, length, angle: torch.complex(length * angle.cos(), length * angle.sin()),
        "abs": lambda op, z: torch.linalg.vector_norm(torch.stack(parts_of(z)), dim=0),
        "angle": lambda op, z: torch.atan2(z.imag, z.real),
        "isnan": lambda op, z: z.real.isnan() | z.imag.isnan(),
        "rsqrt": lambda op, z: z.sqrt().reciprocal(),
        "exp2": lambda op, z: (z * math.log(2)).exp(),
        "log2": lambda op, z: z.log() / math.log(2),
        "log10": lambda op, z: z.log() / math.log(10),
        "sigmoid": lambda op, z: (1 + (-z).exp()).reciprocal(),
        "std": lambda op, z, *arguments, **options: torch.ops.aten.var(z, *arguments, **options).sqrt(),
        "vdot": lambda op, x, y: torch.dot(x.conj(), y),
        "addbmm": lambda op, z, x, y, beta=1, alpha=1: (x @ y).sum(0) * alpha + (z * beta if beta else 0),
        "index_add": lambda op, z, dim, at, terms, alpha=1: part_by_part(op, z, dim, at, terms * alpha),
    }
)
