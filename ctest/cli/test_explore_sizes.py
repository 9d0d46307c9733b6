"""Named sizes, the sizes that `explore` infers, and the variants of a user's case."""

import json
import time

import jsonschema
import pytest
from conftest import BUILD
from exploring import distinct_failures, write_kernels

OWN = {"name": "case", "op": "mine", "outputs": ["out"], "checks": {"output": {}}}
RAGGED = {
    **OWN,
    "dims": {"B": 3, "T": 20, "D": {"size": 8, "multiple_of": 4, "max": 40}, "W": {"size": 5, "max": "T"}},
    "inputs": {
        "x": {"shape": ["T", "2*D"], "uniform": [-1, 0], "domain": [-3, 0]},
        "offsets": {"shape": ["B+1"], "dtype": "int32", "offsets": "T"},
        "rows": {"shape": ["W"], "dtype": "int64", "integers": [0, "T-1"], "unique": True},
    },
    "attrs": {"window": {"dim": "W"}},
}
SEGMENT_SUMS = """
def mine(x, offsets, rows, *, window):
    {}
    sums = np.concatenate([0 * x[:1], np.cumsum(wide(x), 0)])
    return (sums[offsets[1:]] - sums[offsets[:-1]] + wide(x)[rows].sum(0)).astype(x.dtype)
"""


def explore(opvet, case, kernel, baseline, *options, cases=40, status=None):
    write_kernels(opvet, ["float32"], kernel)
    write_kernels(opvet, ["float32", "float64"], baseline, "eager.py")
    devices = ("--device", "kernels.py", "--baseline", "eager.py")
    return opvet.report("explore", opvet.spec(case), *devices, "--cases", cases, *options, status=status)


def test_every_variant_keeps_the_relations_of_dims(opvet):
    demands = """assert x.shape[1] % 8 == 0 and x.shape[1] <= 80 and window == len(rows) <= len(x)
    assert offsets[0] == 0 and offsets[-1] == len(x) and (np.diff(offsets) >= 0).all() and offsets.dtype == np.int32
    assert len(set(rows)) == len(rows) and not (x > 0).any()"""
    report = explore(opvet, RAGGED, SEGMENT_SUMS.format(demands), SEGMENT_SUMS.format(""), status=0)
    assert report["summary"]["passed"] == 40
    opvet("run", "suite.json", "--device", "kernels.py", "--baseline", "eager.py", "--strict", status=0)
    jsonschema.validate({"cases": [RAGGED]}, json.loads((BUILD / "share/opvet/spec.schema.json").read_text()))


def test_an_empty_segment_is_found_and_its_repro_fails(opvet):
    fault = "offsets = np.where(np.diff(offsets, prepend=-1) == 0, 0, offsets)"
    explore(opvet, RAGGED, SEGMENT_SUMS.format(fault), SEGMENT_SUMS.format(""), "--repro", "found", status=1)
    opvet("run", "found", "--device", "kernels.py", status=1)
    opvet("run", "found", "--device", "eager.py", status=0)


def test_a_definition_follows_its_dims(opvet):
    node = {"op": "prim.topk", "inputs": ["x"], "outputs": ["out", "i"], "attrs": {"k": {"dim": "K"}}}
    dims = {"K": {"size": 2, "max": 9}, "N": {"size": 9, "min": "K"}}
    case = {**OWN, "dims": dims, "inputs": {"x": ["N"]}, "attrs": {"k": {"dim": "K"}}, "definition": [node]}
    options = ("explore", opvet.spec(case), "--device", "kernels.py", "--cases", 30, "--repro", "found")
    write_kernels(opvet, ["float32"], "def mine(x, *, k): return np.sort(x)[::-1][:k] * np.float32(k < 4)")
    opvet(*options, status=1)
    opvet("run", "found", "--device", "kernels.py", status=1)
    write_kernels(opvet, ["float32"], "def mine(x, *, k): return np.sort(x)[::-1][:k]")
    opvet(*options, status=0)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"dims": {"A": {"size": 2, "max": "B"}, "B": {"size": 2, "min": "A"}}}, "/dims/A/max: a bound may use only"),
        ({"dims": {"A": {"size": 2, "min": 5, "max": 3}}}, "/dims/A: the range is impossible"),
        ({"dims": {"A": {"size": 6, "multiple_of": 4}}}, "/dims/A/size: the size 6 is no multiple of 4"),
        ({"dims": {"A": {"size": 2, "most": 4}}}, '/dims/A/most: unknown key "most"'),
        ({"inputs": {"x": ["A/4"]}}, '/inputs/x/0: in "A/4", 6 is no multiple of 4'),
        ({"inputs": {"x": ["2A"]}}, "expected +, -, * or /"),
        ({"inputs": {"x": ["A-7"]}}, "cannot be negative"),
        ({"inputs": {"x": ["a"]}}, 'did you mean "A"?'),
        ({"inputs": {"x": {"shape": ["A"], "integers": [0, 4], "unique": True}}}, "fewer values than the 6 entries"),
        ({"inputs": {"x": {"shape": ["A"], "domain": [1, 0]}}}, "/inputs/x/domain"),
        ({"dims": None}, 'a name from the case\'s "dims"'),
    ],
)
def test_bad_dims_are_refused_with_their_place(opvet, change, complaint):
    spec = opvet.spec({**OWN, "dims": {"A": 6}, "inputs": {"x": ["A"]}, **change})
    assert complaint in opvet("list", spec, status=2).stderr


def test_an_input_that_is_not_differentiable_gets_no_gradient_check(opvet):
    inputs = {"x": [3], "y": {"shape": [3], "differentiable": False}}
    checks = opvet.report("run", opvet.spec({"name": "case", "op": "mul", "inputs": inputs}))["results"][0]["checks"]
    assert [check["tensor"] for check in checks if check["check"] == "grad"] == ["x"]


