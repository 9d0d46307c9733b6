"""Shared by the tests of `opvet.check`."""

import os
import subprocess
import sys

import opvet as package
import pytest
from conftest import PACKAGES


def failure_of(*arguments, check=package.check, **options):
    with pytest.raises(package.Mismatch) as raised:
        check(*arguments, **{"cases": 0, **options})
    return raised.value


def error_of(*arguments, check=package.check, **options):
    with pytest.raises(package.Error) as raised:
        check(*arguments, **{"cases": 0, **options})
    return str(raised.value)


def passes(*arguments, check=package.check, **options):
    return check(*arguments, **{"cases": 0, **options})


def checks_in(report):
    return {(check["check"], check.get("tensor")) for check in report.results[0]["checks"]}


def is_traced(report):
    return all("traced" in check.get("source", "") for check in report.results[0]["checks"])


def python(folder, *words, **keywords):
    """Its temporary files go to the folder `scratch`, and its processes have MARK."""
    (folder / "scratch").mkdir(exist_ok=True)
    path = os.pathsep.join([str(PACKAGES), os.path.dirname(__file__)])
    environment = {**os.environ, "PYTHONPATH": path, "MARK": str(folder), "TMPDIR": str(folder / "scratch")}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # an installed opvet would bring its plugin twice
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False, **keywords)
