"""Turns a function of nested arguments into a kernel of flat inputs and results. Both the caller and the workers use it."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ._arrays import framework_of
from ._trees import Place, leaves, name_at, replaced


@dataclass(frozen=True)
class Slot:
    """Stands in the arguments for the input or the attribute of this name."""

    name: str


@dataclass
class Call:
    args: tuple[Any, ...] = ()  # with Slots
    kwargs: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)  # in the order in which opvet passes them
    parameters: dict[str, str] | None = None  # for a module: the input that stands for each of its tensors
    results: list[Place] | None = None  # where the reference has them; None takes them as they come
    updated: list[str] = field(default_factory=list)  # inputs that count as further results once the call has run

    def arguments(self, values: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        def fill(_: Place, leaf: Any) -> Any:
            return values[leaf.name] if isinstance(leaf, Slot) else leaf

        return replaced(self.args, fill), replaced(self.kwargs, fill)

    def state(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: values[slot] for name, slot in (self.parameters or {}).items()}

    def run(self, function: Callable[..., Any], values: dict[str, Any]) -> dict[Place, Any]:
        """All that it returns but None."""
        args, kwargs = self.arguments(values)
        if self.parameters is None:
            returned = function(*args, **kwargs)
        else:
            from ._modules import call_with_state  # it imports PyTorch

            returned = call_with_state(function, self.state(values), args, kwargs)
        return {place: leaf for place, leaf in leaves(returned) if leaf is not None}

    def flat_results(self, function: Callable[..., Any], values: dict[str, Any]) -> list[Any]:
        found = self.run(function, values)
        if self.results is None:
            return list(found.values())
        # A function that works in place may return its argument, or nothing.
        if set(found) != set(self.results) and (self.results or not self.updated):
            raise TypeError(f"it returned {listing(list(found))}, and the reference returns {listing(self.results)}")
        return [found[place] for place in self.results] + [values[name] for name in self.updated]


def listing(places: list[Place]) -> str:
    return ", ".join(name_at("out", place) for place in places) or "nothing"


def is_result(leaf: Any) -> bool:
    return framework_of(leaf) is not None or isinstance(leaf, numbers.Real) or hasattr(leaf, "dtype")
