"""Where in the model and in the user's code a call is made. It reads the stack, since a hook may change a module's path."""

import os
import sys
import sysconfig
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import opvet_bridge
import torch

from .._report import Error

# The steps of a backward are looked up among so many of the latest.
MOST_REMEMBERED_STEPS = 200_000
MODULE_CALL = torch.nn.Module._call_impl.__code__
FUNCTION_CALL = torch.autograd.Function.apply.__func__.__code__  # type: ignore[attr-defined]
BACKWARD_CALL = torch.autograd.graph._engine_run_backward.__code__
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
LIBRARY_FOLDERS = tuple(folder + os.sep for folder in (OWN_FOLDER, *torch.__path__, *opvet_bridge.__path__))
STANDARD_FOLDER = sysconfig.get_path("stdlib")


class Place(NamedTuple):
    module: str | None = None
    line: str | None = None  # as "model.py:12"
    is_backward: bool = False

    def __str__(self) -> str:
        module = "" if self.module is None else f" in {self.module or 'the model'}"
        return module + " (backward)" * self.is_backward


def is_users(file: str) -> bool:
    is_standard = file.startswith(STANDARD_FOLDER) and "-packages" not in file
    return not (is_standard or file.startswith((*LIBRARY_FOLDERS, "<eval_with_key", "<frozen")))


class Places:
    def __init__(self, model: Any) -> None:
        if model is not None and not isinstance(model, torch.nn.Module):
            raise Error(f"the model must be a torch.nn.Module, not {type(model).__name__}")
        modules = [] if model is None else list(model.named_modules())
        self.names = {id(module): name for name, module in modules}
        self.owners = {id(one): name for name, module in reversed(modules) for one in module.parameters(recurse=False)}
        self.steps: OrderedDict[int, Place] = OrderedDict()  # by autograd's number, which each thread counts itself
        self.thread = threading.get_ident()
        self.next_step = torch.autograd._get_sequence_nr()
        self.functions: set[type] = set()  # the autograd Functions that calls were made in

    def on_stack(self) -> Place:
        module = line = None
        frame: Any = sys._getframe(1)
        while frame and frame.f_code is not BACKWARD_CALL and (module is None or line is None):
            code = frame.f_code
            if code is MODULE_CALL and module is None:
                module = self.names.get(id(frame.f_locals["self"]))
            elif code is FUNCTION_CALL:
                self.functions.add(frame.f_locals["cls"])
            elif line is None and is_users(code.co_filename):
                line = f"{code.co_filename}:{frame.f_lineno}"
            frame = frame.f_back
        return Place(module, line)

    def here(self, tensors: list[torch.Tensor]) -> Place:
        """A step of the backward has the place of its forward, and an optimiser's call that of its parameter."""
        place = self.on_stack()
        if (node := torch._C._current_autograd_node()) is not None:
            forward = self.steps.get(node._sequence_nr(), Place(self.owners.get(id(getattr(node, "variable", None)))))
            place = Place(forward.module if place.module is None else place.module, place.line or forward.line, True)
        elif place.module is None:
            place = place._replace(
                module=next((self.owners[id(one)] for one in tensors if id(one) in self.owners), None)
            )
        return place

    def note_steps(self) -> None:
        """Autograd makes an op's step just before the op runs."""
        if threading.get_ident() != self.thread or (end := torch.autograd._get_sequence_nr()) == self.next_step:
            return
        self.steps.update(dict.fromkeys(range(self.next_step, end), self.here([])))
        self.next_step = end
        while len(self.steps) > MOST_REMEMBERED_STEPS:
            self.steps.popitem(last=False)
