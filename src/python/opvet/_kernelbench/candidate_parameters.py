"""Builds a KernelBench candidate as if its parameters had started with other values.

A candidate may pack or fold its parameters in __init__. So each gets its value there, as soon as it has its initial one.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .._report import Error
from .._values.modules import plain_name, tensors_of, type_text
from .._values.trees import leaves
from .problem_instance import Tensors

Build = Callable[[], torch.nn.Module]


def readable_in(tree: Any) -> list[torch.Tensor]:
    """Those whose values can be read now."""
    return [
        one
        for _, one in leaves(tree)
        if type(one) in (torch.Tensor, torch.nn.Parameter)
        and one.is_floating_point()
        and one.layout == torch.strided
        and not one.is_meta
        and not (one.device.type == "cuda" and torch.cuda.is_current_stream_capturing())
    ]


def holds(tensor: torch.Tensor, values: torch.Tensor) -> bool:
    """In any shape."""
    is_alike = tensor.dtype == values.dtype and tensor.numel() == values.numel()
    return is_alike and tensor.detach().cpu().reshape(values.shape).equal(values)


def address_of(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def overwrite(tensor: torch.Tensor, values: torch.Tensor) -> None:
    tensor.detach().copy_(values.reshape(tensor.shape))


@dataclass
class Registration:
    """A parameter or a buffer that some module got, even if the model has dropped either since."""

    module: torch.nn.Module
    name: str
    tensor: torch.Tensor
    is_read: bool = False  # from then on, a write is no initialization
    held: set[str] = field(default_factory=set)  # the problem's parameters whose initial values it has had


class Watch(TorchDispatchMode):
    """Follows a model's __init__."""

    def __init__(self) -> None:
        super().__init__()
        self.registrations: list[Registration] = []
        self.blank: set[int] = set()  # the addresses of new memory, which may hold anything

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def initialized(self, number: int) -> None:
        """This registration is new, or has new values."""
        raise NotImplementedError

    def computed(self, tensor: torch.Tensor) -> None:
        """An op has made or changed it."""
        raise NotImplementedError

    def on_registration(self, module: torch.nn.Module, name: str, tensor: Any) -> None:
        if readable_in(tensor):
            with _disable_current_modes():
                self.registrations.append(Registration(module, name, tensor))
                if address_of(tensor) not in self.blank:
                    self.initialized(len(self.registrations) - 1)

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = op(*arguments, **(options or {}))
        name = op.overloadpacket.__name__
        if op.is_view and name != "lift_fresh":  # which is how torch.tensor shows
            return result
        written = readable_in(result)
        changed = set(map(address_of, written))
        if "empty" in name:
            self.blank |= changed
            return result
        self.blank -= changed
        read = set() if name.endswith("_like") else set(map(address_of, readable_in((arguments, options)))) - changed
        for number, one in enumerate(self.registrations):
            one.is_read |= address_of(one.tensor) in read
            if not one.is_read and address_of(one.tensor) in changed:
                self.initialized(number)
        for tensor in written:
            self.computed(tensor)
        return result

    def follow(self, build: Build) -> torch.nn.Module:
        with contextlib.ExitStack() as stack:
            stack.enter_context(modules.register_module_parameter_registration_hook(self.on_registration))
            stack.enter_context(modules.register_module_buffer_registration_hook(self.on_registration))
            stack.enter_context(self)
            model = build()
        # A copied layer registers nothing, and an assignment to `data` is no op.
        known = {id(one.tensor) for one in self.registrations}
        for module in model.modules():
            own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
            self.registrations += [
                Registration(module, *pair) for pair in own if readable_in(pair) and id(pair[1]) not in known
            ]
        for number, one in enumerate(self.registrations):
            if not one.is_read and address_of(one.tensor) not in self.blank:
                self.initialized(number)
        return model


