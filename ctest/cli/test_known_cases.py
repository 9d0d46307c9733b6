"""`explore --known` runs the failing cases that a report has stored, whatever cases it would now make."""

import json

import pytest

KERNEL = """
import numpy as np
DTYPES = ["float32"]
def neg(x):
    out = np.array(-x)
    if {known}:
        out *= 2
    if {other}:
        out += 1
    return out
"""
LONG = "x.size > 300"
STRIDED = "x.size < 100 and not x.flags.c_contiguous"
EXPLORE = ("explore", "--device", "k.py", "--cases", 40, "--checks", "output")


def write_kernel(opvet, known=LONG, other="False"):
    opvet.write("k.py", KERNEL.format(known=known, other=other))


def failures(report):
    return {result["case"]: result for result in report["results"] if result["status"] == "failed"}


@pytest.fixture
def stored(opvet):
    write_kernel(opvet)
    opvet(*EXPLORE, "--json", "known.json", status=1)
    return json.loads((opvet.folder / "known.json").read_text())


@pytest.mark.parametrize("options", [["--seed", 1], ["--seed", 2, "--cases", 80], ["--seed", 3, "--shard", "1/2"]])
def test_other_cases_of_a_known_fault_are_known(opvet, stored, options):
    report = opvet.report(*EXPLORE[:3], *EXPLORE[5:], *options, "--known", "known.json", status=0)
    assert set(failures(report)) - set(failures(stored))
    for case in set(failures(report)) & set(failures(stored)):
        assert failures(report)[case]["choices"] == failures(stored)[case]["choices"]


def test_a_mended_fault_is_fixed_in_each_stored_case(opvet, stored):
    write_kernel(opvet, known="False")
    changes = opvet.report(*EXPLORE, "--seed", 1, "--known", "known.json", status=0)["changes"]
    assert {change["case"] for change in changes["fixed"]} == set(failures(stored)) and not changes["vanished"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("known", "other"), [(LONG, STRIDED), ("False", STRIDED), ("True", "False")])
def test_another_fault_of_the_same_tensor_is_new(opvet, stored, seed, known, other):
    write_kernel(opvet, known, other)
    opvet(*EXPLORE, "--seed", seed, "--known", "known.json", status=1)


def test_another_fault_is_new_beside_a_report_without_stored_cases(opvet, stored):
    for result in failures(stored).values():
        del result["choices"]
    opvet.write("known.json", json.dumps(stored))
    opvet(*EXPLORE, "--seed", 1, "--known", "known.json", status=0)
    write_kernel(opvet, other=STRIDED)
    opvet(*EXPLORE, "--seed", 1, "--known", "known.json", status=1)


def test_a_case_that_passed_is_new_though_its_fault_is_known(opvet, stored):
    write_kernel(opvet, known="x.size > 20")
    opvet(*EXPLORE, "--known", "known.json", status=1)


def test_the_rerun_of_a_replayed_case_replays_it(opvet, stored):
    case = next(iter(failures(stored)))
    words = failures(opvet.report(*EXPLORE, "--seed", 1, "--known", "known.json", status=0))[case]["rerun_words"]
    assert failures(opvet.report(*words[1:], status=0))[case]["choices"] == failures(stored)[case]["choices"]


@pytest.mark.parametrize("value", [-5, 2**26 + 1, 2**62])
def test_choices_that_make_no_case_are_not_replayed(opvet, stored, value):
    for result in failures(stored).values():
        result["choices"] = {name: value if name.startswith("size") else old for name, old in result["choices"].items()}
    opvet.write("known.json", json.dumps(stored))
    assert "0 new" in opvet(*EXPLORE, "--known", "known.json", status=0).stdout


def test_a_choice_that_is_no_integer_is_named(opvet, stored):
    next(iter(failures(stored).values()))["choices"]["dtype"] = "float32"
    opvet.write("known.json", json.dumps(stored))
    assert "choices/dtype: expected an integer" in opvet(*EXPLORE, "--known", "known.json", status=2).stderr


def test_variants_of_a_users_case_are_replayed(opvet):
    opvet.write("k.py", KERNEL.format(known=LONG, other="False").replace("def neg", "def mine"))
    opvet.write("base.py", "def mine(x): return -x")
    spec = opvet.spec({"name": "mine", "op": "mine", "inputs": {"x": [3, 5]}, "outputs": ["out"]})
    explore = (*EXPLORE, spec, "--baseline", "base.py")
    known = failures(opvet.report(*explore, status=1))
    (opvet.folder / "report.json").rename(opvet.folder / "known.json")
    changes = opvet.report(*explore, "--seed", 1, "--known", "known.json", status=0)["changes"]
    assert {change["case"] for change in changes["known"]} >= set(known)
