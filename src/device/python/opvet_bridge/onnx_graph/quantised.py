"""Expansions of the quantised ops: ONNX's own, and those that the quantiser of ONNX Runtime writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np

from ..building.values import is_float, is_integral
from .items import Item, joined, with_absent
from .nodes import Node, code_of_dtype, dtype_of_code
from .rules import expansion

if TYPE_CHECKING:
    from .interpreter import Interpreter

RUNTIME = "com.microsoft."
# Each dequantises its inputs, computes the op of that name, and quantises the result.
ON_ONE_TENSOR = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")
ON_TWO_TENSORS = ("Add", "Mul")

# What the `accuracy_level` of MatMulNBits lets a kernel make of the activations.
HALF_OF_LEVEL = {2: np.float16, 3: ml_dtypes.bfloat16}
LEVEL_OF_INT8 = 4
LARGEST_CODE = 127
# With this added, a code lies where float16 holds just the whole numbers.
OFFSET_OF_CODES = 1024 + 128
# No model has this op. It gives the activations of another product those two attributes of MatMulNBits.
# With `surely`, a kernel must round them.
OWN_DOMAIN, AT_ACCURACY_LEVEL = "opvet", "AtAccuracyLevel"


def centred(x: Item, zero: Item | None) -> Item:
    """Integers stay integers, whose sums of products are exact."""
    dtype = np.int32 if is_integral(x.dtype) else np.float32
    return x.to(dtype) - zero.to(dtype) if zero else x.to(dtype)


def with_later_axes(parameter: Any, count: int) -> Any:
    """A vector, which has an entry for each place on the axis that so many follow."""
    return (
        parameter.reshape(parameter.shape + (1,) * count)
        if parameter and parameter.array.size > 1 and len(parameter.shape) == 1
        else parameter
    )


def for_each_entry(node: Node, x: Item, parameter: Item) -> Item:
    """A scale or a zero point, which is one for the tensor, for each place on an axis, or for each block."""
    if parameter.array.size == 1:
        return parameter.reshape([])
    axis = range(len(x.shape))[node.attrs.get("axis", 1)]
    if block := node.attrs.get("block_size"):
        return parameter.take(np.arange(x.shape[axis]) // block, axis)
    return parameter.reshape([x.shape[axis], *[1] * len(x.shape[axis + 1 :])])


def as_float(x: Item) -> Item:
    return x if is_float(x.dtype) else x.to(np.float32)


@expansion("QuantizeLinear", RUNTIME + "QuantizeLinear")
def quantise(_interpreter: Interpreter, node: Node, x: Item, scale: Item, zero: Item | None = None) -> Item:
    scale, attrs = as_float(for_each_entry(node, x, scale)), node.attrs
    precision = dtype_of_code(attrs["precision"]) if attrs.get("precision") else scale.dtype
    dtype = zero.dtype if zero else dtype_of_code(attrs.get("output_dtype") or code_of_dtype(np.dtype(np.uint8)))
    codes = (x.to(precision) / scale.to(precision)).widened()
    codes = codes.apply("Round") if is_integral(dtype) else codes
    codes = codes + for_each_entry(node, x, zero).to(codes.dtype) if zero else codes
    if is_integral(dtype):
        codes = codes.apply("Clip", int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max))
    return codes.apply("Cast", to=code_of_dtype(dtype), saturate=attrs.get("saturate", 1))


@expansion("DequantizeLinear", RUNTIME + "DequantizeLinear")
def dequantise(_interpreter: Interpreter, node: Node, x: Item, scale: Item, zero: Item | None = None) -> Item:
    scale = as_float(for_each_entry(node, x, scale))
    dtype = dtype_of_code(node.attrs["output_dtype"]) if node.attrs.get("output_dtype") else scale.dtype
    steps = centred(x, zero and for_each_entry(node, x, zero))
    return (steps.to(scale.widened().dtype) * scale.widened()).to(dtype)


def dequantised(x: Item, scale: Item, zero: Item | None) -> Item:
    return x.apply("DequantizeLinear", scale, zero)


def quantised(x: Item, scale: Item, zero: Item | None, dtype: np.dtype) -> Item:
    return x.apply("QuantizeLinear", scale, zero or x.interpreter.constant(0, dtype))


def requantised(sums: Item, factor: Item, zero: Item) -> Item:
    return quantised(sums.to(factor.widened().dtype) * factor.widened(), factor.widened().like(1), zero, zero.dtype)


def sums_of_product(x: Item, y: Item, x_zero: Item | None = None, y_zero: Item | None = None) -> Item:
    return centred(x, with_later_axes(x_zero, 1)) @ centred(y, y_zero)


def sums_of_convolution(node: Node, x: Item, weight: Item, zero: Item | None = None, own: Item | None = None) -> Item:
    filters = centred(weight, with_later_axes(own, len(weight.shape) - 1))
    return centred(x, zero).apply("Conv", filters, **node.attrs)


@expansion("MatMulInteger")
def integer_product(_interpreter: Interpreter, _node: Node, *inputs: Item) -> Item:
    return sums_of_product(*inputs)


@expansion("ConvInteger")
def integer_convolution(_interpreter: Interpreter, node: Node, *inputs: Item) -> Item:
    return sums_of_convolution(node, *inputs)


@expansion("QLinearMatMul")
def quantised_product(_interpreter: Interpreter, _node: Node, *inputs: Item) -> Item:
    x, x_scale, x_zero, y, y_scale, y_zero, scale, zero = inputs
    return requantised(sums_of_product(x, y, x_zero, y_zero), with_later_axes(x_scale, 1) * y_scale / scale, zero)


@expansion("QLinearConv")
def quantised_convolution(_interpreter: Interpreter, node: Node, *inputs: Any) -> Item:
    x, x_scale, x_zero, weight, weight_scale, weight_zero, scale, zero, bias = with_absent(inputs, 9)
    sums, later = sums_of_convolution(node, x, weight, x_zero, weight_zero), len(x.shape) - 2
    sums = sums + with_later_axes(bias, later) if bias else sums
    return requantised(sums, x_scale * with_later_axes(weight_scale, later) / scale, zero)


@expansion(RUNTIME + "QGemm")
def quantised_biased_product(_interpreter: Interpreter, node: Node, *inputs: Any) -> Item:
    """Without a scale for its result, that is a float."""
    x, x_scale, x_zero, y, y_scale, y_zero, bias, scale, zero = with_absent(inputs, 9)
    x, y = (one.permute([1, 0]) if node.attrs.get(f"trans{name}") else one for one, name in ((x, "A"), (y, "B")))
    sums, factor = sums_of_product(x, y, x_zero, y_zero), x_scale * y_scale * node.attrs.get("alpha", 1)
    sums = sums + bias if bias else sums
    return requantised(sums, factor / scale, zero) if scale else sums.to(factor.dtype) * factor


@expansion(*(f"{RUNTIME}QLinear{op}" for op in ON_ONE_TENSOR))
def on_one_tensor(interpreter: Interpreter, node: Node, x: Item, *parameters: Any) -> Item:
    x_scale, x_zero, scale, zero = with_absent(parameters, 4)
    attrs, rank = dict(node.attrs), len(x.shape)
    order = [0, rank - 1, *range(1, rank - 1)] if attrs.pop("channels_last", 0) else list(range(rank))
    floats = dequantised(x, x_scale, x_zero).permute(order)
    floats = interpreter.call(
        node.proto.op_type.removeprefix("QLinear"), [floats], **attrs
    )  # a softmax names its opset
    return quantised(floats.permute(np.argsort(order).tolist()), scale, zero, x.dtype)


@expansion(*(f"{RUNTIME}QLinear{op}" for op in ON_TWO_TENSORS))
def on_two_tensors(_interpreter: Interpreter, node: Node, *inputs: Any) -> Item:
    x, x_scale, x_zero, y, y_scale, y_zero, scale, zero = with_absent(inputs, 8)
    floats = dequantised(x, x_scale, x_zero).apply(
        node.proto.op_type.removeprefix("QLinear"), dequantised(y, y_scale, y_zero)
    )
    return quantised(floats, scale, zero, x.dtype)


@expansion(RUNTIME + "QLinearConcat")
def quantised_join(_interpreter: Interpreter, node: Node, scale: Item, zero: Item, *inputs: Item) -> Item:
    parts = list(map(dequantised, inputs[::3], inputs[1::3], inputs[2::3]))
    return quantised(joined(parts, node.attrs["axis"]), scale, zero, zero.dtype)


def unpacked(packed: Item, rows: int, bits: int) -> Item:
    """Each byte holds several codes, with the first in its low bits."""
    codes = packed.reshape([rows, packed.array.size // rows, 1]).apply("BitShift", range(0, 8, bits), direction="RIGHT")
    return codes.apply("BitwiseAnd", 2**bits - 1).reshape([rows, codes.array.size // rows])


def in_int8(x: Item, block_size: int, surely: bool) -> Item:
    """Each block of the last axis has its own scale. A cast stands for a rounding that a kernel may leave out."""
    wide, depth, limits = x.widened(), x.shape[-1], np.finfo(np.float32)
    in_blocks = np.arange(-(-depth // block_size) * block_size).clip(max=depth - 1).reshape(-1, block_size)
    peaks = wide.apply("Abs").take(in_blocks, -1).reduce("ReduceMax", [-1])
    steps = (peaks / LARGEST_CODE).apply("Clip", limits.tiny, limits.max).take(np.arange(depth) // block_size, -1)
    if surely:
        codes = (wide / steps).apply("Round")
    else:
        codes = (wide / steps + OFFSET_OF_CODES).to(np.float16).to(wide.dtype) - OFFSET_OF_CODES
    return (codes * steps).to(x.dtype)


@expansion(f"{OWN_DOMAIN}.{AT_ACCURACY_LEVEL}")
def at_accuracy_level(_interpreter: Interpreter, node: Node, x: Item) -> Item:
    level = node.attrs.get("accuracy_level", 0)
    if level == LEVEL_OF_INT8 and x.array.size:
        return in_int8(x, node.attrs["block_size"], bool(node.attrs.get("surely")))
    return x.to(HALF_OF_LEVEL.get(level, x.dtype)).to(x.dtype)


@expansion(RUNTIME + "MatMulNBits")
def product_with_packed_weights(interpreter: Interpreter, node: Node, x: Item, packed: Item, *others: Any) -> Any:
    scales, zeros, groups, bias = with_absent(others, 4)
    if groups:
        return NotImplemented
    rows, depth, size, bits = node.attrs["N"], node.attrs["K"], node.attrs["block_size"], node.attrs.get("bits", 4)
    blocks = -(-depth // size)
    if zeros and is_integral(zeros.dtype):
        zeros = unpacked(zeros, rows, bits).narrow(1, 0, blocks).to(x.dtype)
    codes = unpacked(packed, rows, bits).to(x.dtype).reshape([rows, blocks, size])
    weights = (codes - (zeros.reshape([rows, blocks, 1]) if zeros else 2 ** (bits - 1))) * scales.reshape(
        [rows, blocks, 1]
    )
    x = at_accuracy_level(interpreter, node, x)
    sums = x @ weights.reshape([rows, blocks * size]).narrow(1, 0, depth).permute([1, 0])
    return sums + bias if bias else sums
