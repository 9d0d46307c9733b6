"""Reads a value's bits as another dtype, and the formulas that need them."""

import functools

from ..tensors import numpy_dtype
from .values import DType, Untraceable, Value, broadcast_shape, concatenate, is_integral, name_of_dtype

INTEGER_OF_SIZE = {1: "uint8", 2: "int16", 4: "int32", 8: "int64"}


def in_same_size(x: Value, dtype: DType) -> Value:
    if is_integral(x.dtype) and is_integral(dtype):
        return x.to(dtype)
    if not is_integral(x.dtype) and not is_integral(dtype):
        return x if x.dtype == dtype else in_same_size(as_integer(x), dtype)
    return x.apply("prim.bitcast", dtype=dtype, to=name_of_dtype(dtype))


def as_integer(x: Value) -> Value:
    return in_same_size(x, x.graph.dtype(INTEGER_OF_SIZE[x.dtype.itemsize]))


def reinterpreted(x: Value, dtype: DType) -> Value:
    """The same bytes, with the lowest first. Where the sizes differ, the result has one axis."""
    if name_of_dtype(dtype) == "bool" or "complex" in name_of_dtype(dtype):
        raise Untraceable(f"it reads the bits of a {name_of_dtype(x.dtype)} as {name_of_dtype(dtype)}")
    old, new = x.dtype.itemsize, dtype.itemsize
    if old == new:
        return in_same_size(x, dtype)
    integer = x.graph.dtype(INTEGER_OF_SIZE[new])
    if old > new:
        words = as_integer(x).reshape([x.count, 1])
        parts = [words.apply("prim.shift_right", 8 * start).to(integer) for start in range(0, old, new)]
        return in_same_size(concatenate(parts, 1).reshape([x.count * old // new]), dtype)
    count = x.count * old // new
    digits = as_integer(x).to(integer).apply("prim.bitwise_and", 256**old - 1)
    parts = [
        digits.strided([count], [new // old], place).apply("prim.shift_left", 8 * old * place)
        for place in range(new // old)
    ]
    return in_same_size(functools.reduce(lambda low, high: low.apply("prim.bitwise_or", high), parts), dtype)


def has_sign_bit(x: Value) -> Value:
    return (as_integer(x) if x.is_float else x).compare("less", 0)


def scaled_by_power_of_two(x: Value, exponent: Value) -> Value:
    exponent = exponent.to(x.graph.dtype("int32"))
    return x.graph.emit("prim.ldexp", [x, exponent], broadcast_shape(x, exponent), x.dtype)


def fraction_and_exponent(x: Value) -> tuple[Value, Value]:
    exponent = x.apply("prim.exponent", dtype=x.graph.dtype("int32"))
    return scaled_by_power_of_two(x, -exponent), exponent


def packed_nibbles(codes: Value) -> Value:
    """Two codes of four bits in each uint8, along the last axis and with the first in the low bits."""
    *outer, length = codes.shape
    bits = as_integer(codes)
    low, high = (bits.strided([codes.count // 2], [2], first) for first in (0, 1))
    return low.apply("prim.bitwise_or", high.apply("prim.shift_left", 4)).reshape([*outer, length // 2])


def unpacked_float4(packed: Value) -> Value:
    bits = packed.reshape([packed.count, 1])
    nibbles = concatenate([bits.apply("prim.bitwise_and", 15), bits.apply("prim.shift_right", 4)], 1)
    shape = [*packed.shape[:-1], 2 * (packed.shape[-1] if packed.shape else 1)]
    return in_same_size(nibbles.reshape(shape), numpy_dtype("float4_e2m1fn"))
