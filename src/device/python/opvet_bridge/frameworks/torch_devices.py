"""What differs between PyTorch's devices: how a guarded input gets there, and how one waits for them."""

import functools
from types import SimpleNamespace
from typing import Any

import torch

from ..guards import BAND_BYTES, FRESH_BYTE, GuardedBuffer
from ..tensors import OUTSIDE_NUMPY, name_of


def module_of(device: torch.device) -> Any:
    """As torch.cuda, torch.mps, or what a vendor has registered. None for the host, and for a device without one."""
    return None if device.type == "cpu" else getattr(torch, device.type, None)


def architecture_of(gpu: torch.device) -> str:
    """PyTorch for ROCm calls its GPUs "cuda" too."""
    properties = torch.cuda.get_device_properties(gpu)
    return properties.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{properties.major}{properties.minor}"


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif hasattr(module_of(device), "synchronize"):
        module_of(device).synchronize()


def seed_generators(device: torch.device, seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    module = module_of(device)
    if seed_device := getattr(module, "manual_seed_all", None) or getattr(module, "manual_seed", None):
        seed_device(seed)


def poison_cached_blocks(device: torch.device) -> None:
    """PyTorch hands out blocks that it has kept, and they often hold the right result of an earlier call."""
    if device.type != "cuda" or torch.cuda.get_allocator_backend() != "native":
        return
    synchronize(device)  # another stream may still read a block that has been freed
    for segment in torch.cuda.memory_snapshot():
        is_of_cuda_graph = any(segment["segment_pool_id"])
        if is_of_cuda_graph or segment["device"] != (device.index or 0):
            continue
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                layout = {"shape": (block["size"],), "typestr": "|u1", "data": (block["address"], False), "version": 2}
                torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device=device).fill_(FRESH_BYTE)
    synchronize(device)  # the kernel may launch on another stream


@functools.cache
def has_strided_views(device: torch.device) -> bool:
    """Lazy and compiled devices have only values, and no memory that views could share."""
    if device.type in ("cpu", "cuda"):
        return True
    try:
        whole = torch.zeros(4, device=device)
        view = whole.as_strided([2], [2], 1).detach()
        view.copy_(torch.ones(2, device="cpu"))
        return view.stride() == (2,) and whole.cpu().tolist() == [0, 1, 0, 1]
    except RuntimeError:
        return False


def copy_to_device(buffer: GuardedBuffer, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Its memory from the first entry on. The guard bands go along, and `fetch` brings all of it back."""
    count = (2 * BAND_BYTES + buffer.extent_bytes) // dtype.itemsize
    host = torch.frombuffer(buffer.memory, dtype=dtype, offset=buffer.start - BAND_BYTES, count=count)
    whole = host.to(device)
    buffer.fetch = lambda: host.copy_(whole.cpu())
    inner = whole[BAND_BYTES // dtype.itemsize :][: buffer.placement.extent]
    # Through DLPack, so that its storage begins with its entries, as an ordinary tensor's does.
    return torch.from_dlpack(inner.view(torch.uint8)).view(dtype) if device.type == "cuda" else inner


def tensor_in(buffer: GuardedBuffer, device: torch.device) -> torch.Tensor:
    """The tensor that a kernel gets, with as many of the guards as the device allows."""
    dtype = getattr(torch, name := name_of(buffer.dtype))
    strides, offset, extent, _ = buffer.placement
    if 0 in buffer.shape:
        return torch.empty_strided(buffer.shape, strides, dtype=dtype, device=device)
    if buffer.is_packed and name not in OUTSIDE_NUMPY and device.type == "cpu":
        return torch.from_numpy(buffer.view)  # the same as below, in a third of the time
    if not has_strided_views(device):
        host = torch.frombuffer(buffer.memory, dtype=dtype, offset=buffer.start, count=extent)
        host = host.as_strided(buffer.shape, strides, offset)
        packed = host.contiguous().to(device)
        if 0 not in strides:
            buffer.fetch = lambda: host.copy_(packed.cpu())
        return packed.detach()
    if buffer.first:
        buffer.flat = buffer.first.flat
    elif device.type == "cpu":
        buffer.flat = torch.frombuffer(buffer.memory, dtype=dtype, offset=buffer.start, count=extent)
    else:
        buffer.flat = copy_to_device(buffer, dtype, device)
    return buffer.flat.as_strided(buffer.shape, strides, buffer.flat.storage_offset() + offset).detach()
