"""In a worker: the two devices of `opvet kernelbench`. The baseline's worker also writes the spec."""

import collections
import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._report import Error
from .._serving.interpreter import InterpreterBudget
from .candidate_parameters import Pairing
from .problem import Problem, blaming, built, sizes_in
from .problem_instance import Instance, Tensors, flat, input_name, with_infinities_apart
from .problem_spec import OP, SPEC_FILE, cheap_cases, write_spec

# KernelBench asks only for a forward on contiguous tensors. --contract overrides each key.
CONTRACT = {"*": {"finite": True, "max_abs": 1e4, "min_abs": 1e-12, "layouts": ["contiguous"], "order": 0}}
# Earlier models stay alive, since a candidate may file its packed weights under their address. These take about 1 GiB.
MOST_KEPT_ENTRIES = 2**27


def forbid_tf32_in_cudnn() -> None:
    """PyTorch's own convolutions use TF32 by default, which is no choice of the candidate. Its matmuls do not."""
    torch.backends.cudnn.allow_tf32 = False


def load_candidate(path: Path) -> ModuleType:
    sys.path.append(str(path.parent))
    specification = importlib.util.spec_from_file_location("candidate", path)
    assert specification and specification.loader
    module = sys.modules["candidate"] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


class Reference:
    def __init__(self, problem: Problem, seed: int) -> None:
        self.instance_at = functools.cache(lambda sizes: Instance(problem, sizes_in(sizes), seed))

    def __call__(self, tensors: tuple[torch.Tensor, ...], sizes: str) -> list[Any]:
        with (
            torch.utils._python_dispatch._disable_current_modes(),
            torch._C.DisableTorchFunction(),
            torch.random.fork_rng([]),
        ):
            instance = self.instance_at(sizes)  # building it is no part of a trace
            drawn = instance.drawn
        inputs, parameters = instance.split(tensors)
        # A reference that is measured also runs in a wider dtype.
        wider = next((one.dtype for name, one in inputs.items() if one.dtype != instance.inputs[name].dtype), None)
        return instance.forward(inputs, parameters or {name: one.to(wider or one.dtype) for name, one in drawn.items()})


class BuiltCandidate:
    """One ModelNew, whose parameters never change."""

    def __init__(self, model: torch.nn.Module, instance: Instance) -> None:
        self.model = model
        # The problem's model starts each call from the same buffers.
        self.buffers = {name: one.clone() for name, one in model.named_buffers() if name in instance.updated_buffers}

    def __call__(self, args: tuple[Any, ...]) -> list[Any]:
        with torch.no_grad():
            for name, one in self.model.named_buffers():
                if name in self.buffers:
                    one.copy_(self.buffers[name])
            return flat(self.model(*args))


