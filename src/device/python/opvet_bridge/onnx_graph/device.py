"""A model as a device, whose one kernel answers for any op of the user's own."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import onnx

from ..calls import Caller
from ..frameworks.base import PYTHON, Framework
from ..graph import ABSENT, Graph, Node, Trace
from ..kernel_file import KernelFile
from ..stepwise import trace_or_reason
from ..tensors import Tensor
from .model import Model
from .nodes import ModelError

ANY_OWN_OP = "*"  # as in device/pool/kernel_set.hpp
# In entries, which take about 30 ns each.
WORK_OF_NODE = 5_000

Places = dict[str, int]  # of inputs, by their names


class Onnx(Framework):
    description = f"ONNX {onnx.__version__}, {PYTHON}"
    has_uninitialised_arrays = False
    tracer = __name__


class ModelFile(KernelFile):
    def __init__(self, model: Model, path: str, bind: Callable[[Places], Places] | None = None) -> None:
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

    def named(self, node: Node) -> tuple[Places, list[str]]:
        """The inputs and the outputs of a call, by the model's names."""
        if node.attrs:
            raise ModelError(f"a model takes no attributes, and the case has {', '.join(node.attrs)}")
        given = {name: place for place, name in enumerate(node.input_names) if node.inputs[place] != ABSENT}
        if self.bind:
            return self.bind(given), self.model.body.outputs
        places = dict(zip(self.model.input_names(list(given)), given.values()))
        return places, self.model.output_names(node.output_names)

    def model_for(self, node: Node) -> Model:
        return self.model

    def trace_of(self, node: Node, arrays: list[Any], places: Places, outputs: list[str]) -> Trace:
        return self.model_for(node).trace(arrays, places, outputs)

    def function_for(self, node: Node) -> Callable[..., Any]:
        model, (places, outputs) = self.model_for(node), self.named(node)
        return lambda *arrays, **_attrs: model.run({name: arrays[place] for name, place in places.items()}, outputs)


def trace_call(caller: Caller, graph: Graph, inputs: list[Tensor]) -> Trace:
    (node,), file = graph.nodes, caller.file
    assert isinstance(file, ModelFile)
    places, outputs = file.named(node)
    in_graph = {name: graph.inputs.index(node.inputs[place]) for name, place in places.items()}
    return file.trace_of(node, [tensor.array for tensor in inputs], in_graph, outputs)


def trace_reference(caller: Caller, graph: Graph, inputs: list[Tensor], _needs_gradient: bool) -> Trace | str:
    return trace_or_reason(trace_call, caller, graph, inputs)
