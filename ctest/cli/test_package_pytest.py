"""The pytest plugin: its options, its summary and its JSON report."""

import json

import pytest
from checking import python
from opvet._plugin.records import Record
from opvet._plugin.summary import summary_lines

PYTEST = ("-m", "pytest", "-p", "opvet.pytest_plugin", "-p", "xdist")
HEADING = """
import os, numpy as np, opvet, pytest

def check(kernel=np.negative, reference=np.negative, **options):
    return opvet.check(kernel, reference, (np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4),), **options)

def contiguous_only(x):
    assert x.flags.c_contiguous
    return -x
"""


def run(folder, tests, *words):
    (folder / "test_a.py").write_text(HEADING + tests)
    return python(folder, *PYTEST, *words)


DEFAULTS = """
CALLER = os.getpid()

def test_defaults():
    report = check(lambda x: -x * (os.getpid() != CALLER))
    assert (len(report.results), report.json["seed"]) == (1 + 3, 7)
    with pytest.raises(opvet.Mismatch):
        check(contiguous_only, cases=20)
    assert len(check(cases=100_000).results) < 100_000

def test_own_options():
    report = check(lambda x: -x * (os.getpid() == CALLER), cases=0, seed=0, isolate=False)
    assert (len(report.results), report.json["seed"]) == (1, 0)
    assert check(contiguous_only, cases=20, strict=False, seconds=None).limits
"""


@pytest.mark.parametrize("jobs", [0, 2])
def test_the_options_are_defaults_that_a_call_overrides(tmp_path, jobs):
    options = ["--opvet-cases=3", "--opvet-seed=7", "--opvet-seconds=4", "--opvet-strict", "--opvet-isolate"]
    done = run(tmp_path, DEFAULTS, f"-n{jobs}", *options)
    assert "2 passed" in done.stdout, done.stdout + done.stderr


def test_the_defaults_end_with_their_run(tmp_path):
    (tmp_path / "test_a.py").write_text(HEADING + "def test_few(): assert len(check().results) == 1")
    source = "import pytest, test_a; assert pytest.main(['-p', 'opvet.pytest_plugin', '--opvet-cases=0']) == 0;"
    done = python(tmp_path, "-c", source + "assert len(test_a.check().results) == 51")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--opvet-cases=-1", "--opvet-cases: expected a whole number from 0 to 1000000, not '-1'"),
        ("--opvet-seed=1.5", "--opvet-seed: expected a whole number"),
        ("--opvet-seconds=nan", "--opvet-seconds: expected a number of seconds"),
        ("--opvet-seconds=0", "--opvet-seconds: expected a number of seconds"),
        ("--opvet-json=", "--opvet-json: expected the name of a file"),
        ("--opvet-json=a --opvet-html=./a", "name the same file"),
    ],
)
def test_a_bad_value_stops_the_run(tmp_path, words, complaint):
    done = run(tmp_path, "def test_it(): pass", *words.split())
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and complaint in done.stderr


GREEN = """
def test_limited(): check(contiguous_only, cases=20)
def test_without_a_check(): pass
"""


@pytest.mark.parametrize("jobs", [0, 2])
def test_a_green_run_lists_its_limits(tmp_path, jobs):
    done = run(tmp_path, GREEN, f"-n{jobs}")
    assert done.returncode == 0
    summary = done.stdout.partition("opvet: what the checks leave open")[2].splitlines()[1:-1]
    assert summary[0].startswith("test_a.py::test_limited - limits: refused (") and len(summary) <= 2
    assert "opvet:" not in run(tmp_path, GREEN, f"-n{jobs}", "-k", "without").stdout


WIDE = Record(
    limits=[("nonfinite", []), ("refused", ["x is not contiguous", "axis 0 of x is over 1000000"])],
    never_reached=[f"N{number} over 260" for number in range(40)],
    not_traced=["it calls aten.special_bessel_j0, which has no formula"],
)


