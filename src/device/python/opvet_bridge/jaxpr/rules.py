"""The table of JAX's primitives that have a rule. A rule gets one step, and gives the values of its results or
NotImplemented. Their dtypes and shapes are then made those of the real results."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..building.complex_numbers import from_parts
from ..building.numpy_builder import NumpyBuilder
from ..building.tables import RuleTable
from ..building.values import Value, is_float
from ..tensors import Shape

# JAX rounds a number such as 0.1 to a half type before a jaxpr shows it, and a kernel may keep it finer. One with more
# leading bits than these counts as rounded. It is nudged by this share, so that the oracle sees it so.
MOST_BITS_OF_EXACT_NUMBER = 4
NUDGE = 2**-40

RULES = RuleTable()
rule = RULES.rule


def is_complex(dtype: Any) -> bool:
    return getattr(dtype, "kind", "") == "c"  # that of a key has none


class JaxBuilder(NumpyBuilder):
    def __init__(self, has_float64: bool) -> None:
        super().__init__(has_float64)
        self.signs: dict[Value, Callable[[], Value]] = {}  # of the values whose sign has a formula of its own

    def known(self, array: Any) -> "Item":
        return Item(self, array, is_known=True)

    def literal(self, atom: Any) -> "Item":
        return self.known(np.asarray(atom.val, atom.aval.dtype))

    def value_of(self, array: Any) -> Value:
        entries = np.asarray(array)
        if is_complex(entries.dtype):
            return from_parts(self.value_of(entries.real), self.value_of(entries.imag))
        if entries.ndim == 0 and is_float(entries.dtype):
            number = float(entries)
            is_short = not math.isfinite(number) or (math.frexp(number)[0] * 2**MOST_BITS_OF_EXACT_NUMBER).is_integer()
            is_exact = is_short or number.is_integer() or entries.itemsize > 2
            return self.as_value(number if is_exact else number * (1 + NUDGE), self.working_dtype(entries.dtype))
        return self.broadcast_constant(entries)


@dataclass(eq=False)
class Item:
    """What a variable of a jaxpr holds."""

    graph: JaxBuilder
    array: Any = None  # its real entries, once they are worked out
    traced: Value | None = None
    is_known: bool = False  # those are exact, and depend on no float input

    @property
    def value(self) -> Value:
        self.traced = self.traced or self.graph.value_of(self.array)
        return self.traced


@dataclass
class Step:
    graph: JaxBuilder
    primitive: Any
    parameters: Mapping[str, Any]
    inputs: Sequence[Item]
    shape: Shape  # of the first result
    dtype: np.dtype
    input_types: Sequence[Any]
    entries_of: Callable[[Item], Any]  # the real ones

    @property
    def name(self) -> str:
        return self.primitive.name

    @property
    def x(self) -> Value:
        return self.inputs[0].value

    @property
    def values(self) -> list[Value]:
        return [item.value for item in self.inputs]
