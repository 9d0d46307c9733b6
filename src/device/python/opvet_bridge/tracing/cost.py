"""The cost of a PyTorch reference, which is about the size of its trace."""

from collections.abc import Callable
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from ..cost import ENTRIES_PER_STEP, Meter
from .trace import plain_kernels
from .tracer import tensors_in

# The oracle does about so many multiply-adds in the time of one entry.
PRODUCTS_PER_ENTRY = 32


class CountingMode(TorchDispatchMode):
    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = op(*arguments, **(options or {}))
        entries = sum(tensor.numel() for tensor in tensors_in(result))
        if op.overloadpacket.__name__ in ("mm", "bmm", "addmm", "baddbmm"):
            entries += entries * arguments[-1].shape[-2] // PRODUCTS_PER_ENTRY
        # The gradient of a view has the size of the whole tensor, and so has a write into one.
        if op.is_view or op._schema.is_mutable:
            entries += (
                sum(tensor.untyped_storage().nbytes() // tensor.element_size() for tensor in tensors_in(result)) // 4
            )
        self.meter.add(ENTRIES_PER_STEP + entries)
        return result


def meter_torch_call(call: Callable[[], Any], meter: Meter) -> None:
    with plain_kernels(is_on_cpu=False), CountingMode(meter):  # so that attention shows its scores
        call()
