"""Holds on to a kernel's results, as its caller would, and sees whether a later call overwrites them."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from opvet_bridge.failure import Failure, Guard
from opvet_bridge.large_blocks import LEAST_BYTES
from opvet_bridge.tensors import raw_bytes

# So a kernel that takes turns among a few buffers shows too. The latest results are held whatever their size.
MOST_HELD_CALLS = 4
MOST_HELD_BYTES = 4 << 20


class Held(NamedTuple):
    subject: str
    name: str
    result: Any
    size: int
    fingerprint: bytes | int


def fingerprint_of(entries: np.ndarray) -> bytes | int:
    """A copy is quicker than a checksum, and too large for a model's logits."""
    return entries.tobytes() if entries.nbytes < LEAST_BYTES else zlib.crc32(raw_bytes(np.ascontiguousarray(entries)))


class EarlierResults:
    def __init__(self, read: Callable[[str, Any], np.ndarray]) -> None:
        self.read = read
        self.calls: list[list[Held]] = []
        self.latest: list[Held] = []

    def add(self, subject: str, name: str, result: Any, entries: np.ndarray) -> None:
        self.latest.append(Held(subject, name, result, entries.nbytes, fingerprint_of(entries)))

    def is_overwritten(self, held: Held) -> bool:
        try:
            return fingerprint_of(self.read(held.subject, held.result)) != held.fingerprint
        except Failure:  # the output of a CUDA graph refuses to be read once a later run has reused it
            return True

    def require_unchanged(self) -> None:
        """Comes after each call."""
        earlier, self.calls, self.latest = self.calls, [self.latest], []
        for held in (held for call in earlier for held in call):
            if self.is_overwritten(held):
                raise Failure(
                    Guard.OVERWRITTEN_RESULT,
                    f"{held.subject} overwrote the {held.name} of an earlier call, which its caller still held; "
                    "if it reuses that memory by design, check a copy of its result",
                )
        size = sum(held.size for held in self.calls[0])
        for call in earlier[: MOST_HELD_CALLS - 1]:
            if (size := size + sum(held.size for held in call)) > MOST_HELD_BYTES:
                break
            self.calls.append(call)
