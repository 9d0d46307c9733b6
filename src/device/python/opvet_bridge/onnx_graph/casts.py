"""The rule of Cast, with its saturation and its narrow types."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import ml_dtypes

from ..building import bits
from ..building.formulas import larger, smaller
from ..building.values import Value, is_float, is_integral
from ..tensors import name_of
from .items import Item
from .nodes import Node, code_of_dtype
from .rules import BYTE_OF, Step, expansion, rule

if TYPE_CHECKING:
    from .interpreter import Interpreter

# From this fraction of frexp on, the nearest power of two is the higher one.
HALF_WAY_FRACTION = 0.75


def as_float(x: Value) -> Value:
    return x if x.is_float else x.to(x.graph.dtype("float32"))


def clamped(x: Value, low: float, high: float) -> Value:
    return smaller(larger(x, low), high)


def as_float_codes(step: Step, x: Value) -> Value:
    """Codes without an infinity or a NaN always saturate."""
    largest = float(ml_dtypes.finfo(step.dtype).max)
    saturates = step.attrs.get("saturate", True) or not name_of(step.dtype).startswith("float8")
    return (clamped(as_float(x).widened(), -largest, largest) if saturates else as_float(x)).to(step.dtype)


def as_power_of_two(step: Step) -> Value:
    x, limits = as_float(step.x).widened().apply("abs"), ml_dtypes.finfo(step.dtype)
    x = clamped(x, float(limits.tiny), float(limits.max)) if step.attrs["saturate"] else x
    fraction, exponent = bits.fraction_and_exponent(x)
    mode = step.attrs["round_mode"]
    if mode != "down":
        is_higher = (
            fraction.compare("greater", 0.5) if mode == "up" else fraction.compare("greater_equal", HALF_WAY_FRACTION)
        )
        exponent = exponent + is_higher.to(exponent.dtype)
    powers = bits.scaled_by_power_of_two(step.graph.as_value(0.5, x.dtype), exponent)
    return x.compare("less", math.inf).where(x.compare("greater", 0).where(powers, math.nan), math.nan)


@rule("Cast")
def cast(step: Step) -> Value:
    x, target = step.x, step.results[0].dtype
    if name_of(target) in BYTE_OF:
        # In the high bits of its byte, an integer wraps, and a float leaves the range, where it would by itself.
        spare = 8 - ml_dtypes.iinfo(target).bits
        whole = x.to(step.dtype) if is_integral(x.dtype) else as_float(x).widened().apply("prim.trunc")
        return (whole * 2**spare).to(step.dtype).apply("prim.shift_right", spare)
    if is_float(target) or is_integral(target) or x.dtype == target:
        return x
    return as_power_of_two(step) if name_of(target) == "float8_e8m0fnu" else as_float_codes(step, x)


@expansion("CastLike")
def cast_like(interpreter: Interpreter, node: Node, x: Item, like: Item) -> Item:
    """Its body loses the attributes."""
    return interpreter.call("Cast", [x], opset=node.version, to=code_of_dtype(like.dtype), **node.attrs)
