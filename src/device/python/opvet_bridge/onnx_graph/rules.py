"""The tables that say how an op is computed.

An op with a *rule* runs on its kernel of onnx.reference. The rule gets that step, and gives the values of its results
or NotImplemented. None stands for a result that its assumptions fix. Their dtypes and shapes are then made those of the real results.

An *expansion* gets the interpreter, the node and its inputs, and computes the results by other ops, or gives
NotImplemented. It serves where that kernel loops in Python, or leaves out a part of the op.

Any other op is expanded by its function body, or has no trace.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..building.numpy_builder import NumpyBuilder
from ..building.tables import RuleTable
from ..building.values import DType, Value
from ..tensors import Shape, name_of
from .items import Item
from .nodes import Node

RULES, EXPANSIONS = RuleTable(), RuleTable()
rule, expansion = RULES.rule, EXPANSIONS.rule

# The ops that never round, and those that read only the type of their input. The rules' modules fill the first.
EXACT_OPS: set[str] = {"Constant", "ConstantOfShape"}
OPS_OF_TYPE = {"Shape", "Size", "EyeLike"}

# opvet has no integers below a byte, so each is held in one.
BYTE_OF = {"int4": "int8", "int2": "int8", "uint4": "uint8", "uint2": "uint8"}


def exact_rule(*names: str) -> Any:
    EXACT_OPS.update(names)
    return rule(*names)


def in_bytes(array: np.ndarray) -> np.ndarray:
    return array.astype(BYTE_OF.get(name_of(array.dtype), array.dtype), copy=False)


class OnnxBuilder(NumpyBuilder):
    def working_dtype(self, dtype: DType) -> DType:
        return super().working_dtype(np.dtype(BYTE_OF.get(name_of(dtype), dtype)))

    def value_of(self, item: Item) -> Value:
        if item.traced is None:
            entries = in_bytes(item.array) if item.finer is None else item.finer
            item.traced = self.broadcast_constant(entries, self.working_dtype(item.dtype))
        return item.traced


@dataclass
class Step:
    graph: OnnxBuilder
    node: Node
    inputs: Sequence[Item | None]
    results: Sequence[np.ndarray]

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def attrs(self) -> dict[str, Any]:
        return self.node.attrs

    @property
    def shape(self) -> Shape:
        """Of the first result, as `dtype` is."""
        return self.results[0].shape

    @property
    def dtype(self) -> np.dtype:
        return self.graph.working_dtype(self.results[0].dtype)

    def has(self, place: int) -> bool:
        return place < len(self.inputs) and self.inputs[place] is not None

    def item(self, place: int) -> Item:
        item = self.inputs[place]
        assert item
        return item

    def value(self, place: int) -> Value:
        return self.graph.value_of(self.item(place))

    def optional(self, place: int) -> Value | None:
        return self.value(place) if self.has(place) else None

    @property
    def x(self) -> Value:
        return self.value(0)

    @property
    def values(self) -> list[Value]:
        return [self.value(place) for place in range(len(self.inputs))]

    @property
    def axis(self) -> int:
        """The attribute, counted from the front of the first input."""
        return self.attrs["axis"] % len(self.item(0).shape)
