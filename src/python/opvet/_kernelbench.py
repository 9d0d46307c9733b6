"""In a worker: the two devices of `opvet kernelbench`. The baseline's worker also writes the spec."""

import functools
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from opvet_bridge.cost import Meter, TooCostly
from opvet_bridge.tracing.cost import meter_torch_call

from ._arguments import Arguments, positional_names
from ._arrays import dtype_of
from ._loading import InterpreterLimit
from ._modules import call_with_state, drawn_tensors, recipe_of, type_text
from ._problem import LENGTHS, Problem, Sizes, blaming, built, sizes_in, sizes_text
from ._reducers import load_file
from ._report import Error
from ._trees import leaves, name_at

OP = "forward"
# KernelBench asks only for a forward on contiguous tensors. --contract overrides each key.
CONTRACT = {"*": {"finite": True, "max_abs": 1e4, "min_abs": 1e-12, "layouts": ["contiguous"], "order": 0}}
# Of building and calling the model once, in entries. The oracle takes some tenths of a second for so many.
MOST_COST = 400_000
# In float64, results within this share of their scale differ by rounding alone.
SHARE_OF_SAME = 1e-9


class Instance:
    """The problem at one set of sizes."""

    def __init__(self, problem: Problem, sizes: Sizes) -> None:
        self.sizes = sizes
        self.names = problem.names(sizes)
        self.model = built(self.names["Model"], self.names)
        args = self.names["get_inputs"]()
        self.arguments = Arguments(positional_names(self.model.forward, len(args)), args, {})
        self.call = self.arguments.call
        self.call.parameters = {name: name_at("self", (name,)) for name in drawn_tensors(self.model)}
        self.call.inputs += self.call.parameters.values()

    def results(self, inputs: dict[str, Any], state: dict[str, Any] | None = None) -> list[torch.Tensor]:
        """On copies, since a model may work in place."""
        args, _ = self.call.arguments({**self.arguments.integers, **{name: one.clone() for name, one in inputs.items()}})
        torch.manual_seed(0)
        with torch.no_grad():
            return [leaf for _, leaf in leaves(call_with_state(self.model, state or {}, args, {}))]

    def takes_signed(self, name: str) -> bool:
        """Whether the model has finite results where this input is of both signs."""
        try:
            results = self.results({**self.arguments.arrays, name: 2 * torch.randn_like(self.arguments.arrays[name])})
        except (RuntimeError, ValueError, AssertionError):
            return False
        return all(result.isfinite().all() for result in results)

    def recipe(self, name: str) -> dict[str, Any]:
        tensor = self.arguments.arrays[name]
        recipe = {"shape": list(tensor.shape), "dtype": dtype_of(tensor)}
        if tensor.numel() == 0 or tensor.dtype == torch.bool:
            return {**recipe, "integers": [0, 1]}
        ends = [tensor.min().item(), tensor.max().item()]
        if not tensor.is_floating_point():
            return {**recipe, "integers": ends}
        # A candidate may rely on the structure that the problem gives a matrix.
        if tensor.ndim > 1 and tensor.shape[-1] == tensor.shape[-2] > 1:
            forms = {"lower": tensor.tril(), "upper": tensor.triu(), "symmetric": tensor.mT}
            recipe.update({"structure": form for form, same in forms.items() if tensor.equal(same)})
        if self.takes_signed(name):
            return {**recipe, "normal": [0, 2], "domain": [None, None]}
        return {**recipe, "uniform": ends} if ends[0] < ends[1] else {**recipe, "constant": ends[0]}

    def case(self, name: str) -> dict[str, Any]:
        inputs = {name: self.recipe(name) for name in self.arguments.arrays}
        for own_name, tensor in drawn_tensors(self.model).items():
            inputs[name_at("self", (own_name,))] = {**recipe_of(own_name, tensor), "dtype": dtype_of(tensor)}
        count = len(self.results(self.arguments.arrays))
        dtype = next((one["dtype"] for one in inputs.values() if "float" in one["dtype"]), "float32")
        outputs = ["out"] if count == 1 else [f"out.{place}" for place in range(count)]
        return {"name": name, "op": OP, "dtype": dtype, "inputs": inputs, "attrs": {"sizes": sizes_text(self.sizes)}, "outputs": outputs, "checks": {"output": {}}}

    def ignores_input(self, state: dict[str, Any]) -> bool:
        def wide(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.double() if tensor.is_floating_point() else tensor

        first = {name: wide(one) for name, one in self.arguments.arrays.items()}
        other = {
            name: one * (4 * torch.randn_like(one) if self.takes_signed(name) else torch.rand_like(one)) if one.is_floating_point() else one.flatten().roll(1).view_as(one)
            for name, one in first.items()
        }
        tensors = {**dict(self.model.named_buffers()), **drawn_tensors(self.model), **state}
        state = {name: wide(one) for name, one in tensors.items()}
        try:
            pairs = list(zip(self.results(first, state), self.results(other, state)))
        except RuntimeError:  # it has no float64
            return False
        return all(torch.allclose(a, b, SHARE_OF_SAME, SHARE_OF_SAME * 1e-3) for a, b in pairs)

    def note_on_input(self) -> str | None:
        if not self.ignores_input({}):
            return None
        drawn = {name: torch.empty_like(one).uniform_(*recipe_of(name, one)["uniform"]) for name, one in drawn_tensors(self.model).items()}
        if self.ignores_input(drawn):
            return "The problem's output does not depend on its input, so a candidate that never reads it passes."
        return "With its initial parameters, the problem's output does not depend on its input. With the random ones here, it does."


def cost_of(problem: Problem, sizes: Sizes) -> int:
    meter = Meter(limit=100 * MOST_COST)

    def run() -> None:
        instance = Instance(problem, sizes)
        instance.results(instance.arguments.arrays)

    try:
        meter_torch_call(run, meter)
    except TooCostly:
        pass
    return meter.spent


def chosen_sizes(problem: Problem) -> dict[str, Sizes]:
    """The least sizes that the problem takes, and the largest that are affordable."""
    refusal = None
    for keeps_equals in (False, True):
        taken: list[Sizes] = []
        for channels, length in LENGTHS:
            sizes = problem.scaled(channels, length, keeps_equals)
            try:
                with blaming(f"{problem.path}, at {sizes_text(sizes) or 'its own sizes'},"):
                    if cost_of(problem, sizes) > MOST_COST and taken:
                        break
            except Error as error:
                refusal = refusal or error
                continue
            taken.append(sizes)
        if taken:
            return {"small": taken[0], "large": taken[-1]} if taken[0] != taken[-1] else {"small": taken[0]}
    assert refusal
    raise Error(f"{refusal}\nIt took no smaller sizes; --full-size keeps its own.") from refusal.__cause__


def write_spec(problem: Problem, folder: Path, is_full_size: bool) -> None:
    cases, note = [], None
    for name, sizes in ({"full": {}} if is_full_size else chosen_sizes(problem)).items():
        with blaming(problem.path):
            instance = Instance(problem, sizes)
            # Beside `dims`, the numbers of a shape stay fixed.
            cases.append({**instance.case(name), **({"dims": {"unused": 1}} if is_full_size else {})})
            note = instance.note_on_input()
    (folder / "notes.txt").write_text(note or "")
    (folder / "kernelbench.json").write_text(json.dumps({"cases": cases}))


def matching_names(candidate: torch.nn.Module, reference: torch.nn.Module) -> dict[str, str]:
    """For each tensor of the reference, the candidate's. KernelBench pairs them only by building both under one seed."""
    free, found = drawn_tensors(candidate), {}
    tests = (
        lambda name, tensor, other: name == other,
        lambda name, tensor, other: name.split(".")[-1] in other and tensor.equal(free[other].cpu()),
        lambda name, tensor, other: tensor.equal(free[other].cpu()),
    )
    for test in tests:
        for name, tensor in drawn_tensors(reference).items():
            alike = (other for other in free if type_text(free[other]) == type_text(tensor) and test(name, tensor, other))
            if name not in found and (other := next(alike, None)):
                found[name] = other
                del free[other]
    for name, tensor in drawn_tensors(reference).items():
        if name not in found:
            rest = ", ".join(f"{other} {type_text(one)}" for other, one in free.items()) or "none"
            raise Error(f"ModelNew has no parameter for Model's {name} {type_text(tensor)}; those of its own that match nothing: {rest}")
    return found


def reference_kernel(problem: Problem) -> Any:
    instance_at = functools.cache(lambda sizes: Instance(problem, sizes_in(sizes)))

    def forward(*inputs: torch.Tensor, sizes: str) -> list[Any]:
        with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction(), torch.random.fork_rng([]):
            instance = instance_at(sizes)  # building it is no part of a trace
        return instance.call.flat_results(instance.model, {**instance.arguments.integers, **dict(zip(instance.call.inputs, inputs))})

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
        self.repeated = [name for name, own in problem.own.items() if type(own) in (int, tuple) and type(self.names.get(name)) is type(own) and self.names[name] == own]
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
        InterpreterLimit.apply(is_given=all(values[name].shape == one.shape for name, one in instance.arguments.arrays.items()))
        with torch.no_grad():
            results = instance.call.flat_results(model, {**instance.arguments.integers, **values})
        for result in results:
            if torch.is_tensor(result) and type(result) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError(f"it returned a {type(result).__name__}, a tensor subclass that may put off its work until it is read")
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
