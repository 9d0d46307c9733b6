"""A model as a device, whose one kernel answers for any op of the user's own."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import onnx

from ..calls import Caller
from ..frameworks.base import PYTHON, Framework
from ..graph import Graph, Node, Trace
from ..kernel_file import KernelFile
from ..stepwise import trace_or_reason
from ..tensors import Tensor
from .model import Arrays, Model
from .nodes import ModelError

ANY_OWN_OP = "*"  # as in device/pool/kernel_set.hpp
# In entries, which take about 30 ns each.
WORK_OF_NODE = 5_000


class Onnx(Framework):
    description = f"ONNX {onnx.__version__}, {PYTHON}"
    has_uninitialised_arrays = False
    tracer = __name__


class ModelFile(KernelFile):
    def __init__(self, model: Model, path: str, bind: Callable[[Arrays], Arrays] | None = None) -> None:
        """`bind` gives the model's inputs for those of a case, whose names then mean nothing to it."""
        module = ModuleType("model")
        module.__file__ = path
        super().__init__(module, Onnx(), is_made=True)
        self.model, self.bind = model, bind
        self.framework.work_of_call = WORK_OF_NODE * len(model.body.nodes)
        self.functions = {ANY_OWN_OP: model.run}

    @classmethod
    def of_path(cls, path: str) -> "ModelFile":
        return cls(Model.load(path), path)

    def named(self, node: Node, arrays: list[Any]) -> tuple[Arrays, list[str]]:
        """The inputs and the outputs of a call, by the model's names."""
        if node.attrs:
            raise ModelError(f"a model takes no attributes, and the case has {', '.join(node.attrs)}")
        given = {name: array for name, array in zip(node.input_names, arrays) if array is not None}
        if self.bind:
            return self.bind(given), self.model.body.outputs
        inputs = dict(zip(self.model.input_names(list(given)), given.values()))
        return inputs, self.model.output_names(node.output_names)

    def function_for(self, node: Node) -> Callable[..., Any]:
        return lambda *arrays, **_: self.model.run(*self.named(node, list(arrays)))


def trace_call(caller: Caller, graph: Graph, inputs: list[Tensor]) -> Trace:
    (node,), file = graph.nodes, caller.file
    assert isinstance(file, ModelFile)
    arrays = {value: tensor.array for value, tensor in zip(graph.inputs, inputs)}
    return file.model.trace(*file.named(node, list(map(arrays.get, node.inputs))))


def trace_reference(caller: Caller, graph: Graph, inputs: list[Tensor], _needs_gradient: bool) -> Trace | str:
    return trace_or_reason(trace_call, caller, graph, inputs)
