"""Contracts: what they let `run` skip, how they steer `explore`, and the findings that offer them."""

import json

import pytest
from c_plugins import PLUGINS, build
from exploring import distinct_failures, write_kernels

EXPLORE = ("explore", "--device", "kernels.py", "--cases", 60)
SOFTMAX = """
def softmax(x, *, axis):
    {}
    powers = np.exp(wide(x) - x.max(axis, keepdims=True, initial=-np.inf))
    return (powers / powers.sum(axis, keepdims=True)).astype(x.dtype)
"""


def contract(opvet, promises):
    return "--contract", opvet.write("contract.json", json.dumps(promises))


def kinds_in(report):
    return [finding["kind"] for finding in report.get("findings", [])]


@pytest.mark.parametrize(
    ("promise", "demand"),
    [
        ({"finite": True}, "np.isfinite(x).all()"),
        ({"max_abs": 30}, "not (np.abs(x[np.isfinite(x)]) > 30).any()"),
        ({"layouts": ["contiguous"]}, "x.flags.c_contiguous"),
        ({"attrs": {"axis": [-1]}}, "axis == -1"),
        ({"ranks": {"x": [2]}, "sizes": {"x.-1": {"multiple_of": 32}}}, "x.ndim == 2 and x.shape[1] % 32 == 0"),
    ],
)
def test_explore_stays_inside_a_contract(opvet, promise, demand):
    source = SOFTMAX.format(f"assert {demand}")
    write_kernels(opvet, ["float32"], source)
    opvet(*EXPLORE, status=1)
    write_kernels(opvet, ["float32"], f"{source}\nCONTRACT = {{'softmax': {promise}}}")
    report = opvet.report(*EXPLORE, status=0)
    assert report["summary"]["passed"] >= 54
    assert any("left out" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("promise", "keys", "reason"),
    [
        ({"finite": True}, {"values": [1, "nan"]}, "x holds nan"),
        ({"min_abs": 1e-3}, {"values": [0, 1e-5]}, "min_abs is 0.001"),
        ({"layouts": ["contiguous"]}, {"shape": [4], "layout": "strided"}, "x is strided"),
        ({"sizes": {"x.0": {"values": [8, 16]}}}, {"shape": [4]}, "axis 0 of x is 4"),
    ],
)
def test_run_skips_a_case_outside(opvet, promise, keys, reason):
    spec = opvet.spec({"name": "case", "op": "exp", "inputs": {"x": keys}})
    (result,) = opvet.report("run", spec, *contract(opvet, {"*": promise}), status=2)["results"]
    assert result["status"] == "skipped"
    assert reason in result["message"]


def test_an_extra_allowance_still_finds_one_wrong_entry(opvet):
    spec = opvet.spec({"name": "case", "op": "tanh", "inputs": {"x": [500]}})
    run = ("run", spec, "--device", "kernels.py", "--strict")
    promises = contract(opvet, {"*": {"extra_rel": 1e-6, "order": 0}, "tanh": {"extra_rel": 1e-3}})
    source = "def tanh(x): return (np.tanh(x) * (1.0005 + {} * (np.arange(500) == 7))).astype(x.dtype)"
    write_kernels(opvet, ["float32"], source.format(0))
    opvet(*run, "--checks", "output", status=1)
    opvet(*run, *promises, status=0)
    write_kernels(opvet, ["float32"], source.format(0.001))
    (check,) = opvet.report(*run, *promises, status=1)["results"][0]["checks"]
    assert (check["mismatches"], check["worst"]["index"]) == (1, [7])


def test_max_ulp_replaces_the_allowance_and_its_repro_keeps_it(opvet):
    write_kernels(opvet, ["float32"], "def exp(x): return np.exp2(wide(x * np.float32(1.442695041))).astype(x.dtype)")
    assert " ulp in float32" in opvet(*EXPLORE, status=0).stdout
    opvet(*EXPLORE, *contract(opvet, {"exp": {"max_ulp": 1}}), "--repro", "found", status=1)
    opvet("run", "found", "--device", "kernels.py", status=1)
    write_kernels(opvet, ["float32"], "def exp(x): return np.exp(wide(x)).astype(x.dtype)")
    opvet(*EXPLORE, "--contract", "contract.json", status=0)


TANH = """
def tanh(x):
    out = np.tanh(wide(x)).astype(np.float16).astype(x.dtype).reshape(-1)
    out[np.isnan(out)] = 0
    out[np.isfinite(x.reshape(-1)) & (np.abs(x.reshape(-1)) > 1e15)] = np.nan
    {}
    return out.reshape(x.shape)
"""


