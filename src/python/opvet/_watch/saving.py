"""The kernel file beside the saved calls, by which PyTorch replays them."""

import math
import re
from pathlib import Path
from typing import Any

import torch
from opvet_bridge.arrays import dtype_of

from .._report import Error
from .call import Call
from .call_trace import CallTrace

KERNEL_FILE = "kernels.py"
HEAD = '''"""Makes the saved calls in PyTorch, with the strides that the model had."""

import torch

FRAMEWORK = {framework!r}
DEVICE = {device!r}


def _laid_out(tensor, strides):
    if tensor.dtype.is_complex or 0 in strides:
        return tensor.clone()
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def _results(returned, updated, places):
    results = list(returned) if isinstance(returned, (tuple, list)) else [returned]
    results = [one for one in results if not any(one is other for other in updated)] + updated
    return [results[place] for place in places] if len(places) > 1 else results[places[0]]
'''


def input_names(trace: CallTrace) -> list[str]:
    return [f"x{place}" for place in trace.inputs]


def source_of(item: Any, tensors: Any) -> str:
    """`tensors` gives the source of each tensor in turn."""
    if torch.is_tensor(item):
        return next(tensors)
    if isinstance(item, (list, tuple)):
        return f"[{', '.join(source_of(part, tensors) for part in item)}]"
    if isinstance(item, torch.device):
        return "DEVICE" if item.type != "cpu" else '"cpu"'
    return f'float("{item}")' if isinstance(item, float) and not math.isfinite(item) else repr(item)


def kernel_source(name: str, call: Call, trace: CallTrace) -> str:
    lines = [f"def {name}({', '.join(input_names(trace))}):"]
    for place, one in enumerate(call.tensors):
        unread = f"torch.zeros({list(one.shape)}, dtype=torch.{dtype_of(one)}, device=DEVICE)"
        lines.append(f"x{place} = _laid_out({f'x{place}' if place in trace.inputs else unread}, {list(one.stride())})")
    names = (f"x{place}" for place in range(len(call.tensors)))
    arguments = [source_of(item, names) for item in call.args]
    arguments += [f"{key}={source_of(item, names)}" for key, item in call.kwargs.items()]
    updated = ", ".join(f"x{place}" for place in call.written)
    lines.append(f"return _results(torch.ops.{call.op}({', '.join(arguments)}), [{updated}], {trace.results})")
    return "\n    ".join(lines)


class Saver:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if any(folder.glob("*")):
            raise Error(f"`save` needs a new or empty folder, and {folder} is not")
        self.count = 0
        self.kernels: list[str] = []
        self.device = torch.device("cpu")

    def request_for(self, call: Call, trace: CallTrace, case: str) -> dict[str, Any]:
        """Each call is an op of its own, since its numbers and flags are part of its definition."""
        self.count += 1
        name = re.sub(r"[\W_]+", "_", f"call_{self.count:03}_{call.op.removesuffix('.default')}", flags=re.ASCII)
        tensors = call.tensors + list(filter(torch.is_tensor, call.results))
        if call.is_aten and not any(one.is_complex() for one in tensors):
            self.kernels.append(kernel_source(name, call, trace))
            self.device = next((one.device for one in tensors if not one.is_cpu), self.device)
        return {"op": name, "description": case, "save": str(self.folder)}

    def finish(self) -> None:
        framework = "torch" if self.device.type == "cpu" else f"torch:{self.device.type}"
        head = HEAD.format(framework=framework, device=self.device.type)
        (self.folder / KERNEL_FILE).write_text("\n\n".join([head, *(kernel + "\n" for kernel in self.kernels)]))
