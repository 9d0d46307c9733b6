"""Runs the nodes of a model on real arrays, one at a time."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..building.values import is_float
from ..failure import Failure, Fault
from . import (  # noqa: F401 (they fill the tables of rules)
    casts,
    control,
    entrywise,
    layers,
    moves,
    pools,
    quantised,
    recurrent,
    reductions,
    resizes,
    sampling,
    spectra,
)
from .items import Item
from .nodes import OWN_OPSET, Body, ModelError, Node, dtype_of_code, own_node
from .rules import EXACT_OPS, EXPANSIONS, RULES

RANDOM_OPS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}

# Beside an item, a name may hold a list of them for a sequence, or None for an optional that is absent.
Held = Any


class Interpreter:
    def __init__(self, wider: Mapping[np.dtype, np.dtype]) -> None:
        """Each float dtype in `wider` stands for the one that it maps to."""
        self.wider = wider
        self.scope: ChainMap[str, Held] = ChainMap()

    def known(self, array: np.ndarray) -> Item:
        return Item(self, self.in_working_dtype(array), is_known=True, is_fixed=True)

    def in_working_dtype(self, array: np.ndarray) -> np.ndarray:
        return array.astype(self.wider.get(array.dtype, array.dtype), copy=False)

    def constant(self, entries: Any, dtype: np.dtype) -> Item:
        """A kernel may round it to a float dtype, or keep it finer."""
        array = np.asarray(entries).astype(dtype)
        if not is_float(dtype) or np.array_equal(array, entries):
            return Item(self, array, is_known=True, is_fixed=True)
        return Item(self, array, is_fixed=True, finer=np.asarray(entries, np.float64))

    def assume(self, item: Item) -> None:
        """Its entries have steered the run."""

    def refuse_random_numbers(self, node: Node) -> None:
        raise Failure(Fault.UNSUPPORTED, f"{node} draws random numbers for {node.op}; pass them as an input")

    def run_nodes(self, nodes: Sequence[Node], scope: ChainMap[str, Held], outputs: Sequence[str]) -> list[Held]:
        def read(name: str, reader: object) -> Held:
            if name not in scope:
                raise ModelError(f'{reader} needs "{name}", which nothing before it gives')
            return scope[name]

        outer, self.scope = self.scope, scope
        for node in nodes:
            results = self.run_node(node, [read(name, node) if name else None for name in node.inputs])
            scope.update(zip(node.outputs, results))
        self.scope = outer
        return [read(name, "an output") if name else None for name in outputs]

    def run_graph(self, body: Body, inputs: Sequence[Held]) -> list[Held]:
        """It sees the names around it."""
        own = {name: self.known(array) for name, array in body.constants.items()}
        return self.run_nodes(body.nodes, self.scope.new_child(own | dict(zip(body.inputs, inputs))), body.outputs)

    def run_function(self, body: Body, inputs: Sequence[Held], wanted: Sequence[str]) -> list[Held]:
        """A body may lack the outputs that its call leaves without a name."""
        scope = ChainMap(dict.fromkeys(body.inputs) | dict(zip(body.inputs, inputs)))
        return self.run_nodes(body.nodes, scope, [name and own for name, own in zip(wanted, body.outputs)])

    def call(self, op: str, inputs: Sequence[Item | None], opset: int = OWN_OPSET, **attrs: Any) -> Item:
        frozen = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in attrs.items())
        node = own_node(op, opset, tuple(item is not None for item in inputs), frozen)
        return self.run_node(node, inputs)[0]

    def run_node(self, node: Node, inputs: Sequence[Held]) -> list[Held]:
        if node.op in RANDOM_OPS:
            self.refuse_random_numbers(node)
        arrays = [item.array if isinstance(item, Item) else None for item in inputs]
        try:
            results = EXPANSIONS[node.op](self, node, *inputs) if node.op in EXPANSIONS else NotImplemented
            if results is not NotImplemented:
                return [results] if isinstance(results, Item) else list(results)
            body = None if node.op in RULES else node.body_for(arrays)
        except (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError) as error:
            raise node.refusal(arrays, error) from None
        if body:
            return self.run_function(body, inputs, node.outputs)
        return self.results_of(node, inputs, self.evaluate(node, arrays))

    def evaluate(self, node: Node, arrays: Sequence[Any]) -> list[np.ndarray]:
        if node.op == "Cast" and dtype_of_code(node.attrs["to"]) in self.wider:
            return [arrays[0].astype(self.wider[dtype_of_code(node.attrs["to"])])]
        return list(map(self.in_working_dtype, node.evaluate(arrays, is_exact=node.op in EXACT_OPS)))

    def results_of(self, node: Node, inputs: Sequence[Item | None], arrays: list[np.ndarray]) -> list[Item]:
        return [Item(self, array) for array in arrays]
