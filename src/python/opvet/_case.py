"""The spec of one check, and the kernel files of its two workers."""

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._arguments import Arguments, unused_name
from ._arrays import FLOATS, copy_of, dtype_of, framework_of, placement_of, to_numpy
from ._call import is_result
from ._loading import Device
from ._report import Error
from ._sending import title_of
from ._trees import name_at

DTYPES = (*FLOATS, "int8", "uint8", "int16", "int32", "int64", "bool", "float8_e4m3fn", "float8_e5m2")
CHECKS: dict[str, dict[str, Any]] = {
    "output": {},
    "properties": {},
    "grad": {"method": "probe"},
    "jvp": {},
    "hessian": {"weighted": True, "allow_unused": True},
    "third_order": {},
}


def op_name_of(kernel: Any) -> str:
    """A method such as `apply` goes by its class."""
    owner = getattr(kernel, "__self__", None)
    name = (
        owner.__name__
        if isinstance(owner, type)
        else getattr(kernel, "__name__", getattr(kernel, "_name", type(kernel).__name__))
    )
    name = re.sub(r"\W", "_", str(name), flags=re.ASCII).strip("_")
    return (
        name if name.isidentifier() and name not in ("lambda", "graph", "partial") and not name.isupper() else "kernel"
    )


def attribute_json(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [attribute_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, (type(None), int, float, str)) else getattr(value, "__name__", str(value))


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    torch = sys.modules.get("torch")
    with (
        torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else [])
        if torch
        else contextlib.nullcontext()
    ):
        yield


