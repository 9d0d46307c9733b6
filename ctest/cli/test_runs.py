"""How cases become results: expectations, skip and xfail, baselines, recordings and repros."""

import json

import h5py
import numpy as np
import pytest

EXP = {"name": "plain", "op": "exp", "inputs": {"x": [3, 4]}}
RIGHT = "import numpy as np\ndef exp(x): return np.exp(x)\n"
GRAD = "def exp_grad(x, out, d_out): return d_out * out\n"
WRONG = RIGHT + "def exp_grad(x, out, d_out): return d_out * out * 1.001\n"
CRASH = "def exp(x): raise RuntimeError('out of luck')\n"

SMOOTH = [
    {"op": "matmul", "inputs": ["x", "y"], "outputs": ["p"]},
    {"op": "tanh", "inputs": ["p"], "outputs": ["t"]},
    {"op": "sum", "inputs": ["t"], "outputs": ["f"]},
]
ALL_ORDERS = {"output": {}, "grad": {}, "hessian": {}, "third_order": {}}
RECORDED = [
    {"name": "blocks", "inputs": {"x": [2, 3], "y": [3, 2]}, "graph": SMOOTH, "checks": ALL_ORDERS},
    {"name": "directions", "inputs": {"x": [20, 9], "y": [9, 20]}, "graph": SMOOTH, "checks": ALL_ORDERS},
    {"name": "signs", "op": "svd", "inputs": {"x": [5, 4]}, "checks": {"grad": {"max_relative_error": 0.05}}},
    {"name": "half", "op": "softmax", "dtype": "bfloat16", "inputs": {"x": {"shape": [4, 9], "layout": "strided"}}},
]


def statuses(report):
    return {result["case"]: result["status"] for result in report["results"]}


def failed_checks(report):
    results = report["results"]
    return {(one["case"], check["check"]) for one in results for check in one["checks"] if check["status"] == "failed"}


@pytest.mark.parametrize(
    ("kernels", "keys", "options", "status"),
    [
        (RIGHT, {}, [], "passed"),
        (RIGHT, {}, ["--strict"], "failed"),
        (RIGHT + GRAD, {}, ["--strict"], "passed"),
        (WRONG, {"skip": {"mine": "not yet"}}, [], "skipped"),
        (WRONG, {"skip": {"cuda": "not yet"}}, [], "failed"),
        (WRONG, {"xfail": "known"}, [], "skipped"),
        (WRONG, {"xfail": "known"}, ["--strict"], "failed"),
        (RIGHT + GRAD, {"xfail": "known"}, [], "failed"),
        (CRASH, {"xfail": "known"}, [], "error"),
        (WRONG, {}, ["--rtol", "0.01"], "passed"),
    ],
)
def test_the_status_of_a_case(opvet, kernels, keys, options, status):
    opvet.write("mine.py", kernels)
    report = opvet.report("run", opvet.spec(EXP | keys), "--device", "mine.py", *options)
    assert statuses(report) == {"plain": status}


def test_an_expectation_that_does_not_hold_fails(opvet):
    product = {"op": "matmul", "inputs": {"x": [-1, 3], "y": [3, 2]}}
    refused = {"op": "matmul", "inputs": {"x": [2, 3], "y": [4, 2]}}
    singular = {"op": "inv", "inputs": {"x": {"values": [[1, 2], [2, 4]]}}}
    cases = {
        "shapes": (product, {"shapes": {"out": [-1, 2]}}, "passed"),
        "not unknown": (product, {"shapes": {"out": [5, 2]}}, "failed"),
        "no error": (product, {"error": "value"}, "failed"),
        "error": (refused, {"error": "value"}, "passed"),
        "other kind": (refused, {"error": "type"}, "failed"),
        "no shapes": (refused, {"shapes": {"out": [2, 2]}}, "failed"),
        "values": (singular, {"error": "value"}, "passed"),
    }
    spec = opvet.spec(*({"name": name, **call, "expect": expect} for name, (call, expect, _) in cases.items()))
    assert statuses(opvet.report("run", spec, status=1)) == {name: case[2] for name, case in cases.items()}


@pytest.mark.parametrize("op", ["svd", "qr", "eigh", "cholesky"])
@pytest.mark.parametrize("value", ["inf", "nan"])
def test_a_factorisation_refuses_what_is_not_finite(opvet, op, value):
    spec = opvet.spec(EXP, {"name": "bad", "op": op, "inputs": {"x": {"values": [[value, 0], [0, 1]]}}})
    done = opvet("run", spec, status=2)
    assert "/cases/1" in done.stderr
    assert "passed" not in done.stdout


