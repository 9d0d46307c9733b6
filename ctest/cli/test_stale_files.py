"""Recordings, shards and reports that no longer fit their run never stand in for it."""

import json

import h5py
import numpy as np
import pytest

CASE = {"name": "c", "op": "softmax", "inputs": {"x": [3, 3]}}
GRAPH = [{"op": "exp", "inputs": ["x"], "outputs": ["e"]}, {"op": "neg", "inputs": ["e"], "outputs": ["out"]}]
TANH = "import numpy as np\nfrom helper import GAIN\ndef tanh(x): return GAIN * np.tanh(x)\n"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"op": "log_softmax"}, "the op: softmax then, log_softmax now"),
        ({"attrs": {"axis": 0}}, "the attributes: {} then, {axis=0} now"),
        ({"dtype": "float64"}, "the dtype of x: float32 then, float64 now"),
        ({"inputs": {"x": {"shape": [3, 3], "uniform": [5, 6]}}}, "uniform [5, 6] now"),
        ({"inputs": {"x": {"shape": [3, 3], "structure": "lower"}}}, "lower now"),
        ({"checks": {"grad": {"cotangent": {"constant": 2}}}}, "the source of the cotangents"),
    ],
)
def test_an_edited_spec_outdates_its_recording_in_every_use(opvet, edit, words):
    opvet.spec(CASE, reference="r.h5")
    opvet("record", "suite.json", status=0)
    opvet.spec({**CASE, **edit}, reference="r.h5")
    opvet.spec({**CASE, **edit}, name="plain.json")
    for command in (["suite.json"], ["plain.json", "--device", "r.h5"], ["plain.json", "--baseline", "r.h5"]):
        error = opvet("run", *command, status=2).stderr
        assert words in error and "record --force" in error
    opvet("record", "suite.json", "--force", status=0)
    opvet("run", "suite.json", "--strict", status=0)


def test_an_edited_graph_outdates_it_and_a_renamed_value_does_not(opvet):
    case = {"name": "c", "inputs": {"x": [3]}, "graph": GRAPH}
    opvet("record", opvet.spec(case), "-o", "r.h5", status=0)
    opvet("run", opvet.spec(json.loads(json.dumps(case).replace('"e"', '"f"'))), "--device", "r.h5", status=0)
    edited = opvet.spec(json.loads(json.dumps(case).replace("neg", "abs")))
    assert "the graph" in opvet("run", edited, "--device", "r.h5", status=2).stderr


def test_what_changes_no_value_outdates_nothing(opvet):
    opvet("record", opvet.spec(CASE, reference="r.h5"), status=0)
    strided = {**CASE, "inputs": {"x": {"shape": [3, 3], "layout": "strided"}}}
    opvet(
        "run", opvet.spec({**strided, "attrs": {"axis": -1}, "tolerance": {"rtol": 1e-3}}, reference="r.h5"), status=0
    )
    assert "the layout of x" in opvet("run", opvet.spec(strided), "--device", "r.h5", status=2).stderr


def stored_x(opvet):
    with h5py.File(opvet.folder / "r.h5") as file:
        return file["c/inputs/x"][()]


def test_force_makes_new_inputs_for_a_new_range_or_seed(opvet):
    opvet("record", opvet.spec(CASE, reference="r.h5"), status=0)
    first = stored_x(opvet)
    assert "--seed does not apply" in opvet("run", "suite.json", "--seed", 5, status=0).stdout
    opvet("record", "suite.json", "--force", "--seed", 5, status=0)
    assert not np.array_equal(stored_x(opvet), first)
    opvet(
        "record",
        opvet.spec({**CASE, "inputs": {"x": {"shape": [3, 3], "uniform": [5, 6]}}}, reference="r.h5"),
        "--force",
        status=0,
    )
    assert stored_x(opvet).min() >= 5


def test_force_keeps_the_inputs_that_the_user_stored_until_the_spec_names_others(opvet):
    with h5py.File(opvet.folder / "r.h5", "w") as file:
        file["c/inputs/x"] = np.full((3, 3), 7.0)
    for op in ("softmax", "softmax", "log"):
        assert (
            "1 of them kept inputs"
            in opvet("record", opvet.spec({**CASE, "op": op}, reference="r.h5"), "--force", status=0).stdout
        )
        assert (stored_x(opvet) == 7).all()
    opvet(
        "run",
        opvet.spec({**CASE, "op": "log", "inputs": {"x": {"shape": [3, 3], "constant": 1}}}, reference="r.h5"),
        status=2,
    )


@pytest.fixture
def first_shard(opvet):
    opvet.write("helper.py", "GAIN = 1")
    opvet.write("kernels.py", TANH)
    opvet.spec(*({"name": name, "op": "tanh", "inputs": {"x": [4]}} for name in "ab"))

    def shard(index, *options, status=0):
        return opvet(
            "run",
            "suite.json",
            "--device",
            "kernels.py",
            "--shard",
            f"{index}/2",
            "--json",
            "{shard}.json",
            *options,
            status=status,
        )

    shard(1)
    return shard


@pytest.mark.parametrize(
    ("file", "text", "options", "words"),
    [
        ("kernels.py", TANH + "# edited", [], "the kernels of kernels"),
        ("helper.py", "GAIN = 1.0", [], "the kernels of kernels"),
        (
            "suite.json",
            json.dumps({"cases": [{"name": n, "op": "tanh", "inputs": {"x": [5]}} for n in "ab"]}),
            [],
            "the specs",
        ),
        ("notes.txt", "", ["--rtol", "1e-3"], "--rtol"),
        ("notes.txt", "", ["--baseline", "cpu"], "--baseline"),
    ],
)
def test_shards_of_different_runs_do_not_merge(opvet, first_shard, file, text, options, words):
    first_shard(2, "--jobs", 1)
    opvet("report", "1.json", "2.json", status=0)
    opvet.write(file, text)
    first_shard(2, *options)
    assert f"they differ in {words}" in opvet("report", "1.json", "2.json", status=2).stderr


@pytest.mark.parametrize("broken", ["kernels.py", "suite.json"])
def test_a_run_that_fails_to_start_sets_earlier_reports_aside(opvet, first_shard, broken):
    others = ["--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    first_shard(1, *others)
    earlier = {name: (opvet.folder / name).read_text() for name in ("1.json", "r.xml", "r.html", "r.md")}
    opvet.write(broken, "(")
    assert "1.json.stale" in first_shard(1, *others, status=2).stderr
    for name, text in earlier.items():
        assert not (opvet.folder / name).exists() and (opvet.folder / f"{name}.stale").read_text() == text


def test_and_moves_no_other_file(opvet, first_shard):
    opvet.write("notes.md", "mine")
    opvet("run", "missing.json", "--markdown", "notes.md", "--json", "1.json", "--known", "1.json", status=2)
    opvet("report", "1.json", "--json", "1.json", status=2)
    assert not list(opvet.folder.glob("*.stale"))


def test_a_shard_of_skipped_cases_leaves_the_verdict_to_the_merge(opvet, first_shard):
    opvet.write("kernels.py", "def relu(x): return x")
    first_shard(1)
    first_shard(2)
    assert "nothing was verified" in opvet("report", "1.json", "2.json", status=2).stderr
