"""What the reference returns and updates. A kernel must give the same."""

import contextlib
import itertools
import numbers
import sys
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from opvet_bridge.arrays import as_pairs, is_complex
from opvet_bridge.failure import Failure, Fault, summary

from .._report import Error
from .._values.arrays import (
    FLOATS,
    copy_of,
    device_of,
    dtype_of,
    framework_of,
    have_same_entries,
    is_plain,
    is_wrapper,
    why_unreadable,
)
from .._values.placements import overlapping_pairs
from .._values.trees import UNSPOKEN, Place, is_in_object, leaf_at, leaves, name_at
from .arguments import unused_name
from .call import MODULE, Call


def is_numeric(leaf: Any) -> bool:
    return framework_of(leaf) is not None or isinstance(leaf, (numbers.Complex, np.number, np.bool_))


def form_of(leaf: Any) -> dict[str, Any]:
    """What `assert_close` compares, and the checks of entries do not. To those, a scalar and a shape of [1] are alike."""
    form = {"device": device_of(leaf), "layout": leaf.layout} if framework_of(leaf) == "torch" else {}
    form |= {"kind of numbers": "complex" if is_complex(leaf) or isinstance(leaf, complex) else "real"}
    is_one_entry = framework_of(leaf) and tuple(leaf.shape) in ((), (1,))
    return {**form, "shape": list(leaf.shape)} if is_one_entry else form


def as_tensor(number: Any, inputs: list[Any]) -> Any:
    """Traces and autograd follow only real tensors. A float takes the dtype of the first input."""
    if is_complex(number):
        return as_pairs(number)
    if isinstance(number, complex):
        parts = [as_tensor(part, inputs) for part in (number.real, number.imag)]
        return (sys.modules["torch"] if framework_of(inputs[0]) == "torch" else np).stack(parts)
    if framework_of(number) or framework_of(inputs[0]) != "torch":
        return number
    number = number.item() if isinstance(number, np.generic) else number
    torch = sys.modules["torch"]
    floats = inputs[0].dtype if dtype_of(inputs[0]) in FLOATS else torch.float64
    return torch.tensor(number, dtype=floats if isinstance(number, float) else None, device="cpu")


def numeric_leaves(returned: Any) -> dict[Place, Any]:
    return {place: leaf for place, leaf in leaves(returned) if is_numeric(leaf)}


def listing(places: Any) -> str:
    return ", ".join(name_at("out", place) for place in places) or "nothing"


def name_of(place: Place) -> str:
    """Of a place in the arguments."""
    return name_at(str(place[0]), place[1:])


class Unlike(Exception):
    """A function has returned other things than the reference did on the given arguments."""


@dataclass
class Outputs:
    returned: dict[Place, dict[str, Any]] = field(default_factory=dict)  # each with its form
    plain: dict[Place, Any] = field(default_factory=dict)  # what it returns beside numbers, such as a dtype
    updated: list[Place] = field(default_factory=list)  # in the arguments and a module's tensors
    has_gradient: list[bool] = field(default_factory=list)  # by PyTorch's autograd, in the order of `names`

    def names(self, taken: Container[str]) -> list[str]:
        names = [name_at("out", place) for place in self.returned]
        return [unused_name(name, taken) for name in names + [f"{name_of(place)}.updated" for place in self.updated]]

    def without(self, updates: Container[Place]) -> "Outputs":
        kept = [True] * len(self.returned) + [place not in updates for place in self.updated]
        updated = [place for place in self.updated if place not in updates]
        return Outputs(self.returned, self.plain, updated, list(itertools.compress(self.has_gradient, kept)))

    def flat(self, returned: Any, state: Mapping[str, Any], inputs: list[Any]) -> list[Any]:
        """In the order of `names`. Raises where a function gives other things than the reference did."""
        found = numeric_leaves(returned)
        # A function that works in place may return its argument, or nothing.
        if found.keys() != self.returned.keys() and (self.returned or not self.updated):
            raise Unlike(f"it returned {listing(found)}, and the reference returns {listing(self.returned)}")
        for place, wanted in self.plain.items():
            if not is_plain(value := leaf_at(returned, place)) or value != wanted:
                raise Unlike(f"it returned {value!r} as {listing([place])}, and the reference returns {wanted!r}")
        results = [found[place] for place in self.returned] + [leaf_at(state, place) for place in self.updated]
        for number, result in enumerate(results):
            if not is_numeric(result):
                raise Unlike(
                    f"it left {self.names(())[number]} as {result!r}, where the reference sets a tensor or a number"
                )
            if is_wrapper(result):
                raise Failure(Fault.BEYOND_OPVET, f"{self.names(())[number]} {why_unreadable(result)}")
        return [as_tensor(result, inputs) for result in results]

    def require_forms(self, returned: Any) -> None:
        """Of the results for the given shapes."""
        for place, wanted in self.returned.items():
            for key, value in form_of(leaf_at(returned, place)).items():
                if wanted.get(key, value) != value:
                    raise Unlike(f"{listing([place])} has the {key} {value}, and the reference's has {wanted[key]}")


