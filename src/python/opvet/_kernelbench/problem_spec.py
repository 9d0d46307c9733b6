"""The spec of a KernelBench problem: its cases, and the values of their inputs."""

import contextlib
import json
from pathlib import Path
from typing import Any

import torch

from .._report import Error
from .._values.arrays import dtype_of
from .problem import Problem, blaming, sizes_text
from .problem_instance import Instance, Tensors, input_name
from .problem_sizes import FixedSizes, SizeSearch, odd_sizes

OP = "forward"
# As in src/cli/commands/kernelbench.cpp.
SPEC_FILE = "kernelbench.json"
PLAN_FILE = "plan.json"
# In float64, results within this share of their scale differ by rounding alone.
SHARE_OF_SAME = 1e-9
# Beside `dims`, the numbers of a shape stay fixed.
FIXED_SHAPES = {"dims": {"unused": 1}}


def signed_results(instance: Instance, name: str) -> list[torch.Tensor] | None:
    """Where this input is of both signs. None if the model then raises, or gives NaN."""
    torch.manual_seed(0)
    try:
        results = instance.results({**instance.inputs, name: 2 * torch.randn_like(instance.inputs[name])})
    except (RuntimeError, ValueError, AssertionError):
        return None
    return None if any(result.isnan().any() for result in results) else results


def gives_infinities(instance: Instance) -> bool:
    """As a mask does. On its own inputs either sign counts. On others, +inf is taken for an overflow or a pole."""
    floats = [name for name, one in instance.inputs.items() if one.is_floating_point()]
    signed = [result for name in floats for result in signed_results(instance, name) or []]
    return any(one.isinf().any() for one in instance.results(instance.inputs)) or any(
        one.isneginf().any() for one in signed
    )


class CaseWriter:
    def __init__(self, instance: Instance, has_infinities: bool) -> None:
        self.instance, self.has_infinities = instance, has_infinities

    def takes_signed(self, name: str) -> bool:
        results = signed_results(self.instance, name)
        return results is not None and (self.has_infinities or all(result.isfinite().all() for result in results))

    def recipe(self, name: str) -> dict[str, Any]:
        tensor = self.instance.inputs[name]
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

    def outputs(self) -> list[str]:
        results = self.instance.results(self.instance.inputs)
        names = []
        for place, result in enumerate(results):
            name = "out" if len(results) == 1 else f"out.{place}"
            names += [name, f"{name}.sign_of_inf"] if self.has_infinities and result.is_floating_point() else [name]
        return names

    def case(self, name: str, varies_parameters: bool = False) -> dict[str, Any]:
        """Parameters that do not vary are no inputs, so the guards of state meet one model that keeps them."""
        inputs = {name: self.recipe(name) for name in self.instance.inputs}
        for parameter, recipe in self.instance.parameter_recipes().items() if varies_parameters else ():
            inputs[input_name(parameter)] = {**recipe, "dtype": dtype_of(self.instance.initial[parameter])}
        tensors = [*self.instance.inputs.values(), *self.instance.initial.values()]
        attrs = {"sizes": sizes_text(self.instance.sizes), **({"has_infinities": True} if self.has_infinities else {})}
        return {
            "name": name,
            "op": OP,
            "dtype": next((dtype_of(one) for one in tensors if one.is_floating_point()), "float32"),
            "inputs": inputs,
            "attrs": attrs,
            "outputs": self.outputs(),
            "checks": {"output": {}},
        }

    def ignores_input(self, parameters: Tensors) -> bool:
        def wide(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.double() if tensor.is_floating_point() else tensor

        def changed(name: str, tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_floating_point():
                return tensor.flatten().roll(1).view_as(tensor)
            return tensor * (4 * torch.randn_like(tensor) if self.takes_signed(name) else torch.rand_like(tensor))

        first = {name: wide(one) for name, one in self.instance.inputs.items()}
        other = {name: changed(name, one) for name, one in first.items()}
        state = {name: wide(one) for name, one in {**dict(self.instance.model.named_buffers()), **parameters}.items()}
        try:
            pairs = list(zip(self.instance.results(first, state), self.instance.results(other, state)))
        except RuntimeError:  # it has no float64
            return False
        return all(torch.allclose(a, b, SHARE_OF_SAME, SHARE_OF_SAME * 1e-3) for a, b in pairs)

    def notes_on_input(self) -> list[str]:
        if not self.ignores_input(self.instance.initial):
            return []
        if self.ignores_input(self.instance.drawn):
            return ["The problem's output does not depend on its input, so a candidate that never reads it passes."]
        return [
            (
                "With its initial parameters, the problem's output does not depend on its input. "
                "With the random ones here, it does."
            )
        ]


def cheap_cases(folder: Path) -> list[dict[str, Any]]:
    """Of a spec that has been written."""
    costly = {one["name"] for one in json.loads((folder / PLAN_FILE).read_text())["fixed"] if not one["cheap"]}
    return [case for case in json.loads((folder / SPEC_FILE).read_text())["cases"] if case["name"] not in costly]


def write_spec(problem: Problem, folder: Path, is_full_size: bool, most_entries: int) -> None:
    """Beside the spec goes a plan, with what the command must know of its cases."""
    small, large = ({}, {}) if is_full_size else odd_sizes(problem)
    with blaming(problem.path):
        least = Instance(problem, small)
        has_infinities = gives_infinities(least)
        first = CaseWriter(least, has_infinities)
        last = CaseWriter(Instance(problem, large), has_infinities) if large != small else first
        cases = [first.case("small", varies_parameters=True)] if least.initial or large != small else []
        cases.append(last.case("large"))
        notes = last.notes_on_input()
    fixed: dict[str, FixedSizes] = {}
    if is_full_size:
        names = ["full.parameters", "full"][-len(cases) :]
        cases = [{**case, "name": name, **FIXED_SHAPES} for case, name in zip(cases, names)]
        fixed["full"] = FixedSizes({}, is_cheap=True)
    else:
        for name, one in SizeSearch(problem, small, most_entries).fixed_sizes().items():
            # The search ran without values, and the problem may yet refuse the sizes for those.
            with contextlib.suppress(Error), blaming(problem.path):
                cases.append({**CaseWriter(Instance(problem, one.sizes), has_infinities).case(name), **FIXED_SHAPES})
                fixed[name] = one
    own = {name: problem.own[name] for name in problem.size_names()}
    plan = {
        "notes": notes,
        "own_sizes": {name: str(size) for name, size in own.items()},
        "fixed": [
            {"name": name, "sizes": sizes_text({**own, **one.sizes}), "changed": [*one.sizes], "cheap": one.is_cheap}
            for name, one in fixed.items()
        ],
    }
    (folder / PLAN_FILE).write_text(json.dumps(plan))
    (folder / SPEC_FILE).write_text(json.dumps({"cases": cases}))
