"""The report formats, --known, and what becomes of reports when a run or a disk gives out."""

import json
import os
import resource
import shlex
import signal
import subprocess
import time

import junitparser
import numpy as np
import pytest
from conftest import PROGRAM
from kernel_files import judge

KERNELS = """
import pathlib, time
import numpy as np
def neg(x): return -x
def exp(x): return np.exp(x) * 1.01
def tanh(x): raise RuntimeError(b"<b>bold</b> \\x1b[31m ]]> \\x00 \\xff ```".decode(errors="surrogateescape"))
def relu(x): raise NotImplementedError("not yet")
def sigmoid(x): pathlib.Path("started").touch(); time.sleep(50)
"""
ALL_FORMATS = ["--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"]
HOSTILE = "<script>alert(1)</script> & \"'$(touch hit)` | [a](b) \x1b[2J\u202e\n@all"


def case(op, name=None):
    return {"name": name or op, "op": op, "inputs": {"x": [3, 4]}, "checks": {"output": {}}}


def run(opvet, *cases, name="suite.json", options=(), status=1):
    opvet.write("k.py", KERNELS)
    opvet.spec(*cases, name=name)
    return opvet("run", name, "--device", "k.py", *options, status=status)


def junit_cases(path):
    return {test.name: test for suite in junitparser.JUnitXml.fromfile(str(path)) for test in suite}


def made_report(opvet, name, **statuses):
    results = [{"suite": "s", "case": id, "op": "neg", "device": "d", "status": it} for id, it in statuses.items()]
    return opvet.write(name, json.dumps({"version": 1, "results": results}))


def test_every_format_tells_the_same_run(opvet):
    done = run(opvet, *map(case, ["neg", "exp", "tanh", "relu"]), options=ALL_FORMATS)
    assert done.stdout.splitlines()[-1] == "1 passed, 2 failed, 1 skipped"
    assert "FAIL suite/exp on k: output out: 12 of 12 entries differ" in done.stdout

    report = json.loads((opvet.folder / "r.json").read_text())
    assert report["summary"] == {"passed": 1, "failed": 1, "error": 1, "skipped": 1, "inconclusive": 0}
    (check,) = [check for check in report["results"][1]["checks"] if check["check"] == "output"]
    assert check["worst"]["actual"] == pytest.approx(1.01 * check["worst"]["expected"])
    assert sum(check["histogram"]) == check["mismatches"] == len(check["map"]["ratios"]) == 12

    suites = junitparser.JUnitXml.fromfile(str(opvet.folder / "r.xml"))
    assert (suites.tests, suites.failures, suites.errors, suites.skipped) == (4, 1, 1, 1)
    tests = junit_cases(opvet.folder / "r.xml")
    outcomes = {name: [type(outcome).__name__ for outcome in test.result] for name, test in tests.items()}
    assert outcomes == {"neg": [], "exp": ["Failure"], "tanh": ["Error"], "relu": ["Skipped"]}
    assert tests["exp"].classname == "suite.k"
    assert report["results"][1]["rerun"] in tests["exp"].result[0].text

    markdown = (opvet.folder / "r.md").read_text()
    assert markdown.startswith("## opvet: 1 passed, 2 failed, 1 skipped\n")
    assert "12 of 12 entries differ" in markdown and "not yet" in markdown

    again = opvet("report", "r.json", *[word.replace("r.", "again.") for word in ALL_FORMATS], status=1)
    assert again.stdout == done.stdout
    for suffix in ["json", "xml", "md", "html"]:
        assert (opvet.folder / f"again.{suffix}").read_text() == (opvet.folder / f"r.{suffix}").read_text()


@pytest.mark.parametrize("command", ["diff a.npy b.npy", "explore --device k.py --op exp --dtype float32 --cases 3"])
def test_other_commands_write_the_same_formats(opvet, command):
    opvet.write("k.py", KERNELS)
    np.save(opvet.folder / "a.npy", [1.0, 2.0])
    np.save(opvet.folder / "b.npy", [1.0, 3.0])
    counts = opvet(*command.split(), *ALL_FORMATS, status=1).stdout.splitlines()[-1]
    assert all(counts in (opvet.folder / name).read_text() for name in ("r.md", "r.html"))
    failures = junitparser.JUnitXml.fromfile(str(opvet.folder / "r.xml")).failures
    assert failures == json.loads((opvet.folder / "r.json").read_text())["summary"]["failed"] > 0


