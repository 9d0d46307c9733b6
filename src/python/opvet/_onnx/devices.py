"""In a worker: the two devices of `opvet onnx`. The baseline's worker also writes the spec."""

import functools
import json
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from opvet_bridge.frameworks.base import Framework
from opvet_bridge.graph import Node, Trace
from opvet_bridge.kernel_file import KernelFile
from opvet_bridge.onnx_graph.device import ANY_OWN_OP, ModelFile, Places
from opvet_bridge.onnx_graph.model import Model
from opvet_bridge.onnx_graph.nodes import ModelError

from .._report import Error
from .dumps import read_array
from .fusions import at_accuracy
from .plan import PLAN_FILE, Planner
from .runs import runs_for
from .stretches import Stretches
from .tails import lose_tails


@functools.cache
def plan_in(folder: Path) -> dict[str, Any]:
    return json.loads((folder / PLAN_FILE).read_text())


class StretchFile(ModelFile):
    """It answers each case by that case's stretch of the model."""

    def __init__(self, model: Model, path: str, folder: Path) -> None:
        super().__init__(model, path)
        self.plan = plan_in(folder)
        self.cuts = [Stretches(model.body, tensors) for tensors in self.plan["runs"]]

    def model_for(self, node: Node) -> Model:
        stretch = self.plan["stretches"][node.keywords()["stretch"]]
        body, tensors = self.cuts[stretch["run"]].ending_at(stretch["end"]), self.plan["runs"][stretch["run"]]
        if stretch["accuracy"]:
            body = at_accuracy(body, stretch["accuracy"])
        return self.model.part(body, {name: np.dtype(tensors[name]["own_dtype"]) for name in body.inputs})

    def named(self, node: Node) -> tuple[Places, list[str]]:
        body = self.model_for(node).body
        return {name: place for place, name in enumerate(body.inputs)}, body.outputs

    def trace_of(self, node: Node, arrays: list[Any], places: Places, outputs: list[str]) -> Trace:
        trace = super().trace_of(node, arrays, places, outputs)
        if node.keywords().get("loses_tails"):  # as cli/commands/onnx.cpp sets it
            lose_tails(trace.graph)
        return trace


class DumpFile(KernelFile):
    """It answers each case by what the runtime has computed."""

    def __init__(self, path: str, folder: Path) -> None:
        module = ModuleType("dump")
        module.__file__ = path
        super().__init__(module, Framework(), is_made=True)
        self.folder = folder
        self.functions = {ANY_OWN_OP: self.results}

    def results(self, *_inputs: np.ndarray, stretch: int, **_attrs: Any) -> list[np.ndarray]:
        plan = plan_in(self.folder)
        planned = plan["stretches"][stretch]
        stored = [plan["runs"][planned["run"]][name] for name in planned["outputs"]]
        return [read_array(one["file"], one["dtype"]) for one in stored]

    def function_for(self, node: Node) -> Any:
        return self.results


model_at = functools.cache(Model.load)


def load(target: str, settings: dict[str, Any]) -> KernelFile:
    """Both workers are opened once before there is a spec, and then for the run."""
    folder = Path(settings["folder"])
    if not settings["is_baseline"]:
        return DumpFile(target, folder)
    try:
        model = model_at(target)
        if not (folder / PLAN_FILE).exists():
            Planner(model, folder).write(runs_for(model, target, settings))
    except ModelError as error:
        raise Error(f"{target}: {error}") from None
    return StretchFile(model, target, folder)
