"""The arithmetic of GPUs on CPU tensors: matrix units bit for bit, approximate instructions within their bounds."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LOG2E = 1.4426950408889634
NO_EXPONENT = -1000  # that of zero, which takes no part in an alignment


class Unit(NamedTuple):
    block: int  # the products that one step adds to the accumulator
    aligned: int  # the fraction bits that each of them keeps below the largest exponent of the step
    kept: int = 23  # the fraction bits of the step's result


# By the bytes of an operand: 4 is TF32, 2 is float16 or bfloat16, and 1 is float8.
UNITS: dict[str, dict[int, Unit]] = {
    "volta": {2: Unit(4, 23)},
    "ampere": {4: Unit(4, 24), 2: Unit(8, 24)},
    "ada": {4: Unit(4, 24), 2: Unit(8, 24), 1: Unit(16, 13, 13)},
    "hopper": {4: Unit(8, 25), 2: Unit(16, 25), 1: Unit(32, 13, 13)},
    "blackwell": {4: Unit(8, 25), 2: Unit(16, 25), 1: Unit(32, 25)},
    "cdna2": {2: Unit(4, 23)},
    "cdna3": {4: Unit(4, 24), 2: Unit(8, 24)},
}


def _exponent(x: np.ndarray, least: int) -> np.ndarray:
    return np.where(x == 0, NO_EXPONENT, np.maximum(np.frexp(x)[1] - 1, least))


def _cut(x: np.ndarray, last_bit: np.ndarray, to_whole: np.ufunc = np.trunc) -> np.ndarray:
    step = np.ldexp(1.0, np.maximum(last_bit, -400))
    return to_whole(x / step) * step


def _rounded(x: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    return x.astype(dtype).astype(np.float64)


def _operand(x: Tensor, gpu: str, block: int) -> tuple[np.ndarray, np.ndarray]:
    """The values that the unit reads and their exponents, with the last axis in blocks."""
    least = int(np.log2(torch.finfo(x.dtype).tiny))
    values = torch.nn.functional.pad(x.detach().double(), (0, -x.shape[-1] % block)).numpy()
    if x.dtype == torch.float32:
        values = _cut(values, _exponent(values, least) - 10)
    if gpu == "cdna2":
        values = np.where(np.abs(values) < 2.0**least, 0, values)
    values = values.reshape(*values.shape[:-1], values.shape[-1] // block, block)
    return values, _exponent(values, least)


def _step(total: np.ndarray, terms: np.ndarray, top: np.ndarray, gpu: str, unit: Unit, half: bool) -> np.ndarray:
    if gpu == "cdna2":
        pairs = _rounded(terms[..., ::2] + terms[..., 1::2])
        return _rounded(total + _rounded(pairs.sum(-1)))
    common = np.maximum(top, _exponent(total, -14 if half else -126))
    if gpu == "cdna3":  # the products first, and then the accumulator, rounded down
        products = _cut(terms, top[..., None] - unit.aligned).sum(-1)
        return _rounded(_cut(products, common - 31, np.floor) + _cut(total, common - unit.aligned, np.floor))
    total = _cut(terms, common[..., None] - unit.aligned).sum(-1) + _cut(total, common - unit.aligned)
    return _rounded(total, np.float16) if half else _rounded(_cut(total, _exponent(total, -126) - unit.kept))


def mma(a: Tensor, b: Tensor, c: Tensor | None = None, gpu: str = "hopper", half: bool = False) -> Tensor:
    """a @ b + c in float32, by one chain of the matrix unit's steps. With `half`, NVIDIA's float16 accumulator."""
    unit = UNITS[gpu][a.element_size()]
    with np.errstate(all="ignore"):
        rows, row_exponents = (x[..., :, None, :, :] for x in _operand(a, gpu, unit.block))
        columns, column_exponents = (x[..., None, :, :, :] for x in _operand(b.mT, gpu, unit.block))
        total = np.zeros(np.broadcast_shapes(rows.shape, columns.shape)[:-2])
        if c is not None:
            total += c.detach().double().numpy()
        for i in range(rows.shape[-2]):
            top = (row_exponents[..., i, :] + column_exponents[..., i, :]).max(-1)
            total = _step(total, rows[..., i, :] * columns[..., i, :], top, gpu, unit, half)
    return torch.from_numpy(total).float()


def fma(a: Tensor, b: Tensor | float, c: Tensor | float) -> Tensor:
    return (a.double() * torch.as_tensor(b).float().double() + torch.as_tensor(c).float().double()).float()


def _hash(x: Tensor) -> Tensor:
    """A number from -1 to 1 that depends on the bits of x alone."""
    bits = x.detach().float().contiguous().view(torch.int32).long()
    for _ in range(2):
        bits = ((bits ^ (bits >> 15)) & 0xFFFFFFFF) * 0x2C1B3C6D & 0xFFFFFFFF
    return bits.double() * 2.0**-31 - 1


def _off_by(x: Tensor, exact: Tensor, bound: Tensor | float) -> Tensor:
    """A float32 within `bound` of `exact`, or else the nearest one."""
    nearest, result = exact.float(), (exact + _hash(x) * bound).float()
    result = torch.where((result - exact).abs() > bound, torch.nextafter(result, nearest), result)
    return torch.where(nearest.isfinite() & result.isfinite(), result, nearest)


def _ulp(exact: Tensor) -> Tensor:
    return torch.where(exact == 0, 0, torch.exp2(exact.abs().log2().floor() - 23))


def within_ulp(x: Tensor, exact: Tensor, count: float) -> Tensor:
    """A function of CUDA's library, as within_ulp(x, x.double().erf(), 2)."""
    return _off_by(x, exact, count * _ulp(exact))


def ex2(x: Tensor) -> Tensor:
    result = torch.where(x == x.round(), x.exp2(), within_ulp(x, x.double().exp2(), 2))
    return torch.where(result < 2.0**-126, 0, result)


def lg2(x: Tensor) -> Tensor:
    exact = x.double().log2()
    return _off_by(x, exact, 2.0**-22 * exact.abs().clamp(min=1) * (x != 1))


def rcp(x: Tensor) -> Tensor:
    return torch.where(x.frexp()[0].abs() == 0.5, 1 / x, within_ulp(x, 1 / x.double(), 1))
