"""The calls that the judge works on while the model goes on."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import torch

from .call import Call, extent_of
from .call_trace import CallTrace
from .examiner import Examiner, Verdict, skipped
from .judge import Question
from .places import Place

# Beyond either, the model waits. They are enough to give each core a call, and to even out long and short ones.
MOST_BYTES = 32 << 20
MOST_CALLS = 256


class Waiting(NamedTuple):
    call: Call  # with copies of its tensors
    place: Place
    trace: CallTrace
    size: int  # in bytes


def size_of(call: Call) -> int:
    return sum(extent_of(one) * one.element_size() for one in call.all_tensors().values())


class Backlog:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner, self.judge = examiner, examiner.judge
        self.waiting: deque[Waiting] = deque()
        self.size = 0

    def takes(self, call: Call, trace: CallTrace) -> bool:
        """A larger call has tiles for all cores, and a copy of it would cost more than it saves."""
        return trace.computes and size_of(call) <= MOST_BYTES // 2

    def add(self, call: Call, place: Place, trace: CallTrace) -> None:
        added = Waiting(call.apart_from_model(), place, trace, size_of(call))
        question = self.examiner.question_on(added.call, trace)
        left, size = len(self.waiting) + 1, self.size + added.size
        for oldest in self.waiting:
            if left <= MOST_CALLS and size <= MOST_BYTES:
                break
            left, size = left - 1, size - oldest.size
        with self.judge.in_step():
            self.judge.hand_over(question, left)
            self.waiting.append(added)
            self.size += added.size

    def verdicts(self, of_all: bool) -> Iterator[tuple[Call, Place, Verdict]]:
        """In the order of the calls."""
        if of_all and self.waiting:
            with self.judge.in_step():
                self.judge.hand_over(Question({}), 0)
                self.judge.collect()
        while self.judge.verdicts:
            with self.judge.in_step():
                answer, (call, place, trace, size) = self.judge.verdicts.popleft(), self.waiting.popleft()
                self.size -= size
            with torch._C._DisableAutocast():  # an op may be traced again, and has been cast already
                verdict = self.examiner.verdict_from(answer, call, trace)
            yield call, place, verdict or skipped("it computes nothing")