def test_a_report_on_standard_output_has_it_to_itself(opvet):
    done = run(opvet, case("neg"), options=["--json", "-"], status=0)
    assert json.loads(done.stdout)["summary"]["passed"] == 1
    assert "1 passed" in done.stderr


def test_hostile_text_stays_text(opvet):
    cases = [case("exp", HOSTILE), case("tanh"), case("neg", "a\x01"), case("neg", "a\\x01")]
    done = run(opvet, *cases, name=os.fsdecode(b"my <i>\xff.v2.json"), options=ALL_FORMATS)
    texts = [done.stdout, *[(opvet.folder / name).read_text() for name in ALL_FORMATS[1::2]]]
    for text in texts:
        assert not set(text) & set("\x00\x01\x1b\u202e")
    for text in texts[2:]:
        assert "<script>alert" not in text and "<b>bold" not in text and "my <i>" not in text

    tests = junit_cases(opvet.folder / "r.xml")
    assert len(tests) == 4
    assert "<b>bold</b>" in tests["tanh"].result[0].text
    assert tests["tanh"].classname == "my <i>\ufffd_v2.k"

    opvet("report", "r.json", "--json", "again.json", status=1)
    failure = json.loads((opvet.folder / "again.json").read_text())["results"][0]
    assert failure["case"] == HOSTILE
    script = f'opvet() {{ {shlex.quote(str(PROGRAM))} "$@"; }}; {failure["rerun"]}'
    rerun = subprocess.run(
        ["bash", "-c", script], cwd=opvet.folder, env=opvet.environment, capture_output=True, check=False
    )
    assert rerun.stdout.endswith(b"0 passed, 1 failed, 0 skipped\n"), rerun.stderr
    assert not (opvet.folder / "hit").exists()


def test_the_ops_that_a_file_lacks_share_a_paragraph(opvet):
    done = run(opvet, *map(case, ["neg", "abs", "log", "sqrt", "silu", "relu"]), status=0)
    assert done.stdout.count("SKIP") == 2
    assert "SKIP 4 cases on k" in done.stdout and "of abs, log, silu, sqrt" in done.stdout


def test_markdown_fits_a_comment(opvet):
    made_report(opvet, "many.json", **{f"{'<' * 200}{i}": "failed" for i in range(2000)})
    made_report(opvet, "earlier.json", **{f"{'é' * 200}{i}": "failed" for i in range(2000)})
    markdown = opvet("report", "many.json", "--known", "earlier.json", "--markdown", "-", status=1).stdout
    assert len(markdown.encode()) < 65_536
    assert "2000 failed" in markdown and "more, which the HTML and JSON reports have" in markdown


def test_only_new_failures_fail_a_run_with_known_ones(opvet):
    made_report(opvet, "before.json", same="failed", mended="error", gone="failed", hidden="failed", fine="passed")
    statuses = {"same": "failed", "mended": "passed", "hidden": "skipped", "fine": "passed"}
    made_report(opvet, "after.json", **statuses)
    changes = opvet.report("report", "after.json", "--known", "before.json", "--junit", "r.xml", status=0)["changes"]
    assert {kind: {item["case"] for item in items} for kind, items in changes.items()} == {
        "new": set(),
        "known": {"same"},
        "fixed": {"mended"},
        "vanished": {"gone", "hidden"},
    }
    assert junit_cases(opvet.folder / "r.xml")["same"].is_skipped
    for name, status in [("same", "error"), ("fine", "failed"), ("added", "failed")]:
        made_report(opvet, "after.json", **{**statuses, name: status})
        assert f"NEW s/{name} on d" in opvet("report", "after.json", "--known", "before.json", status=1).stdout


def test_a_known_failure_that_a_filter_leaves_out_has_not_vanished(opvet):
    cases = [case("exp", "a"), case("exp", "b")]
    run(opvet, *cases, options=["--json", "known.json"])
    done = run(opvet, *cases, options=["--known", "known.json", "--filter", "a"], status=0)
    assert "0 new, 1 known, 0 fixed, 0 vanished" in done.stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "results": [', "not a JSON report"),
        ('{"cases": []}', "not a report"),
        ('{"version": 2, "results": []}', "use a later opvet"),
        (
            '{"version": 1, "results": [{"suite": "s", "case": "c", "device": "d", "status": "ok"}]}',
            "/results/0/status",
        ),
    ],
)
def test_a_broken_report_is_refused(opvet, text, cause):
    opvet.write("broken.json", text)
    message = opvet("report", "broken.json", status=2).stderr
    assert "broken.json" in message and cause in message


