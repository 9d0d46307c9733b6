"""Reads the arguments of a call that opvet has stored: the smallest of a finding, or those of a crash."""

import contextlib
import importlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from opvet_bridge.tensors import numpy_dtype, packed

from ._cases.arguments import REQUIRES_GRAD, with_stand_ins
from ._cases.case import Case
from ._report import Error
from ._values.arrays import device_of, framework_of


def given_json(case: Case) -> list[tuple[str, dict[str, Any]]]:
    """Each input in order, with what only the caller knows of it."""
    placements = case.placements()
    return [
        (
            name,
            {
                "framework": framework_of(array),
                "device": device_of(array),
                "requires_grad": getattr(array, "requires_grad", False),
                **(
                    {"strides": placements[name].strides, "offset": placements[name].offset}
                    if name in placements
                    else {}
                ),
            },
        )
        for name, array in case.call.inputs.items()
    ]


def read_array(folder: Path, stored: Mapping[str, Any]) -> Any:
    """A tensor stays on the host where its device is absent or broken."""
    entries = np.load(folder / stored["file"])
    bits, size = entries.view(f"i{entries.itemsize}"), entries.itemsize
    if stored["framework"] == "jax":
        jax = importlib.import_module("jax")
        return jax.device_put(bits.view(numpy_dtype(stored["dtype"])), jax.devices(stored["device"])[0])
    strides, offset = stored.get("strides", packed(bits.shape).strides), stored.get("offset", 0)
    memory = np.zeros(
        offset + sum(length * max(stride, 0) for length, stride in zip(bits.shape, strides)) + 1, bits.dtype
    )
    view = np.lib.stride_tricks.as_strided(memory[offset:], bits.shape, [stride * size for stride in strides])
    view[...] = bits
    if stored["framework"] == "numpy":
        return view.view(numpy_dtype(stored["dtype"]))
    torch = importlib.import_module("torch")
    flat = torch.from_numpy(memory).view(getattr(torch, stored["dtype"]))
    with contextlib.suppress(RuntimeError, AssertionError):
        flat = flat.to(stored["device"])
    return flat.as_strided(bits.shape, strides, offset).detach().requires_grad_(stored["requires_grad"])


def read_call(folder: Path, call: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Its tensors and scalars, by name. A cotangent is made like the first argument."""
    other = {**next(iter(given.values())), "requires_grad": False}
    inputs = {name: {**given.get(name, other), **stored} for name, stored in call["inputs"].items()}
    names = [*(name for name in given if name in inputs), *(name for name in inputs if name not in given)]
    scalars = {**call["integers"], **call.get("scalars", {})}
    for name in names:
        inputs[name]["requires_grad"] = scalars.pop(name + REQUIRES_GRAD, inputs[name]["requires_grad"])
    return with_stand_ins({**{name: read_array(folder, inputs[name]) for name in names}, **scalars})


def load_repro(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The tensors and the scalars with which a process died in a check, by name, from the folder that opvet left.

    The tensors have their dtypes, strides and devices. One whose name starts with "d_" is a cotangent of the backward.
    """
    try:
        call = json.loads(Path(folder, "call.json").read_bytes())
        return read_call(Path(folder), call, dict(call["given"]))
    except (OSError, ValueError, KeyError) as error:
        raise Error(f"{folder} holds no whole repro of a crash: {error}") from None
