"""Lets comparisons read singular values and eigenvalues with the small errors that a rank relies on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..graph import Graph, Node, NodeKind

COMPARISONS = {f"prim.{name}" for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")}


class Spectrum(NamedTuple):
    matrices: int  # the id of the value that has it
    side: int  # the longer one


def count_values_sharply(graph: Graph, spectra: Mapping[int, Spectrum]) -> None:
    """The steps from those values to a comparison get twins, so that all other results keep their allowed errors."""
    types: list[Any] = graph.types
    compared = tuple(value for node in graph.nodes if node.op in COMPARISONS for value in node.inputs)
    on_the_way = set(graph.between(tuple(spectra), compared))
    # A step that gives more entries than there are values does not count them.
    most = max(math.prod(types[value].shape) for value in spectra)
    twins: dict[int, int] = {}
    nodes = []

    def add_twin(node: Node) -> None:
        for value in node.outputs:
            twins[value] = len(types)
            types.append(types[value])
        nodes.append(replace(node, outputs=tuple(twins[value] for value in node.outputs)))

    for node in graph.nodes:
        on_twins = replace(node, inputs=tuple(twins.get(value, value) for value in node.inputs))
        nodes.append(on_twins if node.op in COMPARISONS else node)
        is_small = all(math.prod(types[value].shape) <= most for value in node.outputs)
        if node in on_the_way and node.op not in COMPARISONS and on_twins.inputs != node.inputs and is_small:
            add_twin(on_twins)
        for value in filter(spectra.__contains__, node.outputs):
            matrices, side = spectra[value]
            add_twin(Node(NodeKind.OP, "prim.counted_values", (value, matrices), (value,), {"side": side}))
    graph.nodes = nodes