class Before:
    """A leaf of the arguments as the reference gets it."""

    def __init__(self, leaf: Any, original: Any) -> None:
        self.leaf = leaf
        is_readable = framework_of(leaf) in ("torch", "numpy") and not why_unreadable(leaf)
        self.entries = None if not is_readable else copy_of(leaf) if leaf is original else original
        self.version, self.history = self.version_of(leaf), getattr(leaf, "grad_fn", None)

    @staticmethod
    def version_of(leaf: Any) -> int | None:
        return leaf._version if framework_of(leaf) == "torch" and not leaf.is_inference() else None

    def differs_from(self, leaf: Any) -> bool:
        if leaf is not self.leaf:
            return not is_plain(leaf) or not is_plain(self.leaf) or leaf != self.leaf
        has_other_entries = self.entries is not None and not have_same_entries(leaf, self.entries)
        return has_other_entries or self.version_of(leaf) != self.version


def is_private(place: Place) -> bool:
    return any(str(key).startswith("_") and key not in UNSPOKEN for key in place[1:])


def updates_in(state: Mapping[str, Any], before: Mapping[Place, Before]) -> dict[Place, Any]:
    """An attribute that a call adds under a private name is its own cache, and so is a new buffer."""
    found: dict[int, tuple[Place, Any]] = {}
    for place, leaf in numeric_leaves(state).items():
        is_updated = (
            before[place].differs_from(leaf) if place in before else not is_private(place) and place[0] != MODULE
        )
        if is_updated:
            is_alias = framework_of(leaf) and place in before and before[place].leaf is leaf
            found.setdefault(id(leaf) if is_alias else -len(found) - 1, (place, leaf))
    return dict(found.values())


def has_gradient(result: Any, before: Mapping[Place, Before]) -> bool:
    if not getattr(result, "requires_grad", False):
        return False
    from opvet_bridge.frameworks.torch_tape import has_free_phase  # it imports PyTorch

    tracked = [one.leaf for one in before.values() if getattr(one.leaf, "requires_grad", False)]
    return not (result.is_complex() and tracked and has_free_phase(result, tracked))


def outputs_in(returned: Any, updates: Mapping[Place, Any], before: Mapping[Place, Before]) -> Outputs:
    outputs = Outputs(updated=list(updates))
    results = numeric_leaves(returned)
    for place, leaf in leaves(returned):
        if not (is_plain(leaf) or place in results or is_in_object(place)):
            raise Error(f"the reference returned a {type(leaf).__name__} as {listing([place])}, which is no tensor")
        if place not in results and is_plain(leaf) and leaf is not None:
            outputs.plain[place] = leaf
    named = {
        **{listing([place]): leaf for place, leaf in results.items()},
        **{name_of(at): leaf for at, leaf in updates.items()},
    }
    for name, leaf in named.items():
        if hasattr(leaf, "dtype") and (reason := why_unreadable(leaf)):
            raise Error(f"the reference's {name} {reason}")
    if not named:
        raise Error("the reference returned no tensor, and updated no argument")
    outputs.returned = {place: form_of(leaf) for place, leaf in results.items()}
    outputs.has_gradient = [has_gradient(leaf, before) for leaf in results.values()]
    for place, leaf in updates.items():
        # A step of an optimiser updates tensors that require a gradient, and autograd does not follow it.
        is_followed = place not in before or getattr(leaf, "grad_fn", None) is not before[place].history
        outputs.has_gradient.append(is_followed and getattr(leaf, "requires_grad", False))
    return outputs


class Raised(Error):
    """The reference has raised."""


def returned_by(call: Call, reference: Any, prepared: Mapping[str, Any]) -> Any:
    try:
        return call.run(reference, prepared)
    except (Exception, SystemExit) as error:
        title = getattr(reference, "__qualname__", type(reference).__qualname__)
        raise Raised(f"the reference {title} raised {summary(error)}") from error


def try_reference(call: Call, reference: Any, overwritten: Container[str]) -> Outputs:
    originals = dict(leaves(call.state(reference, call.arguments.given)))
    with contextlib.ExitStack() as undo:
        copies = {name: copy_of(array) for name, array in call.inputs.items()}
        prepared = call.prepare(reference, copies, undo, overwritten)
        before = {
            place: Before(leaf, originals.get(place, leaf)) for place, leaf in leaves(call.state(reference, prepared))
        }
        returned = returned_by(call, reference, prepared)
        return outputs_in(returned, updates_in(call.state(reference, prepared), before), before)


def outputs_of(call: Call, reference: Any) -> Outputs:
    """Calls the reference on copies, to see what it returns and what it updates."""
    try:
        outputs = try_reference(call, reference, ())
    except Raised:
        if not any(getattr(array, "requires_grad", False) for array in call.inputs.values()):
            raise
        outputs = try_reference(call, reference, call.inputs)  # it may overwrite a leaf that requires a gradient
    updated = set(map(name_of, outputs.updated))
    for written, other in overlapping_pairs(call.inputs) if updated else ():
        if written in updated:
            raise Error(
                f"the reference updates {written}, which shares some entries with {other}; "
                "pass the tensor that both are views of, and take the views inside both functions"
            )
    return outputs
