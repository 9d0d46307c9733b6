"""One call of a watched step, and its tensors."""

import ctypes
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from opvet_bridge.arrays import dtype_of
from opvet_bridge.frameworks.torch_devices import has_strided_views
from opvet_bridge.tracing.memory import in_memory
from opvet_bridge.tracing.torch_builder import FLOAT_TYPES
from opvet_bridge.tracing.tracer import honouring_lazy_signs, mapped


def is_plain(tensor: torch.Tensor) -> bool:
    """It has entries of its own, at strides."""
    has_own_dispatch = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    is_special = (
        tensor.is_nested or tensor.is_quantized or tensor.is_meta or tensor._is_zerotensor() or has_own_dispatch
    )
    return tensor.layout == torch.strided and not is_special


def extent_of(tensor: torch.Tensor) -> int:
    """From its first entry in memory to its last."""
    if not is_plain(tensor) or tensor.is_contiguous():
        return tensor.numel()
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """With its strides, and without its history."""
    tensor = tensor.detach()
    if not is_plain(tensor) or tensor.numel() == 0 or tensor.is_conj() or not has_strided_views(tensor.device):
        return tensor.clone()
    memory = tensor.as_strided([extent_of(tensor)], [1])
    if tensor.is_cpu and torch._C._has_storage(tensor) and not tensor.is_neg():
        copy = torch.empty_like(memory)  # `clone` would wait for threads that share their cores with the judge
        ctypes.memmove(copy.data_ptr(), memory.data_ptr(), memory.nbytes)
    else:
        copy = memory.clone()
    return copy.as_strided(tensor.shape, tensor.stride())


def packed_copy(tensor: torch.Tensor, device: torch.device | None = None) -> torch.Tensor:
    with honouring_lazy_signs():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=device or tensor.device).copy_(tensor.detach())


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """As opvet reads it: real and packed. It is a copy only where it must be."""
    is_ready = tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())
    return in_memory(tensor.detach() if is_ready else packed_copy(tensor, torch.device("cpu")))


def is_transposed_matrix(tensor: torch.Tensor) -> bool:
    return tensor.dtype in FLOAT_TYPES and tensor.ndim == 2 and tensor.stride() == (1, len(tensor))


def leaves_of(item: Any) -> Iterator[Any]:
    if isinstance(item, (list, tuple, dict)):
        for part in item.values() if isinstance(item, dict) else item:
            yield from leaves_of(part)
    else:
        yield item


def outline_of(item: Any, with_floats: bool) -> Hashable:
    if isinstance(item, torch.Tensor):
        return (item.dtype, item.device, *((item.shape, item.stride()) if is_plain(item) else ()))
    if isinstance(item, (list, tuple, dict)):
        return tuple(outline_of(part, with_floats) for part in (item.items() if isinstance(item, dict) else item))
    return repr(item) if with_floats or not isinstance(item, float) else float


def text_of(item: Any) -> str:
    if isinstance(item, (list, tuple)):
        return f"[{', '.join(map(text_of, item))}]"
    if not isinstance(item, torch.Tensor):
        return repr(item)
    strides = "" if not is_plain(item) or item.is_contiguous() else f" with strides {list(item.stride())}"
    return f"{dtype_of(item)} {list(item.shape)}{strides}"


@dataclass
class Call:
    op: str  # as "aten.gelu.default"
    formula: Callable[..., Any]  # what it is held to. For an ATen op, that is the op as the tracer knows it
    args: tuple[Any, ...]  # as they were before the call
    kwargs: dict[str, Any]
    written: list[int] = field(default_factory=list)  # places among its tensors
    returned: Any = None
    updated: list[torch.Tensor] = field(default_factory=list)  # the written tensors, after the call
    promised: dict[str, Any] | None = None  # by PyTorch's settings, at the time of the call
    number: int = 0  # among the calls of the watch
    tensors: list[torch.Tensor] = field(init=False)  # of the arguments

    def __post_init__(self) -> None:
        self.tensors = []
        mapped((self.args, self.kwargs), self.tensors.append)

    @property
    def results(self) -> list[Any]:
        return results_of(self.returned, self.updated)

    @property
    def is_aten(self) -> bool:
        return isinstance(self.formula, torch._ops.OpOverload)

    def keep_inputs(self, places: list[int] | None = None) -> None:
        """Before the call. It copies the tensors at these places, or all."""
        self.updated = [self.tensors[place] for place in self.written]
        if copies := {id(one): copy_of(one) for one in (self.tensors if places is None else self.updated)}:
            self.args, self.kwargs, self.tensors = mapped(
                (self.args, self.kwargs, self.tensors), lambda one: copies.get(id(one), one)
            )

    def all_tensors(self) -> dict[int, torch.Tensor]:
        """By their ids."""
        return {id(one): one for one in self.tensors + self.results if isinstance(one, torch.Tensor)}

    def apart_from_model(self) -> "Call":
        """After the call. The model may then overwrite its tensors."""
        copies = {key: copy_of(one) for key, one in self.all_tensors().items()}
        args, kwargs, results = mapped((self.args, self.kwargs, self.results), lambda one: copies[id(one)])
        count = len(results) - len(self.updated)
        return replace(self, args=args, kwargs=kwargs, returned=results[:count], updated=results[count:])

    def outline(self, with_floats: bool) -> Hashable:
        """A rate or a scale does not make a call distinct, but it is part of its trace."""
        return self.op, outline_of((self.args, self.kwargs), with_floats)

    def arguments_text(self) -> str:
        return ", ".join([*map(text_of, self.args), *(f"{key}={text_of(item)}" for key, item in self.kwargs.items())])


def results_of(returned: Any, updated: list[torch.Tensor]) -> list[Any]:
    """Each once. Those that are no tensors keep their places."""
    given = () if returned is None else leaves_of(returned)
    return [*(one for one in given if not any(one is other for other in updated)), *updated]
