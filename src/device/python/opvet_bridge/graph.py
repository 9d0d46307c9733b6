"""Graphs, as in graph/graph.hpp, with the roles of device/wire/roles.hpp."""

import enum
import functools
from dataclasses import dataclass, field
from typing import Any

from .tensors import Tensor, TensorType

ABSENT = -1
COMPLEX_INPUTS = "complex_inputs"  # as spec/read/lower_complex.cpp writes it

Ids = tuple[int, ...]


class NodeKind(enum.IntEnum):
    OP = 0
    GRADIENT = 1
    OP_GRAD = 2
    ACCUMULATE = 3
    CONSTANT = 4
    TANGENT = 5
    OP_JVP = 6


@dataclass(eq=False)
class Node:
    kind: NodeKind
    op: str
    inputs: Ids
    outputs: Ids
    attrs: dict[str, Any] = field(default_factory=dict)
    constant: Tensor | None = None

    kernel: str = ""
    in_catalogue: bool = False
    is_loss: bool = False
    input_names: list[str] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    without_gradient: Ids = ()  # places among the inputs

    def keywords(self) -> dict[str, Any]:
        """Its attributes, as a kernel gets them."""
        own = {name: value for name, value in self.attrs.items() if name != COMPLEX_INPUTS}
        return {name: list(value) if type(value) is tuple else value for name, value in own.items()}

    @functools.cached_property
    def complex_inputs(self) -> Ids:
        """Their places."""
        return tuple(int(place) for place in self.attrs.get(COMPLEX_INPUTS, "").split(",") if place)

    def gradient_parts(self) -> tuple[Ids, Ids, Ids]:
        """Of a gradient step: the values, their cotangents, and what they are differentiated by."""
        count = (len(self.inputs) - len(self.outputs)) // 2
        return self.inputs[:count], self.inputs[count : 2 * count], self.inputs[2 * count :]


@dataclass(eq=False)
class Graph:
    names: list[str]
    types: list[TensorType | None]
    nodes: list[Node]
    inputs: Ids
    results: Ids
    may_overwrite_in_backward: bool = False

    @functools.cached_property
    def gradient_steps(self) -> list[Node]:
        return [node for node in self.nodes if node.kind == NodeKind.GRADIENT]

    @functools.cached_property
    def has_tangent_step(self) -> bool:
        return any(node.kind == NodeKind.TANGENT for node in self.nodes)

    @functools.cached_property
    def read_values(self) -> set[int]:
        return {value for node in self.nodes for value in node.inputs}.union(self.results)

    def between(self, sources: Ids, targets: Ids) -> list[Node]:
        """The nodes on a path from a source to a target."""
        reached, after_sources = set(sources), []
        for node in self.nodes:
            if not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
                after_sources.append(node)
        needed, on_path = set(targets), []
        for node in reversed(after_sources):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                on_path.append(node)
        return on_path[::-1]


@dataclass
class Trace:
    """As in device/device.hpp. Its graph has no names."""

    graph: Graph
    assumptions: int
    may_hide_gradient: bool
