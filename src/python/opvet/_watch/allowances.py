"""Roundings of PyTorch's ops that show only where one of these results is judged by itself."""

from typing import Any

from opvet_bridge.building.values import Value, name_of_dtype
from opvet_bridge.tracing.rules import Call, Rule

# Any power that no half type holds exactly.
INEXACT_POWER = 0.7


def from_first_entry(call: Call, steps: Value) -> Value:
    """A kernel adds steps to one end of a range, so an entry near zero has the errors of that end."""
    first = call.real_results[0][0].item()
    return (steps - first) + first


def with_inexact_peak(call: Call, query: Value, logsumexp: Value) -> Value:
    """A kernel's exp need only be as good as the half type of the weights, even for the largest score of a row."""
    power = call.graph.as_value(INEXACT_POWER, logsumexp.dtype).expand(logsumexp.shape)
    return logsumexp + (power.apply("prim.may_round", to=name_of_dtype(query.dtype)) / power).apply("log")


def with_allowances(rule: Rule) -> Rule:
    def widened_rule(call: Call, *arguments: Any, **options: Any) -> Any:
        values = rule(call, *arguments, **options)
        if call.name in ("arange", "linspace") and isinstance(values, Value) and values.count:
            return from_first_entry(call, values)
        is_attention = "attention" in call.name and not call.name.endswith("backward") and isinstance(values, tuple)
        if is_attention and arguments[0].is_half and len(values) > 1 and isinstance(values[1], Value):
            return values[0], with_inexact_peak(call, arguments[0], values[1]), *values[2:]
        return values

    return widened_rule
