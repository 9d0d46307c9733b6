"""Turns a function of nested arguments into a kernel of flat inputs and results."""

import contextlib
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from opvet_bridge.arrays import Form

from .._values.kept import keep_leaves, keep_nodes
from .._values.likeness import like
from .._values.placements import identity_of
from .._values.trees import name_at
from .arguments import REQUIRES_GRAD, Arguments

MODULE = "self"  # in names, the module stands for one more argument


@dataclass
class Call:
    """How the flat inputs of a case become the arguments of both functions."""

    arguments: Arguments
    inputs: dict[str, Any]  # the caller's own array for each, in the order in which opvet passes them
    aliases: dict[str, str] = field(default_factory=dict)  # arguments that are the same tensor as an input
    parameters: dict[str, str] | None = None  # for modules: the input that stands for each of their tensors
    batch_counts: dict[str, Any] = field(default_factory=dict)  # of the reference's norms
    defaults: dict[str, Any] = field(default_factory=dict)  # of the reference's parameters
    order: list[str] | None = None  # an op of the catalogue gets its own inputs, with None for those left out

    @classmethod
    def of(cls, arguments: Arguments, keeps_aliases: bool, module: Any = None) -> "Call":
        call = cls(arguments, {})
        firsts: dict[Any, str] = {}
        for name, array in arguments.arrays.items():
            first = firsts.setdefault(identity_of(array), name) if keeps_aliases else name
            if first == name:
                call.inputs[name] = array
            else:
                call.aliases[name] = first
        if module is not None:
            from .._values.modules import batch_counts, drawn_tensors  # it imports PyTorch

            call.parameters, call.batch_counts = {}, batch_counts(module)
            for name, tensor in drawn_tensors(module).items():
                call.parameters[name] = name_at(MODULE, (name,))
                call.inputs[call.parameters[name]] = Form.of(tensor).input_for(tensor)
        return call

    @property
    def has_only_placeholder(self) -> bool:
        return not (self.arguments.arrays or self.parameters)

    def with_aliases(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {**values, **{alias: values[name] for alias, name in self.aliases.items()}}

    def require_held_shapes(self, values: Mapping[str, Any]) -> None:
        """A module or an object may hold a size as a number, so a variant that changes it is refused."""
        for name, given in self.inputs.items():
            shape, own = values[name].shape, given.shape
            if shape == own:
                continue
            is_kept = False
            if name in self.arguments.arrays:
                axes = [axis for axis, length in enumerate(own) if length in self.arguments.held_lengths]
                is_kept = not axes or (len(shape) == len(own) and all(shape[axis] == own[axis] for axis in axes))
                is_kept &= not self.arguments.forms[name].has_pairs or shape[-1:] == own[-1:]
            if not is_kept:
                raise ValueError(f"{name} has the shape {list(own)}")

    def prepare(
        self,
        function: Callable[..., Any],
        values: Mapping[str, Any],
        undo: contextlib.ExitStack,
        overwritten: Container[str] = (),
        has_gradients: bool = True,
    ) -> dict[str, Any]:
        """The arguments by name. The caller's objects and module hold the inputs until `undo` ends.

        A backward may still read them, so that comes after it. Autograd lets a function write those in `overwritten`.
        """
        arguments, values = self.arguments, dict(values)

        def needs_gradient(name: str, given: Any) -> bool:
            return has_gradients and values.get(name + REQUIRES_GRAD, getattr(given, "requires_grad", False))

        if not arguments.is_flat:
            keep_nodes(undo, list(arguments.given.values()))
        if arguments.constants:
            keep_leaves(undo, arguments.constants.values())
        for name in self.inputs.keys() & arguments.arrays.keys() & values.keys():
            given = self.inputs[name]
            values[name] = like(values[name], given, name in overwritten, needs_gradient(name, given))
        if self.parameters is not None:
            from .._values.modules import laid_out_like, lend_tensors, tensors_of  # it imports PyTorch

            own = tensors_of(function)
            lent = {
                name: count.to(own[name].device, copy=True) for name, count in self.batch_counts.items() if name in own
            }
            for name, slot in self.parameters.items():
                tensor = laid_out_like(Form.of(own[name]).array_for(values[slot]), own[name])
                lent[name] = like(tensor, own[name], slot in overwritten, needs_gradient(slot, own[name]))
            lend_tensors(function, lent, undo)
        return arguments.holding(self.with_aliases(values), undo)

    def run(self, function: Callable[..., Any], prepared: Mapping[str, Any]) -> Any:
        args, kwargs = self.arguments.split(prepared)
        return function(*args, **kwargs)

    def state(self, function: Any, prepared: Mapping[str, Any]) -> Mapping[str, Any]:
        """All that a call may update: the arguments, and a module's tensors."""
        if self.parameters is None:
            return prepared
        from .._values.modules import tensors_of  # it imports PyTorch

        return {**prepared, MODULE: tensors_of(function)}