class Case:
    def __init__(self, op: str, arguments: Arguments, mutates: Sequence[int | str]) -> None:
        self.op = op
        self.arguments = arguments
        self.call = arguments.call
        self.arrays = dict(arguments.arrays)  # and a module's parameters
        self.recipes: dict[str, dict[str, Any]] = {}  # of the inputs that opvet draws
        self.mutated = arguments.mutated(mutates)
        self.attrs: dict[str, Any] = dict(arguments.integers)
        self.outputs: list[str] | None = None  # None for an op of the catalogue
        self.is_differentiable = "torch" not in sys.modules or sys.modules["torch"].is_grad_enabled()

    def take_catalogue_op(self, signature: Mapping[str, list[str]]) -> None:
        given = self.arguments.given.items()
        self.call.inputs = signature["inputs"]
        self.attrs = {name: attribute_json(value) for name, value in given if name not in signature["inputs"]}

    def take_parameters(self, reference: Any) -> None:
        from ._modules import drawn_tensors, recipe_of  # it imports PyTorch

        self.call.parameters = {}
        for name, tensor in drawn_tensors(reference).items():
            slot = self.call.parameters[name] = name_at("self", (name,))
            self.arrays[slot], self.recipes[slot] = tensor, recipe_of(name, tensor)
            self.call.inputs.append(slot)

    def take_results(self, reference: Any) -> None:
        """Calls the reference once, to see what it returns and what it updates."""
        copies = {name: copy_of(array) for name, array in self.arrays.items()}
        try:
            with keeping_random_state():
                results = self.call.run(reference, {**self.arguments.integers, **copies})
        except Exception as error:
            raise Error(f"the reference {title_of(reference)} raised {type(error).__name__}: {error}") from error
        for place, leaf in results.items():
            if not is_result(leaf):
                raise Error(
                    f"the reference returned a {type(leaf).__name__} as {name_at('out', place)}, which is no tensor"
                )
        self.call.results = list(results)
        self.call.updated = [
            name
            for name in self.mutated
            if getattr(copies[name], "_version", 0) > 0
            or to_numpy(copies[name]).tobytes() != to_numpy(self.arrays[name]).tobytes()
        ]
        names = [name_at("out", place) for place in results] + [f"{name}.updated" for name in self.call.updated]
        self.outputs = [unused_name(name, self.arrays) for name in names]
        if not self.outputs:
            raise Error("the reference returned no tensor; if it works in place, name those arguments in `mutates`")
        if framework_of(next(iter(self.arrays.values()))) == "torch":
            tensors = [*results.values(), *(copies[name] for name in self.call.updated)]
            self.is_differentiable = any(getattr(tensor, "requires_grad", False) for tensor in tensors)

    def differentiated(self, is_asked: bool) -> list[str]:
        """A PyTorch tensor says whether it needs a gradient. A JAX array may always get one."""

        def needs_gradient(array: Any) -> bool:
            return (
                getattr(array, "requires_grad", is_asked or framework_of(array) == "jax") and dtype_of(array) in FLOATS
            )

        return [name for name, array in self.arrays.items() if self.is_differentiable and needs_gradient(array)]

    def checks(self, names: Sequence[str] | None) -> dict[str, Any]:
        if unknown := [name for name in names or () if name not in CHECKS]:
            raise Error(f"checks takes some of {', '.join(CHECKS)}, not {unknown[0]!r}")
        wrt = self.differentiated(names is not None)
        usual = ["output"] + ["properties"] * (self.outputs is None) + ["grad"] * bool(wrt)
        checks = {name: dict(CHECKS[name]) for name in (usual if names is None else names)}
        for name in checks.keys() - {"output", "properties"}:
            if not wrt:
                raise Error(f"the check {name} needs an argument that requires a gradient, and a result that has one")
            # The catalogue knows which of its inputs have no gradient.
            if self.outputs is not None:
                checks[name]["wrt"] = wrt
        return checks

    def input_json(self, name: str, file: Path, has_gradient: bool) -> dict[str, Any]:
        array, dtype = self.arrays[name], dtype_of(self.arrays[name])
        if dtype not in DTYPES:
            raise Error(f"the argument {name} has the dtype {dtype}; opvet has {', '.join(DTYPES)}")
        if name not in self.recipes:
            np.save(file, to_numpy(array))
        source = self.recipes.get(name, {"shape": list(array.shape), "file": file.name})
        return {**source, "dtype": dtype, "differentiable": has_gradient}

    def json(self, folder: Path, checks: Sequence[str] | None, shapes: Any, dims: Any, contract: Any) -> dict[str, Any]:
        """It writes the inputs' files."""
        wrt = self.differentiated(checks is not None)
        inputs = {
            name: self.input_json(name, folder / f"{place}.npy", name in wrt) for place, name in enumerate(self.arrays)
        }
        case: dict[str, Any] = {
            "name": self.op,
            "op": self.op,
            "inputs": inputs,
            "attrs": dict(self.attrs),
            "checks": self.checks(checks),
        }
        if floats := self.float_dtypes():
            case["dtype"] = floats[0]
        if self.outputs is not None:
            case["outputs"] = self.outputs
        if contract is not None:
            case["contract"] = contract
        if shapes is None and dims is not None:
            raise Error("dims bounds the names in `shapes`, so it needs that too")
        if shapes is not None:
            expressions = self.arguments.expressions(shapes)
            case["dims"] = self.arguments.dims(expressions, dims or {}) or {"unused": 1}
            for name, shape in expressions.items():
                if name in inputs:
                    inputs[name]["shape"] = list(shape)
                else:
                    case["attrs"][name] = {"dim": str(shape)}
        return case

    def float_dtypes(self) -> list[str]:
        return [dtype for dtype in dict.fromkeys(map(dtype_of, self.arrays.values())) if dtype in FLOATS]

    def placements(self) -> dict[str, Any]:
        return {name: placement for name, array in self.arguments.arrays.items() if (placement := placement_of(array))}

    def device(self, is_reference: bool) -> Device:
        arrays = list(self.arrays.values())
        declarations: dict[str, Any] = {
            "FRAMEWORK": self.arguments.worker_framework(arrays),
            "PLACEMENTS": self.placements(),
        }
        mutated = list(self.arrays) if is_reference else self.mutated
        if mutated:
            # A kernel that works in place does so with its cotangents too.
            declarations["MUTATES"] = {self.op: mutated, f"{self.op}_grad": [*mutated, "the cotangents"]}
        if not is_reference:
            declarations["DTYPES"] = list(dict.fromkeys(map(dtype_of, arrays)))
        settings, devices = None, {}
        if framework_of(arrays[0]) == "torch":
            from ._torch_settings import TorchSettings  # it imports PyTorch

            settings = TorchSettings()
            own = f"cuda:{settings.gpu}" if declarations["FRAMEWORK"].endswith("cuda") else "cpu"
            devices = {name: str(array.device) for name, array in self.arrays.items() if str(array.device) != own}
        shapes = [tuple(self.arrays[name].shape) for name in self.call.inputs if name in self.arrays]
        return Device(self.op, self.call, declarations, shapes, devices, settings)
