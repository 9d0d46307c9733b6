"""The cases of one check, and their spec."""

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from opvet_bridge.tensors import Placement

from .._report import Error
from .._values.arrays import FLOATS, dtype_of, framework_of, to_numpy
from .._values.placements import placements_of
from .bounds import Bounds
from .call import Call
from .options import Options
from .outputs import Outputs

CHECKS: dict[str, dict[str, Any]] = {
    "output": {},
    "properties": {},
    "grad": {"method": "probe"},
    "jvp": {},
    "hessian": {"weighted": True, "allow_unused": True},
    "third_order": {},
}
FORWARD_CHECKS = ("output", "properties")


@dataclass
class Case:
    name: str
    op: str
    call: Call
    attrs: dict[str, Any]
    outputs: Outputs | None  # None for an op of the catalogue
    changing: list[str]  # the inputs that the kernel may overwrite
    changes_cotangents: bool
    values: dict[str, Any] = field(default_factory=dict)  # in place of the caller's own, by input
    recipes: dict[str, dict[str, Any]] = field(default_factory=dict)  # of the inputs that opvet draws
    variants: int | None = None  # how many it gets; None for a case that is judged as it is
    bounds: Bounds = field(default_factory=Bounds)  # for variants, and for guards that change inputs
    has_gradients: bool = True  # False runs it as for inference, which the caller has not asked for
    # A further varied case is tried once. By the statuses that rule it out: what is then never reached.
    unless: dict[str, list[str]] = field(default_factory=dict)
    is_trial: bool = False  # it is skipped where the kernel returns other things than the reference
    needs_own_backward: bool = False  # that trial is skipped where the kernel's author has written no backward

    @property
    def id(self) -> str:
        """What the ids of its results begin with."""
        return self.name.removesuffix(" varied")

    @property
    def is_varied(self) -> bool:
        return self.variants is not None

    @property
    def arrays(self) -> dict[str, Any]:
        return {**self.call.inputs, **self.values}

    @property
    def is_differentiable(self) -> bool:
        if framework_of(next(iter(self.call.inputs.values()))) != "torch":
            return True
        is_followed = any(self.outputs.has_gradient) if self.outputs else sys.modules["torch"].is_grad_enabled()
        return is_followed and self.has_gradients

    def placements(self) -> dict[str, Placement]:
        """A module's parameters get the strides of each module's own."""
        arguments = self.call.arguments.arrays
        return placements_of({name: array for name, array in self.call.inputs.items() if name in arguments})

    def differentiated(self, is_asked: bool) -> list[str]:
        """A PyTorch tensor says whether it needs a gradient. A JAX array may always get one."""

        def needs_gradient(array: Any) -> bool:
            return (
                getattr(array, "requires_grad", is_asked or framework_of(array) == "jax") and dtype_of(array) in FLOATS
            )

        can_have = self.is_differentiable and not self.call.has_only_placeholder
        return [name for name, array in self.arrays.items() if can_have and needs_gradient(array)]

    def checks(self, names: Sequence[str] | None) -> dict[str, Any]:
        if unknown := [name for name in names or () if name not in CHECKS]:
            raise Error(f"checks takes some of {', '.join(CHECKS)}, not {unknown[0]!r}")
        wrt = self.differentiated(names is not None)
        usual = ["output"] + ["properties"] * (self.outputs is None) + ["grad"] * bool(wrt)
        checks = {name: dict(CHECKS[name]) for name in (usual if names is None or not self.has_gradients else names)}
        for name in checks.keys() - FORWARD_CHECKS:
            if not wrt:
                raise Error(f"the check {name} needs an argument that requires a gradient, and a result that has one")
            # The catalogue knows which of its inputs have no gradient.
            if self.outputs is not None:
                checks[name]["wrt"] = wrt
        # What the reference detaches, as it does running statistics, gets no cotangent.
        if "grad" in checks and self.outputs and any(self.outputs.has_gradient) and not all(self.outputs.has_gradient):
            results = self.outputs.names(self.call.inputs)
            checks["grad"]["outputs"] = list(itertools.compress(results, self.outputs.has_gradient))
        return checks

    def json(self, files: "ArrayFiles", options: Options) -> dict[str, Any]:
        wrt = self.differentiated(options.checks is not None)
        inputs = {
            name: {
                **(self.recipes.get(name) or files.source_of(array)),
                "dtype": dtype_of(array),
                "differentiable": name in wrt,
                **({"updated": True} if name in self.changing else {}),
                **self.bounds.input_json(name),
            }
            for name, array in self.arrays.items()
        }
        case: dict[str, Any] = {
            "name": self.name,
            "op": self.op,
            "inputs": inputs,
            "attrs": dict(self.attrs),
            "checks": self.checks(options.checks),
        }
        if floats := [dtype for dtype in map(dtype_of, self.arrays.values()) if dtype in FLOATS]:
            case["dtype"] = floats[0]
        if self.outputs is not None:
            case["outputs"] = self.outputs.names(self.call.inputs)
        if (contract := self.bounds.added_to(options.contract)) is not None:
            case["contract"] = contract
        if self.is_varied and options.shapes is not None:
            self.add_named_sizes(case, options.shapes, options.dims or {})
        return case

    def add_named_sizes(self, case: dict[str, Any], shapes: Any, dims: Mapping[str, Any]) -> None:
        arguments = self.call.arguments
        expressions = arguments.expressions(shapes)
        case["dims"] = arguments.dims(expressions, dims) or {"unused": 1}
        for name, shape in expressions.items():
            if name in arguments.scalars:
                case["attrs"][name] = {"dim": str(shape)}
            elif name not in self.call.aliases:
                case["inputs"][name]["shape"] = list(shape)


class ArrayFiles:
    """Writes each array once, however many cases have it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[int, str] = {}

    def source_of(self, array: Any) -> dict[str, Any]:
        if id(array) not in self.files:
            self.files[id(array)] = f"{len(self.files)}.npy"
            np.save(self.folder / self.files[id(array)], to_numpy(array))
        return {"shape": list(array.shape), "file": self.files[id(array)]}


def write_spec(path: Path, cases: list[Case], options: Options) -> None:
    files = ArrayFiles(path.parent)
    spec = {"cases": [case.json(files, options) for case in cases]}
    try:
        path.write_text(json.dumps(spec, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise Error(
            f"contract, shapes and dims may hold only dicts, lists, strings and finite numbers: {error}"
        ) from None
