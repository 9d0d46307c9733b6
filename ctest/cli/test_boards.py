"""Cases go to another program as a folder of .npy files, and its results are judged."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import PROGRAM, SOURCE
from kernel_files import by_case, checks_of, messages, statuses

BOARD = SOURCE / "docs/examples/board/board.c"
SQUARE = {"name": "c", "op": "mul", "inputs": {"x": [3, 4], "y": [3, 4]}}


def run_board(opvet, folder, right="", wrong=""):
    source = BOARD.read_text()
    assert not right or source.count(right) == 1
    opvet.write("board.c", source.replace(right, wrong))
    compile_words = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "board.c", "-o", "board", "-lm"]
    subprocess.run(compile_words, cwd=opvet.folder, check=True)
    subprocess.run([opvet.folder / "board"], cwd=opvet.folder / folder, check=True)


@pytest.mark.parametrize(
    ("right", "wrong", "failing"),
    [
        ("", "", set()),
        ("i < n; ++i) out[i * step] /=", "i < (n > 64 ? n - 1 : n); ++i) out[i * step] /=", {"output"}),
        ("(d_out[i * step] - (float)dot)", "(d_out[i] - (float)dot)", {"grad"}),
    ],
)
def test_a_c_program_runs_explored_cases_and_its_fault_is_found(opvet, right, wrong, failing):
    opvet("explore", "--op", "softmax", "--dtype", "float32", "--cases", 60, "--export", "out", status=0)
    run_board(opvet, "out", right, wrong)
    results = opvet.report("run", "out", "--device", "out", status=1 if failing else 0)["results"]
    assert {found[0]["check"] for result in results if (found := checks_of(result, "failed"))} == failing
    assert sum(result["status"] == "passed" for result in results) >= (10 if failing else 55)


def test_a_c_program_runs_recorded_inputs_and_one_wrong_entry_is_named(opvet):
    rows = {"name": "rows", "op": "softmax", "inputs": {"x": [40, 300]}}
    opvet.spec(rows, SQUARE)
    assert "opvet run suite.json --device out/" in opvet("record", "suite.json", "-o", "out/", status=0).stdout
    run_board(opvet, "out", '  write_npy(c, "outputs', '  out[7 * 300 + 11] *= 1.001F;\n  write_npy(c, "outputs')
    results = by_case(opvet.report("run", "suite.json", "--device", "out", status=1))
    (wrong,) = checks_of(results["rows"], "failed")
    assert (wrong["mismatches"], wrong["worst"]["index"]) == (1, [7, 11])
    assert results["c"]["status"] == "skipped" and "only a float32 softmax" in messages(results["c"])


@pytest.mark.parametrize(
    "export", [("record", "suite.json", "-o"), ("explore", "suite.json", "--cases", 2, "--export")]
)
@pytest.mark.parametrize("part", ["inputs", "cotangents"])
def test_a_board_may_save_what_it_was_given_again_but_may_not_change_it(opvet, export, part):
    opvet.spec(SQUARE)
    opvet(*export, "out/", status=0)
    folder = opvet.folder / "out"
    specs = "suite.json" if export[0] == "record" else "out/specs"
    file = folder / calls_in(folder)[0][part][0]["file"]
    np.save(file, np.asfortranarray(np.load(file)))
    multiply(folder)
    opvet("run", specs, "--device", "out/", status=0)
    np.save(file, np.load(file) + 1)
    multiply(folder)
    assert "has changed since opvet wrote it" in opvet("run", specs, "--device", "out/", status=2).stderr


def calls_in(folder):
    return json.loads((folder / "manifest.json").read_text())["calls"]


def multiply(folder, into=None):
    """What a program with NumPy would do for x * y."""
    for call in calls_in(folder):
        x, y = (np.load(folder / one["file"]) for one in call["inputs"])
        d_out = [np.load(folder / one["file"]) for one in call["cotangents"]]
        values = [x * y, *(d * other for d in d_out for other in (y, x))]
        for wanted, value in zip(call["outputs"] + call["grads"], values, strict=True):
            path = (into or folder) / wanted["file"]
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, value)


@pytest.fixture
def case_folder(opvet):
    opvet("record", opvet.spec(SQUARE), "-o", "out/", status=0)
    multiply(opvet.folder / "out")
    return opvet.folder / "out/cases/suite/c"


def judged(opvet, status, *options, device="out"):
    (result,) = opvet.report("run", "suite.json", "--device", device, *options, status=status)["results"]
    return result


def test_an_export_holds_no_results_and_claims_no_pass(opvet):
    opvet("record", opvet.spec(SQUARE), "-o", "out/", status=0)
    assert "has no outputs/out.npy" in messages(judged(opvet, 1))
    report = opvet.report("explore", "--op", "neg", "--cases", 3, "--export", "drawn", status=0)
    assert set(statuses(by_case(report)).values()) == {"skipped"}
    opvet("report", "report.json", status=2)


@pytest.mark.parametrize("lost", ["outputs/out.npy", "grads/y.npy"])
def test_a_missing_result_is_an_error_unless_the_program_says_why(opvet, case_folder, lost):
    judged(opvet, 0, "--strict")
    (case_folder / lost).unlink()
    assert f"has no {lost}" in messages(judged(opvet, 1))
    (case_folder / "unsupported.txt").write_bytes(b"not yet\r\n")
    (skip,) = checks_of(judged(opvet, 0 if "grads" in lost else 2), "skipped")
    assert skip["message"] == "not yet"
    judged(opvet, 1, "--strict")


def test_a_program_reports_an_error(opvet, case_folder):
    (case_folder / "error.txt").write_text("the watchdog fired\n")
    result = judged(opvet, 1)
    assert result["status"] == "error" and "the watchdog fired" in messages(result)


def test_results_of_the_wrong_form(opvet, case_folder):
    path = case_folder / "outputs/out.npy"
    right = np.load(path)
    for wrong in (right.T, right.astype("float64")):
        np.save(path, wrong)
        assert "should be float32 [3, 4]" in messages(judged(opvet, 1))
    path.write_bytes(path.read_bytes()[:-5])
    assert "out.npy: is truncated" in opvet("run", "suite.json", "--device", "out", status=2).stderr
    path.parent.rename(case_folder / "output")
    assert 'did you mean "outputs"' in opvet("run", "suite.json", "--device", "out", status=2).stderr


def test_a_folder_of_results_alone(opvet):
    opvet("record", opvet.spec(SQUARE), "-o", "out/", "--seed", 5, status=0)
    multiply(opvet.folder / "out", opvet.folder / "results")
    result = judged(opvet, 0, "--strict", "--seed", 5, device="results/")
    assert result["device"] == "results" and {one["check"] for one in checks_of(result, "passed")} == {"output", "grad"}
    opvet.spec(SQUARE, {**SQUARE, "name": "lost"})
    opvet("run", "suite.json", "--device", "results", "--seed", 5, status=1)
    assert "neither manifest.json nor cases/" in opvet("run", "suite.json", "--device", ".", status=2).stderr
    assert "explore --export" in opvet("explore", "--device", "results", status=2).stderr


def test_no_result_outlives_its_spec_or_its_inputs(opvet, case_folder):
    opvet.spec({**SQUARE, "op": "add"}, {**SQUARE, "name": "new"})
    assert "stale" in opvet("run", "suite.json", "--device", "out", status=2).stderr
    assert "--force" in opvet("record", "suite.json", "-o", "out", status=2).stderr
    opvet("record", "suite.json", "-o", "out", "--filter", "new", status=0)
    assert (case_folder / "outputs/out.npy").exists()
    assert [call["op"] for call in calls_in(opvet.folder / "out")] == ["mul", "mul"]
    opvet("record", "suite.json", "-o", "out", "--force", status=0)
    assert not (case_folder / "outputs/out.npy").exists()
    assert [call["op"] for call in calls_in(opvet.folder / "out")] == ["add", "mul"]


def test_a_folder_of_other_files_is_left_alone(opvet, case_folder):
    notes = opvet.write("mine/manifest.txt", "mine")
    opvet("record", "suite.json", "-o", "mine", "--force", status=2)
    for folder in ("mine", "out"):
        assert "new or empty" in opvet("explore", "--op", "neg", "--export", folder, status=2).stderr
    assert list(notes.parent.iterdir()) == [notes] and notes.read_text() == "mine"
    opvet("run", "suite.json", "--device", "out", "--json", "out/manifest.json", status=2)
    calls = '{"opvet_manifest": 1, "calls": [%s]}'
    for text in ("{", calls % '{"folder": "cases/suite/c"}', calls % 3, "[" * 100_000, '{"opvet_manifest": 2}'):
        opvet.write("out/manifest.json", text)
        assert "out/manifest.json: " in opvet("run", "suite.json", "--device", "out", status=2).stderr


def test_an_interrupted_export_leaves_nothing(opvet):
    with subprocess.Popen([PROGRAM, "explore", "--export", "out"], cwd=opvet.folder) as running:
        while running.poll() is None and not list(opvet.folder.glob("out/.*/cases")):
            time.sleep(0.02)
        running.send_signal(signal.SIGINT)
    assert running.returncode == 130 and not (opvet.folder / "out").exists()


def test_any_name_stays_inside_the_folder_and_is_one_word(opvet):
    names = ["../../up", "a b\nend", "CON: é?*", "%41", "A", ".", "n" * 300, "n" * 301]
    definition = [{"op": "mul", "inputs": ["a:b", ".y z"], "outputs": ["o%20"]}]
    own = {"op": "my op", "inputs": {"a:b": [2], ".y z": [2]}, "outputs": ["o%20"], "definition": definition}
    opvet.spec(*({"name": name, **own, "attrs": {"mode": "two\nlines"}} for name in names))
    opvet("record", "suite.json", "-o", "out/", status=0)
    assert len(list((opvet.folder / "out/cases/suite").iterdir())) == len(names)
    lines = [line.split() for line in (opvet.folder / "out/manifest.txt").read_text().splitlines()]
    assert [len(words) for words in lines] == [3, 3, 5, 5, 5, 5, 5, 5, 1] * len(names)
    multiply(opvet.folder / "out")
    opvet("run", "suite.json", "--device", "out", "--strict", status=0)


def test_exported_cases_are_those_that_explore_runs(opvet):
    opvet.write("kernels.py", "def neg(x): return -x if x.flags.c_contiguous or x.size < 4 else x")
    explore = ("explore", "--device", "kernels.py", "--cases", 40, "--seed", 3)
    live = statuses(by_case(opvet.report(*explore, status=1)))
    opvet(*explore, "--export", "out", status=0)
    shutil.move(opvet.folder / "out", opvet.folder / "moved")
    assert statuses(by_case(opvet.report("run", "moved", "--device", "kernels.py", status=1))) == live


def test_right_results_of_every_op_pass_from_a_folder(opvet):
    opvet("explore", "--cases", 4, "--export", "out", status=0)
    opvet("record", "out", "--device", "cpu", "-o", "recorded/", status=0)
    live = statuses(by_case(opvet.report("run", "out", status=0)))
    assert statuses(by_case(opvet.report("run", "out", "--device", "recorded", status=0))) == live
    for call in calls_in(opvet.folder / "out"):
        for wanted in call["outputs"] + call["grads"]:
            shutil.copy(opvet.folder / "recorded" / wanted["file"], opvet.folder / "out" / wanted["file"])
    results = opvet.report("run", "out", "--device", "out", status=0)["results"]
    assert not [check for result in results for check in checks_of(result, "skipped") if check["check"] == "grad"]


def test_a_recorded_folder_serves_as_a_reference(opvet):
    opvet("record", opvet.spec(SQUARE), "--device", "reference", "-o", "golden/", status=0)
    opvet("run", opvet.spec(SQUARE, reference="golden"), status=0)
    path = opvet.folder / "golden/cases/suite/c/outputs/out.npy"
    np.save(path, np.load(path) * 1.001)
    opvet("run", "suite.json", status=1)
    (opvet.folder / "golden/manifest.json").unlink()
    assert "has no group" in opvet("run", opvet.spec({**SQUARE, "name": "new"}, reference="golden"), status=2).stderr


@pytest.mark.parametrize("command", [("record", "-o", "out/"), ("explore", "--cases", 8, "--export", "out")])
def test_an_own_op_gets_its_shapes_and_its_verdict_from_the_baseline(opvet, command):
    source = "def times(x, y):\n    assert x.shape == y.shape\n    return x * y\n"
    opvet.write("eager.py", source + "def times_grad(x, y, out, d): return d * y, d * x")
    opvet.spec({**SQUARE, "op": "times", "outputs": ["out"]})
    dtype = ("--dtype", "float32") if "explore" in command else ()
    note = opvet(command[0], "suite.json", *command[1:], *dtype, "--baseline", "eager.py", status=0).stdout
    judge = next(line.split()[1:] for line in note.splitlines() if line.strip().startswith("opvet run"))
    with np.errstate(all="ignore"):
        multiply(opvet.folder / "out")
    opvet(*judge, status=0)
    for path in opvet.folder.glob("out/cases/*/*/grads/y.npy"):
        np.save(path, np.load(path) * np.float32(1.001))
    failed = [check for result in opvet.report(*judge, status=1)["results"] for check in checks_of(result, "failed")]
    assert {(check["check"], check["tensor"]) for check in failed} == {("grad", "y")}
