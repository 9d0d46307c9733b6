"""What one call of a reference costs, as a count of entries. It is no time, so it is the same on every machine."""

import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

# A step costs as much as this many entries, however small its tensors are.
ENTRIES_PER_STEP = 200
# Python's own objects take some kilobytes, which differ from call to call.
BYTES_OF_NOISE = 1 << 16


class TooCostly(BaseException):
    """Ends the call. It is no Exception, so that the reference's own handlers let it through."""


class Meter:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.spent = 0

    def add(self, entries: int) -> None:
        self.spent += entries
        if self.spent > self.limit:
            raise TooCostly


def meter_plain_call(call: Callable[[], Any], meter: Meter, file: str) -> None:
    """By the lines that run in `file`, and the most memory that NumPy holds."""

    def on_line(frame: Any, event: str, _: Any) -> Any:
        meter.add(ENTRIES_PER_STEP * (event == "line"))
        return on_line

    earlier_hook, was_tracing = sys.gettrace(), tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    held = tracemalloc.get_traced_memory()[0]
    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename == file else None)
    try:
        call()
    finally:
        sys.settrace(earlier_hook)
        peak = tracemalloc.get_traced_memory()[1] - held
        if not was_tracing:
            tracemalloc.stop()
    meter.add(peak // BYTES_OF_NOISE * BYTES_OF_NOISE // 16)  # the worker holds several copies of each input
