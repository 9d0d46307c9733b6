"""An input between two guard bands, as device/worker/guarded_buffer.hpp has it for C plugins."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from .failure import Failure, Fault
from .large_blocks import LEAST_BYTES, have_same_bits, large_block
from .tensors import DTYPES, Placement, Tensor, name_of, packed

BAND_BYTES = 4096
ALIGNMENT = 64
M_PERTURB = -6  # of glibc's mallopt
FRESH_BYTE = 0x7F  # a NaN in float16, and near the largest number in the other floats


def entries_text(count: int) -> str:
    return f"{count} {'entry' if count == 1 else 'entries'}"


def poison_fresh_memory() -> None:
    """Kernels allocate their own outputs. Left alone, what `empty` returns is often zeros, which may even be right."""
    ctypes.CDLL(None).mallopt(M_PERTURB, FRESH_BYTE ^ 0xFF)


def check_written(kernel: str, name: str, result: np.ndarray) -> None:
    """Of a packed result. In bfloat16, int16 and the dtypes of one byte, the poison is a value like any other."""
    if result.itemsize == 1 or name_of(result.dtype) in ("bfloat16", "int16"):
        return
    poison = int.from_bytes(bytes([FRESH_BYTE]) * result.itemsize, "little")
    unwritten = result.view(f"u{result.itemsize}") == poison
    if np.count_nonzero(unwritten):
        raise Failure(Fault.GUARD, f"{kernel} left part of {name} unwritten: {count_and_first(unwritten)}")


def count_and_first(marked: np.ndarray) -> str:
    first = [int(place) for place in np.unravel_index(marked.argmax(), marked.shape)]
    return f"{marked.sum()} of {entries_text(marked.size)}, the first at {first}"


class GuardedBuffer:
    def __init__(self, tensor: Tensor, may_change: bool = False) -> None:
        array = tensor.array
        self.placement = tensor.placement or packed(array.shape)
        if may_change and 0 in self.placement.strides:  # entries that share an address cannot be overwritten one by one
            self.placement = packed(array.shape)
        self.may_change = may_change
        self.shape, self.dtype = array.shape, array.dtype
        self.extent_bytes = self.placement.extent * array.itemsize
        self.array = array
        self.words = (self.extent_bytes + 2 * BAND_BYTES + ALIGNMENT) // 8 + 1
        self.word = DTYPES[name_of(array.dtype)].guard_bytes
        # A large packed input is compared with the array itself, which saves a copy.
        is_large = array.nbytes >= LEAST_BYTES and array.flags.c_contiguous and self.placement == packed(array.shape)
        self.memory: Any = large_block(8 * self.words) if is_large else bytearray(self.word) * self.words
        self.start = BAND_BYTES + -ctypes.addressof(ctypes.c_char.from_buffer(self.memory)) % ALIGNMENT
        if is_large:
            self.memory[: self.start], self.memory[self.start + self.extent_bytes :] = self.bands()
        self.view = self.entries_in(self.memory, array.dtype)
        self.view[...] = array
        self.before = None if is_large else bytes(self.memory)
        self.fetch: Callable[[], None] | None = None  # refreshes `memory`, where the kernel works on a copy of it

    def entries_in(self, memory: Any, dtype: np.dtype) -> np.ndarray:
        size = dtype.itemsize
        strides = [stride * size for stride in self.placement.strides]
        return np.ndarray(self.shape, dtype, memory, self.start + self.placement.offset * size, strides)

    def bands(self) -> tuple[bytes, bytes]:
        """What lies before and after the entries of a packed input."""
        pattern = self.word * (2 * BAND_BYTES // 8)
        return pattern[: self.start], pattern[-(8 * self.words - self.start - self.extent_bytes) :]

    def is_intact(self) -> bool:
        if self.before is not None:
            return self.memory == self.before
        has_bands = (self.memory[: self.start], self.memory[self.start + self.extent_bytes :]) == self.bands()
        return has_bands and (self.may_change or have_same_bits(self.view, self.array))

    def check(self, kernel: str, name: str) -> None:
        """Raises a guard's failure where the kernel wrote what it may not."""
        if self.fetch:
            self.fetch()
        if self.is_intact():
            return
        before = self.before or self.array.tobytes().join(self.bands())
        bits = np.dtype(f"u{self.dtype.itemsize}")
        changes = np.frombuffer(self.memory, bits) ^ np.frombuffer(before, bits)
        entries = self.entries_in(changes, bits)
        changed = entries != 0
        entries[...] = 0
        if changes.any():
            raise Failure(Fault.GUARD, f"{kernel} {self.describe_strays(np.flatnonzero(changes), name)}")
        if not self.may_change:
            raise Failure(
                Fault.GUARD,
                f"{kernel} changed its input {name}: {count_and_first(changed)}; "
                "if that is by design, declare it in MUTATES",
            )

    def describe_strays(self, positions: np.ndarray, name: str) -> str:
        offset = positions[0] - self.start // self.dtype.itemsize - self.placement.offset
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.placement.strides))
        where = "before the start" if offset < 0 else "past the end" if offset > last else "in a gap"
        return (
            f"wrote out of bounds: {entries_text(len(positions))} outside {name} {list(self.shape)}, "
            f"the first {where}, at offset {offset}"
        )


def placed_as_given(array: np.ndarray, placement: Placement | None) -> Tensor:
    """Entries may share an address there, so it stays packed where those have different values."""
    tensor = Tensor(array, placement)
    return tensor if GuardedBuffer(tensor).view.tobytes() == array.tobytes() else Tensor(array)
