"""A KernelBench problem at one set of sizes: its model, its inputs, and how either model is called."""

import contextlib
import copy
import functools
from collections.abc import Sequence
from typing import Any

import torch

from .._cases.arguments import Arguments, positional_names
from .._values.modules import buffers_of, drawn_tensors, lend_tensors, recipe_of, typical_range
from .._values.trees import leaves, name_at
from .problem import Problem, Sizes, built

Tensors = dict[str, torch.Tensor]  # by name


def input_name(parameter: str) -> str:
    return name_at("self", (parameter,))


def flat(returned: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(returned) if leaf is not None]


class Instance:
    def __init__(self, problem: Problem, sizes: Sizes, seed: int = 0) -> None:
        self.sizes, self.seed = sizes, seed
        self.names = problem.names(sizes)
        self.model = built(self.names["Model"], self.names)
        args = self.names["get_inputs"]()
        self.arguments = Arguments(positional_names(self.model.forward, len(args)), args, {})
        self.inputs: Tensors = self.arguments.arrays
        self.initial: Tensors = {name: one.detach() for name, one in drawn_tensors(self.model).items()}

    def parameter_recipes(self) -> dict[str, dict[str, Any]]:
        return {name: recipe_of(name, one, typical_range(one)) for name, one in self.initial.items()}

    @functools.cached_property
    def drawn(self) -> Tensors:
        """Random parameters, which are the same in every worker."""
        generator = torch.Generator().manual_seed(self.seed)
        # The initial values come from a seed too, and the draw must not repeat them.
        generator.manual_seed(int(torch.randint(2**62, (), generator=generator)))
        return {
            name: torch.empty_like(self.initial[name], device="cpu").uniform_(*recipe["uniform"], generator=generator)
            for name, recipe in self.parameter_recipes().items()
        }

    def split(self, tensors: Sequence[torch.Tensor]) -> tuple[Tensors, Tensors]:
        """The inputs and the parameters among a case's tensors. Only some cases have parameters."""
        parameters = dict(zip(self.initial, tensors[len(self.inputs) :]))
        for name, given in parameters.items():
            if given.shape != self.initial[name].shape:
                raise ValueError(f"{name} has the shape {list(self.initial[name].shape)}")
        return dict(zip(self.inputs, tensors)), parameters

    def args(self, inputs: Tensors) -> tuple[Any, ...]:
        return self.arguments.split(self.arguments.holding(inputs))[0]

    def forward(self, inputs: Tensors, parameters: Tensors) -> list[Any]:
        buffers = buffers_of(self.model)
        # A norm updates its statistics in place.
        lent = {name: one.clone() if name in buffers else one.contiguous() for name, one in parameters.items()}
        with contextlib.ExitStack() as undo:
            lend_tensors(self.model, lent, undo)
            return flat(self.model(*self.args(inputs)))

    def results(self, inputs: Tensors, parameters: Tensors | None = None) -> list[torch.Tensor]:
        """On copies, since a model may work in place."""
        torch.manual_seed(0)
        with torch.no_grad():
            return self.forward({name: one.clone() for name, one in inputs.items()}, parameters or {})

    @functools.cached_property
    def updated_buffers(self) -> set[str]:
        """Those that a forward changes, such as the running statistics of a norm."""
        before = dict(self.model.named_buffers())
        if not before:
            return set()
        model = copy.deepcopy(self.model)
        with torch.no_grad():
            model(*self.args({name: one.clone() for name, one in self.inputs.items()}))
        return {name for name, one in model.named_buffers() if name in before and not one.equal(before[name])}


def with_infinities_apart(results: list[Any]) -> list[Any]:
    """The contract asks for finite results. So each float result becomes two: its finite entries, and the signs of
    its infinities."""
    parts = []
    for result in results:
        if torch.is_tensor(result) and result.is_floating_point():
            signs = result.isposinf().int() - result.isneginf().int()
            parts += [result.masked_fill(signs != 0, 0), signs]
        else:
            parts.append(result)
    return parts
