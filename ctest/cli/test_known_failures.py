"""--known excuses the faults of its report, and nothing that is added to them."""

import json

import pytest

KERNELS = """
import numpy as np
DTYPES = ["float32"]

def mul(x, y):
    out = x * y
    {forward}
    return out

def mul_grad(x, y, out, d):
    d_x, d_y = d * y, d * x
    {backward}
    return d_x, d_y
"""
ONE_WRONG = "d_x.flat[:1] *= 1.001"


def run_with(opvet, forward, backward, *options, status, command=("run", "suite.json")):
    opvet.write("kernels.py", KERNELS.format(forward=forward, backward=backward))
    opvet.spec({"name": "c", "op": "mul", "inputs": {"x": [40], "y": [40]}})
    return opvet(*command, "--device", "kernels.py", *options, status=status).stdout


@pytest.mark.parametrize(
    ("forward", "backward", "words"),
    [
        ("out[3] += 1", ONE_WRONG, "output out fails in a way that it did not"),
        ("", ONE_WRONG + "; d_y[2] = 0", "grad y fails in a way that it did not"),
        ("", "d_x[0] = np.nan", "grad x is off by NaN or infinity, and was not"),
        ("", "d_x[0] *= 1.1", "grad x is much further off than it was"),
        ("", "d_x *= 1.001", "grad x is wrong in 40 entries, and was in 1"),
    ],
)
def test_a_failure_that_grows_is_new(opvet, forward, backward, words):
    run_with(opvet, "", ONE_WRONG, "--json", "known.json", status=1)
    assert f"NEW suite/c on kernels: {words}" in run_with(opvet, forward, backward, "--known", "known.json", status=1)


@pytest.mark.parametrize(
    ("backward", "seed"), [(ONE_WRONG, 0), ("d_x[0] *= 1.002", 0), ("d_x[0] *= 1.0001", 0), (ONE_WRONG, 3)]
)
def test_one_that_stays_or_shrinks_is_known(opvet, backward, seed):
    run_with(opvet, "", ONE_WRONG + "; d_y[2] = 0", "--json", "known.json", status=1)
    run_with(opvet, "", backward, "--known", "known.json", "--seed", seed, status=0)


@pytest.mark.parametrize("names_guard", [True, False], ids=["today's report", "an earlier one"])
def test_another_guard_is_new(opvet, names_guard):
    run_with(opvet, "x[0] += 1", "", "--json", "known.json", status=1)
    report = json.loads((opvet.folder / "known.json").read_text())
    (check,) = report["results"][0]["checks"]
    assert (check["guard"] if names_guard else check.pop("guard")) == "changed_input"
    opvet.write("known.json", json.dumps(report))
    run_with(opvet, "x[1] += 1", "", "--known", "known.json", status=0)
    run_with(opvet, "out = np.empty(4000, x.dtype)[:40]", "", "--known", "known.json", status=1)


def test_a_known_skip_under_strict_hides_no_wrong_value(opvet):
    run_with(opvet, "", "raise NotImplementedError", "--strict", "--json", "known.json", status=1)
    run_with(opvet, "", "raise NotImplementedError", "--strict", "--known", "known.json", status=0)
    run_with(opvet, "", ONE_WRONG, "--strict", "--known", "known.json", status=1)


@pytest.mark.parametrize("has_as_found", [True, False])
def test_explore_knows_its_failures_whichever_of_them_it_shrinks(opvet, has_as_found):
    explore, fault = ("explore", "--cases", 12), "out = out * np.float32(1.001)"
    run_with(opvet, fault, "", "--json", "known.json", status=1, command=explore)
    if not has_as_found:
        report = json.loads((opvet.folder / "known.json").read_text())
        assert sum(result.pop("as_found", None) is not None for result in report["results"]) > 0
        opvet.write("known.json", json.dumps(report))
    for shard in ("1/1", "1/2", "2/2"):
        run_with(opvet, fault, "", "--known", "known.json", "--shard", shard, status=0, command=explore)
    run_with(opvet, "out = out * np.float32(2)", "", "--known", "known.json", status=1, command=explore)