def test_a_recording_is_judged_as_its_device_would_be(opvet):
    spec = opvet.spec(*RECORDED)
    opvet("record", spec, "-o", "far.h5", "--seed", 7, status=0)
    opvet("run", spec, "--device", "far.h5", "--strict", status=0)
    opvet("run", spec, "--baseline", "far.h5", "--strict", status=0)
    wrong = {
        ("blocks", "hessian"): "blocks/hessians/x/y",
        ("blocks", "third_order"): "blocks/products/third_order/0/values/d_y",
        ("directions", "hessian"): "directions/products/hessian/1/values/d_x",
        ("signs", "grad"): "signs/grads/x",
    }
    with h5py.File(opvet.folder / "far.h5", "r+") as file:
        for path in wrong.values():
            file[path][1, 1] += 0.25
    assert failed_checks(opvet.report("run", spec, "--device", "far.h5", status=1)) == set(wrong)


def test_a_recorded_crash_stays_an_error_and_a_missing_case_is_skipped(opvet):
    opvet.write("mine.py", CRASH)
    opvet("record", opvet.spec(EXP), "--device", "mine.py", "-o", "far.h5", status=1)
    report = opvet.report("run", opvet.spec(EXP, EXP | {"name": "later"}), "--device", "far.h5", status=1)
    assert statuses(report) == {"plain": "error", "later": "skipped"}
    assert "out of luck" in report["results"][0]["checks"][0]["message"]


def test_recordings_of_other_inputs_are_not_compared(opvet):
    spec = opvet.spec(EXP)
    for seed in (1, 2):
        opvet("record", spec, "-o", f"{seed}.h5", "--seed", seed, status=0)
    assert (
        "differs from the input in 1.h5"
        in opvet("run", spec, "--device", "1.h5", "--baseline", "2.h5", status=2).stderr
    )


def test_recording_again_keeps_the_inputs_that_still_fit(opvet):
    with h5py.File(opvet.folder / "suite.h5", "w") as file:
        file["plain/inputs/x"] = np.full((3, 4), 0.5)
    spec = opvet.spec(EXP, reference="suite.h5")
    assert "--force" in opvet("record", spec, status=2).stderr
    opvet("record", spec, "--force", status=0)
    with h5py.File(opvet.folder / "suite.h5") as file:
        np.testing.assert_allclose(file["plain/outputs/out"], np.exp(0.5), rtol=1e-6)
    spec = opvet.spec(EXP | {"inputs": {"x": [5]}}, reference="suite.h5")
    assert "has shape [3, 4], and the spec says [5]" in opvet("run", spec, status=2).stderr
    opvet("record", spec, "--force", status=0)
    opvet("run", spec, "--strict", status=0)


def test_a_baseline_gives_the_expected_values(opvet):
    opvet.write("wrong.py", WRONG)
    report = opvet.report("run", opvet.spec(EXP), "--baseline", "wrong.py", status=1)
    assert failed_checks(report) == {("plain", "grad")}
    assert all("baseline wrong" in check["source"] for check in report["results"][0]["checks"])


def test_a_baseline_that_agrees_fails_nothing(opvet):
    case = {"name": "many", "op": "attention", "inputs": {"q": [4, 9, 8], "k": [4, 9, 8], "v": [4, 9, 8]}}
    spec = opvet.spec(*(case | {"name": str(number)} for number in range(8)))
    opvet("run", spec, "--baseline", "cpu", "--strict", status=0)


def test_a_repro_needs_nothing_but_its_folder(opvet):
    np.save(opvet.folder / "x.npy", np.linspace(-1, 1, 6, dtype="float32"))
    opvet.write("mine.py", WRONG.replace("exp(x):", "mine(x):").replace("exp_grad", "mine_grad"))
    opvet.write("eager.py", (RIGHT + GRAD).replace("exp(x):", "mine(x):").replace("exp_grad", "mine_grad"))
    spec = opvet.spec({"name": "own", "op": "mine", "outputs": ["y"], "inputs": {"x": {"file": "x.npy"}}})
    first = opvet.report("run", spec, "--device", "mine.py", "--baseline", "eager.py", "--repro", "found", "--seed", 3)
    (opvet.folder / "x.npy").unlink()
    (opvet.folder / "found").rename(opvet.folder / "moved")
    again = opvet.report("run", "moved", "--device", "mine.py", status=1)
    assert failed_checks(first) == failed_checks(again) == {("own", "grad")}
    opvet("run", "moved", "--device", "eager.py", "--strict", status=0)


def test_results_depend_on_the_seed_and_not_on_the_jobs(opvet):
    def checks(*options):
        report = opvet.report("run", opvet.spec(*RECORDED), *options, status=0)
        return json.dumps([result["checks"] for result in report["results"]])

    assert checks("--jobs", 1) == checks("--jobs", 3) != checks("--seed", 1)


def test_recording_spares_a_case_of_the_same_name_in_another_suite(opvet):
    for name, op in (("a.json", "exp"), ("b.json", "tanh")):
        opvet("record", opvet.spec(EXP | {"op": op}, name=name, reference="both.h5"), "--force", status=0)
    opvet("run", "a.json", "b.json", "--strict", status=0)
