"""The `opvet serve` processes that judge for this one. They last from check to check."""

import atexit
import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from .._report import Error

SECONDS_TO_END = 5
PACKET_BYTES = 1 << 16
MOST_DESCRIPTORS = 4  # of one message: the ends of a worker

# Where opvet says that this process has died in a kernel. pytest's plugin sets one that no test captures.
crash_stream = 2


def find_program() -> Path:
    """The package lies somewhere below the prefix of its installation."""
    for prefix in Path(__file__).resolve().parents:
        for program in (prefix / "libexec/opvet", prefix / "bin/opvet"):
            if program.is_file() and (prefix / "lib/opvet/opvet-worker").is_file():
                return program
    raise Error(f"the package in {Path(__file__).parent} belongs to no installation of opvet; run `pip install .`")


def take_text(file: IO[bytes]) -> str:
    file.seek(0)
    text = file.read().decode("utf-8", "replace")
    file.seek(0)
    file.truncate()
    return text


class Session:
    def __init__(self) -> None:
        program = find_program()
        self.is_awaiting = False  # opvet is in the middle of a request
        self.signatures: dict[str, Any] = {}
        self.out, self.err = (tempfile.TemporaryFile(buffering=0) for _ in range(2))  # noqa: SIM115
        self.socket, theirs = socket.socketpair()
        self.socket.setblocking(True)
        self.peers: list[socket.socket] = []  # those of the workers that this process is
        with theirs, open(os.dup(crash_stream), "wb") as stream:
            theirs.setblocking(True)
            self.crash_stream = stream.fileno()  # in opvet's process
            # In a session of its own, so that Ctrl-C reaches only the caller.
            self.process = subprocess.Popen(
                [str(program), "serve"],
                stdin=theirs.fileno(),
                stdout=self.out,
                stderr=self.err,
                pass_fds=[self.crash_stream],
                env={**os.environ, "TMPDIR": tempfile.gettempdir()},
                start_new_session=True,
            )
        self.folder = Path(self.receive()[0]["folder"])

    def send(self, message: Mapping[str, Any]) -> None:
        self.is_awaiting = True
        with contextlib.suppress(ConnectionError):  # `receive` then says why
            self.socket.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)

    def receive(self) -> tuple[dict[str, Any], list[int]]:
        """The next message, and the descriptors that came with it."""
        line, descriptors = b"", []
        while not line.endswith(b"\n"):
            part = b""
            with contextlib.suppress(ConnectionError):
                part, more, _, _ = socket.recv_fds(self.socket, PACKET_BYTES, MOST_DESCRIPTORS)
                descriptors += more
            if not part:
                raise Error(f"opvet ended with status {self.process.wait()}\n{take_text(self.err)}")
            line += part
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        message = json.loads(line)
        self.is_awaiting = "start" in message or "reap" in message
        return message, descriptors

    def signature_of(self, op: str) -> dict[str, list[str]] | None:
        """None outside the catalogue."""
        if op not in self.signatures:
            self.send({"describe": op})
            self.signatures[op] = self.receive()[0]["signature"]
        return self.signatures[op]

    def hang_up(self) -> None:
        for end in (self.socket, *self.peers):
            end.close()
        self.out.close()
        self.err.close()

    def close(self) -> None:
        self.hang_up()
        try:
            self.process.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            shutil.rmtree(self.folder, ignore_errors=True)


class Sessions:
    def __init__(self) -> None:
        # A check changes the random state and some settings for a while, so threads take turns.
        self.turn = threading.RLock()
        self.idle: list[Session] = []
        self.busy: list[Session] = []  # more than one where a kernel makes a check itself

    @contextlib.contextmanager
    def lend(self) -> Iterator[Session]:
        with self.turn:
            while self.idle and (self.idle[-1].process.poll() is not None or not self.idle[-1].folder.is_dir()):
                self.idle.pop().close()
            session = self.idle.pop() if self.idle else Session()
            self.busy.append(session)
            try:
                yield session
            finally:
                self.take_back(session)

    def take_back(self, session: Session) -> None:
        if session not in self.busy:  # this is a fork
            return
        self.busy.remove(session)
        if session.is_awaiting:  # the reply to an interrupted request must not answer the next
            session.close()
            return
        for file in session.folder.glob("*"):
            file.unlink()
        self.idle.append(session)

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def forget(self) -> None:
        """In a fork, where they belong to the parent."""
        for session in self.idle + self.busy:
            session.hang_up()
            session.process.returncode = 0  # it is no child of this process
        self.turn, self.idle, self.busy = threading.RLock(), [], []


sessions = Sessions()
atexit.register(sessions.close)
os.register_at_fork(after_in_child=sessions.forget)
