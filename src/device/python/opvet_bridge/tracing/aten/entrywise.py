"""Rules of the ops that work entry by entry, and of those that make a tensor from numbers."""

import math
from typing import Any

import torch

from ...building import bits, formulas
from ...building.formulas import LARGEST_MULTIPLIED_POWER, PRIMITIVE_FUNCTIONS, RELATIONS, larger, smaller
from ...building.values import Value
from ..rules import KNOWN, Call, rule
from ..torch_builder import FLOAT_TYPES

Operand = Value | float

CATALOGUE_FUNCTIONS = ("exp", "log", "sqrt", "tanh", "sigmoid", "silu")
BITWISE = {
    **{f"{family}_{op}": f"prim.bitwise_{op}" for family in ("bitwise", "logical") for op in ("and", "or", "xor")},
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), "prim.shift_left"),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), "prim.shift_right"),
}
# Beyond it, softplus(x) − x is below a rounding of x in float32.
THRESHOLD_BELOW_ROUNDING = 17


@rule(*CATALOGUE_FUNCTIONS, *PRIMITIVE_FUNCTIONS)
def function(call: Call, x: Value) -> Value:
    return x.to(call.dtype).apply(call.name if call.name in CATALOGUE_FUNCTIONS else f"prim.{call.name}")


@rule("add", "sub", "rsub")
def add(call: Call, x: Operand, y: Operand, alpha: float = 1) -> Value:
    x, y = call.operands(y, x) if call.name == "rsub" else call.operands(x, y)
    y = y if alpha == 1 else y.widened() * alpha
    return x.to(y.dtype) + y if call.name == "add" else x.to(y.dtype) - y


@rule("mul")
def mul(call: Call, x: Operand, y: Operand) -> Value:
    x, y = call.operands(x, y)
    return x * y


@rule("div", "floor_divide")
def div(call: Call, x: Operand, y: Operand, rounding_mode: str | None = None) -> Any:
    mode = "floor" if call.name == "floor_divide" else rounding_mode
    x, y = call.operands(x, y)
    if not x.is_float:
        return x.apply("prim.floor_divide", y) if mode == "floor" else formulas.truncated_quotient(x, y)
    return (x.widened() / y).apply(f"prim.{mode}") if mode else x / y


@rule("remainder", "fmod")
def remainder(call: Call, x: Operand, y: Operand) -> Any:
    x, y = (operand.widened() for operand in call.operands(x, y))
    return formulas.remainder(x, y, is_floored=call.name == "remainder")


@rule("neg")
def neg(call: Call, x: Value) -> Value:
    return -x


@rule("abs")
def absolute(call: Call, x: Value) -> Value:
    return formulas.absolute(x)


@rule("relu")
def relu(call: Call, x: Value) -> Value:
    return x.apply("relu") if x.is_float else larger(x, 0)


@rule("reciprocal")
def reciprocal(call: Call, x: Value) -> Value:
    return 1 / x.to(call.dtype)


@rule("rsqrt")
def rsqrt(call: Call, x: Value) -> Value:
    return power(call, x, -0.5)


@rule("exp2")
def exp2(call: Call, x: Value) -> Value:
    return power(call, 2, x)


@rule("log2", "log10")
def logarithm(call: Call, x: Value) -> Value:
    x = x.to(call.dtype).widened()
    return x.apply("prim.log2") if call.name == "log2" else x.apply("log") / math.log(10)


@rule("pow")
def power(call: Call, x: Operand, y: Operand) -> Any:
    if not isinstance(y, Value) and y == int(y) and 1 <= y <= LARGEST_MULTIPLIED_POWER:
        return formulas.multiplied_power(call.operands(x)[0], int(y))
    if call.dtype not in FLOAT_TYPES:
        return NotImplemented
    base, exponent = call.operands(x, y)
    if y == 0.5:
        return base.apply("sqrt")
    return 1 / base.apply("sqrt") if y == -0.5 else base.apply("prim.pow", exponent)


@rule("frexp")
def frexp(call: Call, x: Value) -> tuple[Value, Value]:
    return bits.fraction_and_exponent(x)


@rule("ldexp")
def ldexp(call: Call, x: Value, exponent: Value) -> Value:
    x = x.to(call.dtype)
    return x * power(call, 2, exponent) if exponent.is_float else bits.scaled_by_power_of_two(x, exponent)


@rule("signbit")
def signbit(call: Call, x: Value) -> Value:
    return bits.has_sign_bit(x)


@rule("copysign")
def copysign(call: Call, x: Value, y: Operand) -> Value:
    size = call.selected(x).apply("abs")
    if isinstance(y, Value):
        return bits.has_sign_bit(y).where(-size, size)
    return -size if math.copysign(1, y) < 0 else size


@rule("atan2")
def atan2(call: Call, x: Value, y: Value) -> Value:
    x, y = call.operands(x, y)
    return x.apply("prim.atan2", y)


@rule("hypot")
def hypot(call: Call, x: Value, y: Value) -> Value:
    x, y = (operand.widened() for operand in call.operands(x, y))
    return (x * x + y * y).apply("sqrt")


@rule("gelu")
def gelu(call: Call, x: Value, approximate: str = "none") -> Value:
    return x.apply("gelu", approximate=approximate)


