"""Interrupts a call on the caller's own thread that has run out of time."""

import contextlib
import ctypes
import signal
import sys
import threading
import traceback
from collections.abc import Iterator

# Time counts in ticks, so a process that was suspended has spent none.
TICK_SECONDS = 0.05
# It only wakes a call that sleeps. Programs and test runners use SIGALRM and SIGUSR1 themselves.
WAKING_SIGNAL = signal.SIGRTMIN + 5
DEBUGGERS = ("bdb", "pdb", "ipdb", "pudb", "pydevd", "_pydevd_bundle", "debugpy")


class TimedOut(BaseException):
    """It is no Exception, so that a kernel's own handlers let it through."""


def raise_in(thread: int, error: type[BaseException]) -> None:
    """At its next line of Python."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(error))


def let_waiting_error_in() -> None:
    """Python raises it on entering a function. Taking one back instead makes Python 3.11 hang under a debugger."""


def is_in_debugger(thread: int) -> bool:
    frames = traceback.walk_stack(sys._current_frames()[thread])
    return any(str(frame.f_globals.get("__name__")).partition(".")[0] in DEBUGGERS for frame, _ in frames)


class Watchdog:
    """For the thread that makes it."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.can_wake = threading.current_thread() is threading.main_thread()
        self.lock = threading.Lock()
        self.seconds_left: float | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        ended = threading.Event()
        watcher = threading.Thread(target=self.watch, args=(ended,), name="opvet watchdog", daemon=True)
        with contextlib.ExitStack() as stack:
            if self.can_wake:
                stack.callback(
                    signal.signal, WAKING_SIGNAL, signal.signal(WAKING_SIGNAL, lambda *_: None) or signal.SIG_DFL
                )
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(ended.set)
            yield

    def watch(self, ended: threading.Event) -> None:
        while not ended.wait(TICK_SECONDS):
            with self.lock:
                if self.seconds_left is None or is_in_debugger(self.thread):
                    continue
                self.seconds_left -= TICK_SECONDS
                if self.seconds_left < -TICK_SECONDS:  # the first tick may have begun before the call
                    self.seconds_left = 1  # again after so long, since a kernel may catch everything
                    raise_in(self.thread, TimedOut)
                    if self.can_wake:
                        signal.pthread_kill(self.thread, WAKING_SIGNAL)

    @contextlib.contextmanager
    def limiting(self, seconds: float) -> Iterator[None]:
        try:
            self.seconds_left = seconds
            yield
        finally:
            with self.lock:
                self.seconds_left = None
            let_waiting_error_in()
