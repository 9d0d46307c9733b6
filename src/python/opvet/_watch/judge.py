"""The `opvet serve` process of one watch; see src/cli/serve/watch.cpp."""

import json
import socket
from collections.abc import Mapping, Sequence
from typing import Any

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


class Judge:
    def __init__(self) -> None:
        self.session = Session()
        self.session.send({"watch": True})
        self.channel = Channel(*self.session.receive()[1])
        read_dtype_table(self.channel.receive())
        self.is_awaiting = False

    def close(self) -> None:
        for end in (self.channel.socket, self.session.socket):
            end.shutdown(socket.SHUT_RDWR)  # a fork, as of a data loader, may hold them too
        self.channel.close()
        if self.is_awaiting:
            self.session.process.kill()
        self.session.close()

    def ask(self, request: Mapping[str, Any], trace: bytes = b"", *tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
        if self.is_awaiting:
            raise Error("the watch was interrupted, and cannot go on")
        writer = Writer()
        writer.text(json.dumps(request))
        writer.parts.append(trace)
        for group in tensors:
            write_tensors(writer, group)
        self.is_awaiting = True
        try:
            self.channel.send(writer)
            reply = json.loads(self.channel.receive().text())
        except ConnectionError:
            raise Error(
                f"opvet ended with status {self.session.process.wait()}\n{take_text(self.session.err)}"
            ) from None
        self.is_awaiting = False
        if "error" in reply:
            raise Error(reply["error"])
        return reply