@rule("softplus")
def softplus(call: Call, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    scaled = x if beta == 1 else x.widened() * beta
    soft = scaled.apply("softplus") if beta == 1 else scaled.apply("softplus") / beta
    if threshold >= THRESHOLD_BELOW_ROUNDING and x.dtype != torch.float64:
        return soft
    return scaled.compare("greater", threshold).where(x.to(soft.dtype), soft)


@rule("log_sigmoid_forward")
def log_sigmoid(call: Call, x: Value) -> tuple[Value, None]:
    return -(-x).apply("softplus"), None


@rule("mish")
def mish(call: Call, x: Value) -> Value:
    x = x.widened()
    return x * x.apply("softplus").apply("tanh")


@rule("elu", "celu")
def elu(call: Call, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    x = x.widened()
    is_negative = x.compare("less_equal", 0)
    # The other branch must stay finite, or its gradient would be 0 · ∞.
    exponent = is_negative.where(x, 0) * (1 / alpha if call.name == "celu" else input_scale)
    return is_negative.where(exponent.apply("prim.expm1") * (alpha * scale), x * scale)


@rule("maximum", "clamp_min")
def maximum(call: Call, x: Value, y: Operand) -> Value:
    return larger(call.selected(x), y)


@rule("minimum", "clamp_max")
def minimum(call: Call, x: Value, y: Operand) -> Value:
    return smaller(call.selected(x), y)


@rule("clamp")
def clamp(call: Call, x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    x = call.selected(x)
    x = x if low is None else larger(x, low)
    return x if high is None else smaller(x, high)


@rule("hardtanh")
def hardtanh(call: Call, x: Value, low: float = -1, high: float = 1) -> Value:
    return clamp(call, x, low, high)


@rule("where")
def where(call: Call, condition: Value, x: Operand, y: Operand) -> Value:
    return condition.to(torch.bool).where(call.selected(x), y)


@rule("masked_fill")
def masked_fill(call: Call, x: Value, mask: Value, value: Operand) -> Value:
    return where(call, mask, value, x)


@rule("round", "floor", "ceil", "trunc")
def rounding(call: Call, x: Value, decimals: int = 0) -> Value:
    if not x.is_float:
        return x
    if decimals == 0:
        return x.apply(f"prim.{call.name}")
    return (x.widened() * 10.0**decimals).apply("prim.round") / 10.0**decimals


@rule("sign", "sgn")
def sign(call: Call, x: Value) -> Value:
    return formulas.sign_of(call.selected(x))


@rule(*RELATIONS)
def compare(call: Call, x: Value, y: Operand) -> Value:
    if x is y and x.is_float and call.name in ("eq", "ne"):
        return x.apply("prim.is_nan", dtype=torch.bool).compare("not_equal" if call.name == "ne" else "equal", False)
    if not isinstance(y, Value):
        # A number that the dtype cannot hold is compared as it is.
        dtype = x.dtype if x.is_float and abs(y) <= torch.finfo(x.dtype).max else torch.float32
        y = call.graph.as_value(y, torch.int64 if isinstance(y, int) and not x.dtype.is_floating_point else dtype)
    # The primitive compares any two dtypes exactly, so there is no cast.
    return call.graph.emit(f"prim.{RELATIONS[call.name]}", [x, y], call.shape, torch.bool)


@rule("isnan")
def isnan(call: Call, x: Value) -> Value:
    return formulas.is_nan(x)


@rule(*BITWISE)
def bitwise(call: Call, x: Operand, y: Operand) -> Value:
    x, y = call.operands(x, y)
    return x.apply(BITWISE[call.name], y)


@rule("bitwise_not", "logical_not")
def invert(call: Call, x: Value) -> Value:
    return call.selected(x).apply("prim.bitwise_xor", True if call.dtype == torch.bool else -1)


@rule("clone", "_to_copy", "lift_fresh_copy", "_pin_memory")
def same(call: Call, x: Value, *_: Any, **__: Any) -> Value:
    return x


@rule("copy")
def copy(call: Call, target: Value, source: Operand, non_blocking: bool = False) -> Value:
    return call.selected(source)


@rule("full", "full_like", "new_full", "scalar_tensor", "fill")
def full(call: Call, *arguments: Any, **_: Any) -> Any:
    """A number that the dtype rounds stays as it was written."""
    filler = arguments[-1]
    if isinstance(filler, Value) or call.dtype not in FLOAT_TYPES:
        return call.selected(filler) if isinstance(filler, Value) else KNOWN
    return KNOWN if torch.tensor(filler, dtype=call.dtype, device="cpu").item() == filler else call.selected(filler)


@rule("arange", "linspace")
def range_of_floats(call: Call, *arguments: Any, **options: Any) -> Any:
    if call.dtype not in FLOAT_TYPES or any(isinstance(argument, Value) for argument in arguments):
        return NotImplemented
    exact = call.op(*arguments, **{**options, "dtype": torch.float64, "device": "cpu"})
    steps = call.graph.constant(exact, call.dtype)
    # A kernel adds steps to the start of a range, so an entry near zero has the errors of that start.
    first = exact[0].item() if len(exact) else 0
    return (steps - first) + first if first else steps
