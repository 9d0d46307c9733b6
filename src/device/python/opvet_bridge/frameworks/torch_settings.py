"""The settings of PyTorch that opvet changes for a call."""

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch

# The names differ between versions.
RECOMPILE_LIMITS = (
    "recompile_limit",
    "accumulated_recompile_limit",
    "cache_size_limit",
    "accumulated_cache_size_limit",
)
WITHOUT_FALLBACK = {
    **dict.fromkeys(RECOMPILE_LIMITS, sys.maxsize),
    "fail_on_recompile_limit_hit": True,
    "suppress_errors": False,
}
# Each is True where a product may be rounded more than its dtype asks.
COARSE_PRODUCTS = (
    "allow_fp16_reduced_precision_reduction",
    "allow_bf16_reduced_precision_reduction",
    "allow_fp16_accumulation",
)
# Below torch.backends, from PyTorch 2.9 on, these have an `fp32_precision`.
PRECISION_OWNERS = ("cuda.matmul", "mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn")

Flag = tuple[Any, str]  # its owner and its name


def compiler_settings() -> dict[str, Any]:
    """Those that `forbidding_eager_fallback` changes. It does not import the compiler."""
    config = getattr(sys.modules.get("torch._dynamo"), "config", None)
    return {name: getattr(config, name) for name in WITHOUT_FALLBACK if hasattr(config, name)} if config else {}


def set_compiler(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        setattr(sys.modules["torch._dynamo"].config, name, value)


@contextlib.contextmanager
def forbidding_eager_fallback() -> Iterator[None]:
    """After a few recompiles, or one that fails, torch.compile may run the plain function in place of the kernel."""
    earlier = compiler_settings()
    set_compiler({name: WITHOUT_FALLBACK[name] for name in earlier})
    try:
        yield
    finally:
        set_compiler(earlier)


@functools.cache
def precision_owners() -> list[Any]:
    found = [
        functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), torch.backends)
        for path in PRECISION_OWNERS
    ]
    return [owner for owner in found if hasattr(owner, "fp32_precision")]


def restore_precisions(earlier: list[str]) -> None:
    """One that followed a wider setting follows it again."""
    for owner, precision in zip(precision_owners(), earlier):
        for attempt in ("none", precision):
            if owner.fp32_precision != precision:
                owner.fp32_precision = attempt


def set_flags(flags: Iterable[Flag], is_on: bool) -> None:
    """PyTorch's own test suite forbids to set these flags, but between brackets."""
    with torch.backends.__allow_nonbracketed_mutation() if torch.backends.flags_frozen() else contextlib.nullcontext():
        for owner, name in flags:
            setattr(owner, name, is_on)


def switch_off(stack: contextlib.ExitStack, flags: Iterable[Flag]) -> None:
    """Until the stack ends."""
    on = [(owner, name) for owner, name in flags if getattr(owner, name, False)]
    stack.callback(set_flags, on, True)
    set_flags(on, False)


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # All of cuDNN goes, since its default of TF32 is a state that no setter brings back.
        products = torch.backends.cuda.matmul
        switch_off(stack, [(torch.backends.cudnn, "enabled"), *((products, name) for name in COARSE_PRODUCTS)])
        stack.callback(restore_precisions, [owner.fp32_precision for owner in precision_owners()])
        # PyTorch raises where this older setting disagrees with the newer ones, so both change.
        with contextlib.suppress(RuntimeError):
            if (precision := torch.get_float32_matmul_precision()) != "highest":
                stack.callback(torch.set_float32_matmul_precision, precision)
                torch.set_float32_matmul_precision("highest")
        for owner in precision_owners():
            if owner.fp32_precision not in ("ieee", "none"):
                owner.fp32_precision = "ieee"
        yield


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    """For a backward, which PyTorch's manual runs outside autocast."""
    is_on = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if is_on else contextlib.nullcontext()


def inference_mode_of(tensor: torch.Tensor) -> contextlib.AbstractContextManager[Any]:
    """The mode in which such a tensor is made."""
    is_inference = tensor.is_inference()
    is_set = is_inference == torch.is_inference_mode_enabled()
    return contextlib.nullcontext() if is_set else torch.inference_mode(is_inference)
