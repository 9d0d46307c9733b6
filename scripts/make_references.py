#!/usr/bin/env python3
"""Makes the HDF5 references that the files of specs/ name: by PyTorch in float64, and for extremes.json by mpmath.

opvet supplies only the inputs and cotangents. Needs `pip install h5py mpmath numpy torch`.
"""

import argparse
import copy
import itertools
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import NDArray
from references import mpmath_ops, torch_ops

ROOT = Path(__file__).resolve().parents[1]
OUTPUT_NAMES = {"svd": ["u", "s", "vh"], "qr": ["q", "r"], "eigh": ["w", "v"]}

Case = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def swept(case: Case) -> Iterator[tuple[str, Case]]:
    """The id and the keys of each case that a sweep makes."""
    sweep = case.get("sweep", {})
    for choice in itertools.product(*sweep.values()):
        variant, labels = copy.deepcopy(case), []
        for key, chosen in zip(sweep, choice, strict=True):
            for path, value in zip(key.split(","), chosen if "," in key else [chosen], strict=True):
                *parents, last = path.split(".")
                place = variant
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[last] = value
            labels.append(f"{key}={chosen if isinstance(chosen, str) else json.dumps(chosen, separators=(',', ':'))}")
        yield case["name"] + (f"[{','.join(labels)}]" if labels else ""), variant


def evaluate(case: Case, inputs: dict[str, Any], ops: dict[str, Callable[..., Any]]) -> dict[str, Any]:
    """A single op's inputs are passed in the spec's order, but for a bias, which may come without a weight."""
    op = case.get("op", "")
    nodes = case.get("graph") or [{**case, "inputs": list(case["inputs"]), "outputs": OUTPUT_NAMES.get(op, ["out"])}]
    values = dict(inputs)
    for node in nodes:
        operands = [values[name] for name in node["inputs"] if name != "bias"]
        keywords = {"bias": values["bias"]} if "bias" in node["inputs"] else {}
        results = ops[node["op"]](*operands, **keywords, **node.get("attrs", {}))
        values.update(zip(node["outputs"], results if isinstance(results, tuple) else [results], strict=True))
    return {name: values[name] for name in case.get("outputs", nodes[-1]["outputs"])}


def hessian_blocks(case: Case, inputs: dict[str, torch.Tensor], result: torch.Tensor) -> dict[str, torch.Tensor]:
    options = case["checks"]["hessian"]
    wrt = [inputs[name] for name in options["wrt"]]
    slopes = torch.autograd.grad(result.sum(), wrt, create_graph=True, allow_unused=True)
    used = {name: slope for name, slope in zip(options["wrt"], slopes, strict=True) if slope is not None}
    blocks = {}
    for a, b in itertools.product(used, used):
        # The samples of a batch are independent, so their sum holds each one's own derivatives.
        entries = used[a].sum(0) if options.get("batch") else used[a].flatten()
        rows = [
            torch.autograd.grad(entry, inputs[b], retain_graph=True, materialize_grads=True)[0] for entry in entries
        ]
        blocks[f"hessians/{a}/{b}"] = torch.stack(rows).flatten(1)
    return blocks


def by_torch(case: Case, recorded: h5py.Group) -> Arrays:
    inputs = {name: torch.from_numpy(values) for name, values in read_group(recorded, "inputs").items()}
    for tensor in inputs.values():
        tensor.requires_grad_(tensor.is_floating_point())
    outputs = evaluate(case, inputs, torch_ops.OPS)
    results = {f"outputs/{name}": tensor for name, tensor in outputs.items()}
    if "hessian" in case.get("checks", {}):
        results |= hessian_blocks(case, inputs, *outputs.values())
    if cotangents := read_group(recorded, "cotangents"):
        loss = torch.stack(
            [(outputs[name] * torch.from_numpy(values)).sum() for name, values in cotangents.items()]
        ).sum()
        for name in recorded["grads"]:
            results[f"grads/{name}"] = torch.autograd.grad(loss, inputs[name], retain_graph=True)[0]
    return {path: tensor.detach().numpy() for path, tensor in results.items()}


def by_mpmath(case: Case, recorded: h5py.Group) -> Arrays:
    inputs = {
        name: mpmath_ops.to_mpmath(values) if values.dtype.kind == "f" else values
        for name, values in read_group(recorded, "inputs").items()
    }
    return {f"outputs/{name}": values.astype(float) for name, values in evaluate(case, inputs, mpmath_ops.OPS).items()}


def read_group(recorded: h5py.Group, group: str) -> Arrays:
    """With floats in float64."""
    arrays = {name: np.array(dataset[()]) for name, dataset in recorded.get(group, {}).items()}
    return {name: values.astype(float) if values.dtype.kind == "f" else values for name, values in arrays.items()}


def make_reference(program: Path, spec_path: Path, folder: Path) -> None:
    spec = json.loads(spec_path.read_text())
    if "reference" not in spec:
        return
    target = (spec_path.parent / spec.pop("reference")).resolve()
    bare_spec, recording_path = folder / spec_path.name, folder / target.name
    bare_spec.write_text(json.dumps(spec))
    command = [program, "record", bare_spec, "--device", "reference", "-o", recording_path]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)

    compute, source = (by_mpmath, "mpmath") if spec_path.stem == "extremes" else (by_torch, "PyTorch in float64")
    # The groups of HDF5 1.8 are a third the size of the default ones.
    with h5py.File(recording_path) as recording, h5py.File(target, "w", libver=("v108", "v108")) as reference:
        reference.attrs["source"] = source
        for written in spec["cases"]:
            for case_id, case in swept({**spec.get("defaults", {}), **written}):
                group, recorded = reference.create_group(case_id), recording[case_id]
                for given in ("inputs", "cotangents"):
                    for name, values in read_group(recorded, given).items():
                        group[f"{given}/{name}"] = values
                for path, values in compute(case, recorded).items():
                    group[path] = values
    print(f"{target}: {source}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", type=Path, help="default: every file of specs/")
    parser.add_argument("--opvet", type=Path, default=ROOT / "build/bin/opvet", help="the program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for spec_path in arguments.specs or sorted((ROOT / "specs").glob("*.json")):
            make_reference(arguments.opvet, spec_path, Path(folder))


if __name__ == "__main__":
    main()
