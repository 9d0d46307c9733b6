"""Memory for large tensors, where page faults and fills take longer than the copies themselves.

Their copies and scans take several threads, none of which outlives its call.
"""

import contextlib
import ctypes
import mmap
import os
import threading
from collections.abc import Callable

import numpy as np

LEAST_BYTES = 16 << 20
BYTES_AT_ONCE = 2 << 20  # one huge page, so that no two threads wait for the same fault
MOST_THREADS = 8  # so many use up the memory's bandwidth

compare_bytes = ctypes.CDLL(None).memcmp
compare_bytes.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


def large_block(size: int) -> mmap.mmap:
    block = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(OSError):  # a system without huge pages
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def words_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(f"u{array.itemsize}")


def holds_for_each_piece(holds: Callable[..., bool], *arrays: np.ndarray) -> bool:
    """Of packed arrays of one size. `holds` gets the same piece of each."""
    words = list(map(words_of, arrays))
    if arrays[0].nbytes < LEAST_BYTES:
        return holds(*words)
    step = BYTES_AT_ONCE // arrays[0].itemsize
    starts = range(0, arrays[0].size, step)
    waiting, answers = iter(starts), []

    def answer() -> None:
        for start in waiting:
            answers.append(holds(*(one[start : start + step] for one in words)))

    helpers = [threading.Thread(target=answer) for _ in range(min(len(os.sched_getaffinity(0)), MOST_THREADS) - 1)]
    with contextlib.suppress(RuntimeError):  # the system has no more threads
        for helper in helpers:
            helper.start()
    answer()
    for helper in filter(threading.Thread.is_alive, helpers):
        helper.join()
    if len(answers) < len(starts):  # nothing else ends a helper early
        raise MemoryError
    return all(answers)


def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """Of two arrays of one shape."""

    def copy(to: np.ndarray, words: np.ndarray) -> bool:
        to[...] = words
        return True

    is_plain = source.nbytes >= LEAST_BYTES and target.dtype == source.dtype
    if is_plain and target.flags.c_contiguous and source.flags.c_contiguous:
        holds_for_each_piece(copy, target, source)
    else:
        target[...] = source


def packed_copy(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.nbytes < LEAST_BYTES:
        return np.array(array, dtype, order="C")
    copy = np.ndarray(array.shape, dtype, large_block(array.nbytes))
    copy_into(copy, array)
    return copy


def have_same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    """Of two packed arrays of one size."""
    return holds_for_each_piece(lambda x, y: compare_bytes(x.ctypes.data, y.ctypes.data, x.nbytes) == 0, a, b)


def has_word(array: np.ndarray, word: int) -> bool:
    """Of a packed array."""
    return not holds_for_each_piece(lambda words: not np.count_nonzero(words == word), array)
