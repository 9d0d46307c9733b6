"""Memory for large tensors, where page faults and fills take longer than the copies themselves."""

import contextlib
import mmap

import numpy as np

LEAST_BYTES = 16 << 20
WORDS_AT_ONCE = 1 << 16  # they stay in the cache


def large_block(size: int) -> mmap.mmap:
    block = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(OSError):  # a system without huge pages
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def packed_copy(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.nbytes < LEAST_BYTES:
        return np.array(array, dtype, order="C")
    copy = np.ndarray(array.shape, dtype, large_block(array.nbytes))
    copy[...] = array
    return copy


def have_same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    """Of two packed arrays of one size."""
    first, second = (array.reshape(-1).view(f"u{array.itemsize}") for array in (a, b))
    starts = range(0, first.size, WORDS_AT_ONCE)
    return all(np.array_equal(first[at : at + WORDS_AT_ONCE], second[at : at + WORDS_AT_ONCE]) for at in starts)


def has_word(array: np.ndarray, word: int) -> bool:
    """Of a packed array."""
    words = array.reshape(-1).view(f"u{array.itemsize}")
    return any(np.count_nonzero(words[at : at + WORDS_AT_ONCE] == word) for at in range(0, words.size, WORDS_AT_ONCE))
