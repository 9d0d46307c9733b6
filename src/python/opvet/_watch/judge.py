"""The `opvet serve` process of one watch; see src/cli/serve/watch.cpp."""

import contextlib
import json
import socket
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from opvet_bridge.arrays import dtype_of
from opvet_bridge.channel import Channel, Writer
from opvet_bridge.protocol import read_dtype_table
from opvet_bridge.tensors import DTYPES

from .._report import Error
from .._serving.session import Session, take_text

CONTIGUOUS = 0  # Layout::contiguous


def write_tensors(writer: Writer, tensors: Sequence[torch.Tensor]) -> None:
    """They are real, packed and on the host."""
    writer.integers(len(tensors))
    for tensor in tensors:
        writer.integers(DTYPES[dtype_of(tensor)].wire_code, tensor.ndim, *tensor.shape, CONTIGUOUS)
        if tensor.numel():
            writer.parts.append(tensor.as_strided([tensor.numel()], [1]).view(torch.uint8).numpy().data)


class Question(NamedTuple):
    request: Mapping[str, Any]
    trace: bytes = b""
    tensors: Sequence[Sequence[torch.Tensor]] = ()  # the inputs and the results


def unless_error(reply: dict[str, Any]) -> dict[str, Any]:
    if "error" in reply:
        raise Error(reply["error"])
    return reply


class Judge:
    def __init__(self) -> None:
        self.session = Session()
        self.session.send({"watch": True})
        self.channel = Channel(*self.session.receive()[1])
        read_dtype_table(self.channel.receive())
        self.is_interrupted = False
        self.owes_reply = False
        self.verdicts: deque[dict[str, Any]] = deque()  # on the calls that were handed over, in their order

    def close(self) -> None:
        for end in (self.channel.socket, self.session.socket):
            end.shutdown(socket.SHUT_RDWR)  # a fork, as of a data loader, may hold them too
        self.channel.close()
        if self.is_interrupted:
            self.session.process.kill()
        self.session.close()

    @contextlib.contextmanager
    def in_step(self) -> Iterator[None]:
        """After an exception in here, nobody knows which reply belongs to which call."""
        if self.is_interrupted:
            raise Error("the watch was interrupted, and cannot go on")
        self.is_interrupted = True
        try:
            yield
        except ConnectionError:
            raise Error(
                f"opvet ended with status {self.session.process.wait()}\n{take_text(self.session.err)}"
            ) from None
        self.is_interrupted = False

    def ask(self, question: Question) -> dict[str, Any]:
        with self.in_step():
            self.send(question)
            reply = self.receive()
        return unless_error(reply)

    def hand_over(self, question: Question, most_left: int) -> None:
        """It does not wait. The next `collect` does, until at most so many calls lack their verdicts."""
        self.send(question._replace(request={**question.request, "most_left": most_left}))
        self.owes_reply = True

    def collect(self) -> None:
        if self.owes_reply:
            self.verdicts += map(unless_error, unless_error(self.receive())["verdicts"])
            self.owes_reply = False

    def send(self, question: Question) -> None:
        self.collect()
        writer = Writer()
        writer.text(json.dumps(question.request))
        writer.parts.append(question.trace)
        for group in question.tensors:
            write_tensors(writer, group)
        self.channel.send(writer)

    def receive(self) -> dict[str, Any]:
        return json.loads(self.channel.receive().text())
