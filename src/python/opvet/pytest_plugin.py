"""The option --opvet-html, which writes one page for all the checks of a pytest run."""

import json
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ._report import Report, listeners
from ._session import find_program


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("opvet").addoption("--opvet-html", metavar="FILE", help="write one HTML report of all opvet checks")


def pytest_configure(config: pytest.Config) -> None:
    if path := config.getoption("opvet_html"):
        config.pluginmanager.register(ReportPage(config.invocation_params.dir / path))


class ReportPage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending: list[Report] = []  # of the test that runs
        self.reports: dict[str, dict[str, Any]] = {}  # by the name of their suite
        self.summary = ""
        listeners.append(self.pending.append)

    def pytest_unconfigure(self) -> None:
        listeners.remove(self.pending.append)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        # pytest-xdist carries a test report's attributes to the main process.
        (yield).get_result().opvet_reports = [json.dumps(report.json) for report in self.pending]
        self.pending.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for text in getattr(report, "opvet_reports", ()):
            suite, count = report.nodeid, 1
            while suite in self.reports:
                count += 1
                suite = f"{report.nodeid}, check {count}"
            self.reports[suite] = json.loads(text)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput"):
            return
        self.summary = self.write() if self.reports else "no check has run, so there is no report"

    def write(self) -> str:
        """Says what has come of it."""
        seed = next(iter(self.reports.values()))["seed"]
        with tempfile.TemporaryDirectory(prefix="opvet-") as folder:
            for number, (suite, report) in enumerate(sorted(self.reports.items())):
                # One report holds one seed, so another goes into the name.
                name = suite if report["seed"] == seed else f"{suite}, seed {report['seed']}"
                results = [{**result, "suite": name} for result in report["results"]]
                Path(folder, str(number)).write_text(json.dumps({**report, "seed": seed, "results": results}))
            command = [str(find_program()), "report", *map(str, range(len(self.reports))), f"--html={self.path}"]
            done = subprocess.run(
                command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False
            )
        return done.stderr.strip() if done.returncode > 1 else f"report: {self.path}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"opvet: {self.summary.removeprefix('opvet: ')}")
