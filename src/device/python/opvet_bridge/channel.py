"""Messages between opvet and this worker; see device/wire/channel.hpp."""

import functools
import mmap
import os
import socket
import struct
from collections.abc import Callable, Sequence
from typing import TypeVar

KERNEL_NAME_BYTES = 256
PACKET_BYTES = 1 << 16
INTEGER = struct.Struct("q")

Item = TypeVar("Item")
Bytes = bytes | bytearray | memoryview


class Reader:
    def __init__(self, data: Bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def skip(self, count: int) -> int:
        """Passes over `count` bytes, and returns where they start."""
        start = self.position
        self.position = start + count
        return start

    def integer(self) -> int:
        self.position += 8
        return INTEGER.unpack_from(self.data, self.position - 8)[0]

    def real(self) -> float:
        return struct.unpack_from("d", self.data, self.skip(8))[0]

    def integers(self) -> tuple[int, ...]:
        start = self.position + 8
        (count,) = INTEGER.unpack_from(self.data, self.position)
        self.position = start + 8 * count
        return struct.unpack_from(f"{count}q", self.data, start)

    def blob(self) -> bytes:
        start = self.skip(self.integer())
        return bytes(self.data[start : self.position])

    def text(self) -> str:
        return self.blob().decode(errors="surrogateescape")

    def each(self, read: Callable[["Reader"], Item]) -> list[Item]:
        return [read(self) for _ in range(self.integer())]


class Writer:
    def __init__(self) -> None:
        self.parts: list[Bytes] = []

    def integers(self, *values: int) -> None:
        self.parts.append(struct.pack(f"{len(values)}q", *values))

    def real(self, value: float) -> None:
        self.parts.append(struct.pack("d", value))

    def text(self, text: str) -> None:
        encoded = text.replace("\0", "\\x00").encode(errors="backslashreplace")
        self.integers(len(encoded))
        self.parts.append(encoded)

    def texts(self, texts: Sequence[str]) -> None:
        self.integers(len(texts))
        for text in texts:
            self.text(text)


@functools.lru_cache(maxsize=64)
def padded_name(name: str) -> bytes:
    return name.encode(errors="replace")[: KERNEL_NAME_BYTES - 1].ljust(KERNEL_NAME_BYTES, b"\0")


class Channel:
    def __init__(self, socket_descriptor: int, memory: int) -> None:
        self.socket = socket.socket(fileno=socket_descriptor)
        self.socket.setblocking(True)  # whatever socket.setdefaulttimeout says
        self.memory = memory
        self.kernel_name = mmap.mmap(memory, KERNEL_NAME_BYTES)
        self.mapped = memoryview(b"")  # for large messages; mapping their pages anew takes as long as a copy

    def close(self) -> None:
        if self.socket.fileno() >= 0:
            self.socket.close()
            self.kernel_name.close()
            self.mapped = memoryview(b"")
            os.close(self.memory)

    def note_running_kernel(self, name: str) -> None:
        """Leaves the name where opvet finds it after a crash."""
        self.kernel_name[:] = padded_name(name)

    def receive(self) -> Reader:
        packet = self.socket.recv(8 + PACKET_BYTES)
        if not packet:
            raise ConnectionError("opvet has hung up")
        spilled = INTEGER.unpack_from(packet)[0]
        if spilled == 0:
            return Reader(packet, 8)
        size = spilled + len(packet) - 8
        # It is read where it is, so the reply may hold no view of it.
        os.pwrite(self.memory, packet[8:], KERNEL_NAME_BYTES + spilled)
        if len(self.mapped) < KERNEL_NAME_BYTES + size:
            self.mapped = memoryview(mmap.mmap(self.memory, KERNEL_NAME_BYTES + size))
        return Reader(self.mapped[KERNEL_NAME_BYTES : KERNEL_NAME_BYTES + size])

    def send(self, message: Writer) -> None:
        if sum(map(len, message.parts)) <= PACKET_BYTES:
            self.socket.send(b"".join([INTEGER.pack(0), *message.parts]))
            return
        spilled = 0
        for whole in message.parts:
            part = memoryview(whole)
            while part:
                count = os.pwrite(self.memory, part, KERNEL_NAME_BYTES + spilled)
                spilled += count
                part = part[count:]
        self.socket.send(INTEGER.pack(spilled))
