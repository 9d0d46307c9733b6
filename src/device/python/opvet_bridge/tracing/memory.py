"""What each storage of the traced call holds. A view is read, and a write is made, by its strides, so no view op and no
op in place needs a rule of its own."""

from dataclasses import dataclass, field

import torch

from ..arrays import Form
from ..building.bits import reinterpreted
from ..building.complex_numbers import conjugate
from ..building.values import Builder, Untraceable, Value
from .views import Patches, View


@dataclass
class Contents:
    tensor: torch.Tensor  # keeps the storage alive, so that no other takes its address
    whole: Value | None = None  # of `view`, which has each entry of the storage once
    view: View | None = None
    is_known: bool = True  # its real entries are exact, and depend on no float input
    missing: str = ""  # why the trace lacks it
    read: dict[View, Value] = field(default_factory=dict)
    patches: Patches | None = None  # in place of `whole`, until a read needs that
    flat: dict[torch.dtype, Value] = field(default_factory=dict)  # `whole` in the order of memory, read as each dtype


def address_of(tensor: torch.Tensor) -> int:
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise Untraceable("it uses a sparse, nested or quantised tensor")
    return tensor.untyped_storage()._cdata


def entries_in_storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def in_memory(tensor: torch.Tensor) -> torch.Tensor:
    """The reals or the bytes that a view has, before its lazy conjugation and negation."""
    if not (tensor.is_complex() or tensor.is_neg() or tensor.element_size() == 1):
        return tensor
    plain = tensor._neg_view() if tensor.is_neg() else tensor
    return Form.of(plain).input_for(plain).detach()


def with_signs_of(tensor: torch.Tensor, value: Value) -> Value:
    value = conjugate(value) if tensor.is_conj() else value
    return -value if tensor.is_neg() else value


class Memory:
    """It holds a complex tensor as its pairs, and one of packed codes as its bytes."""

    def __init__(self, graph: Builder) -> None:
        self.graph = graph
        self.storages: dict[int, Contents] = {}

    def is_known(self, tensor: torch.Tensor) -> bool:
        contents = self.storages.get(address_of(tensor))
        return contents is None or contents.is_known

    def add_input(self, tensor: torch.Tensor) -> None:
        # Integers are exact, so all that follows from them alone is worked out at once.
        self.write_plain(tensor, self.graph.add_input(tensor))
        self.storages[address_of(tensor)].is_known = not tensor.is_floating_point()

    def forget(self, tensor: torch.Tensor, missing: str = "") -> None:
        """From now on, its real entries count; or with a reason, nothing does."""
        self.storages[address_of(tensor)] = Contents(tensor, is_known=not missing, missing=missing)

    def read(self, tensor: torch.Tensor) -> Value:
        plain = in_memory(tensor)
        value = self.read_plain(plain)
        return value if plain is tensor else with_signs_of(tensor, value)

    def read_plain(self, tensor: torch.Tensor) -> Value:
        address, view = address_of(tensor), View.of(tensor)
        contents = self.storages.get(address) or self.storages.setdefault(address, Contents(tensor))
        return contents.read.get(view) or contents.read.setdefault(view, self.value_of(contents, tensor, view))

    def value_of(self, contents: Contents, tensor: torch.Tensor, view: View) -> Value:
        if contents.missing:
            raise Untraceable(contents.missing)
        if contents.is_known and (contents.view is None or contents.view.dtype != view.dtype):
            return self.constant(tensor)
        assert contents.view
        if contents.patches:
            if view.dtype == contents.view.dtype and (part := contents.patches.read(view)):
                return part
            contents.whole, contents.patches = contents.patches.joined(), None
        assert contents.whole
        if view == contents.view:
            return contents.whole
        if view.dtype not in contents.flat:
            contents.flat[view.dtype] = self.in_order_of_memory(contents.whole, contents.view, view.dtype)
        flat = contents.flat[view.dtype]
        if tensor.numel() == flat.count and view.is_packed_along(list(range(len(view.shape)))):
            return flat.reshape(view.shape)
        return flat.strided(view.shape, view.strides, view.offset)

    def in_order_of_memory(self, whole: Value, view: View, dtype: torch.dtype) -> Value:
        axes = view.axes_in_memory
        flat = whole if view.is_packed_along(sorted(axes)) else whole.permute(axes)
        if dtype == view.dtype:
            return flat
        if flat.dtype != view.dtype or self.graph.working_dtype(dtype) != dtype:
            raise Untraceable("it reads the bits of a float64, and has no float64 input")
        return reinterpreted(flat, dtype)

    def constant(self, tensor: torch.Tensor) -> Value:
        """Without the entries that only repeat others."""
        sizes = [min(size, 1) if stride == 0 else size for size, stride in zip(tensor.shape, tensor.stride())]
        distinct = tensor.detach().as_strided(sizes, tensor.stride())
        if distinct.numel() > 1:
            entries = distinct.reshape(-1).contiguous().view(torch.uint8).reshape(distinct.numel(), -1)
            if bool((entries == entries[0]).all()):
                distinct = distinct.reshape(-1)[0]
        return self.graph.constant(distinct).expand(tensor.shape)

    def write(self, tensor: torch.Tensor, value: Value) -> None:
        """Comes before the real write, since the rest of the storage may be known only by its real entries."""
        plain = in_memory(tensor)
        value = value.to(self.graph.working_dtype(plain.dtype)).expand(plain.shape)
        self.write_plain(plain, value if plain is tensor else with_signs_of(tensor, value))

    def write_plain(self, tensor: torch.Tensor, value: Value) -> None:
        view, count = View.of(tensor), entries_in_storage(tensor)
        if tensor.numel() == count and (tensor.is_contiguous() or view.is_packed_along(view.axes_in_memory)):
            self.storages[address_of(tensor)] = Contents(tensor, value, view, is_known=False)
        elif tensor.numel() > 0:
            flat, old = tensor.as_strided([count], [1], 0), self.storages.get(address_of(tensor))
            patches = old.patches if old and old.view == View.of(flat) else None
            patches = patches or Patches(self.read(flat))
            patches.add(view, value)
            self.storages[address_of(tensor)] = Contents(tensor, view=View.of(flat), is_known=False, patches=patches)
