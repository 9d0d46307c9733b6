"""Ops without a definition, whose tolerance is measured on kernels: right ones pass, however they round."""

import textwrap

import h5py
import numpy as np
import pytest
from kernel_files import judge, messages

pytest.importorskip("ml_dtypes")

GATE = """
import ml_dtypes
def inside(x): return {inside}
def gate(x): return (inside(x) * np.tanh(inside(x))).astype({result})
def gate_grad(x, out, d_out):
    t = np.tanh(inside(x))
    return ({gain} * d_out * (t + inside(x) * (1 - t * t))).astype(x.dtype)
"""
CASE = {"name": "own", "op": "gate", "outputs": ["y"], "inputs": {"x": [6, 40]}}
EXACT = {"inside": "x.astype('float64')", "result": "x.dtype", "gain": 1}


def against_baseline(opvet, case, baseline=EXACT, **kernel):
    opvet.write("eager.py", "import numpy as np\n" + GATE.format(**baseline))
    return judge(opvet, GATE.format(**baseline | kernel), [case], "--baseline", "eager.py")["own"]


def test_a_kernel_that_rounds_any_input_to_a_half_type_is_differenced_on_its_baseline(opvet):
    case = CASE | {"dtype": "bfloat16", "checks": {"output": {}, "grad": {"method": "full"}}}
    inside = "x.astype(ml_dtypes.bfloat16).astype('float32')"
    result = against_baseline(opvet, case, inside=inside)
    assert result["status"] == "passed", messages(result)
    assert "on eager" in result["checks"][1]["source"]
    assert against_baseline(opvet, case, inside=inside, gain=1.25)["status"] == "failed"


def test_half_type_steps_do_not_pass_as_float32(opvet):
    assert against_baseline(opvet, CASE, inside="x")["status"] == "passed"
    assert against_baseline(opvet, CASE, inside="x.astype('float16').astype(x.dtype)")["status"] == "failed"


def test_a_result_may_be_narrower_where_the_baseline_says_so(opvet):
    case = CASE | {"inputs": {"x": [60, 400]}, "checks": {"output": {}}}
    result = against_baseline(opvet, case, EXACT | {"result": "'float16'"}, inside="x")
    assert result["status"] == "passed", messages(result)


@pytest.mark.parametrize(("result", "status"), [("float32", "passed"), ("float16", "failed"), ("int32", "failed")])
def test_a_reference_file_bounds_the_dtype(opvet, result, status):
    x = np.linspace(-1, 1, 240, dtype="float32").reshape(6, 40)
    with h5py.File(opvet.folder / "gate.h5", "w") as file:
        file["own/inputs/x"], file["own/outputs/y"] = x, x * np.tanh(x.astype("float64"))
    opvet.write("kernels.py", "import numpy as np\n" + GATE.format(**EXACT | {"result": repr(result)}))
    (own,) = opvet.report("run", opvet.spec(CASE, reference="gate.h5"), "--device", "kernels.py")["results"]
    assert own["status"] == status
    assert status == "passed" or f"gave y as {result}" in messages(own)


def test_terms_that_cancel_may_leave_their_rounding(opvet):
    source = """
        def unit(x): return x / np.sqrt(x * x + 1e-5)
        def unit_grad(x, out, d_out): return (d_out - out * (out * d_out)) / np.sqrt(x * x + 1e-5)
    """
    case = {"op": "unit", "outputs": ["y"], "inputs": {"x": {"shape": [2], "uniform": [0.5, 2]}}}
    results = judge(opvet, source, [case | {"name": str(number), "checks": {"grad": {}}} for number in range(20)])
    assert {result["status"] for result in results.values()} <= {"passed", "inconclusive"}


def test_a_half_type_backward_may_read_its_rounded_output(opvet):
    source = """
        def squash(x): return np.tanh(x.astype("float64")).astype(x.dtype)
        def squash_grad(x, out, d_out): return (d_out * (1 - ({}) ** 2)).astype(x.dtype)
    """
    opvet.write("eager.py", "import numpy as np\n" + textwrap.dedent(source.format('np.tanh(x.astype("float64"))')))
    case = {"name": "own", "op": "squash", "dtype": "bfloat16", "outputs": ["y"], "inputs": {"x": [4000]}}
    for term, status in (("out.astype('float32')", "passed"), ("0.95 * out.astype('float32')", "failed")):
        result = judge(opvet, source.format(term), [case], "--baseline", "eager.py")["own"]
        assert result["status"] == status, messages(result)
