"""From `pip install` to `pip uninstall`, without root. scripts/test-wheel runs this."""

import os
import re
import time

import pytest
from user import REQUIREMENT, run


def files_below(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def make_venv(home):
    run("python3", "-m", "venv", home / "venv")
    return home / "venv", []


def make_user_site(home):
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/python").symlink_to("/usr/bin/python3")  # the README's name for it
    return home / ".local", ["--user"]


def run_readme(prefix, folder, monkeypatch):
    import conftest
    import test_docs

    monkeypatch.setattr(test_docs, "BUILD", prefix)
    monkeypatch.setattr(test_docs, "AS_IF_INSTALLED", {})
    user = conftest.Opvet(folder)
    user.environment = dict(os.environ)
    test_docs.run_examples((prefix / "share/doc/opvet/README.md").read_text(), user)
    assert (folder / "report.html").is_file()


@pytest.mark.parametrize("make_prefix", [make_venv, make_user_site])
def test_it_installs_runs_and_uninstalls(make_prefix, tmp_path, monkeypatch):
    assert os.geteuid() != 0
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PIP_BREAK_SYSTEM_PACKAGES", "1")  # Debian asks for it with --user
    prefix, options = make_prefix(tmp_path)
    pip = [prefix / "bin/python", "-m", "pip"]
    run(*pip, "install", *options, "ml_dtypes", "numpy", "pytest")
    before = files_below(prefix)

    start = time.monotonic()
    run(*pip, "install", *options, REQUIREMENT)
    seconds = time.monotonic() - start
    size = sum(file.stat().st_size for file in files_below(prefix) - before)
    print(f"installed {size / 1e6:.0f} MB in {seconds:.1f} s")

    run_readme(prefix, tmp_path, monkeypatch)
    summary = run(prefix / "bin/opvet", "run", prefix / "share/opvet/specs", cwd=tmp_path).splitlines()[-1]
    print("specs:", summary)
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed, \d+ skipped", summary)

    run(*pip, "uninstall", "--yes", "opvet")
    left = {file.relative_to(prefix) for file in files_below(prefix) - before}
    # pytest keeps bytecode of its own beside each plugin, of which pip knows nothing.
    assert not [file for file in left if "opvet" in str(file) and not file.match("*-pytest-*.pyc")]
    run(prefix / "bin/python", "-c", "from opvet import check", status=1, cwd=prefix)
