"""A torch.nn.Module as a function of its parameters."""

from typing import Any

import torch

from ._report import Error

# A tensor that starts as one number, such as a bias of 0 or a weight of 1, is drawn from so far on each side of it.
SPREAD_OF_CONSTANT = 0.5
STATISTICS = ("running_mean", "running_var")


def plain_name(name: str) -> str:
    """Without the level that torch.compile adds."""
    return name.replace("_orig_mod.", "")


def drawn_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Its float parameters, and the running statistics of its norms."""
    statistics = [(name, one) for name, one in module.named_buffers() if name.endswith(STATISTICS)]
    return {plain_name(name): one for name, one in [*module.named_parameters(), *statistics] if one.is_floating_point()}


def other_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """The rest of its state_dict."""
    drawn = set(map(id, drawn_tensors(module).values()))
    state = module.state_dict(keep_vars=True)
    return {plain_name(name): one for name, one in state.items() if torch.is_tensor(one) and id(one) not in drawn}


def recipe_of(name: str, tensor: torch.Tensor) -> dict[str, Any]:
    """As an input of a spec. It is drawn from the range that it has, so the layers keep their scale."""
    low, high = (tensor.min().item(), tensor.max().item()) if tensor.numel() else (0.0, 0.0)
    if low == high:
        spread = SPREAD_OF_CONSTANT * (abs(low) or 1)
        low, high = low - spread, high + spread
    domain = {} if name.endswith("running_var") else {"domain": [None, None]}
    return {"shape": list(tensor.shape), "uniform": [low, high], **domain}


def type_text(tensor: torch.Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"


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


def call_with_state(module: Any, state: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The module keeps its own tensors as they are. The shapes of its parameters cannot vary, so others are refused."""
    tensors = {name: buffer.clone() for name, buffer in module.named_buffers()}
    for name, own in [*module.named_parameters(), *module.named_buffers()]:
        given = state.get(plain_name(name))
        if given is None:
            continue
        if given.shape != own.shape:
            raise ValueError(f"{name} has the shape {list(own.shape)}")
        # A norm updates its statistics in place.
        tensors[name] = given.clone() if name in tensors else given.contiguous()
    return torch.func.functional_call(module, tensors, args, kwargs)
