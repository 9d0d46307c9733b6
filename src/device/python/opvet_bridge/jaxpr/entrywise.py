"""Rules of the primitives that work entry by entry."""

import functools
import math
from typing import Any

import numpy as np

from ..building import bits, formulas
from ..building.formulas import LARGEST_MULTIPLIED_POWER, PRIMITIVE_FUNCTIONS, RELATIONS, larger, smaller
from ..building.values import Value, is_float, is_integral
from .rules import Step, rule

FUNCTIONS = {
    **{name: f"prim.{name}" for name in (*PRIMITIVE_FUNCTIONS, "floor", "ceil", "log2", "atan2")},
    **{name: f"prim.bitwise_{name}" for name in ("and", "or", "xor")},
    **{name: name for name in ("exp", "log", "sqrt", "tanh")},
    "logistic": "sigmoid",
    "shift_left": "prim.shift_left",
    "shift_right_arithmetic": "prim.shift_right",
}
HALF_TYPES_BY_BITS = {(5, 10): "float16", (8, 7): "bfloat16"}  # of the exponent and of the fraction
TIES_TO_EVEN = 1  # of lax.RoundingMethod


@rule(*FUNCTIONS)
def function(step: Step) -> Value:
    return step.x.apply(FUNCTIONS[step.name], *step.values[1:])


@rule("add", "add_any", "sub", "mul")
def arithmetic(step: Step) -> Value:
    x, y = (value.to(step.dtype) for value in step.values)
    return x * y if step.name == "mul" else x - y if step.name == "sub" else x + y


@rule("fma", "fmuladd")
def multiply_and_add(step: Step) -> Value:
    x, y, z = step.values
    return x.widened() * y + z


@rule("div")
def divide(step: Step) -> Value:
    x, y = step.values
    return x / y if x.is_float else formulas.truncated_quotient(x, y)


@rule("rem")
def remainder(step: Step) -> Value:
    """`%` and `//` go on to test its sign, which must agree with the quotient that it was taken for."""
    x, y = (value.widened() for value in step.values)
    rest = formulas.remainder(x, y, is_floored=False).to(step.dtype)
    if rest.is_float:
        step.graph.signs[rest] = functools.cache(
            lambda: formulas.sign_of_truncated_remainder(x, y, rest.widened()).to(rest.dtype)
        )
    return rest


@rule("neg")
def negate(step: Step) -> Value:
    return -step.x


@rule("abs")
def absolute(step: Step) -> Value:
    return formulas.absolute(step.x)


@rule("sign")
def sign(step: Step) -> Value:
    return step.graph.signs[step.x]() if step.x in step.graph.signs else formulas.sign_or_nan(step.x)


@rule("rsqrt")
def reciprocal_root(step: Step) -> Value:
    return 1 / step.x.widened().apply("sqrt")


@rule("exp2")
def power_of_two(step: Step) -> Value:
    x = step.x.widened()
    return step.graph.as_value(2, x.dtype).apply("prim.pow", x)


@rule("one_minus_square")
def one_minus_square(step: Step) -> Value:
    x = step.x.widened()
    return -(x * x) + 1


@rule("pow")
def power(step: Step) -> Any:
    return step.x.apply("prim.pow", step.values[1]) if step.x.is_float else NotImplemented


@rule("integer_pow", "square")
def whole_power(step: Step) -> Any:
    x, exponent = step.x, step.parameters.get("y", 2)
    if not 1 <= abs(exponent) <= LARGEST_MULTIPLIED_POWER:
        return x.apply("prim.pow", exponent) if x.is_float else NotImplemented
    product = formulas.multiplied_power(x, abs(exponent))
    return product if exponent > 0 else 1 / product


@rule("max", "min")
def extreme_of_two(step: Step) -> Value:
    """A softmax takes the larger of its peak and −∞, which would hide that it is one."""
    neutral = -math.inf if step.name == "max" else math.inf
    others = [item for item in step.inputs if not (item.is_known and np.all(np.asarray(item.array) == neutral))]
    return others[0].value if len(others) == 1 else (larger if step.name == "max" else smaller)(*step.values)


@rule("clamp")
def clamp(step: Step) -> Value:
    low, x, high = step.values
    return smaller(larger(x, low), high)


@rule("round")
def nearest_whole(step: Step) -> Value:
    x = step.x
    if step.parameters["rounding_method"] == TIES_TO_EVEN:
        return x.apply("prim.round")
    whole = x.apply("prim.trunc")
    return (x - whole).apply("abs").compare("less", 0.5).where(whole, whole + formulas.sign_of(x))


@rule(*RELATIONS)
def compare(step: Step) -> Value:
    x, y = step.values
    if x is y and x.is_float and step.name in ("eq", "ne"):
        return formulas.is_nan(x).compare("equal", step.name == "ne")
    if x in step.graph.signs and step.inputs[1].is_known and not np.any(step.inputs[1].array):
        x = step.graph.signs[x]()
    return x.compare(RELATIONS[step.name], y)


@rule("is_finite")
def is_finite(step: Step) -> Value:
    return step.x.apply("abs").compare("less", math.inf)


@rule("not")
def invert(step: Step) -> Value:
    return step.x.apply("prim.bitwise_xor", True if step.dtype == bool else -1)


@rule("shift_right_logical")
def shift_in_zeros(step: Step) -> Any:
    x, places = step.values
    if x.dtype.itemsize == 8:
        return NotImplemented
    unsigned = x.to(step.graph.dtype("int64")).apply("prim.bitwise_and", 256**x.dtype.itemsize - 1)
    return unsigned.apply("prim.shift_right", places)


@rule("select_n")
def select(step: Step) -> Value:
    which, chosen, *others = step.values
    for number, other in enumerate(others, 1):
        chosen = (which if which.dtype == bool else which.compare("equal", number)).where(other, chosen)
    return chosen


@rule("convert_element_type")
def convert(step: Step) -> Value:
    """The 3 of `x % 3` comes as an integer, and must be the same constant as that of `x / 3`."""
    (item,) = step.inputs
    if item.is_known and not step.shape and is_float(step.dtype) and is_integral(step.input_types[0]):
        return step.graph.as_value(float(item.array), step.dtype)
    return step.x


@rule("copy", "copy_p", "sharding_constraint", "name", "stage")
def same(step: Step) -> Value:
    return step.x


@rule("optimization_barrier", "device_put")
def all_the_same(step: Step) -> list[Value]:
    return step.values


@rule("stop_gradient")
def stop_gradient(step: Step) -> Value:
    return step.x.apply("prim.detach") if step.x.is_float else step.x


@rule("reduce_precision")
def reduce_precision(step: Step) -> Any:
    half = HALF_TYPES_BY_BITS.get((step.parameters["exponent_bits"], step.parameters["mantissa_bits"]))
    return step.x.to(step.graph.dtype(half)) if half else NotImplemented


@rule("bitcast_convert_type")
def bitcast(step: Step) -> Value:
    return bits.reinterpreted(step.x, step.parameters["new_dtype"])
