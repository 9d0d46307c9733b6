"""An input between two guard bands, as device/worker/guarded_buffer.hpp has it for C plugins."""

import contextlib
import ctypes
import mmap
import os
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from .failure import Failure, Fault, Guard
from .large_blocks import LEAST_BYTES, copy_into, has_word, have_same_bits, large_block
from .tensors import DTYPES, Placement, Tensor, name_of, packed

BAND_BYTES = 4096
ALIGNMENT = 64
LIBC = ctypes.CDLL(None)
M_PERTURB = -6  # of glibc's mallopt
USERS_PERTURB = int(os.environ.get("MALLOC_PERTURB_") or 0)
PAST_INT32 = 1 << 31
MAP_NORESERVE = 0x4000
# A larger packed input is compared with the array itself, which takes more steps and saves a copy.
MOST_BYTES_OF_SNAPSHOT = 1 << 17
FRESH_BYTE = 0x7F  # a NaN in float16, and near the largest number in the other floats


def is_far_apart(placement: Placement, entries: int) -> bool:
    return placement.extent >= PAST_INT32 > entries


def entries_text(count: int) -> str:
    return f"{count} {'entry' if count == 1 else 'entries'}"


@contextlib.contextmanager
def poisoning_fresh_memory() -> Iterator[None]:
    """Kernels allocate their own outputs. Left alone, what `empty` returns is often zeros, which may even be right."""
    LIBC.mallopt(M_PERTURB, FRESH_BYTE ^ 0xFF)
    try:
        yield
    finally:
        LIBC.mallopt(M_PERTURB, USERS_PERTURB)


def check_written(kernel: str, name: str, result: np.ndarray) -> None:
    """Of a packed result. In bfloat16, int16 and the dtypes of one byte, the poison is a value like any other."""
    if result.itemsize == 1 or name_of(result.dtype) in ("bfloat16", "int16"):
        return
    poison = int.from_bytes(bytes([FRESH_BYTE]) * result.itemsize, "little")
    if has_word(result, poison):
        unwritten = result.view(f"u{result.itemsize}") == poison
        raise Failure(Guard.UNWRITTEN, f"{kernel} left part of {name} unwritten: {count_and_first(unwritten)}")


def count_and_first(marked: np.ndarray) -> str:
    first = [int(place) for place in np.unravel_index(marked.argmax(), marked.shape)]
    return f"{marked.sum()} of {entries_text(marked.size)}, the first at {first}"


class GuardedBuffer:
    def __init__(self, tensor: Tensor, may_change: bool = False, first: "GuardedBuffer | None" = None) -> None:
        """`first` is an earlier input whose memory it shares."""
        array = tensor.array
        self.like = tensor.like
        self.first = first
        self.neighbours: list[GuardedBuffer] = []  # the other inputs in its memory
        self.placement = tensor.placement or packed(array.shape)
        # Entries that share an address cannot be overwritten one by one.
        if may_change and 0 in self.placement.strides and not self.placement.block:
            self.placement = packed(array.shape)
        self.may_change = may_change
        self.shape, self.dtype = array.shape, array.dtype
        self.extent_bytes = self.placement.extent * array.itemsize
        self.array = array
        self.words = (self.extent_bytes + 2 * BAND_BYTES + ALIGNMENT) // 8 + 1
        self.word = DTYPES[name_of(array.dtype)].guard_bytes
        is_own_witness = array.nbytes > MOST_BYTES_OF_SNAPSHOT and array.flags.c_contiguous and self.is_packed
        is_large = is_own_witness and array.nbytes >= LEAST_BYTES
        self.memory: Any = (
            first.memory if first else large_block(8 * self.words) if is_large else bytearray(self.word) * self.words
        )
        self.start = BAND_BYTES + -ctypes.addressof(ctypes.c_char.from_buffer(self.memory)) % ALIGNMENT
        if is_large:
            self.memory[: self.start], self.memory[self.start + self.extent_bytes :] = self.bands()
        self.view = self.entries_in(self.memory, array.dtype)
        copy_into(self.view, array)
        self.before = None if is_own_witness else bytes(self.memory)
        self.fetch: Callable[[], Any] | None = None  # refreshes `memory`, where the kernel works on a copy of it
        self.flat: Any = None  # the framework's own tensor of that memory
        for other in [first, *first.neighbours] if first else []:
            other.before = self.before
            other.neighbours.append(self)
            self.neighbours.append(other)

    @property
    def is_packed(self) -> bool:
        """And alone in its memory."""
        return self.placement == packed(self.shape)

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
        for other in self.neighbours:
            if other.may_change:
                other.entries_in(changes, bits)[...] = 0
        changed = self.entries_in(changes, bits) != 0
        for one in (self, *self.neighbours):
            one.entries_in(changes, bits)[...] = 0
        if changes.any():
            raise Failure(Guard.STRAY_WRITE, f"{kernel} {self.describe_strays(np.flatnonzero(changes), name)}")
        if changed.any() and not self.may_change:
            raise Failure(
                Guard.CHANGED_INPUT,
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


class FarBuffer(GuardedBuffer):
    """Its memory is addresses that are mostly never touched, so it has no bands.

    As many lie before it, where a kernel whose 32-bit offsets wrap then reads zeros, and does not crash.
    """

    def __init__(self, tensor: Tensor, may_change: bool, placement: Placement) -> None:
        super().__init__(tensor._replace(placement=None), may_change)
        if str(getattr(tensor.like, "device", "cpu")) != "cpu":
            raise Failure(Fault.BEYOND_OPVET, "offsets past 2^31 are tried only on the host")
        self.placement, self.start = placement, PAST_INT32 * self.dtype.itemsize
        try:
            size = self.start + placement.extent * self.dtype.itemsize + BAND_BYTES
            self.memory = mmap.mmap(-1, size, mmap.MAP_SHARED | MAP_NORESERVE)
        except OSError:
            raise Failure(Fault.BEYOND_OPVET, "this process has no addresses for offsets past 2^31") from None
        self.view = self.entries_in(self.memory, self.dtype)
        self.view[...] = self.array

    def check(self, kernel: str, name: str) -> None:
        if not self.may_change and self.view.tobytes() != self.array.tobytes():
            raise Failure(Guard.CHANGED_INPUT, f"{kernel} changed its input {name}")


def buffer_for(tensor: Tensor, may_change: bool, first: GuardedBuffer | None = None) -> GuardedBuffer:
    if tensor.placement and is_far_apart(tensor.placement, tensor.array.size):
        return FarBuffer(tensor, may_change, tensor.placement)
    return GuardedBuffer(tensor, may_change, first)


def guarded(tensors: Sequence[Tensor | None], changing: Container[int] = ()) -> list[Any]:
    """A GuardedBuffer for each tensor that is there. `changing` has the places of those that a kernel may overwrite."""
    firsts: dict[int, GuardedBuffer] = {}
    buffers: list[GuardedBuffer | None] = []
    for place, tensor in enumerate(tensors):
        block = tensor.placement.block if tensor and tensor.placement else 0
        buffer = buffer_for(tensor, place in changing, firsts.get(block)) if tensor else None
        if buffer and block:
            firsts.setdefault(block, buffer)
        buffers.append(buffer)
    return buffers
