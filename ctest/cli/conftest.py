"""Runs the built program, which $OPVET_BUILD locates, in a scratch folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPVET_BUILD", SOURCE / "build")).resolve()
PROGRAM = BUILD / "bin" / "opvet"
PACKAGES = BUILD / "share" / "opvet" / "python"
SANITIZED = os.environ.get("OPVET_SANITIZE") == "1"

sys.path.append(str(PACKAGES))  # for `import opvet`


class Opvet:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "OPVET_PYTHON": sys.executable}

    def __call__(self, *arguments, status=None, **environment):
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env={**self.environment, **environment},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            check=False,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def report(self, *arguments, status=None, **environment):
        """The JSON report of a command."""
        self(*arguments, "--json", "report.json", status=status, **environment)
        return json.loads((self.folder / "report.json").read_text())

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def spec(self, *cases, name="suite.json", **keys):
        return self.write(name, json.dumps({**keys, "cases": cases}))


@pytest.fixture
def opvet(tmp_path):
    return Opvet(tmp_path)


def fail_if_required(report):
    """Where every framework and tool is meant to be installed, only the lack of a GPU may skip a test."""
    if not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[-1]
    lacks_gpu = any(word in reason.lower() for word in ("gpu", "cuda"))
    if os.environ.get("OPVET_REQUIRE_GPU") == "1" or (
        os.environ.get("OPVET_REQUIRE_FRAMEWORKS") == "1" and not lacks_gpu
    ):
        report.outcome = "failed"
        report.longrepr = f"{reason}, but no test may be skipped here"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_required((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_required((yield).get_result())
