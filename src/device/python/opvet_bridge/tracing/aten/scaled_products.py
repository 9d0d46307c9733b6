"""Rules of the matrix products of quantised operands, and of those in groups."""

import enum
import math
from typing import Any

import torch

from ...arrays import PACKED_FLOAT4, dtype_of
from ...building.bits import unpacked_float4
from ...building.formulas import matmul
from ...building.values import Untraceable, Value, concatenate
from ..rules import Call, named, rule
from ..torch_builder import FLOAT_TYPES


class Scaling(enum.IntEnum):
    """As torch.nn.functional.ScalingType numbers them."""

    TENSOR = 0
    ROWS = 1
    BLOCKS_OF_16 = 2
    BLOCKS_OF_32 = 3
    BLOCKS_OF_128 = 4
    TILES_OF_128 = 5


BLOCK_LENGTHS = {Scaling.BLOCKS_OF_16: 16, Scaling.BLOCKS_OF_32: 32, Scaling.BLOCKS_OF_128: 128}
TILE = 128


def parts_in(length: int, part: int) -> int:
    return -(-length // part)


def operands_of(call: Call, x: Value, y: Value) -> list[Value]:
    """In float32, and each with the axis of the sum last."""
    is_packed = [dtype_of(operand) == PACKED_FLOAT4 for operand in call.real_arguments[:2]]
    operands = zip((x, y.permute([1, 0])), is_packed)
    return [(unpacked_float4(codes) if packed else codes).to(torch.float32) for codes, packed in operands]


def unswizzled(scales: Value, rows: int, blocks: int) -> Value:
    """cuBLAS stores tiles of 128 rows and 4 blocks. In a tile, the rows that are 32 apart lie side by side."""
    down, across = parts_in(rows, TILE), parts_in(blocks, 4)
    tiles = scales.reshape([down, across, 32, 4, 4]).permute([0, 3, 2, 1, 4])
    return tiles.reshape([down * TILE, across * 4])


def spread(scales: Value, operand: Value, rows: int, length: int) -> Value:
    """The scale of each entry, from a matrix with one for each block of so many rows and columns."""
    down, across = scales.shape
    repeated = scales.to(torch.float32).reshape([down, 1, across, 1]).expand([down, rows, across, length])
    return (
        repeated.reshape([down * rows, across * length]).narrow(0, 0, operand.shape[0]).narrow(1, 0, operand.shape[1])
    )


def dequantised(operand: Value, scales: Value, scaling: Scaling, is_swizzled: bool) -> Value:
    """But for tiles, the scales go by the operand's rows."""
    rows, depth = operand.shape
    if scaling in (Scaling.TENSOR, Scaling.ROWS):
        return operand * scales.reshape([scales.count, 1])
    if scaling == Scaling.TILES_OF_128:
        return operand * spread(scales.permute([1, 0]), operand, TILE, TILE)
    blocks = parts_in(depth, BLOCK_LENGTHS[scaling])
    by_rows = unswizzled(scales, rows, blocks) if is_swizzled else scales.reshape([scales.count // blocks, blocks])
    return operand * spread(by_rows, operand, 1, BLOCK_LENGTHS[scaling])


def with_bias(x: Value, y: Value, bias: Value | None) -> Value:
    product = matmul(x, y.permute([1, 0]))
    return product + bias.reshape([y.shape[0]]) if bias else product


def dequantised_by_shape(call: Call, operand: Value, scales: Value) -> Value:
    """The first form of the op tells the scaling from the scales, which here go by the operand's rows."""
    rows, depth = operand.shape
    if scales.count == 1 or (scales.is_float and scales.shape == (rows, 1)):
        return dequantised(operand, scales, Scaling.ROWS, is_swizzled=False)
    if scales.shape == (rows, parts_in(depth, TILE)):
        return dequantised(operand, scales, Scaling.BLOCKS_OF_128, is_swizzled=False)
    if scales.shape == (parts_in(rows, TILE), parts_in(depth, TILE)):
        return dequantised(operand, scales.permute([1, 0]), Scaling.TILES_OF_128, is_swizzled=False)
    raise Untraceable(f"{call.op} is unknown with scales of that shape")


@rule("_scaled_mm")
def scaled_product(call: Call, x: Value, y: Value, x_scales: Value, y_scales: Value, *more: Any, **options: Any) -> Any:
    given = named(call.op, (x, y, x_scales, y_scales, *more), options)
    if given["scale_result"] and call.dtype not in FLOAT_TYPES:  # it counts only for a float8 result
        raise Untraceable(f"{call.op} is unknown with scale_result")
    x, y = operands_of(call, x, y)
    if x_scales.is_float:
        y_scales = y_scales.permute(range(len(y_scales.shape))[::-1])
        x, y = dequantised_by_shape(call, x, x_scales), dequantised_by_shape(call, y, y_scales)
    else:
        scaling = Scaling.BLOCKS_OF_16 if x_scales.dtype == torch.float8_e4m3fn else Scaling.BLOCKS_OF_32
        is_swizzled = not torch.version.hip
        x, y = dequantised(x, x_scales, scaling, is_swizzled), dequantised(y, y_scales, scaling, is_swizzled)
    return with_bias(x, y, given["bias"])


@rule("_scaled_mm_v2")
def scaled_product_by_recipe(call: Call, x: Value, y: Value, *arguments: Any, **options: Any) -> Any:
    given = named(call.op, (x, y, *arguments), options)
    if given["contraction_dim"]:
        return NotImplemented
    operands = []
    for operand, side in zip(operands_of(call, x, y), "ab"):
        # NVFP4 has a scale for the whole tensor after those of its blocks.
        for scales, scaling in zip(given[f"scale_{side}"], given[f"recipe_{side}"]):
            operand = dequantised(operand, scales, Scaling(scaling), any(given[f"swizzle_{side}"]))
        operands.append(operand)
    return with_bias(operands[0], operands[1], given["bias"])


@rule("_scaled_grouped_mm")
def scaled_grouped_product(call: Call, x: Value, y: Value, *arguments: Any, **options: Any) -> Any:
    """With a scale for each row of x and each column of y."""
    given = named(call.op, (x, y, *arguments), options)
    rows, columns = [*x.shape[:-1], 1], [*y.shape[:-2], 1, y.shape[-1]]
    if given["bias"] or (given["scale_a"].count, given["scale_b"].count) != (math.prod(rows), math.prod(columns)):
        return NotImplemented
    x, y = x.to(torch.float32) * given["scale_a"].reshape(rows), y.to(torch.float32) * given["scale_b"].reshape(columns)
    return product_in_groups(call, x, y)


@rule("_grouped_mm")
def grouped_product(call: Call, x: Value, y: Value, ends: Any = None, bias: Any = None, *_: Any) -> Any:
    return NotImplemented if bias else product_in_groups(call, x.to(call.dtype), y.to(call.dtype))


def product_in_groups(call: Call, x: Value, y: Value) -> Value:
    """An operand with three axes has a matrix for each group. A single matrix is cut at the groups' ends."""
    ends = named(call.op, call.real_arguments, call.real_options)["offs"]
    if ends is None:
        return matmul(x, y)
    call.assume(ends)
    edges = [0, *ends.tolist()]
    cuts_sums = len(x.shape) == len(y.shape)
    axis = 0 if len(y.shape) == 3 else 1
    if not cuts_sums and edges[-1] != call.shape[axis]:
        raise Untraceable(f"{call.op} leaves the entries after its last group undefined")

    def part(operand: Value, group: int, cut: int) -> Value:
        if len(operand.shape) == 3:
            return operand.narrow(0, group, 1).reshape(operand.shape[1:])
        return operand.narrow(cut, edges[group], edges[group + 1] - edges[group])

    products = [
        matmul(part(x, group, int(cuts_sums)), part(y, group, int(not cuts_sums))) for group in range(len(ends))
    ]
    return concatenate(products, 0 if cuts_sums else axis)