class SizedCandidate:
    """The candidate at one set of sizes. It is built anew for each set of parameters, since it may pack them once."""

    def __init__(self, instance: Instance, build: Callable[[], torch.nn.Module], device: str) -> None:
        self.instance, self.device = instance, device
        self.pairing = Pairing(build, instance.initial)
        self.lasting = self.built_with(instance.drawn)
        entries = sum(one.numel() for one in instance.initial.values())
        self.kept: collections.deque[BuiltCandidate] = collections.deque(maxlen=MOST_KEPT_ENTRIES // (entries + 1) + 1)
        self.latest: Tensors = {}  # the parameters of the last of those

    def built_with(self, parameters: Tensors) -> BuiltCandidate:
        with torch.random.fork_rng([]):
            return BuiltCandidate(self.pairing.model_with(parameters).to(self.device), self.instance)

    def model_for(self, parameters: Tensors) -> BuiltCandidate:
        if not parameters:
            return self.lasting
        if not self.latest or not all(one.equal(self.latest[name]) for name, one in parameters.items()):
            self.kept.append(self.built_with(parameters))
            self.latest = {name: one.clone() for name, one in parameters.items()}
        return self.kept[-1]


class Candidate:
    def __init__(self, problem: Problem, path: str, device: str, seed: int) -> None:
        self.problem, self.device, self.seed = problem, device, seed
        with blaming(f"{path}: importing it"):
            self.names = vars(load_candidate(Path(path).resolve()))
        if "ModelNew" not in self.names:
            raise Error(f"{path} defines no ModelNew")
        # A candidate often repeats the problem's sizes.
        self.repeated = [
            name
            for name, own in problem.own.items()
            if type(own) in (int, tuple) and type(self.names.get(name)) is type(own) and self.names[name] == own
        ]
        self.at = functools.cache(self.sized)
        self.interpreter_budget = InterpreterBudget()

    def sized(self, sizes: str) -> SizedCandidate:
        def build() -> torch.nn.Module:
            self.take_sizes(instance)
            with blaming(f"ModelNew, at {sizes or 'its own sizes'},"):
                return built(self.names["ModelNew"], instance.names)

        with torch.random.fork_rng([]):
            instance = Instance(self.problem, sizes_in(sizes), self.seed)
            return SizedCandidate(instance, build, self.device)

    def take_sizes(self, instance: Instance) -> None:
        self.names.update({name: instance.names[name] for name in self.repeated})

    def __call__(self, tensors: tuple[torch.Tensor, ...], sizes: str) -> list[Any]:
        sized = self.at(sizes)
        instance = sized.instance
        inputs, parameters = instance.split(tensors)
        model = sized.model_for(parameters)
        self.take_sizes(instance)
        is_given = all(inputs[name].shape == one.shape for name, one in instance.inputs.items())
        forbid_tf32_in_cudnn()  # again, since a candidate may spell out the default
        with contextlib.ExitStack() as stack:
            self.interpreter_budget.enter(stack, is_given)
            results = model(instance.args(inputs))
        for result in results:
            if torch.is_tensor(result) and type(result) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError(
                    f"it returned a {type(result).__name__}, "
                    "a tensor subclass that may put off its work until it is read"
                )
        return results


@functools.cache
def model_in(name: str, path: str, problem_path: str, device: str, seed: int) -> tuple[Problem, Any]:
    problem = Problem(problem_path)
    forbid_tf32_in_cudnn()
    return problem, Reference(problem, seed) if name == "Model" else Candidate(problem, path, device, seed)


def load(target: str, settings: dict[str, Any]) -> ModuleType:
    """Both workers are opened once before there is a spec, and then for the run."""
    is_reference = settings["model"] == "Model"
    device = "cuda" if not is_reference and torch.cuda.is_available() else "cpu"
    problem, model = model_in(settings["model"], target, settings["problem"], device, settings["seed"])
    folder = Path(settings["folder"])
    if is_reference and not (folder / SPEC_FILE).exists():
        write_spec(problem, folder, settings["full_size"], settings["max_entries"])

    def forward(*tensors: torch.Tensor, sizes: str, has_infinities: bool = False) -> list[Any]:
        results = model(tensors, sizes)
        return with_infinities_apart(results) if has_infinities else results

    module = ModuleType(settings["model"])
    module.__file__ = target
    declarations: dict[str, Any] = {OP: forward, "FRAMEWORK": "torch:cuda" if device == "cuda" else "torch"}
    # A costly model is built only in the worker that gets its case.
    for case in cheap_cases(folder) if settings["has_spec"] else []:
        # Either model may overwrite its arguments, as KernelBench lets it.
        declarations["MUTATES"] = {OP: [name for name in case["inputs"] if not name.startswith(input_name(""))]}
        if not is_reference:
            model.at(case["attrs"]["sizes"])
            dtypes = [case["dtype"], *(one["dtype"] for one in case["inputs"].values())]
            declarations.update(DTYPES=dtypes, CONTRACT=CONTRACT)
    vars(module).update(declarations)
    return module