class Survey(Watch):
    """Notes where the problem's initial values turn up."""

    def __init__(self, initial: Tensors) -> None:
        super().__init__()
        self.initial = initial
        # Values tell a parameter only if they are not all one number, and no other parameter has them.
        self.distinctive = {
            name
            for name, one in initial.items()
            if one.numel()
            and one.min() < one.max()
            and not any(holds(one, other) for other in initial.values() if other is not one)
        }
        self.seen: set[str] = set()

    def initialized(self, number: int) -> None:
        one = self.registrations[number]
        one.held |= {name for name, values in self.initial.items() if holds(one.tensor, values)}

    def computed(self, tensor: torch.Tensor) -> None:
        self.seen |= {name for name in self.distinctive - self.seen if holds(tensor, self.initial[name])}


class Pairing:
    """Where each of the problem's parameters arises in the candidate. KernelBench only builds both under one seed."""

    def __init__(self, build: Build, initial: Tensors) -> None:
        self.build, self.initial = build, initial
        self.by_value: set[str] = set()  # the first tensor with these initial values
        self.by_number: dict[int, str] = {}  # of a registration
        self.by_name: set[str] = set()  # the finished model's tensor, which starts with other values
        if initial:
            self.pair()

    def pair(self) -> None:
        survey = Survey(self.initial)
        model = survey.follow(self.build)
        prefixes = {id(module): plain_name(f"{path}.").lstrip(".") for path, module in model.named_modules()}
        free = dict(enumerate(survey.registrations))
        paths = {number: prefixes.get(id(one.module), "a dropped module's ") + one.name for number, one in free.items()}
        finished = tensors_of(model)

        def unpaired() -> Iterator[str]:
            return (
                name for name in self.initial if name not in {*self.by_value, *self.by_number.values(), *self.by_name}
            )

        def take(test: Callable[[str, int], bool]) -> None:
            for name in unpaired():
                number = next((number for number, one in free.items() if name in one.held and test(name, number)), None)
                if number is not None:
                    self.by_number[number] = name
                    del free[number]

        def last_part(name: str) -> str:
            return name.rpartition(".")[2]

        take(lambda name, number: paths[number] == name)
        # Layers that are built in another order have each other's values, and go by their names.
        swapped = {name for number, one in free.items() if paths[number] in self.initial for name in one.held}
        self.by_value = {name for name in unpaired() if name in survey.seen - swapped}
        self.by_name = {
            name
            for name in unpaired()
            if name in finished and type_text(finished[name]) == type_text(self.initial[name])
        }
        taken = {*self.by_number.values(), *self.by_name}
        free = {
            number: one for number, one in free.items() if paths[number] not in taken and not one.held & self.by_value
        }
        take(lambda name, number: last_part(name) == free[number].name)
        take(lambda name, number: last_part(name) in paths[number])
        take(lambda name, number: isinstance(free[number].tensor, torch.nn.Parameter))
        for name in unpaired():
            rest = ", ".join(f"{paths[number]} {type_text(one.tensor)}" for number, one in free.items()) or "none"
            raise Error(
                f"ModelNew has no parameter for Model's {name} {type_text(self.initial[name])}; "
                f"those of its own that match nothing: {rest}"
            )

    def model_with(self, values: Tensors) -> torch.nn.Module:
        if not self.initial:
            return self.build()
        planting = Planting(self, values)
        model = planting.follow(self.build)
        finished = tensors_of(model)
        for name in self.by_name:
            overwrite(finished[name], values[name])
        # One that was copied from another parameter has never had its initial values.
        for number, name in self.by_number.items():
            if name not in planting.planted:
                overwrite(planting.registrations[number].tensor, values[name])
        return model


class Planting(Watch):
    """Replaces each initial value."""

    def __init__(self, pairing: Pairing, values: Tensors) -> None:
        super().__init__()
        self.pairing, self.values = pairing, values
        self.planted: set[str] = set()

    def plant(self, name: str, tensor: torch.Tensor) -> None:
        if holds(tensor, self.pairing.initial[name]):
            overwrite(tensor, self.values[name])
            self.planted.add(name)

    def initialized(self, number: int) -> None:
        if name := self.pairing.by_number.get(number):
            self.plant(name, self.registrations[number].tensor)

    def computed(self, tensor: torch.Tensor) -> None:
        for name in sorted(self.pairing.by_value - self.planted):
            self.plant(name, tensor)
