"""A case needs an input, so a call without a tensor gets one that neither function sees."""

import contextlib
import sys
from typing import Any

import numpy as np
from opvet_bridge.arrays import as_pairs, is_complex

from .._report import Error
from .._values.arrays import FLOATS, dtype_of, framework_of
from .._values.trees import leaves
from .call import Call
from .outputs import returned_by

PLACEHOLDER = "placeholder"


def placeholder_for(call: Call, reference: Any) -> Any:
    """It tells the framework, the device and the precision of what the reference makes."""
    with contextlib.ExitStack() as undo:
        returned = returned_by(call, reference, call.prepare(reference, {}, undo))
    made = [as_pairs(leaf) if is_complex(leaf) else leaf for _, leaf in leaves(returned) if framework_of(leaf)]
    if not made:
        raise Error("neither an argument nor a result is a PyTorch tensor, a JAX array or a NumPy array")
    dtype = next((dtype for dtype in map(dtype_of, made) if dtype in FLOATS), "float32")
    if framework_of(made[0]) == "torch":
        torch = sys.modules["torch"]
        return torch.ones((), dtype=getattr(torch, dtype), device=made[0].device)
    return (sys.modules["jax"].numpy if framework_of(made[0]) == "jax" else np).ones((), dtype)
