"""An ONNX model as the reference of a check."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from opvet_bridge.calls import Caller
from opvet_bridge.failure import Failure
from opvet_bridge.graph import Graph
from opvet_bridge.server import Opening
from opvet_bridge.tensors import FLOATS, Tensor, numpy_dtype

from ._cases.call import Call
from ._report import Error
from ._serving.host import Host
from ._values.arrays import dtype_of, framework_of, to_numpy


def is_model(reference: Any) -> bool:
    is_path = isinstance(reference, (str, os.PathLike)) and os.fspath(reference).endswith(".onnx")
    return is_path or isinstance(reference, getattr(sys.modules.get("onnx"), "ModelProto", ()))


def like(array: np.ndarray, inputs: list[Any]) -> Any:
    """In their framework. It requires a gradient if one of them does, since the oracle differentiates the trace."""
    if not inputs or framework_of(inputs[0]) != "torch":
        return array
    torch = sys.modules["torch"]
    tensor = torch.tensor(to_numpy(array), device=inputs[0].device).to(getattr(torch, dtype_of(array)))
    return tensor.requires_grad_(dtype_of(array) in FLOATS and any(one.requires_grad for one in inputs))


class ModelFunction:
    """It takes and gives tensors of any framework, so that a check learns from it what the kernel must return."""

    def __init__(self, source: Any) -> None:
        is_path = isinstance(source, (str, os.PathLike))
        self.title = self.__qualname__ = os.fspath(source) if is_path else "model"
        try:
            from opvet_bridge.onnx_graph.model import Model  # it imports onnx

            self.model = Model.load(source) if is_path else Model(source)
        except ImportError as error:
            raise Error(f"an ONNX model needs the package onnx, which cannot be imported: {error}") from None
        except Failure as failure:
            raise Error(f"{self.title}: {failure}") from None

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """By the model's names."""
        names = [
            *self.model.body.inputs,
            *(f"argument {place}" for place in range(len(self.model.body.inputs), len(args))),
        ]
        given = {**dict(zip(names, args)), **kwargs}
        return dict(zip(self.model.input_names(list(given)), given.values()))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self.named(args, kwargs)
        for name, value in inputs.items():
            if not framework_of(value):
                raise TypeError(f'a model takes only tensors, and "{name}" is a {type(value).__name__}')
        arrays = {name: to_numpy(one).astype(numpy_dtype(dtype_of(one))) for name, one in inputs.items()}
        results = [like(array, list(inputs.values())) for array in self.model.run(arrays, self.model.body.outputs)]
        return results[0] if len(results) == 1 else tuple(results)


class ModelCaller(Caller):
    def inputs_for(self, graph: Graph, received: list[Tensor]) -> list[Tensor]:
        """A model knows no layouts."""
        return [Tensor(tensor.array) for tensor in received]


class ModelHost(Host):
    """Its reference is a ModelFunction, whose model answers as it does for `--baseline`."""

    def load(self, opening: Opening, note_running: Callable[[str], None]) -> Any:
        if not opening.is_baseline:
            return super().load(opening, note_running)
        from opvet_bridge.onnx_graph.device import ModelFile

        call: Call = self.cases[json.loads(opening.loader)["case"]].call

        def bind(places: Mapping[str, int]) -> dict[str, int]:
            aliased = call.with_aliases(places)
            return self.reference.named(*call.arguments.split({name: aliased[name] for name in call.arguments.given}))

        # opvet takes the name of a running kernel that stays for the death of this process.
        return ModelCaller(ModelFile(self.reference.model, self.reference.title, bind), lambda _: None, True)
