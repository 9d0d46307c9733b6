"""The spec of a KernelBench problem: the sizes that it is judged at, and the values of its inputs."""

import json
from pathlib import Path
from typing import Any

import torch
from opvet_bridge.cost import Meter, TooCostly
from opvet_bridge.tracing.cost import meter_torch_call

from ._arguments import Arguments, positional_names
from ._arrays import dtype_of
from ._modules import call_with_state, drawn_tensors, recipe_of
from ._problem import Problem, Sizes, blaming, built, sizes_text
from ._report import Error
from ._trees import leaves, name_at

OP = "forward"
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
        args, _ = self.call.arguments(
            {**self.arguments.integers, **{name: one.clone() for name, one in inputs.items()}}
        )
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
            if form := next((form for form, same in forms.items() if tensor.equal(same)), None):
                recipe["structure"] = form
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
        return {
            "name": name,
            "op": OP,
            "dtype": dtype,
            "inputs": inputs,
            "attrs": {"sizes": sizes_text(self.sizes)},
            "outputs": outputs,
            "checks": {"output": {}},
        }

    def ignores_input(self, state: dict[str, Any]) -> bool:
        def wide(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.double() if tensor.is_floating_point() else tensor

        def changed(name: str, tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_floating_point():
                return tensor.flatten().roll(1).view_as(tensor)
            return tensor * (4 * torch.randn_like(tensor) if self.takes_signed(name) else torch.rand_like(tensor))

        first = {name: wide(one) for name, one in self.arguments.arrays.items()}
        other = {name: changed(name, one) for name, one in first.items()}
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
        drawn = {
            name: torch.empty_like(one).uniform_(*recipe_of(name, one)["uniform"])
            for name, one in drawn_tensors(self.model).items()
        }
        if self.ignores_input(drawn):
            return "The problem's output does not depend on its input, so a candidate that never reads it passes."
        return (
            "With its initial parameters, the problem's output does not depend on its input. "
            "With the random ones here, it does."
        )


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
    best: list[tuple[int, Sizes]] = []
    for way in problem.ways_to_shrink():
        taken: list[tuple[int, Sizes]] = []
        for sizes in way:
            try:
                with blaming(f"{problem.path}, at {sizes_text(sizes) or 'its own sizes'},"):
                    cost = cost_of(problem, sizes)
            except Error as error:
                refusal = refusal or error
                continue
            if cost <= MOST_COST or not taken:
                taken.append((cost, sizes))
            if cost > MOST_COST:
                break
        if taken and (not best or taken[0][0] < best[0][0]):
            best = taken
        if best and best[0][0] <= MOST_COST:
            break
    if not best:
        assert refusal
        raise Error(f"{refusal}\nIt took no smaller sizes; --full-size keeps its own.") from refusal.__cause__
    small, large = best[0][1], best[-1][1]
    return {"small": small, "large": large} if small != large else {"small": small}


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
