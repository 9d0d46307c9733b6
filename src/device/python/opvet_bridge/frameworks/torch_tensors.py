import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..failure import Failure, Fault
from ..graph import Graph
from ..guards import BAND_BYTES, FRESH_BYTE, GuardedBuffer
from ..tensors import OUTSIDE_NUMPY, TensorType, name_of, numpy_dtype
from .base import PYTHON, Tape
from .torch_tape import has_own_jvp, is_own_backward, nodes_behind, refusing_first_order


def forbid_eager_fallback() -> None:
    """After a few recompiles, or one that fails, torch.compile may run the plain function in place of the kernel."""
    if dynamo := sys.modules.get("torch._dynamo"):
        limits = ("recompile_limit", "accumulated_recompile_limit", "cache_size_limit", "accumulated_cache_size_limit")
        settings = {**dict.fromkeys(limits, sys.maxsize), "fail_on_recompile_limit_hit": True, "suppress_errors": False}
        for name, value in settings.items():
            if hasattr(dynamo.config, name):  # the names differ between versions
                setattr(dynamo.config, name, value)


class Tensors(Tape):
    lacks = (
        "not implemented for",
        "is not implemented",
        "differentiate twice",
        "does not currently support double backward",
        "no autograd formula was registered",
        "Can't call numpy() on Tensor that requires grad",
    )
    lacks_dtype = ("not implemented for '", "Low precision dtypes not supported")
    lacks_memory = ("out of memory", "can't allocate memory", "not enough memory")
    can_trace = True

    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self.description = f"PyTorch {torch.__version__}, {PYTHON}"
        if "1" in (os.environ.get("TORCHDYNAMO_DISABLE"), os.environ.get("TORCH_COMPILE_DISABLE")):
            self.description += ", with torch.compile switched off by the environment"
        if os.environ.get("TRITON_INTERPRET") == "1":
            self.description += ", under Triton's interpreter, whose bfloat16 arithmetic is itself wrong"
        if device == "cuda":
            if not torch.cuda.is_available():
                raise Failure(Fault.UNSUPPORTED, f"PyTorch {torch.__version__} sees no GPU")
            self.description += f", on {torch.cuda.get_device_name()}"
            torch.ones(1, device=device).item()  # the context starts outside any case's time, and shows that it works

    def reduced_precision(self) -> dict[str, dict[str, str]]:
        if self.device.type != "cuda":
            return {}
        products = torch.backends.cuda.matmul
        has_tf32 = os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
        allowed = {
            ("conv2d", "float32", "tf32"): has_tf32 and torch.backends.cudnn.allow_tf32,
            ("matmul", "float32", "tf32"): has_tf32 and products.allow_tf32,
            ("attention", "float32", "tf32"): has_tf32 and products.allow_tf32,
            # cuBLAS may split a long sum, and add up the parts in the half type.
            ("matmul", "float16", "float16"): products.allow_fp16_reduced_precision_reduction,
            ("matmul", "bfloat16", "bfloat16"): products.allow_bf16_reduced_precision_reduction,
        }
        reduced: dict[str, dict[str, str]] = {}
        for op, dtype, compute in filter(allowed.get, allowed):
            reduced.setdefault(op, {})[dtype] = compute
        return reduced

    def begin(self, graph: Graph) -> None:
        torch.set_grad_enabled(True)
        forbid_eager_fallback()

    def reseed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def poison_free_memory(self) -> None:
        """PyTorch hands out blocks that it has kept, and they often hold the right result of an earlier call."""
        if self.device.type != "cuda" or torch.cuda.get_allocator_backend() != "native":
            return
        for segment in torch.cuda.memory_snapshot():
            if any(segment["segment_pool_id"]):  # a CUDA graph's own
                continue
            for block in segment["blocks"]:
                if block["state"] == "inactive":
                    layout = {
                        "shape": (block["size"],),
                        "typestr": "|u1",
                        "data": (block["address"], False),
                        "version": 2,
                    }
                    torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device=self.device).fill_(
                        FRESH_BYTE
                    )
        self.finish()  # the kernel may launch on another stream

    def wrap(self, buffer: GuardedBuffer) -> torch.Tensor:
        dtype = getattr(torch, name_of(buffer.dtype))
        strides, offset, _ = buffer.placement
        if 0 in buffer.shape:
            return torch.empty_strided(buffer.shape, strides, dtype=dtype, device=self.device)
        if self.device.type == "cpu":
            flat = torch.frombuffer(buffer.memory, dtype=dtype, offset=buffer.start, count=buffer.placement.extent)
        else:
            host = torch.frombuffer(buffer.memory, dtype=torch.uint8, offset=buffer.start - BAND_BYTES)
            whole = host.to(self.device)
            buffer.fetch = lambda: host.copy_(whole)
            # Through DLPack, so that its storage begins with its entries, as an ordinary tensor's does.
            flat = torch.from_dlpack(whole[BAND_BYTES : BAND_BYTES + buffer.extent_bytes]).view(dtype)
        return flat.as_strided(buffer.shape, strides, offset).detach()

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def type_of(self, tensor: torch.Tensor) -> TensorType:
        return TensorType(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape))

    def to_numpy(self, tensor: torch.Tensor) -> np.ndarray:
        tensor = tensor.detach().to_dense().resolve_neg()
        if (dtype := self.type_of(tensor).dtype) in OUTSIDE_NUMPY:
            bits = tensor.clone().view(torch.int16 if tensor.element_size() == 2 else torch.int8)
            return bits.numpy(force=True).view(numpy_dtype(dtype))
        return tensor.numpy(force=True)

    def finish(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def track(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.requires_grad_()

    def is_tracked(self, tensor: torch.Tensor) -> bool:
        return tensor.requires_grad

    def history_of(self, tensor: torch.Tensor) -> Any:
        return tensor.grad_fn

    def misses_write(self, before: torch.Tensor, after: torch.Tensor, history: Any, results: list[Any]) -> bool:
        nodes = nodes_behind([result.grad_fn for result in results], history)
        is_read = after.grad_fn is history and history in nodes
        return is_read and not any(map(is_own_backward, nodes)) and not torch.equal(before, after)

    def convert(self, tensor: torch.Tensor, kind: TensorType) -> torch.Tensor:
        return tensor.to(getattr(torch, kind.dtype)).reshape(kind.shape)

    def zeros_like(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(tensor)

    def backward(self, values: list[Any], cotangents: list[Any], wrt: list[Any], again: bool) -> list[Any]:
        nodes = list(filter(is_own_backward, nodes_behind([value.grad_fn for value in values]))) if again else []
        if nodes:
            cotangents = [one if one.requires_grad else one.detach().requires_grad_().clone() for one in cotangents]
        self.poison_free_memory()
        with refusing_first_order(nodes):
            # A compiled backward refuses to keep its graph, so the last step does not ask for that.
            return list(torch.autograd.grad(values, wrt, cotangents, create_graph=again, allow_unused=True))

    def tangents(self, point: Any, tangent: Any, replay: Callable[[Any], list[Any]], needs_own_rule: bool) -> list[Any]:
        # It is recorded on the tape too, which shows the steps that forward mode would silently pass over.
        # The tangent gets the point's layout, in which no two entries may share an address.
        point = self.track(point.contiguous() if 0 in point.stride() else point)
        if needs_own_rule and not any(map(has_own_jvp, nodes_behind([one.grad_fn for one in replay(point)]))):
            raise NotImplementedError("it has no forward-mode rule of its own")
        with forward_ad.dual_level():
            results = replay(forward_ad.make_dual(point, tangent))
            for node in filter(is_own_backward, nodes_behind([result.grad_fn for result in results])):
                if not has_own_jvp(node):
                    raise NotImplementedError(f"{node.name()} has no forward-mode rule")
            found = [forward_ad.unpack_dual(result).tangent for result in results]
        return [torch.zeros_like(result) if one is None else one for result, one in zip(results, found)]
