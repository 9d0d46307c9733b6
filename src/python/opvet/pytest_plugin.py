"""The option --opvet-html, which writes one page for all the checks of a pytest run, and where a crash is told."""

import json
import os
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ._report import Ending, listeners
from ._serving import session as serving


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("opvet").addoption("--opvet-html", metavar="FILE", help="write one HTML report of all opvet checks")


def pytest_configure(config: pytest.Config) -> None:
    # pytest captures nothing now. What it captures later is lost if the process dies.
    earlier, serving.crash_stream = serving.crash_stream, os.dup(2)
    config.add_cleanup(lambda: restore_crash_stream(earlier))
    if path := config.getoption("opvet_html"):
        config.pluginmanager.register(ReportPage(config.invocation_params.dir / path))


def restore_crash_stream(earlier: int) -> None:
    os.close(serving.crash_stream)
    serving.crash_stream = earlier


class ReportPage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending: list[Ending] = []  # of the test that runs
        self.reports: dict[str, dict[str, Any]] = {}  # by the name of their suite
        self.summary = ""
        listeners.append(self.pending.append)

    def pytest_unconfigure(self) -> None:
        listeners.remove(self.pending.append)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        # pytest-xdist carries a test report's attributes to the main process.
        (yield).get_result().opvet_reports = [json.dumps(one.report.json) for one in self.pending if one.report]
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
        if not self.reports:
            self.summary = "no check has run, so there is no report"
        elif complaint := self.write():
            self.summary = complaint
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        else:
            self.summary = f"report: {self.path}"

    def write(self) -> str | None:
        """Says why, where it cannot."""
        seed = next(iter(self.reports.values()))["seed"]
        stamp = self.stamp()
        with tempfile.TemporaryDirectory(prefix="opvet-") as folder:
            for number, (suite, report) in enumerate(sorted(self.reports.items())):
                # One report holds one seed, so another goes into the name.
                name = suite if report["seed"] == seed else f"{suite}, seed {report['seed']}"
                results = [{**result, "suite": name} for result in report["results"]]
                Path(folder, str(number)).write_text(json.dumps({**report, "seed": seed, "results": results}))
            command = [
                str(serving.find_program()),
                "report",
                *map(str, range(len(self.reports))),
                f"--html={self.path}",
            ]
            done = subprocess.run(
                command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False
            )
        # The status is also 2 for a page that is written, and has no verdict.
        is_written = done.returncode in (0, 1) or self.stamp() not in (stamp, None)
        return None if is_written else done.stderr.strip() or f"{self.path} could not be written"

    def stamp(self) -> tuple[int, int] | None:
        """It changes with each new version of the file."""
        return (self.path.stat().st_ino, self.path.stat().st_mtime_ns) if self.path.is_file() else None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"opvet: {self.summary.removeprefix('opvet: ')}")
