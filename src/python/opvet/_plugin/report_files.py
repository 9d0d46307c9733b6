"""Has `opvet report` merge the checks of a run into the files that --opvet-html and --opvet-json name."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

from .._report import Error
from .._serving.session import find_program
from .records import Recorder
from .rewriting import reports_of


def stamp_of(path: Path) -> tuple[int, int] | None:
    """It changes with each new version of the file."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


def write_merged(reports: list[dict[str, Any]], paths: dict[str, Path]) -> None:
    stamps = {path: stamp_of(path) for path in paths.values()}
    with tempfile.TemporaryDirectory(prefix="opvet-") as folder:
        names = [str(number) for number in range(len(reports))]
        for name, report in zip(names, reports):
            Path(folder, name).write_text(json.dumps(report))
        command = [str(find_program()), "report", *names, *(f"--{form}={path}" for form, path in paths.items())]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False)
    # The status is also 2 for files that are written, and have no verdict.
    for path, stamp in stamps.items() if done.returncode not in (0, 1) else ():
        if stamp_of(path) in (stamp, None):
            raise Error(done.stderr.strip().removeprefix("opvet: ") or f"{path} could not be written")


class ReportFiles:
    def __init__(self, recorder: Recorder, paths: dict[str, Path], seed: int) -> None:
        self.recorder, self.paths, self.seed = recorder, paths, seed
        self.outcome = "no check has run, so there is no report"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.recorder.records:
            return
        try:
            write_merged(reports_of(self.recorder.records, self.seed), self.paths)
            self.outcome = f"report: {', '.join(map(str, self.paths.values()))}"
        except Error as error:
            self.outcome = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"opvet: {self.outcome}")
