"""How the search follows the lines of a user's code, in both of Python's ways."""

import sys
import threading

import numpy as np
import pytest
from checking import failure_of
from opvet_bridge.observing import line_events
from opvet_bridge.observing.observer import Observer

monitoring = getattr(sys, "monitoring", None)
needs_monitoring = pytest.mark.skipif(monitoring is None, reason="it needs Python 3.12")


def counting(most):
    for number in range(most):
        if number % 2:
            yield number


def on_another_thread():
    return 4321


def descend(depth):
    if depth == 0:
        thread = threading.Thread(target=on_another_thread)
        thread.start()
        thread.join()
        return sum(counting(5))
    while depth > 1234: depth -= 1  # fmt: skip
    return descend(min(depth, 3) - 1)


def observed_by(lines, monkeypatch):
    monkeypatch.setattr("opvet_bridge.observing.observer.lines", lines)
    observer = Observer(limit=10**9, watches_tensors=False)
    try:
        with observer.watching():
            descend(1240)
        descend(0)
    finally:
        lines.rest()
    return observer.concluded()


def test_a_loop_on_one_line_counts_and_another_thread_does_not(monkeypatch):
    observation = observed_by(line_events.lines, monkeypatch)
    loop = descend.__code__.co_firstlineno + 6
    assert f"{__file__}:{loop}:{loop}:3" in observation.paths
    assert (1234.0,) in observation.numbers and (4321.0,) not in observation.numbers


@needs_monitoring
def test_monitoring_sees_what_a_trace_function_sees(monkeypatch):
    assert observed_by(line_events.lines, monkeypatch) == observed_by(line_events.TracedLines(), monkeypatch)


def doubled_but_for_one_length(x):
    if x.shape[-1] == 1111:
        return x
    return x + x


def length_found():
    failure = failure_of(doubled_but_for_one_length, lambda x: 2 * x, (np.linspace(1, 2, 40),), cases=20)
    return failure.report.findings[0].args[0].shape[-1]


@needs_monitoring
def test_a_check_leaves_no_monitoring_on():
    assert length_found() == 1111
    assert monitoring.get_tool(line_events.TOOL) is None
    monitoring.use_tool_id(line_events.TOOL, "another tool")
    try:
        assert monitoring.get_events(line_events.TOOL) == 0
        assert monitoring.get_local_events(line_events.TOOL, doubled_but_for_one_length.__code__) == 0
        assert length_found() == 1111
    finally:
        monitoring.free_tool_id(line_events.TOOL)
