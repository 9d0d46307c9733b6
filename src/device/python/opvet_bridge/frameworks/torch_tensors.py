import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..arrays import PACKED_FLOAT4, dtype_of
from ..failure import Failure, Fault
from ..graph import Graph
from ..guards import GuardedBuffer
from ..tensors import OUTSIDE_NUMPY, TensorType, name_of, numpy_dtype
from .base import PYTHON, Tape
from .torch_devices import architecture_of, poison_cached_blocks, seed_generators, synchronize, tensor_in
from .torch_float4 import FLOAT4, packed_tensor, unpacked_codes, unpacked_shape
from .torch_settings import forbidding_eager_fallback, full_precision, inference_mode_of, without_autocast
from .torch_tape import has_own_jvp, is_own_backward, nodes_behind, refusing_first_order

# cuBLAS may split a long sum, and store the parts in the half type. Their allowance has room for several times as many.
PARTIAL_SUMS_OF_CUBLAS = 16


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
    misshapes = ("returned an invalid gradient",)
    tracer = ".tracing.trace"
    shows_its_ops = True

    def __init__(self, device: str, is_guest: bool) -> None:
        self.is_guest = is_guest
        self.device = torch.device(device)
        self.is_on_host = self.device.type == "cpu"
        self.description = f"PyTorch {torch.__version__}, {PYTHON}"
        if "1" in (os.environ.get("TORCHDYNAMO_DISABLE"), os.environ.get("TORCH_COMPILE_DISABLE")):
            self.description += ", with torch.compile switched off by the environment"
        if os.environ.get("TRITON_INTERPRET") == "1":
            self.description += ", under Triton's interpreter, whose bfloat16 arithmetic is itself wrong"
        if self.device.type == "cuda":
            if not torch.cuda.is_available():
                raise Failure(Fault.UNSUPPORTED, f"PyTorch {torch.__version__} sees no GPU")
            self.description += f", on {torch.cuda.get_device_name(self.device)}"
            self.architecture = architecture_of(self.device)
            torch.ones(1, device=device).item()  # the context starts outside any case's time, and shows that it works
        elif not self.is_on_host:
            self.description += f", on {self.device}"

    def reduced_precision(self) -> dict[str, dict[str, Any]]:
        if self.device.type != "cuda":
            return {}
        products = torch.backends.cuda.matmul
        has_tf32 = os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
        allowed = {
            ("conv2d", "float32", "tf32"): has_tf32 and torch.backends.cudnn.allow_tf32,
            ("matmul", "float32", "tf32"): has_tf32 and products.allow_tf32,
            ("attention", "float32", "tf32"): has_tf32 and products.allow_tf32,
            ("matmul", "float16", "float16"): getattr(products, "allow_fp16_accumulation", False),  # from PyTorch 2.7
        }
        reduced: dict[str, dict[str, Any]] = {}
        for op, dtype, compute in filter(allowed.get, allowed):
            reduced.setdefault(op, {"compute": {}})["compute"][dtype] = compute
        if products.allow_fp16_reduced_precision_reduction or products.allow_bf16_reduced_precision_reduction:
            reduced.setdefault("matmul", {})["partial_sums"] = PARTIAL_SUMS_OF_CUBLAS
        return reduced

    def full_precision(self) -> contextlib.AbstractContextManager[Any]:
        return full_precision()

    def as_kernel(self) -> contextlib.AbstractContextManager[Any]:
        return forbidding_eager_fallback()

    def begin(self, graph: Graph) -> None:
        if not self.is_guest:
            torch.set_grad_enabled(True)

    def reseed(self, seed: int) -> None:
        seed_generators(self.device, seed)

    def poison_free_memory(self) -> None:
        poison_cached_blocks(self.device)

    def wrap(self, buffer: GuardedBuffer) -> torch.Tensor:
        if (dtype := name_of(buffer.dtype)) == FLOAT4:
            return packed_tensor(buffer.view).to(self.device)
        if not hasattr(torch, dtype):
            raise Failure(Fault.UNSUPPORTED, f"PyTorch {torch.__version__} has no {dtype}")
        if buffer.like is None:
            return tensor_in(buffer, self.device)
        with inference_mode_of(buffer.like):
            return tensor_in(buffer, buffer.like.device)

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def type_of(self, tensor: torch.Tensor) -> TensorType:
        dtype, shape = dtype_of(tensor), tuple(tensor.shape)
        return TensorType(FLOAT4, unpacked_shape(shape)) if dtype == PACKED_FLOAT4 else TensorType(dtype, shape)

    def to_numpy(self, tensor: torch.Tensor) -> np.ndarray:
        if tensor.layout != torch.strided:
            tensor = tensor.detach().to_dense()
        if (dtype := dtype_of(tensor)) == PACKED_FLOAT4:
            return unpacked_codes(tensor.detach())
        if dtype in OUTSIDE_NUMPY:
            bits = tensor.detach().resolve_neg().clone().view(torch.int16 if tensor.element_size() == 2 else torch.int8)
            return bits.numpy(force=True).view(numpy_dtype(dtype))
        return tensor.numpy(force=True)

    def finish(self) -> None:
        if not self.is_on_host:
            synchronize(self.device)

    def beside(self, tensor: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        return tensor.to(other.device)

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
        with refusing_first_order(nodes), without_autocast(self.device):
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