def test_a_test_gets_two_lines_with_every_kind_and_label():
    assert summary_lines({"test_a.py::test_it": [WIDE], "test_a.py::test_clean": [Record()]}, 80, is_whole=False) == [
        "test_a.py::test_it - limits: refused (x is not contiguous and...), nonfinite;",
        "  never reached: N0 over 260, N1 over 260...; not traced: it calls...",
    ]
    whole = " ".join(line.strip() for line in summary_lines({"test_it": [WIDE]}, 80, is_whole=True))
    assert all(phrase in whole for phrase in ["axis 0 of x is over 1000000", *WIDE.never_reached, *WIDE.not_traced])


def test_parameters_with_the_same_gaps_share_a_line_and_text_stays_text():
    same, other = [Record(limits=[("range", [])])] * 2, [Record(not_traced=["\x1b[2J\n\u202e"])]
    assert summary_lines({"t[1]": same, "t[2]": same, "t[\a]": other, "u": same}, 80, is_whole=False) == [
        r"t[\x07] - not traced: \x1b[2J\n\u202e",
        "t[1] and 1 more - limits: range",
        "u - limits: range",
    ]


OUTCOMES = """
def test_right(): check(); check(seed=5)
def test_wrong(): check(np.abs)
def test_error(): check(reference="negate")

def test_no_verdict():
    def kernel(x): raise NotImplementedError("not yet")
    check(kernel)

@pytest.mark.xfail(raises=opvet.Mismatch)
def test_xfail(): check(np.abs)

@pytest.mark.xfail(raises=KeyError)
def test_xfail_for_another_reason(): check(np.abs)

def test_caught():
    with pytest.raises(opvet.Mismatch): check(np.abs)
    with pytest.raises(opvet.Error): check(reference="negate")
"""


@pytest.mark.parametrize("jobs", [0, 2])
def test_the_json_report_has_each_check_as_its_test_took_it(opvet, jobs):
    done = run(opvet.folder, OUTCOMES, f"-n{jobs}", "--opvet-cases=0", "--opvet-json=all.json", "--opvet-html=all.html")
    assert "4 failed, 2 passed, 1 xfailed" in done.stdout and (opvet.folder / "all.html").exists()
    results = opvet.report("report", "all.json", status=1)["results"]
    assert [(one["suite"].removeprefix("test_a.py::test_"), one["status"], "xfail" in one) for one in results] == [
        ("caught", "skipped", True),
        ("caught, check 2", "skipped", True),
        ("error", "error", False),
        ("no_verdict", "error", False),
        ("no_verdict", "skipped", False),
        ("right", "passed", False),
        ("right, check 2, seed 5", "passed", False),
        ("wrong", "failed", False),
        ("xfail", "skipped", True),
        ("xfail_for_another_reason", "failed", False),
    ]
    assert "the catalogue has no op 'negate'" in results[2]["message"]


def test_a_green_run_has_a_green_report_with_its_limits(opvet):
    tests = GREEN + "@pytest.mark.xfail\ndef test_known(): check(contiguous_only, cases=20, strict=True)"
    assert run(opvet.folder, tests, "--opvet-json=all.json").returncode == 0
    report = opvet.report("report", "all.json", status=0)
    assert ("test_a.py::test_limited", "refused") in {(one["suite"], one["kind"]) for one in report["limits"]}
    assert "findings" not in report


def test_a_check_that_fails_on_import_is_no_xfail_of_another_test(tmp_path):
    (tmp_path / "test_b.py").write_text("def test_next(): pass")
    run(tmp_path, "check(np.abs, cases=0)", "--continue-on-collection-errors", "--opvet-json=all.json")
    (result,) = json.loads((tmp_path / "all.json").read_text())["results"]
    assert (result["suite"], result["status"]) == ("test_a.py", "failed")


def test_a_failing_variant_runs_first_the_next_time(tmp_path):
    tests = "def test_wide(): check(lambda x: -x * (x.shape[-1] < 300 or 'FIXED' in os.listdir()))"
    assert "1 failed" in run(tmp_path, tests).stdout
    few = ("--opvet-cases=1", "--opvet-seed=5")
    assert "FAIL check/kernel-remembered-1" in run(tmp_path, tests, *few).stdout
    (tmp_path / "FIXED").touch()
    assert "1 passed" in run(tmp_path, tests, *few).stdout
    (tmp_path / "FIXED").unlink()
    assert "remembered" not in run(tmp_path, tests, *few).stdout
