"""Formulas of complex numbers. A complex value is one of reals, whose last axis has the real and the imaginary part."""

from .formulas import TRIGONOMETRY
from .values import Value, broadcast_shape, concatenate

COMPLEX_FUNCTIONS = (
    "reciprocal",
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    *TRIGONOMETRY,
    *(f"{name}h" for name in TRIGONOMETRY),
)


def parts_of(z: Value) -> tuple[Value, Value]:
    last = len(z.shape) - 1
    return z.narrow(last, 0, 1).reshape(z.shape[:-1]), z.narrow(last, 1, 1).reshape(z.shape[:-1])


def from_parts(real: Value, imaginary: Value) -> Value:
    shape = broadcast_shape(real, imaginary)
    return concatenate([part.expand(shape).reshape([*shape, 1]) for part in (real, imaginary)], len(shape))


def conjugate(z: Value) -> Value:
    real, imaginary = parts_of(z)
    return from_parts(real, -imaginary)


def zero_padded(z: Value, axis: int, length: int) -> Value:
    missing = [length - size if place == axis else size for place, size in enumerate(z.shape)]
    return concatenate([z, z.graph.as_value(0, z.dtype).expand(missing)], axis) if missing[axis] else z


def fourier(z: Value, axes: list[int], is_inverse: bool) -> Value:
    """Unscaled."""
    if not axes:
        return z
    last = len(z.shape) - 1
    order = [*(axis for axis in range(last) if axis not in axes), *axes, last]
    transformed = z.permute(order).apply("prim.fft", rank=len(axes), inverse=is_inverse)
    return transformed.permute([order.index(axis) for axis in range(last + 1)])


def fourier_of_reals(x: Value, axes: list[int], kept: int) -> Value:
    """It keeps so many frequencies along the last of the axes."""
    return fourier(from_parts(x, x.graph.as_value(0, x.dtype)), axes, is_inverse=False).narrow(axes[-1], 0, kept)


def fourier_to_reals(z: Value, axes: list[int], length: int) -> Value:
    """The inverse of that, unscaled. Each frequency but the two real ones stands for its mirror image too."""
    axis = axes[-1]
    kept = min(z.shape[axis], length // 2 + 1)
    mirrored = min(kept, (length + 1) // 2) - 1
    pieces = [z.narrow(axis, 0, 1), z.narrow(axis, 1, mirrored) * 2, z.narrow(axis, 1 + mirrored, kept - 1 - mirrored)]
    return parts_of(fourier(zero_padded(concatenate(pieces, axis), axis, length), axes, is_inverse=True))[0]
