"""Narrows the failure of a compiled graph down to the fewest ops that still fail when they are compiled alone."""

import bisect
import operator
from collections.abc import Callable
from typing import Any

import torch
from opvet_bridge.tracing.tracer import mapped
from torch.fx import Graph, GraphModule, Interpreter, Node

from .call import Call, copy_of
from .graphs import CompiledGraph


class Narrowing:
    def __init__(self, graph: CompiledGraph, args: tuple[Any, ...], fails: Callable[[Call], bool]) -> None:
        self.graph, self.fails = graph, fails
        interpreter = Interpreter(graph.module, garbage_collect_values=False)
        interpreter.run(*mapped(args, copy_of), enable_io_processing=False)
        self.values = interpreter.env | dict(zip(graph.module.graph.find_nodes(op="placeholder"), args))
        self.smallest: tuple[list[Node], Call] | None = None

    def ops(self) -> list[Node]:
        """Without those that pick a result or work out a size, and those that update an input."""
        return [
            node
            for node in self.graph.module.graph.nodes
            if node.op in ("call_function", "call_method")
            and node.target not in (operator.getitem, torch.ops.aten.copy_.default)
            and isinstance(self.values[node], (torch.Tensor, tuple, list))
        ]

    def call_of(self, ops: list[Node]) -> Call:
        """Its inputs are what the ops before it give eagerly."""
        picks = [user for node in ops for user in node.users if user.target is operator.getitem]
        kept = [node for node in self.graph.module.graph.nodes if node in {*ops, *picks}]
        outer = dict.fromkeys(one for node in kept for one in node.all_input_nodes if one not in kept)
        inputs = [node for node in outer if torch.is_tensor(self.values[node])]
        part = Graph()
        copies: dict[Node, Any] = {node: self.values[node] for node in outer}
        copies |= {node: part.placeholder(node.name) for node in inputs}
        for node in kept:
            copies[node] = part.node_copy(node, copies.__getitem__)
        leaving = [node for node in kept if torch.is_tensor(self.values[node]) and not set(node.users) <= set(kept)]
        part.output(tuple(copies[node] for node in leaving))
        module = GraphModule(torch.nn.Module(), part)
        return Call(
            "part", CompiledGraph.of(module, self.graph.backend), tuple(self.values[node] for node in inputs), {}
        )

    def shows_it(self, ops: list[Node]) -> bool:
        try:
            call = self.call_of(ops)
            assert isinstance(call.formula, CompiledGraph)
            args = mapped(call.args, copy_of)
            module = CompiledGraph.of(call.formula.module, self.graph.backend).module
            call.returned = self.graph.backend(module, list(args))(*args)
        except Exception:  # noqa: BLE001
            return False  # a backend need not take every part
        if is_failing := self.fails(call):
            self.smallest = min(self.smallest or (ops, call), (ops, call), key=lambda pair: len(pair[0]))
        return is_failing

    def search(self) -> None:
        """The earliest end, then the latest start, and then without each op between them."""
        ops = self.ops()
        end = 1 + bisect.bisect(range(1, len(ops) + 1), False, key=lambda count: self.shows_it(ops[:count]))
        if self.smallest is None:
            return
        bisect.bisect(range(1, end), False, key=lambda start: not self.shows_it(ops[start:end]))
        for node in self.smallest[0][1:-1]:
            self.shows_it([other for other in self.smallest[0] if other is not node])
