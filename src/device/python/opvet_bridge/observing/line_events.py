"""Reports the calls and lines of this thread to a trace function, as `sys.settrace` does.

From Python 3.12 on, each `settrace` rewrites the code of all functions that run after it, which takes longer than a small
kernel. `sys.monitoring` can stay on from call to call, and leaves all code alone but the user's.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from .code import Owner, owner_at

OnCall = Callable[[FrameType], Any]  # it may give a function that gets the frame, the event and its argument

TOOL = 4  # Python reserves the numbers 0, 1, 2 and 5


def line_at(code: CodeType, offset: int) -> int | None:
    return next(line for start, end, line in code.co_lines() if start <= offset < end)


class TracedLines:
    def reported_to(self, on_call: OnCall) -> contextlib.AbstractContextManager[None]:
        return self.traced(on_call)

    @contextlib.contextmanager
    def traced(self, on_call: OnCall) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(lambda frame, *_: on_call(frame))
        try:
            yield
        finally:
            sys.settrace(earlier)

    def break_off(self) -> None:
        """For the rest of `reported_to`."""
        sys.settrace(None)

    def rest(self) -> None:
        """Comes before any call that nobody observes."""


class MonitoredLines(TracedLines):
    def __init__(self, monitoring: Any) -> None:
        self.monitoring = monitoring
        self.is_on = False
        self.on_call: OnCall | None = None
        self.thread = 0
        self.followed: dict[int, CodeType] = {}  # by id, since equal code may be in two places
        self.followers: dict[int, Any] = {}  # by the id of a frame

    def turn_on(self) -> None:
        monitoring, events = self.monitoring, self.monitoring.events
        monitoring.use_tool_id(TOOL, "opvet")
        self.is_on = True
        callbacks = {events.PY_START: self.on_start, events.PY_RESUME: self.on_start}
        for event, callback in (callbacks | {events.LINE: self.on_line, events.JUMP: self.on_jump}).items():
            monitoring.register_callback(TOOL, event, callback)
        monitoring.set_events(TOOL, events.PY_START | events.PY_RESUME)

    def reported_to(self, on_call: OnCall) -> contextlib.AbstractContextManager[None]:
        return self.traced(on_call) if self.is_taken() else self.monitored(on_call)

    def is_taken(self) -> bool:
        """By another tool."""
        return not self.is_on and self.monitoring.get_tool(TOOL) is not None

    @contextlib.contextmanager
    def monitored(self, on_call: OnCall) -> Iterator[None]:
        if not self.is_on:
            self.turn_on()
        earlier, self.on_call, self.thread = self.on_call, on_call, threading.get_ident()
        try:
            yield
        finally:
            self.on_call = earlier

    def break_off(self) -> None:
        if self.is_taken():
            super().break_off()
        self.rest()

    def rest(self) -> None:
        if not self.is_on:
            return
        self.monitoring.set_events(TOOL, 0)
        for code in self.followed.values():
            self.monitoring.set_local_events(TOOL, code, 0)
        self.monitoring.free_tool_id(TOOL)
        self.is_on, self.followed, self.followers = False, {}, {}

    def on_start(self, code: CodeType, _: int) -> Any:
        frame = sys._getframe(1)
        if owner_at(frame) == Owner.OTHER:
            return self.monitoring.DISABLE
        if self.on_call and threading.get_ident() == self.thread and (follower := self.on_call(frame)):
            self.followers[id(frame)] = follower
            if id(code) not in self.followed:
                self.followed[id(code)] = code
                self.monitoring.set_local_events(TOOL, code, self.monitoring.events.LINE | self.monitoring.events.JUMP)
        return None

    def report_line(self, frame: FrameType) -> None:
        if self.on_call and threading.get_ident() == self.thread and (follower := self.followers.get(id(frame))):
            follower(frame, "line", None)

    def on_line(self, *_: Any) -> None:
        self.report_line(sys._getframe(1))

    def on_jump(self, code: CodeType, source: int, target: int) -> Any:
        """A loop on one line has no other event."""
        if target > source or line_at(code, target) != line_at(code, source):
            return self.monitoring.DISABLE
        self.report_line(sys._getframe(1))
        return None


lines = MonitoredLines(vars(sys)["monitoring"]) if sys.version_info >= (3, 12) else TracedLines()
