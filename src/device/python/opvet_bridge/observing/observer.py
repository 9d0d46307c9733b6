"""Follows the lines that a user's functions run, and the Triton kernels that they launch."""

import collections
import contextlib
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from ..failure import BeyondOpvet
from .code import Owner, branches_in_file_of, numbers_at, owner_at, place_text
from .launches import add_launch
from .line_events import lines
from .observation import Observation

# In entries, which take about 30 ns each: a line that calls a few ops, one that Triton's interpreter runs, and a call
# that torch.compile may have to compile for.
WORK_OF_LINE = 300
WORK_OF_INTERPRETED_LINE = 15_000
WORK_OF_COMPILED_CALL = 10_000_000
# A loop's first rounds differ from each other, and the later ones do not.
MOST_TOLD_ROUNDS = 3

Step = tuple[CodeType, int, int]  # from one line to another


class Observer:
    def __init__(self, limit: int, watches_tensors: bool) -> None:
        self.limit = limit
        self.watches_tensors = watches_tensors
        self.observation = Observation()
        self.is_over_limit = False
        self.work_of_line = WORK_OF_LINE
        self.steps: collections.Counter[Step] = collections.Counter()
        self.running = ("", 0)  # the file and the line

    def spend(self, work: int) -> None:
        self.observation.work += work
        if self.observation.work > self.limit:
            self.is_over_limit = True
            raise BeyondOpvet("it would take too long")

    def on_call(self, frame: FrameType) -> Any:
        code, owner = frame.f_code, owner_at(frame)
        if owner == Owner.USER:
            return self.follower_of(code)
        if owner == Owner.TRITON and code.co_name == "run":
            add_launch(self.observation, frame.f_locals)
            self.work_of_line = WORK_OF_INTERPRETED_LINE
        elif owner == Owner.COMPILER and "prior" in code.co_varnames and "callback" in code.co_freevars:
            self.observation.work += WORK_OF_COMPILED_CALL
            lines.break_off()
        return None

    def follower_of(self, code: CodeType) -> Any:
        before = 0

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal before
            if event == "line" and (line := frame.f_lineno):
                step, before, self.running = (code, before, line), line, (code.co_filename, line)
                if step not in self.steps:
                    self.observation.add_numbers(*numbers_at(frame))
                self.steps[step] += 1
                self.spend(self.work_of_line)
            return on_event

        return on_event

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with self.watching_tensors(), lines.reported_to(self.on_call):
            yield

    def watching_tensors(self) -> contextlib.AbstractContextManager[Any]:
        if not self.watches_tensors:
            return contextlib.nullcontext()
        from .comparisons import ComparisonWatch  # it imports PyTorch

        return ComparisonWatch(self.observation, lambda: place_text(*self.running), self.spend)

    def concluded(self) -> Observation:
        ran = {(code.co_filename, line): code for code, _, line in self.steps}
        for (code, before, line), count in self.steps.items():
            self.observation.paths[f"{code.co_filename}:{before}:{line}:{min(count, MOST_TOLD_ROUNDS)}"] = None
        for (file, line), code in ran.items():
            for way in branches_in_file_of(code, file).get(line, ()):
                self.observation.add_goal(place_text(file, way[0]), any((file, one) in ran for one in way))
        return self.observation
