"""--opvet-watch: each test runs in a watch of its own."""

import importlib.util

import pytest

from .._watch.entry import Watch
from .._watch.options import WatchOptions


class Watching:
    def __init__(self) -> None:
        if importlib.util.find_spec("torch") is None:
            raise pytest.UsageError("--opvet-watch needs PyTorch")

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        def watched() -> None:
            __tracebackhide__ = True
            with Watch(None, WatchOptions(needs_verdict=False)):
                type(item).runtest(item)

        item.runtest = watched  # type: ignore[method-assign]
