"""The opvet process that serves this one, and keeps its workers from check to check."""

import atexit
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._report import Error

SECONDS_TO_END = 5


def find_program() -> Path:
    """The package lies somewhere below the prefix of its installation."""
    for prefix in Path(__file__).resolve().parents:
        for program in (prefix / "libexec/opvet", prefix / "bin/opvet"):
            if program.is_file() and (prefix / "lib/opvet/opvet-worker").is_file():
                return program
    raise Error(f"the package in {Path(__file__).parent} belongs to no installation of opvet; run `pip install .`")


def environment_for_workers() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return {**kept, "OPVET_PYTHON": sys.executable}


class Session:
    def __init__(self) -> None:
        program = find_program()
        self.environment = environment_for_workers()
        self.sources: dict[str, int] = {}  # when each of the user's files was last changed
        self.signatures: dict[str, Any] = {}
        self.checks = 0
        self.owner = os.getpid()
        self.folder = Path(tempfile.mkdtemp(prefix="opvet-"))
        self.socket, theirs = socket.socketpair()
        with theirs, open(self.folder / "out", "ab") as out, open(self.folder / "err", "ab") as err:
            # In a session of its own, so that Ctrl-C reaches only the caller.
            self.process = subprocess.Popen(
                [str(program), "serve"],
                stdin=theirs.fileno(),
                stdout=out,
                stderr=err,
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )

    def is_current(self, sources: Mapping[str, int]) -> bool:
        """Workers have the environment that they started with, and may have imported a file that has changed since."""
        has_changed = any(self.sources.setdefault(file, time) != time for file, time in sources.items())
        return self.process.poll() is None and self.environment == environment_for_workers() and not has_changed

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        try:
            self.socket.sendall(json.dumps(request).encode() + b"\n")
            with self.socket.makefile("rb") as replies:
                reply = replies.readline()
        except BaseException:  # the reply to an interrupted request must not answer the next
            close_session()
            raise
        if not reply:
            raise Error(f"opvet ended with status {self.process.wait()}\n{self.take_printed('err')}")
        return json.loads(reply)

    def signature_of(self, op: str) -> dict[str, list[str]] | None:
        """None outside the catalogue."""
        if op not in self.signatures:
            self.signatures[op] = self.ask({"describe": op})["signature"]
        return self.signatures[op]

    def take_printed(self, stream: str) -> str:
        text = (self.folder / stream).read_text("utf-8", "replace")
        os.truncate(self.folder / stream, 0)
        return text

    def close(self) -> None:
        self.socket.close()
        if self.owner != os.getpid():  # a forked child only lets go of it
            return
        try:
            self.process.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


running: list[Session] = []


def close_session() -> None:
    while running:
        running.pop().close()


def current_session(sources: Mapping[str, int]) -> Session:
    if not running or not running[0].is_current(sources):
        close_session()
        running.append(Session())
        running[0].sources.update(sources)
    return running[0]


atexit.register(close_session)
os.register_at_fork(after_in_child=close_session)
