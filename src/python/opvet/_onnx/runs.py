"""The runs of a model that the command line asks to judge."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opvet_bridge.onnx_graph.model import Arrays, Model
from opvet_bridge.onnx_graph.nodes import Body

from .._report import Error
from .dumps import Dump, in_dtype, settable_names, some_of


@dataclass
class Runs:
    runtime: str  # what has computed them
    tensors: dict[str, Arrays]  # of each run, by how the ids of its cases start
    notes: list[str]
    optimised: Body | None = None  # the nodes that the runtime has run


def computed_names(model: Model) -> list[str]:
    return [name for node in model.body.nodes for name in node.outputs if name]


def with_checked_inputs(model: Model, tensors: Arrays) -> Arrays:
    given = [name for name in settable_names(model) if name in tensors]
    inputs = {name: in_dtype(name, tensors[name], model.dtype_of(name)) for name in given}
    model.require_shapes(inputs)
    return tensors | inputs


def notes_on(*dumps: Dump) -> list[str]:
    return [f"Left out of {one.source}, as no name fits: {some_of(one.unused)}." for one in dumps if one.unused]


def stored_runs(model: Model, sets: list[Dump]) -> Runs:
    tensors = {f"{Path(one.source).name}/": with_checked_inputs(model, one.as_test_data(model)) for one in sets}
    return Runs("the outputs in test_data_set_*", tensors, notes_on(*sets))


def dumped_run(model: Model, dump: Dump, inputs: Dump | None) -> Runs:
    computed = computed_names(model)
    found = dump.take([*computed, *model.body.inputs, *model.body.constants])
    if not any(name in found for name in computed):
        raise Error(
            f"{dump.source}: no tensor has the name of one that the model computes. "
            f"It has {some_of(dump.arrays)}, and the model has {some_of(computed)}"
        )
    # A runtime may keep the weights in a layout of its own, so only --inputs replaces them.
    tensors = {name: array for name, array in found.items() if name not in model.body.constants}
    if inputs:
        tensors |= inputs.as_inputs(model)
    notes = notes_on(dump, *filter(None, [inputs]))
    return Runs(f"the tensors in {dump.source}", {"": with_checked_inputs(model, tensors)}, notes)


def runtime_runs(model: Model, path: str, given: Dump, provider: str, folder: Path) -> Runs:
    from . import runtime

    inputs = with_checked_inputs(model, given.as_inputs(model))
    outputs, tensors, fused = runtime.outputs_and_tensors(path, provider, inputs, set(computed_names(model)), folder)
    runs = Runs(f"{runtime.NAME}, {provider}", {"": inputs | tensors}, notes_on(given), fused)
    if any(array.tobytes() != tensors[name].tobytes() for name, array in outputs.items()):
        runs.tensors["whole/"] = inputs | outputs
        runs.notes.append("The outputs changed once more tensors were asked for. The cases whole/* judge a plain run.")
    return runs


def runs_for(model: Model, path: str, settings: dict[str, Any]) -> Runs:
    if "sets" in settings:
        return stored_runs(model, list(map(Dump, settings["sets"])))
    if "values" in settings:
        return dumped_run(model, Dump(settings["values"]), Dump(settings["inputs"]) if "inputs" in settings else None)
    return runtime_runs(model, path, Dump(settings["inputs"]), settings["provider"], Path(settings["folder"]))
