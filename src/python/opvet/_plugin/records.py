"""Keeps a record of each check with its test, also where the test has run in a worker of pytest-xdist."""

import json
from collections.abc import Generator
from dataclasses import asdict, dataclass, field
from typing import Any

import pytest

from .._report import Ending, listeners


@dataclass
class Record:
    """Of one check. It holds no tensors."""

    limits: list[tuple[str, list[str]]] = field(default_factory=list)  # the kind of each, and what it needs
    never_reached: list[str] = field(default_factory=list)
    not_traced: list[str] = field(default_factory=list)
    report: dict[str, Any] | None = None  # the JSON report, where there is one and a file needs it
    error: str | None = None
    has_failed_test: bool = False  # if not, the test has expected or caught whatever the check raised

    @classmethod
    def of(cls, ending: Ending, keeps_report: bool) -> "Record":
        if (report := ending.report) is None:
            return cls(error=ending.error)
        return cls(
            limits=[(limit.result["kind"], limit.result.get("needs", [])) for limit in report.limits],
            never_reached=report.json.get("never_reached", []),
            not_traced=report.json.get("not_traced", []),
            report=report.json if keeps_report else None,
            error=ending.error,
        )


class Recorder:
    def __init__(self, keeps_reports: bool) -> None:
        self.keeps_reports = keeps_reports
        self.pending: list[str] = []  # the records of the test that runs, as JSON
        self.records: dict[str, list[Record]] = {}  # by node id
        listeners.append(self.note)

    def pytest_unconfigure(self) -> None:
        listeners.remove(self.note)

    def note(self, ending: Ending) -> None:
        self.pending.append(json.dumps(asdict(Record.of(ending, self.keeps_reports))))

    def attach(self, report: Any) -> None:
        """pytest-xdist carries a report's attributes to the main process."""
        if self.pending:
            report.opvet_records, self.pending = self.pending, []

    def take(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        for text in getattr(report, "opvet_records", ()):
            record = Record(**{**json.loads(text), "has_failed_test": report.failed})
            self.records.setdefault(report.nodeid, []).append(record)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        self.attach((yield).get_result())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        self.attach((yield).get_result())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.take(report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.take(report)
