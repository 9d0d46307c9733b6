"""A torch.nn.Module as a function of its parameters."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._report import Error
from .arrays import dtype_of, is_wrapper, to_numpy
from .trees import leaves, with_leaves

# A tensor is drawn from at least this share of its median on each side of that. So is one of zeros, as if from 1.
LEAST_SPREAD = 0.5
STATISTICS = ("running_mean", "running_var")
BATCH_COUNT = "num_batches_tracked"
MOST_SAMPLED_ENTRIES = 1 << 16  # they tell the quartiles well enough


def plain_name(name: str) -> str:
    """Without the level that torch.compile adds."""
    return name.replace("_orig_mod.", "")


def buffers_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {plain_name(name): one for name, one in module.named_buffers()}


def tensors_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {**{plain_name(name): one for name, one in module.named_parameters()}, **buffers_of(module)}


def drawn_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Its float parameters, and the running statistics of its norms."""
    buffers = buffers_of(module)
    return {
        name: one
        for name, one in tensors_of(module).items()
        if (name not in buffers or name.endswith(STATISTICS))
        and (one.is_floating_point() or one.is_complex())
        and not is_wrapper(one)
    }


def typical_range(tensor: torch.Tensor) -> tuple[float, float]:
    """By its quartiles, so that an outlier does not widen it. For a uniform draw, it is the range of that draw."""
    entries = to_numpy(tensor).reshape(-1)
    entries = entries[:: entries.size // MOST_SAMPLED_ENTRIES | 1].astype(np.float64)
    entries = entries[np.isfinite(entries)]
    lower, median, upper = map(float, np.percentile(entries, [25, 50, 75])) if entries.size else (0.0, 0.0, 0.0)
    spread = max(upper - lower, LEAST_SPREAD * abs(median))
    if spread == 0:  # a layer of such weights keeps the scale of its input, as PyTorch's default one does
        spread = min(LEAST_SPREAD, max(math.prod(tensor.shape[1:]), 1) ** -0.5)
    low = median - spread
    if entries.size and entries.min() > 0:  # it may be a variance or a divisor
        low = max(low, float(entries.min()) / 2)
    return low, median + spread


def recipe_of(name: str, tensor: torch.Tensor, span: tuple[float, float]) -> dict[str, Any]:
    """As an input of a spec."""
    domain = {} if name.endswith("running_var") else {"domain": [None, None]}
    return {"shape": list(tensor.shape), "uniform": list(span), **domain}


def drawn_like(tensor: torch.Tensor, span: tuple[float, float], generator: np.random.Generator) -> torch.Tensor:
    entries = torch.from_numpy(np.asarray(generator.uniform(*span, tuple(tensor.shape))))
    return entries.to(tensor.dtype).to(tensor.device).requires_grad_(tensor.requires_grad)


def type_text(tensor: torch.Tensor) -> str:
    return f"{dtype_of(tensor)} {list(tensor.shape)}"


def require_same_parameters(candidate: torch.nn.Module, reference: torch.nn.Module) -> None:
    mine, theirs = drawn_tensors(candidate), drawn_tensors(reference)
    faults = [f"the candidate lacks {name}" for name in theirs if name not in mine]
    faults += [f"the reference lacks {name}" for name in mine if name not in theirs]
    faults += [
        f"{name} is {type_text(mine[name])} in the candidate, and {type_text(tensor)} in the reference"
        for name, tensor in theirs.items()
        if name in mine and type_text(mine[name]) != type_text(tensor)
    ]
    if faults:
        raise Error("the modules' parameters do not match: " + "; ".join(faults))


def batch_counts(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """They belong to the running statistics, but are not drawn."""
    return {name: one for name, one in buffers_of(module).items() if name.endswith(BATCH_COUNT)}


def laid_out_like(tensor: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    tensor = tensor.to(own.device)
    if tensor.stride() == own.stride():
        return tensor
    return tensor.contiguous() if own.is_contiguous() else torch.empty_like(own, dtype=tensor.dtype).copy_(tensor)


def lend_tensors(module: torch.nn.Module, tensors: Mapping[str, torch.Tensor], undo: contextlib.ExitStack) -> None:
    """Until `undo` ends, the module has these, by name, and copies of its other buffers, which a call may update."""
    own = tensors_of(module)
    new = {id(one): one.clone() for name, one in buffers_of(module).items() if name not in tensors}
    new.update({id(own[name]): tensor for name, tensor in tensors.items() if name in own})
    # By identity, so that tied weights stay tied.
    with_leaves(module, {place: new[id(leaf)] for place, leaf in leaves(module) if id(leaf) in new}, undo)
