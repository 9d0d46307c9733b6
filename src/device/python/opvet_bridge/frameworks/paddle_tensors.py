import re
from typing import Any

import numpy as np
import paddle

from ..graph import Graph
from ..guards import GuardedBuffer
from ..tensors import TensorType, name_of, numpy_dtype
from .base import PYTHON, Tape


class Tensors(Tape):
    lacks = ("is not registered", "doesn't have any grad op", "(Unimplemented)")
    lacks_dtype = (") of kernel `",)
    lacks_memory = ("ResourceExhausted",)

    def __init__(self, device: str, is_guest: bool) -> None:
        paddle.set_device(device)
        self.description = f"Paddle {paddle.__version__}, {PYTHON}"

    def plain_reason(self, reason: str) -> str:
        if missing := re.search(r"(\w+)\) of kernel `(\w+)`", reason):
            return f"Paddle has no {missing[2]} for {missing[1]} on the CPU"
        if missing := re.search(r"The kernel `(\w+)` is not", reason):
            return f"Paddle has no {missing[1]} on the CPU"
        if missing := re.search(r"The Op (\w+) doesn't have any grad op", reason):
            return f"Paddle cannot differentiate {missing[1]}"
        return reason

    def begin(self, graph: Graph) -> None:
        paddle.set_grad_enabled(True)

    def reseed(self, seed: int) -> None:
        paddle.seed(seed + 1)  # to Paddle's kernels, 0 means no seed

    def wrap(self, buffer: GuardedBuffer) -> paddle.Tensor:
        dtype = name_of(buffer.dtype)
        if 0 in buffer.shape:
            return paddle.empty(buffer.shape, dtype)
        strides, offset, extent, _ = buffer.placement
        # NumPy's DLPack has no bfloat16.
        entries = np.frombuffer(buffer.memory, np.int16 if dtype == "bfloat16" else dtype, extent, buffer.start)
        flat = paddle.from_dlpack(entries)
        flat = flat.view(dtype) if dtype == "bfloat16" else flat
        return flat.as_strided(buffer.shape, strides, offset * entries.itemsize).detach()

    def owns(self, value: Any) -> bool:
        return isinstance(value, paddle.Tensor)

    def type_of(self, tensor: paddle.Tensor) -> TensorType:
        return TensorType(str(tensor.dtype).removeprefix("paddle."), tuple(tensor.shape))

    def to_numpy(self, tensor: paddle.Tensor) -> np.ndarray:
        return tensor.numpy().view(numpy_dtype(self.type_of(tensor).dtype))  # bfloat16 comes as uint16

    def track(self, tensor: paddle.Tensor) -> paddle.Tensor:
        tensor.stop_gradient = False
        return tensor

    def is_tracked(self, tensor: paddle.Tensor) -> bool:
        return not tensor.stop_gradient

    def convert(self, tensor: paddle.Tensor, kind: TensorType) -> paddle.Tensor:
        return tensor.astype(kind.dtype).reshape(kind.shape)

    def zeros_like(self, tensor: paddle.Tensor) -> paddle.Tensor:
        return paddle.zeros_like(tensor)

    def backward(self, values: list[Any], cotangents: list[Any], wrt: list[Any], again: bool) -> list[Any]:
        # Every gradient but zero depends on a cotangent. One that autograd has lost was computed outside it.
        is_watched = again and any("PyLayer" in value.grad_fn.name() for value in values if value.grad_fn)
        if is_watched:
            cotangents = [one if self.is_tracked(one) else self.track(one.clone()).clone() for one in cotangents]
        gradients = paddle.grad(values, wrt, cotangents, create_graph=again, allow_unused=True)
        found = [one for one in gradients if one is not None and (one != 0).any()] if is_watched else []
        if found and all(
            one is None for one in paddle.grad(found, cotangents + wrt, retain_graph=True, allow_unused=True)
        ):
            raise NotImplementedError("its backward runs outside autograd, so it has no derivative of its own")
        return gradients
