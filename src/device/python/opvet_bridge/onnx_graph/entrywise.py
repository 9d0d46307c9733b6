"""Rules of the ops that work entry by entry."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building import bits, formulas
from ..building.formulas import LARGEST_MULTIPLIED_POWER, PRIMITIVE_FUNCTIONS, larger, smaller
from ..building.values import Value
from .items import Item
from .nodes import Node
from .rules import Step, exact_rule, expansion, rule

if TYPE_CHECKING:
    from .interpreter import Interpreter

FUNCTIONS = {
    **{name.capitalize(): f"prim.{name}" for name in PRIMITIVE_FUNCTIONS},
    **{name.capitalize(): name for name in ("exp", "log", "sqrt", "tanh", "sigmoid", "softplus")},
}
BITWISE = {f"{family}{op}": f"prim.bitwise_{op.lower()}" for family in ("", "Bitwise") for op in ("And", "Or", "Xor")}
RELATIONS = {
    **{name: name.lower() for name in ("Less", "Greater", "Equal")},
    **{f"{name}OrEqual": f"{name.lower()}_equal" for name in ("Less", "Greater")},
}
ARITHMETIC = {"Add": Value.__add__, "Sub": Value.__sub__, "Mul": Value.__mul__}


@rule(*FUNCTIONS)
def function(step: Step) -> Any:
    return step.x.apply(FUNCTIONS[step.op]) if step.x.is_float else NotImplemented


@rule("Gelu")
def gelu(step: Step) -> Value:
    return step.x.apply("gelu", approximate=step.attrs["approximate"])


@expansion(*ARITHMETIC, "Div", "Pow", "Less", "Greater", "Equal", "And", "Or", "Xor")
def broadcast_along_axis(_interpreter: Interpreter, node: Node, x: Item, y: Item) -> Any:
    """Before opset 7, an attribute says at which axis of x those of y begin."""
    if node.version >= 7:
        return NotImplemented
    later = len(x.shape) - len(y.shape) - node.attrs["axis"] if "axis" in node.attrs else 0
    return x.apply(node.op, y.reshape(y.shape + (1,) * later))


@rule(*ARITHMETIC)
def arithmetic(step: Step) -> Value:
    return ARITHMETIC[step.op](*step.values)


@rule("Div")
def divide(step: Step) -> Value:
    x, y = step.values
    return x / y if x.is_float else formulas.truncated_quotient(x, y)


@rule("Reciprocal")
def reciprocal(step: Step) -> Value:
    return 1 / step.x


@rule("Sum", "Mean")
def total(step: Step) -> Value:
    terms = functools.reduce(Value.__add__, step.values)
    return terms if step.op == "Sum" else terms / len(step.inputs)


@rule("Mod")
def remainder(step: Step) -> Value:
    x, y = (value.widened() for value in step.values)
    return formulas.remainder(x, y, is_floored=not step.attrs["fmod"])


@rule("Pow")
def power(step: Step) -> Value:
    x, exponent = step.x, step.item(1)
    number = float(exponent.array.item()) if exponent.is_known and exponent.array.size == 1 else math.nan
    if number.is_integer() and 1 <= number <= LARGEST_MULTIPLIED_POWER:
        return formulas.multiplied_power(x, int(number))
    x = x.widened() if x.is_float else x.to(step.graph.dtype("float64"))
    powers = x.apply("prim.pow", step.value(1))
    return powers if step.x.is_float or step.value(1).is_float else powers.apply("prim.round")


@exact_rule("Neg")
def negate(step: Step) -> Value:
    return -step.x


@exact_rule("Abs")
def absolute(step: Step) -> Value:
    return formulas.absolute(step.x)


@exact_rule("Sign")
def sign(step: Step) -> Value:
    return formulas.sign_or_nan(step.x)


@exact_rule("Relu")
def relu(step: Step) -> Value:
    return step.x.apply("relu") if step.x.is_float else larger(step.x, 0)


@exact_rule("Floor", "Ceil", "Round")
def rounding(step: Step) -> Value:
    return step.x.apply(f"prim.{step.op.lower()}")


@exact_rule("Max", "Min")
def extreme(step: Step) -> Value:
    return functools.reduce(larger if step.op == "Max" else smaller, step.values)


@exact_rule("Clip")
def clip(step: Step) -> Value:
    """Before opset 11, its bounds are attributes."""
    low, high = (step.optional(place) or step.attrs.get(name) for place, name in ((1, "min"), (2, "max")))
    x = step.x if low is None else larger(step.x, low)
    return x if high is None else smaller(x, high)


@exact_rule(*RELATIONS)
def compare(step: Step) -> Value:
    x, y = step.values
    if x is y and x.is_float and step.op == "Equal":
        return formulas.is_nan(x).compare("equal", False)
    return x.compare(RELATIONS[step.op], y)


@exact_rule("IsNaN")
def is_nan(step: Step) -> Value:
    return formulas.is_nan(step.x)


@exact_rule("IsInf")
def is_infinite(step: Step) -> Value:
    x = step.x if step.x.is_float else step.x.to(step.graph.dtype("float32"))
    found = step.graph.as_value(False, step.dtype)
    for name, infinity in (("detect_positive", math.inf), ("detect_negative", -math.inf)):
        found = found.apply("prim.bitwise_or", x.compare("equal", infinity)) if step.attrs[name] else found
    return found


@exact_rule("Where")
def where(step: Step) -> Value:
    condition, x, y = step.values
    return condition.where(x, y)


@rule(*BITWISE)
def bitwise(step: Step) -> Value:
    return step.x.apply(BITWISE[step.op], step.value(1))


@rule("Not", "BitwiseNot")
def invert(step: Step) -> Value:
    return step.x.apply("prim.bitwise_xor", step.graph.constant(np.asarray(~np.zeros((), step.dtype))))


@rule("BitShift")
def shift(step: Step) -> Value:
    return step.x.apply(f"prim.shift_{step.attrs['direction'].lower()}", step.value(1))


@exact_rule("BitCast")
def bitcast(step: Step) -> Value:
    return bits.reinterpreted(step.x, step.dtype)


@expansion("Dropout")
def dropout(
    interpreter: Interpreter, node: Node, x: Item, ratio: Item | None = None, is_training: Item | None = None
) -> list[Item]:
    if is_training and is_training.assumed().item() and (not ratio or ratio.assumed().item() != 0):
        interpreter.refuse_random_numbers(node)
    return [x, interpreter.known(np.ones(x.shape, bool if node.version >= 10 else x.dtype))]


@rule("Range")
def steps(step: Step) -> Value:
    """Its length hangs on all three inputs."""
    for place in range(3):
        step.item(place).assumed()
    start, _, delta = (value.widened() for value in step.values)
    return delta * step.graph.constant(np.arange(step.shape[0])) + start
