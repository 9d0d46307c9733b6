"""In a worker: makes the kernel file of a check from its pickle."""

import contextlib
import functools
import math
import os
import pickle
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ._call import Call
from ._report import Error

# Triton's interpreter takes some milliseconds for each program of a launch, and a case makes about ten launches.
MOST_INTERPRETED_PROGRAMS = 256


@dataclass
class Device:
    """All that a worker needs beside the function."""

    op: str
    call: Call
    declarations: dict[str, Any]  # as FRAMEWORK
    shapes: list[Any]  # of the given inputs
    devices: dict[str, str]  # of the tensors that are not on the worker's own
    torch_settings: Any


class InterpreterLimit:
    """Skips a variant that would take minutes under Triton's interpreter."""

    is_lifted = False

    @classmethod
    def apply(cls, is_given: bool) -> None:
        """Comes before each forward, and holds for its backward too. The given sizes have no limit."""
        if os.environ.get("TRITON_INTERPRET") == "1" and "triton" in sys.modules:
            cls.install()
            cls.is_lifted = is_given

    @classmethod
    @functools.cache
    def install(cls) -> None:
        from triton.runtime.interpreter import interpreter_builder

        set_grid = interpreter_builder.set_grid_dim

        def set_limited_grid(*grid: int) -> None:
            if math.prod(grid) > MOST_INTERPRETED_PROGRAMS and not cls.is_lifted:
                raise NotImplementedError(
                    f"a launch of over {MOST_INTERPRETED_PROGRAMS} programs is too slow to interpret"
                )
            set_grid(*grid)

        interpreter_builder.set_grid_dim = set_limited_grid


def kernel_of(function: Any, device: Device) -> Any:
    settings = device.torch_settings

    def kernel(*inputs: Any, **attrs: Any) -> list[Any]:
        InterpreterLimit.apply(is_given=[tuple(one.shape) for one in inputs if one is not None] == device.shapes)
        values = dict(zip(device.call.inputs, inputs))
        values.update({name: values[name].to(where) for name, where in device.devices.items()})
        with settings.autocast() if settings else contextlib.nullcontext():
            return device.call.flat_results(function, {**attrs, **values})

    return kernel


@functools.lru_cache(maxsize=1)
def module_in(file: str, role: str, check_number: int) -> ModuleType:
    """A check opens its devices twice. The second time finds what the first has compiled."""
    try:
        with open(file, "rb") as stream:
            pickle.load(stream).load()
            _, function, device = pickle.load(stream)
    except Exception as error:  # noqa: BLE001
        raise Error(f"a worker cannot load the {role}: {type(error).__name__}: {error}") from None
    if device.torch_settings:
        device.torch_settings.apply()
    module = ModuleType(role)
    module.__file__ = getattr(getattr(function, "__code__", None), "co_filename", file)
    vars(module).update({device.op: kernel_of(function, device), **device.declarations})
    return module


def load(target: str, settings: dict[str, Any]) -> ModuleType:
    os.chdir(settings["folder"])
    sys.path[:] = settings["path"]
    return module_in(settings["file"], settings["role"], settings["number"])
