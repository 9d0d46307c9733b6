"""Traces nodes of a model on given inputs. Loops unroll, and a condition takes the branch that the inputs take."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np

from ..building.formulas import is_nan
from ..building.values import Untraceable, Value, is_float, is_integral
from ..graph import Trace
from .interpreter import Interpreter
from .items import Item
from .nodes import Node
from .rules import EXACT_OPS, OPS_OF_TYPE, RULES, OnnxBuilder, Step, in_bytes


def is_exact(node: Node, inputs: Sequence[Item], results: Sequence[np.ndarray]) -> bool:
    """Whether every right kernel has these very results, if it has these inputs."""
    if node.op == "Cast":
        x, y = inputs[0].array, results[0]
        with np.errstate(invalid="ignore"):
            return is_integral(y.dtype) or np.array_equal(x.astype(np.float64), y.astype(np.float64), equal_nan=True)
    return node.op in EXACT_OPS or all(
        is_integral(array.dtype) for array in (*(item.array for item in inputs), *results)
    )


class Tracer(Interpreter):
    def __init__(self, graph: OnnxBuilder, wider: Mapping[np.dtype, np.dtype]) -> None:
        super().__init__(wider)
        self.graph = graph
        self.assumptions: dict[Item, Value] = {}  # each is all true for the inputs that the trace holds for

    def add_input(self, array: np.ndarray) -> Item:
        """Integers are exact, so what follows from them alone is worked out at once."""
        is_known = is_integral(array.dtype)
        return Item(self, array, is_known, is_known, traced=self.graph.add_input(in_bytes(array)))

    def assume(self, item: Item) -> None:
        if item.is_fixed or item in self.assumptions:
            return
        value = self.graph.value_of(item)
        is_same = value.compare("equal", self.graph.constant(in_bytes(item.array), value.dtype))
        if is_float(item.dtype) and np.isnan(item.array).any():
            is_same = self.graph.constant(np.asarray(np.isnan(item.array))).where(is_nan(value), is_same)
        self.assumptions[item] = is_same

    def results_of(self, node: Node, inputs: Sequence[Item | None], arrays: list[np.ndarray]) -> list[Item]:
        given = [item for item in inputs if item]
        is_empty = not any(array.size for array in arrays) and all(
            item.is_fixed or not item.array.size for item in given
        )
        is_known = all(item.is_known for item in given) and is_exact(node, given, arrays)
        if is_known or is_empty or node.op in OPS_OF_TYPE:
            return list(map(self.known, arrays))
        values = RULES[node.op](Step(self.graph, node, inputs, arrays)) if node.op in RULES else NotImplemented
        if values is NotImplemented:
            raise Untraceable(f"opvet has no rule for {node.op}, in {node}")
        is_fixed = all(item.is_fixed for item in given)
        return [
            self.known(array)
            if value is None
            else Item(
                self, array, False, is_fixed, traced=value.to(self.graph.working_dtype(array.dtype)).expand(array.shape)
            )
            for array, value in zip(arrays, [values] if isinstance(values, Value) else values)
        ]


def trace_nodes(
    nodes: Sequence[Node],
    inputs: Mapping[str, np.ndarray],
    outputs: Sequence[str],
    constants: Mapping[str, np.ndarray],
    wider: Mapping[np.dtype, np.dtype] | None = None,
    has_float64: bool = False,
) -> Trace:
    """The graph that gives the outputs from the inputs, each in their order. Raises Untraceable and Failure.

    The nodes may be any run of a model's, if the inputs and the constants have all else that they read. Unless an input
    is float64 or `has_float64` holds, float32 is enough for what they compute in float64.
    """
    graph = OnnxBuilder(has_float64 or any(array.dtype == np.float64 for array in inputs.values()))
    tracer = Tracer(graph, wider or {})
    scope = {name: tracer.known(array) for name, array in constants.items()}
    scope |= {name: tracer.add_input(array) for name, array in inputs.items()}
    results = tracer.run_nodes(nodes, ChainMap(scope), outputs)
    graph.finish(list(map(graph.value_of, results)), list(tracer.assumptions.values()))
    return Trace(graph.graph, len(tracer.assumptions), may_hide_gradient=False)
