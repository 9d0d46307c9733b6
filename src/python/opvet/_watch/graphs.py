"""Follows the graphs that torch.compile hands to its backend."""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch
import torch._dynamo
from torch._dynamo.output_graph import OutputGraph
from torch.fx import GraphModule

from .call import Call

if TYPE_CHECKING:
    from .watcher import Watcher

COMPILERS = ("fw_compiler", "bw_compiler", "inference_compiler")


@dataclass(eq=False)
class CompiledGraph:
    """As a formula, it runs the graph's ops one by one."""

    module: GraphModule
    backend: Any  # None where torch.compile has not made it

    @classmethod
    def of(cls, module: GraphModule, backend: Any) -> "CompiledGraph":
        """A backend changes the graph that it gets."""
        return cls(GraphModule(module, copy.deepcopy(module.graph)), backend)

    def __call__(self, *args: Any) -> Any:
        return torch.fx.Interpreter(self.module).run(*args, enable_io_processing=False)

    def call(self, name: str, args: Any) -> Call:
        nodes = self.module.graph.nodes
        tensors = [
            node for node, one in zip(self.module.graph.find_nodes(op="placeholder"), args) if torch.is_tensor(one)
        ]
        targets = {node.args[0] for node in nodes if node.target is torch.ops.aten.copy_.default}
        return Call(
            name, self, tuple(args), {}, written=[place for place, node in enumerate(tensors) if node in targets]
        )


class GraphWatch:
    def __init__(self, watcher: "Watcher") -> None:
        self.watcher = watcher
        self.numbers = itertools.count(1)
        self.backend: Any = None  # of the graph that is being compiled

    def follow(self, stack: contextlib.ExitStack) -> None:
        """Compiled code has no trace, so what was compiled before the block is compiled again, and likewise after it."""
        to_backend = OutputGraph.call_user_compiler

        def call_backend(output: Any, module: GraphModule, inputs: Any) -> Any:
            from torch._dynamo.backends import common  # it is slow to import, and most models are not compiled

            self.backend = output.compiler_fn
            graph = CompiledGraph.of(module, self.backend)
            lowering = functools.partial(lower_to_aten, common.aot_module_simplified)
            with self.watcher.paused(), mock.patch.object(common, "aot_module_simplified", lowering):
                compiled = to_backend(output, module, inputs)
            # A backend that goes by way of ATen's graphs has taken it.
            backend, self.backend = self.backend, None
            return self.watched(graph, compiled, is_opaque=False) if backend else compiled

        def lower_to_aten(to_aten: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            backend, self.backend = self.backend, None
            watching = {name: self.watching(kwargs[name], backend) for name in COMPILERS if kwargs.get(name)}
            return to_aten(*args, **(kwargs | watching))

        torch._dynamo.reset_code_caches()
        stack.callback(torch._dynamo.reset_code_caches)
        stack.enter_context(mock.patch.object(OutputGraph, "call_user_compiler", call_backend))

    def watching(self, compiler: Callable[..., Any], backend: Any) -> Callable[..., Any]:
        def compile_graph(module: GraphModule, inputs: Any) -> Any:
            graph = CompiledGraph.of(module, backend)
            with self.watcher.paused():
                return self.watched(graph, compiler(module, inputs), is_opaque=True)

        return torch.compiler.disable(compile_graph)

    def watched(self, graph: CompiledGraph, compiled: Any, is_opaque: bool) -> Callable[..., Any]:
        """The ops that a graph calls are part of its verdict. Without ATen's graphs, autograd needs their places."""
        name, is_boxed = f"compiled graph {next(self.numbers)}", getattr(compiled, "_boxed_call", False)

        def run(*args: Any) -> Any:
            def unwatched() -> Any:
                with self.watcher.paused() if is_opaque else contextlib.nullcontext():
                    return compiled(*args)

            self.watcher.places.note_steps()
            return self.watcher.run([graph.call(name, args[0] if is_boxed else args)], unwatched, may_write_any=True)

        watched = torch.compiler.disable(run)
        watched._boxed_call = is_boxed
        return watched
