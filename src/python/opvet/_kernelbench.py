"""In a worker: the two devices of `opvet kernelbench`. The baseline's worker also writes the spec."""

import functools
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ._loading import InterpreterLimit
from ._modules import drawn_tensors, type_text
from ._problem import Problem, blaming, built, sizes_in
from ._problem_spec import OP, Instance, write_spec
from ._reducers import load_file
from ._report import Error

# KernelBench asks only for a forward on contiguous tensors. --contract overrides each key.
CONTRACT = {"*": {"finite": True, "max_abs": 1e4, "min_abs": 1e-12, "layouts": ["contiguous"], "order": 0}}


def matching_names(candidate: torch.nn.Module, reference: torch.nn.Module) -> dict[str, str]:
    """For each tensor of the reference, the candidate's. KernelBench only builds both under one seed."""
    free, found = drawn_tensors(candidate), {}
    tests = (
        lambda name, tensor, other: name == other,
        lambda name, tensor, other: name.split(".")[-1] in other and tensor.equal(free[other].cpu()),
        lambda name, tensor, other: tensor.equal(free[other].cpu()),
    )
    for test in tests:
        for name, tensor in drawn_tensors(reference).items():
            alike = (
                other for other in free if type_text(free[other]) == type_text(tensor) and test(name, tensor, other)
            )
            if name not in found and (other := next(alike, None)):
                found[name] = other
                del free[other]
    for name, tensor in drawn_tensors(reference).items():
        if name not in found:
            rest = ", ".join(f"{other} {type_text(one)}" for other, one in free.items()) or "none"
            raise Error(
                f"ModelNew has no parameter for Model's {name} {type_text(tensor)}; "
                f"those of its own that match nothing: {rest}"
            )
    return found


def reference_kernel(problem: Problem) -> Any:
    instance_at = functools.cache(lambda sizes: Instance(problem, sizes_in(sizes)))

    def forward(*inputs: torch.Tensor, sizes: str) -> list[Any]:
        with (
            torch.utils._python_dispatch._disable_current_modes(),
            torch._C.DisableTorchFunction(),
            torch.random.fork_rng([]),
        ):
            instance = instance_at(sizes)  # building it is no part of a trace
        return instance.call.flat_results(
            instance.model, {**instance.arguments.integers, **dict(zip(instance.call.inputs, inputs))}
        )

    return forward


class Candidate:
    def __init__(self, problem: Problem, path: str, device: str) -> None:
        self.problem, self.device = problem, device
        sys.path.append(str(Path(path).resolve().parent))
        with blaming(f"{path}: importing it"):
            self.names = vars(load_file("candidate", str(Path(path).resolve())))
        if "ModelNew" not in self.names:
            raise Error(f"{path} defines no ModelNew")
        # A candidate often repeats the problem's sizes.
        self.repeated = [
            name
            for name, own in problem.own.items()
            if type(own) in (int, tuple) and type(self.names.get(name)) is type(own) and self.names[name] == own
        ]
        self.model_at = functools.cache(self.build)

    def build(self, sizes: str) -> tuple[Instance, torch.nn.Module]:
        with torch.random.fork_rng([]):
            instance = Instance(self.problem, sizes_in(sizes))
            self.take_sizes(instance)
            with blaming(f"ModelNew, at {sizes or 'its own sizes'},"):
                model = built(self.names["ModelNew"], instance.names).to(self.device)
        names = matching_names(model, instance.model)
        instance.call.parameters = {names[name]: slot for name, slot in (instance.call.parameters or {}).items()}
        return instance, model

    def take_sizes(self, instance: Instance) -> None:
        self.names.update({name: instance.names[name] for name in self.repeated})

    def __call__(self, *inputs: torch.Tensor, sizes: str) -> list[Any]:
        instance, model = self.model_at(sizes)
        self.take_sizes(instance)
        values = dict(zip(instance.call.inputs, inputs))
        InterpreterLimit.apply(
            is_given=all(values[name].shape == one.shape for name, one in instance.arguments.arrays.items())
        )
        with torch.no_grad():
            results = instance.call.flat_results(model, {**instance.arguments.integers, **values})
        for result in results:
            if torch.is_tensor(result) and type(result) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError(
                    f"it returned a {type(result).__name__}, "
                    "a tensor subclass that may put off its work until it is read"
                )
        return results


@functools.cache
def kernel_for(model: str, path: str, problem_path: str, device: str) -> tuple[Problem, Any]:
    problem = Problem(problem_path)
    return problem, reference_kernel(problem) if model == "Model" else Candidate(problem, path, device)


def load(target: str, settings: dict[str, Any]) -> ModuleType:
    """Both workers are opened once before there is a spec, and then for the run."""
    is_reference = settings["model"] == "Model"
    device = "cuda" if not is_reference and torch.cuda.is_available() else "cpu"
    problem, kernel = kernel_for(settings["model"], target, settings["problem"], device)
    spec = Path(settings["folder"], "kernelbench.json")
    if is_reference and not spec.exists():
        write_spec(problem, spec.parent, settings["full_size"])
    module = ModuleType(settings["model"])
    module.__file__ = target
    declarations: dict[str, Any] = {OP: kernel, "FRAMEWORK": "torch:cuda" if device == "cuda" else "torch"}
    cases = json.loads(spec.read_text())["cases"] if settings["has_spec"] else []
    for case in cases:
        # Either model may overwrite its arguments, as KernelBench lets it.
        declarations["MUTATES"] = {OP: [name for name in case["inputs"] if not name.startswith("self.")]}
        if not is_reference:
            kernel.model_at(case["attrs"]["sizes"])
            declarations.update(DTYPES=[one["dtype"] for one in case["inputs"].values()], CONTRACT=CONTRACT)
    vars(module).update(declarations)
    return module
