"""Keeps the variants on which a check has failed in pytest's cache, so that they run first the next time."""

import hashlib
import re
from typing import Any

import pytest

from .._report import Ending, listeners, recalls

# The end of a variant's id, after that of its case.
NUMBER_OF_VARIANT = re.compile(r"(-remembered|-found)?-\d+(-taken)*$")


class Memory:
    def __init__(self, cache: pytest.Cache) -> None:
        self.cache = cache
        self.test: str | None = None
        self.checks = 0  # that the test has ended
        listeners.append(self.remember)
        recalls.append(self.recall)

    def pytest_unconfigure(self) -> None:
        listeners.remove(self.remember)
        recalls.remove(self.recall)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.test, self.checks = nodeid, 0

    def key(self) -> str:
        return f"opvet/{hashlib.sha256(ascii(self.test).encode()).hexdigest()[:32]}-{self.checks}"

    def recall(self) -> dict[str, list[Any]]:
        return self.cache.get(self.key(), {}) if self.test else {}

    def remember(self, ending: Ending) -> None:
        failed: dict[str, list[Any]] = {}
        for finding in ending.report.findings if ending.report else ():
            if choices := finding.result.get("choices"):
                failed.setdefault(NUMBER_OF_VARIANT.sub("", finding.result["case"]), []).append(choices)
        # A run without variants, or without a verdict, says nothing of them.
        has_run_them = ending.report and any(NUMBER_OF_VARIANT.search(one["case"]) for one in ending.report.results)
        if self.test and has_run_them and failed != self.recall():
            self.cache.set(self.key(), failed)
        self.checks += 1
