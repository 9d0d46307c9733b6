"""Options, exit status, the terminal, and where a spec may make opvet write."""

import contextlib
import os
import pty
import re
import subprocess

import pytest
from conftest import PROGRAM

FINE = {"name": "fine", "op": "exp", "inputs": {"x": [3]}}
FAILING = {**FINE, "name": "failing", "tolerance": {"rtol": 1e-12}}


@pytest.mark.parametrize(
    "command", ["", "run", "explore", "record", "diff", "report", "list", "ops", "devices", "init"]
)
def test_help_shows_examples(opvet, command):
    assert f"opvet {command}" in opvet(*command.split(), "--help", status=0).stdout.partition("Examples:")[2]


def test_the_version_names_the_libraries(opvet):
    text = opvet("--version", status=0).stdout
    assert all(re.search(rf"{name} \d+\.\d+", text) for name in ("opvet", "HDF5", "OpenBLAS"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "a command is needed"),
        ("rnu suite.json", 'did you mean "run"?'),
        ("run", "SPEC"),
        ("run suite.json --devise cpu", 'did you mean "--device"?'),
        ("run suite.json --device cpuu", "cpuu"),
        ("run suite.json --device absent.py", "absent.py"),
        ("run suite.json --device cuda:99", "cuda:99"),
        ("run suite.json --jobs 0", "--jobs must be"),
        ("run suite.json --seed -1", "--seed must be"),
        ("run suite.json --timeout nan", "--timeout must be"),
        ("run suite.json --rtol -1", "--rtol must be"),
        ("run suite.json --filter fnie", 'did you mean "fine"?'),
        ("run suite.json --exclude *", "nothing selected"),
        ("run suite.json --json - --junit -", "both write to standard output"),
        ("run suite.json --json .", "directory"),
        ("run suite.json --known absent.json", "absent.json"),
        ("record suite.json", "-o"),
        ("record suite.json -o a.h5 --device cpu --device reference", "--device"),
        ("explore --dtype float8", "--dtype must be"),
        ("diff suite.json", "B"),
    ],
)
def test_a_bad_command_line(opvet, words, cause):
    opvet.spec(FINE)
    assert cause in opvet(*words.split(), status=2).stderr
    assert [path.name for path in opvet.folder.iterdir()] == ["suite.json"]


@pytest.mark.parametrize(
    ("cases", "options", "status", "line"),
    [
        ([FINE], [], 0, "1 passed, 0 failed, 0 skipped"),
        ([FINE, FAILING], [], 1, "1 passed, 1 failed, 0 skipped"),
        ([FAILING], ["--rtol", "1e-5"], 0, "1 passed, 0 failed, 0 skipped"),
        ([FINE, {**FAILING, "xfail": "too tight"}], [], 0, "1 passed, 0 failed, 1 skipped"),
        ([{**FINE, "xfail": "it is not"}], [], 1, "0 passed, 1 failed, 0 skipped"),
        ([FINE, {**FAILING, "skip": "later"}], ["--strict"], 1, "1 passed, 1 failed, 0 skipped"),
        ([{**FINE, "skip": {"cpu": "later"}}], [], 2, "0 passed, 0 failed, 1 skipped"),
        ([{**FINE, "skip": {"cuda": "later"}}], [], 0, "1 passed, 0 failed, 0 skipped"),
    ],
)
def test_the_status_and_the_last_line(opvet, cases, options, status, line):
    assert opvet("run", opvet.spec(*cases), *options, status=status).stdout.splitlines()[-1] == line


def test_expected_errors_do_not_verify_a_kernel(opvet):
    opvet.spec({**FINE, "inputs": {"x": 3}, "expect": {"error": "type"}})
    opvet("run", "suite.json", status=0)
    opvet.write("mine.py", "def exp(x): return x")
    assert "nothing was verified on mine" in opvet("run", "suite.json", "--device", "mine.py", status=2).stderr


def test_filters_take_only_stars_and_question_marks(opvet):
    opvet.spec({**FINE, "sweep": {"dtype": ["float16", "float32"]}}, {**FINE, "name": "é"})

    def listed(*options):
        return opvet("list", "suite.json", *options, status=0).stdout.split()

    assert listed("--filter", "fine[dtype=float16]") == ["suite/fine[dtype=float16]"]
    assert listed("--filter", "suite/f*", "--exclude", "*16?") == ["suite/fine[dtype=float32]"]
    assert listed("--filter", "?") == ["suite/é"]


def on_a_terminal(opvet, *arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**opvet.environment, "TERM": "xterm", "NO_COLOR": "", **environment}
    shown = b""
    with subprocess.Popen([PROGRAM, *arguments], cwd=opvet.folder, env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        # A read gives only what has arrived. A terminal ends with EIO, once its last writer has gone.
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    return shown


def test_colour_and_progress_are_for_terminals(opvet):
    opvet.spec(FAILING)
    opvet.write("slow.py", "import time\ndef exp(x):\n    time.sleep(0.11)\n    return x")
    arguments = ["run", "suite.json", "--device", "slow.py"]
    shown = on_a_terminal(opvet, *arguments)
    assert b"\r[1/1]" in shown and b"\x1b[1;31mFAIL" in shown
    plain = on_a_terminal(opvet, "run", "suite.json", NO_COLOR="1")
    assert b"FAIL" in plain and b"\x1b" not in plain
    piped = opvet(*arguments, status=1)
    assert not set(piped.stdout + piped.stderr) & set("\r\x1b")


def test_no_name_leads_a_repro_out_of_its_folder(opvet):
    names = ["../up", str(opvet.folder / "absolute"), "..", "a/b", "a_b", "A" * 1000, "nul\0"]
    opvet.spec(*[{**FAILING, "name": name} for name in names])
    results = opvet.report("run", "suite.json", "--device", "..=cpu", "--repro", "deep/found", status=1)["results"]
    outside = {path for path in opvet.folder.rglob("*") if opvet.folder / "deep/found" not in path.parents}
    assert {path.name for path in outside} == {"suite.json", "report.json", "deep", "found"}
    assert len({result["repro"] for result in results}) == len(names)
    assert f"0 passed, {len(names)} failed" in opvet("run", "deep/found", status=1).stdout


@pytest.mark.parametrize("reference", ["notes.txt", "link.h5", "suite.json"])
def test_record_replaces_nothing_but_hdf5(opvet, reference):
    (opvet.folder / "link.h5").symlink_to(opvet.write("notes.txt", "my notes"))
    opvet.spec(FINE, reference=reference)
    before = (opvet.folder / reference).read_bytes()
    assert "an HDF5 file" in opvet("record", "suite.json", "--force", status=2).stderr
    assert (opvet.folder / reference).read_bytes() == before


def test_a_spec_makes_only_files_named_as_hdf5(opvet):
    (opvet.folder / "link.h5").symlink_to(".profile")
    for reference in (".profile", "link.h5"):
        assert "must end in .h5" in opvet("record", opvet.spec(FINE, reference=reference), status=2).stderr
    assert not (opvet.folder / ".profile").exists()


def test_a_missing_reference_can_be_listed_and_recorded(opvet):
    opvet.spec(FINE, reference="new/folder/values.h5")
    done = opvet("list", "suite.json", status=2)
    assert done.stdout == "suite/fine\n" and "`opvet record` makes one" in done.stderr
    opvet("record", "suite.json", status=0)
    opvet("run", "suite.json", status=0)