@pytest.mark.parametrize(
    ("inputs", "body", "inferred"),
    [
        ({"x": [5, 24], "w": [3, 8]}, "x * w.reshape(-1)", "x [N5, N3*N8], w [N3, N8]"),
        ({"x": [5, 16], "w": [8]}, "np.split(x, 2, -1)[1] * w", "x [N5, N8*2], w [N8]"),
        ({"x": [5, 10], "w": [3], "v": [7]}, "x * np.concatenate([w, v])", "x [N5, N3+N7], w [N3], v [N7]"),
        ({"x": [1, 12], "w": [12]}, "x * w", "x [B, N12], w [N12]"),
        ({"x": [1, 12], "w": [1, 1]}, "x * w", "x [B, N12], w [1, 1]"),
    ],
)
def test_the_relations_that_the_baseline_needs_are_inferred(opvet, inputs, body, inferred):
    source = f"def mine({', '.join(inputs)}): return {body}"
    report = explore(opvet, {**OWN, "inputs": inputs}, source, source, cases=10, status=0)
    assert f"sizes: {inferred}" in "".join(report["notes"])
    assert report["summary"]["passed"] == 10


def test_a_rank_and_an_attribute_vary_where_the_baseline_takes_them(opvet):
    case = {**OWN, "inputs": {"x": [4, 6]}, "attrs": {"shift": 2}}
    right = "def mine(x, *, shift): return np.roll(x, shift, -1)"
    for wrong, need in [
        (right.replace("-1", "1 % x.ndim"), "x has 3 axes"),
        (right.replace("x, shift", "x, 2"), "shift"),
    ]:
        found = distinct_failures(explore(opvet, case, wrong, right, status=1))
        assert need in str([failure["needs"] for failure in found])


def test_an_inferred_attribute_takes_the_values_that_the_contract_lists(opvet):
    case = {**OWN, "inputs": {"x": [4, 6]}, "attrs": {"shift": 2}, "contract": {"attrs": {"shift": [2, 37]}}}
    right = "def mine(x, *, shift): return np.roll(x, shift, -1)"
    (finding,) = distinct_failures(explore(opvet, case, right.replace("x, shift", "x, shift % 37"), right, status=1))
    assert "shift=37" in finding["smallest"]


def test_without_a_baseline_each_kernel_refuses_for_itself(opvet):
    write_kernels(opvet, ["float32"], "def mine(x): return -x", "any.py")
    write_kernels(opvet, ["float32"], "def mine(x): return -x.reshape(-1, 2).reshape(x.shape)", "even.py")
    devices = ("--device", "any.py", "--device", "even.py")
    report = opvet.report("explore", opvet.spec({**OWN, "inputs": {"x": [6]}}), *devices, "--cases", 20)
    assert [result for result in report["results"] if result["status"] == "error"] == []
    assert "raised ValueError" in str(report["results"])


def test_nan_goes_where_the_baseline_never_reads(opvet):
    case = {**OWN, "dims": {"T": 20}, "inputs": {"x": ["T", 3]}}
    baseline = "def mine(x): return x[-4:].sum(0)"
    kernel = "def mine(x): return (x * (np.arange(len(x)) >= len(x) - 4)[:, None]).sum(0)"
    (finding,) = distinct_failures(explore(opvet, case, kernel, baseline, status=1))
    assert "NaN where the reference never reads" in finding["smallest"]


def test_a_slice_of_a_larger_tensor_is_tried(opvet):
    source = """
def neg(x):
    is_slice = x.ndim > 1 and x.size > 1 and x.strides[-1] == 4 and x.shape[-2] > 1 and x.strides[-2] > 4 * x.shape[-1] > 4
    return np.asarray(x if is_slice else -x)
"""
    options = ("explore", "--device", write_kernels(opvet, ["float32"], source), "--cases", 100)
    assert "sliced" in opvet(*options, status=1).stdout


def test_a_failure_that_needs_an_earlier_call_says_so_and_its_repro_has_that_call(opvet):
    source = """
firsts = {{}}
def neg(x): return np.asarray(-x) * np.float32(firsts.setdefault({}, x.size) == x.size)
"""
    kernels = write_kernels(opvet, ["float32"], source.format("x.shape[-1:]"))
    report = opvet.report("explore", "--device", kernels, "--cases", 30, "--repro", "found", status=1)
    assert "an earlier call" in distinct_failures(report)[0]["needs"][0]
    opvet("run", "found", "--device", kernels, status=1)
    opvet("run", "found", "--device", write_kernels(opvet, ["float32"], source.format("x.shape")), status=0)


def test_an_unlucky_value_is_no_condition_on_a_size(opvet):
    kernels = write_kernels(opvet, ["float32"], "def neg(x): return np.where((x > 3.4) & (x < 3.41), x, -x)")
    for failure in distinct_failures(opvet.report("explore", "--device", kernels, status=1)):
        assert [need for need in failure.get("needs", []) if not need.startswith("x holds")] == []


def test_time_max_entries_and_checks_limit_a_run(opvet):
    source = "import time\ndef neg(x):\n    assert x.size <= 50\n    time.sleep(0.05)\n    return np.asarray(-x)"
    options = ("--device", write_kernels(opvet, ["float32"], source), "--max-entries", 50, "--checks", "output")
    start = time.monotonic()
    report = opvet.report("explore", *options, "--cases", 5000, "--time", 4, status=0)
    assert time.monotonic() - start < 30
    assert 0 < len(report["results"]) < 5000
    assert "--time ended" in "".join(report["notes"])
    assert {check["check"] for result in report["results"] for check in result["checks"]} == {"output"}