def test_findings_come_by_kind_and_no_contract_accepts_a_wrong_one(opvet):
    write_kernels(opvet, ["float32"], TANH.format("out[64:] = 0"))
    options = ("explore", "--device", "kernels.py", "--write-contract", "found.json")
    report = opvet.report(*options, status=1)
    assert kinds_in(report)[0] == "wrong"
    assert all(("contract" in failure) == (failure["kind"] != "wrong") for failure in distinct_failures(report))
    left = set(kinds_in(opvet.report(*options, "--contract", "found.json", status=1)))
    assert left & set(kinds_in(report)) == {"wrong"}

    write_kernels(opvet, ["float32"], TANH.format(""))
    report = opvet.report(*options, status=1)
    assert list(dict.fromkeys(kinds_in(report))) == ["accuracy", "normwise", "range", "nonfinite"]
    assert any(failure.get("matches", "").startswith("float16") for failure in distinct_failures(report))
    opvet(*EXPLORE, "--contract", "found.json", "--seed", 1, status=0)


@pytest.mark.parametrize(("rounding", "added"), [("truncated", 0), ("rounded", 0x1000)])
def test_tf32_is_named_and_passes_under_compute(opvet, rounding, added):
    source = f"""
def tf32(t): return ((np.array(t, order="C").view("u4") + np.uint32({added})) & np.uint32(0xFFFFE000)).view("f4")
def matmul(x, y, *, transpose_x, transpose_y): return product(tf32(x), tf32(y), transpose_x, transpose_y)[0]
CONTRACT = {{"matmul": {{"ranks": {{"x": [2], "y": [2]}}, "finite": True, "max_abs": 1e15}}}}
"""
    write_kernels(opvet, ["float32"], source)
    assert f"the error matches TF32, {rounding}" in opvet(*EXPLORE, status=1).stdout
    opvet(*EXPLORE, "--compute", "tf32", status=0)


def test_a_plugin_that_promises_in_place_is_called_so(opvet):
    library = build(PLUGINS / "in_place.c", opvet.folder / "in_place.so")
    explore = ("explore", "--device", library, "--cases", 30, "--repro", "found")
    opvet(*explore, status=0, PLANTED="")
    (failure,) = distinct_failures(opvet.report(*explore, status=1, PLANTED="clears"))
    assert "a result shares the memory of an input" in failure["needs"]
    opvet("run", "found", "--device", library, status=1, PLANTED="clears")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"exp": {"max_ulps": 1}}', '/exp/max_ulps: unknown key "max_ulps"'),
        ('{"finite": true}', '/finite: a promise goes below an op\'s name, or below "*"'),
        ('{"*": {"min_abs": 2, "max_abs": 1}}', "/*/min_abs: the range is impossible"),
        ('{"*": {"sizes": {"x.0": {"min": 3, "max": 7, "multiple_of": 8}}}}', "/*/sizes/x.0: the range is impossible"),
        ('{"*": {"sizes": {"x": {"max": 7}}}}', "an input and an axis"),
        ('{"*": {"layouts": []}}', "leaves no case"),
        ('{"exp": {"ranks": {"y": [2]}}}', 'exp has no input "y"'),
        ('{"sofmax": {"finite": true}}', 'did you mean "softmax"?'),
        ('{"exp": {"ranks": {"x": [9]}}}', "nothing was verified"),
    ],
)
def test_a_bad_contract_is_refused(opvet, text, complaint):
    options = ("--op", "exp", "--cases", 4, "--contract", opvet.write("contract.json", text))
    assert complaint in opvet("explore", *options, status=2).stderr


def test_a_contract_as_people_save_it_works_and_no_other_file_is_replaced(opvet):
    (opvet.folder / "saved.json").write_bytes(b'\xef\xbb\xbf{\r\n// why\r\n"*": {"order": 0.0}}\r\n')
    assert (
        "all derivatives" in opvet("explore", "--op", "exp", "--cases", 4, "--contract", "saved.json", status=0).stdout
    )
    kernels = write_kernels(opvet, ["float32"], "def exp(x): return np.exp(x)")
    before = kernels.read_text()
    assert "no contract" in opvet(*EXPLORE, "--write-contract", kernels, status=2).stderr
    assert kernels.read_text() == before


def test_compute_may_go_by_dtype(opvet):
    opvet.write("kernels.py", "import numpy as np\ndef exp(x): return np.exp(x.astype('f2')).astype(x.dtype)")
    opvet.spec(*({"name": dtype, "op": "exp", "dtype": dtype, "inputs": {"x": [50]}} for dtype in ("fp32", "fp64")))
    run = ("run", "suite.json", "--device", "kernels.py", "--contract", "contract.json")
    opvet.write("contract.json", '{"exp": {"compute": {"float32": "float16"}}}')
    assert [result["status"] for result in opvet.report(*run, status=1)["results"]] == ["passed", "failed"]
    opvet.write("contract.json", '{"exp": {"compute": {"tf32": "float32"}}}')
    assert "/exp/compute/tf32: expected a float dtype" in opvet(*run, status=2).stderr
