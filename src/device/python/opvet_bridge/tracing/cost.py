"""The cost of a PyTorch reference, which is about the size of its trace."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..cost import ENTRIES_PER_STEP, Meter
from ..failure import Failure
from ..frameworks.torch_devices import has_strided_views
from .torch_builder import FLOAT_TYPES
from .trace import plain_kernels
from .tracer import tensors_in

# The oracle does about so many multiply-adds in the time of one entry.
PRODUCTS_PER_ENTRY = 32
# The limits of cost leave room for a backward that is up to so many times its forward.
BACKWARD_PER_FORWARD = 4


def can_have_gradient(tensor: Any) -> bool:
    return tensor is not None and tensor.dtype in FLOAT_TYPES and not tensor.is_inference()


def entries_in_memory_of(tensor: torch.Tensor) -> int:
    has_memory = tensor.layout == torch.strided and has_strided_views(tensor.device)
    return tensor.untyped_storage().nbytes() // tensor.element_size() if has_memory else tensor.numel()


def products_of_convolution(x: Any, weight: Any, _: Any, strides: Any, paddings: Any, *rest: Any) -> int:
    """About, since it leaves dilation and transposing aside."""
    axes = zip(x.shape[2:], weight.shape[2:], itertools.cycle(strides), itertools.cycle(paddings))
    places = math.prod(
        max(length + 2 * padding - window, 0) // max(stride, 1) + 1 for length, window, stride, padding in axes
    )
    return len(x) * places * weight.numel()


class CountingMode(TorchDispatchMode):
    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if op.overloadpacket.__name__ == "convolution":  # it may take minutes, so it counts before it runs
            self.meter.add(products_of_convolution(*arguments) // PRODUCTS_PER_ENTRY)
        result = op(*arguments, **(options or {}))
        entries = sum(tensor.numel() for tensor in tensors_in(result))
        if op.overloadpacket.__name__ in ("mm", "bmm", "addmm", "baddbmm"):
            entries += entries * arguments[-1].shape[-2] // PRODUCTS_PER_ENTRY
        # The gradient of a view has the size of the whole tensor, and so has a write into one.
        if op.is_view or op._schema.is_mutable:
            entries += sum(map(entries_in_memory_of, tensors_in(result))) // 4
        self.meter.add(ENTRIES_PER_STEP + entries)
        return result


def meter_backward(results: list[Any], leaves: list[Any], meter: Meter) -> None:
    """It counts only where it is far larger than its forward, as that of a least-squares solve is."""
    backward = Meter(meter.limit * BACKWARD_PER_FORWARD)
    cotangents = list(map(torch.ones_like, results))
    try:
        with contextlib.suppress(RuntimeError), CountingMode(backward):  # a reference needs no gradient of its own
            torch.autograd.grad(results, leaves, cotangents, allow_unused=True)
    finally:
        meter.spent = max(meter.spent, math.ceil(backward.spent / BACKWARD_PER_FORWARD))


def meter_torch_call(call: Callable[[], Any], meter: Meter) -> Any:
    with plain_kernels(is_on_cpu=False), CountingMode(meter):  # so that attention shows its scores
        return call()


def meter_with_backward(call: Callable[[list[Any]], list[Any]], inputs: list[Any], meter: Meter) -> None:
    leaves = {id(one): one.detach().requires_grad_() for one in inputs if can_have_gradient(one)}
    # The copies are no leaves, so the reference may overwrite them.
    tracked = [leaves[id(one)].clone() if id(one) in leaves else one for one in inputs]
    try:
        results = [one for one in tensors_in(meter_torch_call(lambda: call(tracked), meter)) if one.requires_grad]
    except Failure:  # autograd may be all that it refuses
        meter.spent, results = 0, []
        meter_torch_call(lambda: call(inputs), meter)
    if results and leaves:
        meter_backward(results, list(leaves.values()), meter)
