"""Keeps the variants of a check from compiling a Triton kernel for each mix of its arguments' classes.

Triton compiles anew by whether each integer is 1, and whether each integer and each address is a multiple of 16.
"""

import collections
import contextlib
import copy
from collections.abc import Callable
from typing import Any

from opvet_bridge.observing.launches import class_of

from .patches import replace_attribute

# A fault may lie in a specialisation, so the first few run as they would for the kernel's users. They are enough for
# all-aligned, all-ragged and several lengths of 1, and at a second or two each they compile in the time of a test.
MOST_SPECIALISATIONS = 8

Specialisation = tuple[tuple[str, str], ...]  # the class of each argument that has one, by name


def specialisation_of(function: Any, args: Any, kwargs: Any) -> Specialisation:
    values = {**dict(zip(function.arg_names, args)), **kwargs}
    names = [one.name for one in function.params if not one.is_constexpr and not one.do_not_specialize]
    return tuple((name, kind) for name in names if (kind := class_of(values.get(name))))


def twin_of(function: Any, unspecialised: frozenset[str]) -> Any:
    """A copy, since a new JITFunction would read its source again and take the other's place in Triton's registry."""
    twin = copy.copy(function)
    twin.params = [copy.copy(parameter) for parameter in function.params]
    for parameter in twin.params:
        parameter.do_not_specialize |= parameter.name in unspecialised
    twin.device_caches = collections.defaultdict(twin.create_binder)
    return twin


class Family:
    """A JITFunction, and its twins that do not specialise on the arguments whose class has varied."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.classes: dict[str, set[str]] = {}  # that each argument has had
        self.twins: dict[frozenset[str], Any] = {}  # None for one that does not compile
        self.chosen: dict[Specialisation, frozenset[str]] = {}  # so that the same arguments get the same bits

    def unspecialised_for(self, specialisation: Specialisation) -> frozenset[str]:
        """Empty where the function itself runs it."""
        if specialisation not in self.chosen:
            for name, kind in specialisation:
                self.classes.setdefault(name, set()).add(kind)
            varied = frozenset(name for name, kinds in self.classes.items() if len(kinds) > 1)
            self.chosen[specialisation] = varied if len(self.chosen) >= MOST_SPECIALISATIONS else frozenset()
        return self.chosen[specialisation]

    def compiles(self, twin: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> bool:
        """A kernel may need an argument as a constant, or its alignment. It launches nothing and calls no hook."""
        twin.pre_run_hooks = []
        try:
            run(twin, *args, **{**kwargs, "warmup": True})._init_handles()
        except Exception:  # noqa: BLE001
            return False
        finally:
            twin.pre_run_hooks = self.function.pre_run_hooks
        return True

    def launch(self, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        names = self.unspecialised_for(specialisation_of(self.function, args, kwargs))
        if names and names not in self.twins:
            self.twins[names] = twin_of(self.function, names)
        twin = self.twins.get(names)
        if twin and self.compiles(twin, run, args, kwargs):
            return run(twin, *args, **kwargs)
        launched = run(self.function, *args, **kwargs)
        self.twins[names] = None  # the arguments were not at fault
        return launched


class FewSpecialisations:
    """Of one check."""

    def __init__(self) -> None:
        self.families: dict[int, Family] = {}  # by the identity of their functions

    def enter(self, stack: contextlib.ExitStack) -> None:
        from triton.runtime.jit import JITFunction

        run = JITFunction.run

        def run_sparingly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            # An older Triton keeps its compiled kernels in another way.
            if kwargs.get("warmup") or not hasattr(function, "device_caches"):
                return run(function, *args, **kwargs)
            if id(function) not in self.families:
                self.families[id(function)] = Family(function)
            return self.families[id(function)].launch(run, args, kwargs)

        replace_attribute(stack, JITFunction, "run", run_sparingly)