@pytest.mark.parametrize("name", ["suite.json", "k.py", "other.json"])
def test_a_report_replaces_no_input_or_spec(opvet, name):
    opvet.spec(case("neg"), name="other.json")
    assert "another name" in run(opvet, case("neg"), options=["--json", name], status=2).stderr
    assert "neg" in (opvet.folder / name).read_text() and "summary" not in (opvet.folder / name).read_text()


@pytest.mark.parametrize("option", ["--json", "--junit", "--html", "--markdown"])
def test_a_report_replaces_an_empty_file_and_a_report_and_nothing_else(opvet, option):
    page = opvet.write("page", "")
    for _ in range(2):
        run(opvet, case("neg"), options=[option, "page"], status=0)
        assert page.read_text()
    for text in ("# My notes\n", '{"loss": [1, 2]}', "<!DOCTYPE html><html></html>", "import torch\n"):
        page.write_text(text)
        assert "is no report" in run(opvet, case("neg"), options=[option, "page"], status=2).stderr
        assert page.read_text() == text


def test_a_full_disk_leaves_the_earlier_report(opvet):
    made_report(opvet, "r.json", fine="passed")
    opvet("report", "r.json", "--html", "r.html", status=0)
    earlier = (opvet.folder / "r.html").read_text()
    done = subprocess.run(
        [PROGRAM, "report", "r.json", "--html", "r.html"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        cwd=opvet.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2 and "r.html: cannot write" in done.stderr
    assert (opvet.folder / "r.html").read_text() == earlier
    assert sorted(path.name for path in opvet.folder.iterdir()) == ["r.html", "r.json"]
    assert "No space left" in opvet("report", "r.json", "--junit", "/dev/full", status=2).stderr


def stopped_midway(opvet, number, *arguments):
    """Signals the whole group, as a terminal does, while the last kernel hangs. Returns the exit status."""
    opvet.write("k.py", KERNELS)
    opvet.spec(*[case("neg", f"neg{i}") for i in range(20)], case("sigmoid"))
    command = [PROGRAM, *arguments, "suite.json", "--device", "k.py"]
    with subprocess.Popen(command, cwd=opvet.folder, env=opvet.environment, start_new_session=True) as process:
        while not (opvet.folder / "started").exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, number)
        return process.wait(timeout=20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_reports_what_finished(opvet, number):
    assert stopped_midway(opvet, number, "run", *ALL_FORMATS) == 130
    report = json.loads((opvet.folder / "r.json").read_text())
    assert report["complete"] is False
    assert {(result["op"], result["status"]) for result in report["results"]} == {("neg", "passed")}
    assert isinstance(junit_cases(opvet.folder / "r.xml")["incomplete"].result[0], junitparser.Error)
    assert "incomplete" in (opvet.folder / "r.md").read_text()
    assert "incomplete" in opvet("report", "r.json", status=2).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_recording_leaves_the_earlier_file(opvet, number):
    opvet("record", opvet.spec(case("neg")), "-o", "r.h5", status=0)
    earlier = (opvet.folder / "r.h5").read_bytes()
    assert stopped_midway(opvet, number, "record", "-o", "r.h5") != 0
    assert (opvet.folder / "r.h5").read_bytes() == earlier


def test_undecided_entries_are_counted_by_reason(opvet):
    masked = {"name": "masked", "op": "softmax", "inputs": {"x": {"values": [["-inf"] * 3, [1, 2, 3]]}}}
    kink = {"name": "kink", "op": "relu", "inputs": {"x": {"values": [0, 1, 2]}}}
    source = """
        def softmax(x, *, axis): return np.exp(x) / np.exp(x).sum(axis, keepdims=True)
        def relu(x): return np.maximum(x, 0)
        def relu_grad(x, out, d_out): return d_out * (x >= 0)
    """
    results = judge(opvet, source, [masked, kink], status=0)
    assert results["masked"]["checks"][0]["undecided_by"] == {"convention": 3}
    assert results["kink"]["checks"][1]["undecided_by"] == {"kink": 1}
    line = "Undecided entries: 3 without an agreed answer, 1 at a kink or a tie."
    assert line in opvet("report", "report.json", status=0).stdout
