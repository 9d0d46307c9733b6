"""Builds the plugins of the tests, and reads what a report says of a case."""

import subprocess

from conftest import SOURCE

PLUGINS = SOURCE / "ctest" / "cli" / "plugins"


def build(source, library, *flags):
    compiler = ["c++"] if source.suffix == ".cpp" else ["cc", "-std=c99", "-pedantic"]
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
    include = SOURCE / "src" / "device" / "include"
    subprocess.run([*compiler, *warnings, "-shared", "-fPIC", "-I", include, source, "-o", library, *flags], check=True)
    return library


def negations(*inputs, **keys):
    return [{"name": f"case{i}", "op": "neg", "inputs": {"x": x}, **keys} for i, x in enumerate(inputs)]


def statuses(report):
    return [result["status"] for result in report["results"]]


def complaint(result):
    """The first check that did not pass."""
    return next(check for check in result["checks"] if check["status"] != "passed")
