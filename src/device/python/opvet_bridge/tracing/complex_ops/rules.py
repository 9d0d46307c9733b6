"""The rules of complex ops. They get and give a complex tensor as its pairs."""

import math
from typing import Any

from ...building import complex_numbers
from ...building.complex_numbers import COMPLEX_FUNCTIONS
from ...building.complex_values import Complex
from ...building.formulas import scan_by_doubling
from ...building.values import Value
from ..rules import Call, Rule
from .decompositions import DECOMPOSITIONS

# PyTorch's numbers for dividing a transform by 1, by the root of its size, and by its size.
POWERS_OF_SIZE = (0, 0.5, 1)


def from_parts(call: Call, real: Value, imaginary: Value) -> Value:
    return complex_numbers.from_parts(real, imaginary)


def function(call: Call, z: Value) -> Value:
    return z.apply(f"prim.complex_{call.name}")


def scaled(transform: Value, shape: tuple[int, ...], axes: list[int], normalisation: int) -> Value:
    divisor = math.prod(shape[axis] for axis in axes) ** POWERS_OF_SIZE[normalisation]
    return transform if divisor == 1 else transform * (1 / divisor)


def complex_transform(call: Call, z: Value, axes: list[int], normalisation: int, is_forward: bool) -> Value:
    return scaled(complex_numbers.fourier(z, axes, not is_forward), z.shape, axes, normalisation)


def transform_of_reals(call: Call, x: Value, axes: list[int], normalisation: int, *_: Any) -> Value:
    return scaled(complex_numbers.fourier_of_reals(x, axes, call.shape[axes[-1]]), x.shape, axes, normalisation)


def transform_to_reals(call: Call, z: Value, axes: list[int], normalisation: int, length: int) -> Value:
    return scaled(complex_numbers.fourier_to_reals(z, axes, length), call.shape, axes, normalisation)


def running_product(call: Call, z: Value, dim: int, dtype: Any = None) -> Any:
    if call.real_arguments[0].dtype != call.real_results[0].dtype:
        return NotImplemented
    if not call.shape:
        return z
    axis = dim % len(call.shape)
    products = scan_by_doubling(z, axis, lambda x, y: (Complex.of_pairs(x) * Complex.of_pairs(y)).pairs())
    sizes = Complex.of_pairs(z).squared_size().apply("sqrt")
    return products.apply("prim.may_reorder", complex_numbers.from_parts(sizes, sizes), axis=axis)


COMPLEX_RULES: dict[str, Rule] = {
    "complex": from_parts,
    "clone": lambda call, z, **_: z,
    "cumprod": running_product,
    "_fft_c2c": complex_transform,
    "_fft_r2c": transform_of_reals,
    "_fft_c2r": transform_to_reals,
    **dict.fromkeys(COMPLEX_FUNCTIONS, function),
    **DECOMPOSITIONS,
}
