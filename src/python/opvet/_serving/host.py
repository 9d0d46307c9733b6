"""Serves opvet's requests on the calling thread, or in forks of it, until the verdict of a check comes."""

import contextlib
import io
import json
import os
import select
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from opvet_bridge.channel import Channel
from opvet_bridge.frameworks import load_framework
from opvet_bridge.observing.line_events import lines
from opvet_bridge.process import answer_all
from opvet_bridge.server import Opening, Server

from .._cases.case import Case
from .._report import Error
from .._values.arrays import device_of, framework_of
from .hosted import HostedCaller, Leaving
from .session import Session
from .triton_budget import TritonBudget
from .watchdog import Watchdog


def framework_name(arrays: list[Any]) -> str:
    """As the FRAMEWORK of a kernel file. Arguments on the host may stand beside those on a device."""
    framework = framework_of(arrays[0]) or "numpy"
    device = next((device for device in map(device_of, arrays) if device != "cpu"), None)
    return f"{framework}:{device}" if device else framework


def require_forkable(arrays: list[Any]) -> None:
    torch = sys.modules.get("torch")
    has_gpu = any(hasattr(torch, kind) and getattr(torch, kind).is_initialized() for kind in ("cuda", "xpu"))
    if has_gpu or any(device_of(array) != "cpu" for array in arrays):
        raise Error("isolate=True runs the kernel in a fork, which cannot use a GPU that this process has used")
    if framework_of(arrays[0]) == "jax":
        raise Error("isolate=True runs the kernel in a fork, which JAX's threads do not survive")


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # there is none, or it is closed
            stream.flush()


def become_worker(output: int) -> None:
    """In a fork. What it prints goes to opvet, where its last lines explain a crash."""
    os.setpgid(0, 0)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    sys.stdout = sys.stderr = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), errors="replace", write_through=True)
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # the parent's pool of threads is gone


class Host:
    def __init__(self, session: Session, cases: list[Case], kernel: Any, reference: Any, isolates: bool) -> None:
        self.session, self.cases, self.kernel, self.reference = session, cases, kernel, reference
        arrays = list(cases[0].call.inputs.values())
        if isolates:
            require_forkable(arrays)
        self.framework = load_framework(framework_name(arrays), is_guest=True)
        self.watchdog = None if isolates else Watchdog()
        self.triton_budget = TritonBudget()
        self.process = os.getpid()
        self.servers: dict[int, Server] = {}  # by their sockets
        self.forks: set[int] = set()

    def load(self, opening: Opening, note_running: Callable[[str], None]) -> HostedCaller:
        function = self.reference if opening.is_baseline else self.kernel
        loader = json.loads(opening.loader)
        case = replace(self.cases[loader["case"]], is_trial=loader["is_trial"])
        return HostedCaller(
            case, function, self.framework, note_running, opening.is_baseline, self.watchdog, self.triton_budget
        )

    def start_worker(self, output: int, socket: int, memory: int, lifeline: int) -> int:
        """Gives the fork, or 0 where this thread is the worker."""
        server = Server(Channel(socket, memory), self.load)
        try:
            if self.watchdog:
                self.servers[socket] = server
                self.session.peers.append(server.channel.socket)
                return 0
            with contextlib.closing(server.channel):
                return self.fork(server, output)
        finally:
            os.close(output)
            os.close(lifeline)

    def fork(self, server: Server, output: int) -> int:
        flush_streams()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about threads, which the fork does not use
            child = os.fork()
        if child == 0:
            try:
                become_worker(output)
                answer_all(server)
            finally:
                os._exit(0)
        self.forks.add(child)
        with contextlib.suppress(OSError):  # whichever of the two comes first does it
            os.setpgid(child, child)
        return child

    def reap(self, fork: int) -> int:
        self.forks.remove(fork)
        try:
            return os.waitpid(fork, 0)[1]
        except ChildProcessError:  # the caller ignores SIGCHLD
            return 0

    def answer(self, socket: int) -> None:
        try:
            is_open = self.servers[socket].answer_next()
        except ConnectionError:
            is_open = False
        finally:
            if os.getpid() != self.process:  # a kernel's forked child has returned from it
                os._exit(0)
        if not is_open:
            self.end_worker(socket)

    def end_worker(self, socket: int) -> None:
        channel = self.servers.pop(socket).channel
        self.session.peers.remove(channel.socket)
        channel.close()

    def end_workers(self) -> None:
        for socket in list(self.servers):
            self.end_worker(socket)
        for fork in list(self.forks):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(fork, signal.SIGKILL)
            self.reap(fork)

    def serve(self) -> dict[str, Any]:
        while True:
            poll = select.poll()
            for descriptor in (*self.servers, self.session.socket.fileno()):
                poll.register(descriptor, select.POLLIN)
            if (ready := poll.poll()[0][0]) in self.servers:
                self.answer(ready)
                continue
            message, descriptors = self.session.receive()
            if "start" in message:
                self.session.send({"pid": self.start_worker(*descriptors)})
            elif "reap" in message:
                self.session.send({"status": self.reap(message["reap"])})
            else:
                return message

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        try:
            with self.watchdog.running() if self.watchdog else contextlib.nullcontext():
                self.session.send({**request, "isolates": self.watchdog is None})
                return self.serve()
        except Leaving as leaving:
            raise leaving.error from None
        finally:
            lines.rest()
            self.end_workers()
