"""`opvet explore SPEC` on an op of the user's own, with a definition, a baseline or neither."""

import pytest
from exploring import distinct_failures, first_failed_check, write_kernels

GATE = {"name": "gate", "op": "gate", "inputs": {"x": [4, 6], "y": [4, 6]}, "outputs": ["out"]}
DEFINITION = [
    {"op": "tanh", "inputs": ["x"], "outputs": ["t"]},
    {"op": "mul", "inputs": ["t", "y"], "outputs": ["out"]},
]
RIGHT_GATE = """
def gate(x, y):
    assert x.shape == y.shape
    return (np.tanh(wide(x)) * y).astype(x.dtype)
def gate_grad(x, y, out, d_out):
    t = np.tanh(wide(x))
    return (d_out * (1 - t * t) * y).astype(x.dtype), (d_out * t).astype(x.dtype)
right = gate
"""
FLOATS = ["float16", "float32", "float64"]


def explore_gate(opvet, source, expected, status, baseline=RIGHT_GATE):
    spec = opvet.spec({**GATE, "definition": DEFINITION} if expected == "definition" else GATE)
    options = ["--baseline", write_kernels(opvet, FLOATS, baseline, "eager.py")] if expected == "baseline" else []
    kernels = write_kernels(opvet, FLOATS, RIGHT_GATE + source)
    return opvet.report(
        "explore", spec, "--device", kernels, *options, "--cases", 18, "--repro", "found", status=status
    )


@pytest.mark.parametrize("expected", ["definition", "baseline", "none"])
def test_a_right_op_of_ones_own_passes(opvet, expected):
    report = explore_gate(opvet, "", expected, status=0)
    assert {result["dtype"] for result in report["results"] if result["status"] == "passed"} == set(FLOATS)


@pytest.mark.parametrize("expected", ["definition", "baseline"])
def test_sizes_of_ones_own_op_vary(opvet, expected):
    source = "def gate(x, y): return right(x, y) * (np.arange(x.shape[-1]) < 64)"
    found = distinct_failures(explore_gate(opvet, source, expected, status=1))
    assert any("the last axis of x is over 64" in failure["needs"] for failure in found)
    assert opvet.report("run", "found", "--device", "kernels.py", status=1)["summary"]["failed"] == len(found)


def test_layouts_are_compared_without_expected_values(opvet):
    source = "def gate(x, y): return right(x, y if y.flags.c_contiguous else y[::-1])\ndel gate_grad"
    (failure,) = distinct_failures(explore_gate(opvet, source, "none", status=1))
    assert "contiguous inputs gave another result" in first_failed_check(failure)["message"]


def test_a_baseline_that_dies_has_refused_its_variant(opvet):
    dying = "def gate(x, y):\n    if x.shape[-1:] == (1,): __import__('os').abort()\n    return right(x, y)"
    wrong_there = "def gate(x, y): return right(x, y) + (x.shape[-1:] == (1,))"
    assert (
        explore_gate(opvet, wrong_there, "baseline", status=0, baseline=RIGHT_GATE + dying)["summary"]["passed"] == 18
    )
    explore_gate(opvet, wrong_there, "baseline", status=1)


def test_sizes_that_the_baseline_refuses_are_left_out(opvet):
    even_only = "def gate(x, y):\n    assert x.shape[-1] % 2 == 0\n    return right(x, y)"
    report = explore_gate(opvet, even_only, "baseline", status=0, baseline=RIGHT_GATE + even_only)
    assert report["summary"]["passed"] == 18
    assert "x [N4, 2*N3]" in "".join(report["notes"])
    (error,) = distinct_failures(explore_gate(opvet, even_only, "baseline", status=1))
    assert error["status"] == "error"
