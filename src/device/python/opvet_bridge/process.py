"""A worker that has its process to itself."""

import contextlib
import faulthandler
import functools
import gc
import json
import os
import signal
import sys
from collections.abc import Callable

from .calls import Caller
from .channel import Channel
from .guards import LIBC
from .kernel_file import KernelFile
from .server import Opening, Server

SOCKET, MEMORY, LIFELINE = 3, 4, 5  # as in device/wire/channel.hpp
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt
# LLVM's and Intel's OpenMP make this file as they load, and a worker that is killed would leave it. They need it no more.
OPENMP_REGISTRATION = "/dev/shm/__KMP_REGISTERED_LIB_{}_{}"


def keep_freed_memory() -> None:
    """Otherwise each large array is mapped anew, and the page faults take a sixth of a run."""
    LIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
    LIBC.mallopt(M_TRIM_THRESHOLD, 128 << 20)


def report_crashes() -> None:
    """opvet sends SIGUSR1 to a worker that is out of time."""
    faulthandler.disable()
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(signal.SIGUSR1, 2, all_threads=False, chain=True)


@functools.cache
def freeze_once() -> None:
    """A worker that is opened again must be able to free what it held."""
    gc.freeze()


def load_device(opening: Opening, note_running: Callable[[str], None]) -> Caller:
    note_running("its import")
    gc.disable()  # a framework's import makes a million objects that stay, and each collection would visit them
    try:
        if opening.loader:
            file = KernelFile.of_loader(opening.target, json.loads(opening.loader))
        elif opening.is_framework:
            file = KernelFile.of_framework(opening.target)
        else:
            file = KernelFile.of_user(opening.target)
    finally:
        freeze_once()
        gc.enable()
    report_crashes()  # again, since a framework may have put in handlers of its own
    with contextlib.suppress(FileNotFoundError):
        os.unlink(OPENMP_REGISTRATION.format(os.getpid(), os.getuid()))
    return Caller(file, note_running, opening.is_baseline)


def answer_all(server: Server) -> None:
    """Until opvet asks the worker to close."""
    # A kernel's forked child that returns from it must not answer too.
    os.register_at_fork(after_in_child=server.channel.socket.close)
    report_crashes()
    try:
        while server.answer_next():
            pass
    except ConnectionError:
        # opvet is gone. Leaving first would cut the lifeline of a kernel's children.
        os.killpg(0, signal.SIGKILL)


def serve() -> None:
    # The bridge's folder leaves the path, so that it hides none of the user's modules.
    sys.path[:] = [entry for entry in sys.path if not os.path.exists(os.path.join(entry, "opvet_worker.py"))]
    # Other workers share the GPU. JAX reads this at its first array, which a user's file may make as it is imported.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for descriptor in (SOCKET, MEMORY, LIFELINE):
        os.set_inheritable(descriptor, False)
    keep_freed_memory()
    answer_all(Server(Channel(SOCKET, MEMORY), load_device))
