"""Where the entries of the caller's arrays lie, so that a kernel gets copies that lie alike, and share memory alike."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from opvet_bridge.tensors import Placement, packed

from .arrays import dtype_of, framework_of

# A larger offset keeps only its remainder by this many entries, beyond as many, so that a small view costs little.
MOST_KEPT_OFFSET = 1 << 12


class View(NamedTuple):
    """Its offset and strides are in entries."""

    memory: Any  # the same for views of one allocation
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    @property
    def low(self) -> int:
        return self.offset + sum((size - 1) * min(stride, 0) for size, stride in zip(self.shape, self.strides))

    @property
    def end(self) -> int:
        return self.offset + sum((size - 1) * max(stride, 0) for size, stride in zip(self.shape, self.strides)) + 1


def view_of(array: Any) -> View | None:
    """None where it has no memory that shows."""
    shape = tuple(array.shape)
    if framework_of(array) == "jax" or 0 in shape:
        return None
    size = array.dtype.itemsize
    if framework_of(array) == "torch":
        from opvet_bridge.frameworks.torch_devices import has_strided_views  # it imports PyTorch

        if not has_strided_views(array.device):
            return None
        storage = array.untyped_storage()
        return View(
            (array.device, storage.data_ptr() or storage._cdata), array.storage_offset(), shape, array.stride(), size
        )
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    strides = tuple(stride // size for stride in array.strides)
    return View(id(root), (array.ctypes.data - root.ctypes.data) // size, shape, strides, size)


def identity_of(array: Any) -> Any:
    """The same for arguments that are one tensor. Two that each require a gradient get one each."""
    view = None if getattr(array, "requires_grad", False) else view_of(array)
    return (view, dtype_of(array), type(array)) if view else id(array)


def touching(views: Mapping[str, View]) -> Iterator[list[str]]:
    """Groups of views of one allocation, with no room between their spans."""
    group: list[str] = []
    for name in sorted(views, key=lambda name: views[name].low):
        if group and views[name].low > max(views[other].end for other in group):
            yield group
            group = []
        group.append(name)
    yield group


def placements_of(arrays: Mapping[str, Any]) -> dict[str, Placement]:
    """Of those that are not packed, aligned and alone."""
    by_memory: dict[Any, dict[str, View]] = {}
    for name, array in arrays.items():
        if view := view_of(array):
            by_memory.setdefault((view.memory, dtype_of(array)), {})[name] = view
    placements = {}
    groups = ({name: views[name] for name in group} for views in by_memory.values() for group in touching(views))
    for number, group in enumerate(groups, 1):
        low, end = min(view.low for view in group.values()), max(view.end for view in group.values())
        kept = low if 0 <= low < MOST_KEPT_OFFSET else MOST_KEPT_OFFSET + low % MOST_KEPT_OFFSET
        for name, view in group.items():
            placement = Placement(view.strides, view.offset - low + kept, end - low + kept, number * (len(group) > 1))
            if placement != packed(view.shape):
                placements[name] = placement
    return placements


def overlap(a: View, b: View) -> bool:
    low, end = min(view.low * view.itemsize for view in (a, b)), max(view.end * view.itemsize for view in (a, b))
    addresses = np.empty(end - low, np.uint8)  # never touched
    entries = [
        np.ndarray(
            one.shape,
            f"u{one.itemsize}",
            addresses,
            one.offset * one.itemsize - low,
            [one.itemsize * stride for stride in one.strides],
        )
        for one in (a, b)
    ]
    return np.shares_memory(entries[0], entries[1])


def overlapping_pairs(arrays: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Those that have an entry in common."""
    views = {name: view for name, array in arrays.items() if (view := view_of(array))}
    for (first, a), (second, b) in itertools.permutations(views.items(), 2):
        spans_meet = a.low * a.itemsize < b.end * b.itemsize and b.low * b.itemsize < a.end * a.itemsize
        if a.memory == b.memory and spans_meet and overlap(a, b):
            yield first, second
