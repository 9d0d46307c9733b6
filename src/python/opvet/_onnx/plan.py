"""Writes the spec, with a case for each stretch, and the plan from which the devices answer it."""

import json
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
from opvet_bridge.failure import Failure
from opvet_bridge.onnx_graph.interpreter import Interpreter
from opvet_bridge.onnx_graph.items import Item
from opvet_bridge.onnx_graph.model import Arrays, Model
from opvet_bridge.onnx_graph.nodes import Body, ModelError, Node
from opvet_bridge.onnx_graph.rules import in_bytes
from opvet_bridge.tensors import DTYPES, FLOATS

from .dumps import in_type_of, some_of
from .fusions import Accuracy, Fusions, at_accuracy, description_of, lowered_accuracy, possible_narrowings
from .runs import Runs
from .stretches import Stretches
from .tails import has_transform

SPEC_FILE, PLAN_FILE = "onnx.json", "plan.json"  # as in cli/commands/onnx.cpp
# A case needs an input, also where its stretch reads only weights.
NO_INPUTS: dict[str, Any] = {"nothing": {"shape": [], "fixed": True}}
# A narrowing explains a dump if it leaves less than this share of the dump's distance from the model.
SHARE_LEFT_BY_NARROWING = 1 / 16


def unique(name: str, taken: Container[str]) -> str:
    number, candidate = 1, name
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def as_word(name: str) -> str:
    word = re.sub(r"\W", "_", name, flags=re.ASCII).strip("_")
    return word if word.isidentifier() else f"t{word}"


def name_of_node(node: Node) -> str:
    return node.proto.name or next(filter(None, node.outputs), node.op)


def own_results(stretch: Body, tensors: Arrays) -> list[np.ndarray]:
    """Raises Failure where the stretch cannot be judged."""
    if missing := [name for name in stretch.inputs if name not in tensors]:
        raise ModelError(f"it reads {some_of(missing)}, which the dump lacks")
    for name in stretch.inputs:
        if in_bytes(tensors[name]).dtype.name not in DTYPES:
            raise ModelError(f'it reads "{name}", whose dtype is unknown')
    interpreter = Interpreter({})
    results = interpreter.run_graph(stretch, [Item(interpreter, np.array(tensors[name])) for name in stretch.inputs])
    if not all(isinstance(result, Item) for result in results):
        raise ModelError("it gives a sequence or an optional, and no tensor")
    return [result.array for result in results]


def narrowing_shown(stretch: Body, tensors: Arrays) -> Accuracy | None:
    """The rounding of the activations to int8 that a dump's results show, if any."""

    def distance_from(body: Body) -> float:
        pairs = zip(own_results(body, tensors), (tensors[name] for name in stretch.outputs))
        with np.errstate(all="ignore"):
            misses = [np.abs(own.astype(np.float64) - dumped.astype(np.float64)) for own, dumped in pairs]
        return sum(float(miss[np.isfinite(miss)].sum()) for miss in misses)

    narrowings = possible_narrowings(stretch)
    enough = SHARE_LEFT_BY_NARROWING * distance_from(stretch) if narrowings else 0
    return next((one for one in narrowings if distance_from(at_accuracy(stretch, one)) < enough), None)


class Planner:
    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder
        self.cases: dict[str, dict[str, Any]] = {}
        self.runs: list[dict[str, Any]] = []  # the tensors of each
        self.stretches: list[dict[str, Any]] = []
        self.contents: dict[str, str] = {}  # what a failure says of each case
        self.judged: set[int] = set()  # the places of nodes

    def store(self, name: str, array: np.ndarray) -> dict[str, Any]:
        """As a spec takes an input. It is fixed, since a dump has no answer for other values."""
        stored, plain = self.runs[-1], in_bytes(array)
        if name not in stored:
            file = self.folder / f"{len(self.runs)}-{len(stored)}.npy"
            np.save(file, plain)
            stored[name] = {"file": str(file), "dtype": plain.dtype.name, "own_dtype": array.dtype.name}
        return {"file": stored[name]["file"], "dtype": plain.dtype.name, "fixed": True}

    def case_of(self, stretch: Body, tensors: Arrays) -> dict[str, Any]:
        """It gives the tensors that the stretch computes the model's dtypes."""
        try:
            results = own_results(stretch, tensors)
        except Failure as failure:
            return {"inputs": NO_INPUTS, "outputs": ["out"], "skip": str(failure)}
        for name, own in zip(stretch.outputs, results):
            tensors[name] = in_type_of(name, tensors[name], own)
        words: dict[str, dict[str, Any]] = {}
        for name in (*stretch.inputs, *stretch.outputs):
            words[unique(as_word(name), {*words, *NO_INPUTS})] = self.store(name, tensors[name])
        count = len(stretch.inputs)
        floats = [stored["dtype"] for stored in words.values() if stored["dtype"] in FLOATS]
        return {
            "dtype": floats[-1] if floats else "float32",
            "inputs": dict(list(words.items())[:count]) or NO_INPUTS,
            "outputs": list(words)[count:],
        }

    def add_run(self, prefix: str, tensors: Arrays, optimised: Body | None) -> None:
        self.runs.append({})
        stretches, fusions = Stretches(self.model.body, tensors), Fusions(optimised, tensors)
        for end in stretches.ends:
            stretch, last = stretches.ending_at(end), self.model.body.nodes[end]
            name = unique(prefix + name_of_node(last), self.cases)
            self.cases[name] = {
                "name": name,
                "op": as_word(f"onnx_{last.proto.op_type}"),
                "attrs": {"stretch": len(self.stretches)},
                "checks": {"output": {}},
                **self.case_of(stretch, tensors),
            }
            fused = fusions.nodes_for(stretch)
            accuracy = lowered_accuracy(stretch, fused)
            if optimised is None and "skip" not in self.cases[name]:
                accuracy = narrowing_shown(stretch, tensors)
            self.stretches.append(
                {
                    "run": len(self.runs) - 1,
                    "end": end,
                    "outputs": stretch.outputs,
                    "accuracy": accuracy,
                    "has_transform": has_transform(stretch),
                }
            )
            self.contents[name] = description_of(stretch, fused)
            self.judged.update(stretches.places_before(end))
        self.runs[-1] = {name: self.runs[-1].get(name) for name in tensors}

    def write(self, runs: Runs) -> None:
        for prefix, tensors in runs.tensors.items():
            self.add_run(prefix, dict(tensors), runs.optimised)
        if not self.cases:
            raise ModelError("none of its nodes gives a tensor that can be judged")
        nodes, notes = self.model.body.nodes, list(runs.notes)
        if left := [name_of_node(node) for place, node in enumerate(nodes) if place not in self.judged]:
            notes.append(f"No tensor shows what {len(left)} of the model's {len(nodes)} nodes give: {some_of(left)}.")
        if lowered := [name for name, stretch in zip(self.cases, self.stretches) if stretch["accuracy"]]:
            notes.append(
                f"The runtime narrows the activations of {some_of(lowered)}, though the model does not ask for it. "
                "They are judged at that accuracy, which its option session.qdq_matmulnbits_accuracy_level sets."
            )
        plan = {
            "runtime": runs.runtime,
            "notes": notes,
            "runs": self.runs,
            "stretches": self.stretches,
            "contents": self.contents,
        }
        (self.folder / SPEC_FILE).write_text(json.dumps({"cases": list(self.cases.values())}))
        (self.folder / PLAN_FILE).write_text(json.dumps(plan))
