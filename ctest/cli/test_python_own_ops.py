"""Ops outside the catalogue, judged against each of the three sources of expected values."""

import h5py
import numpy as np
import pytest
from kernel_files import RUN, by_case, checks_of, judge, messages

SWIGLU = """
import numpy as np

def swiglu(x, gate):
    out = x * gate / (1 + np.exp(-gate))
    {forward_fault}
    return out

def swiglu_grad(x, gate, out, d_out):
    s = 1 / (1 + np.exp(-gate))
    d_x, d_gate = d_out * gate * s, d_out * x * s * (1 + gate * (1 - s))
    {backward_fault}
    return d_x, d_gate
"""
DEFINITION = [
    {"op": "silu", "inputs": ["gate"], "outputs": ["opening"]},
    {"op": "mul", "inputs": ["x", "opening"], "outputs": ["out"]},
]
SOURCES = ["reference", "baseline", "definition"]
SHAPE = [64, 64]


def swiglu(forward_fault="", backward_fault=""):
    return SWIGLU.format(forward_fault=forward_fault, backward_fault=backward_fault)


def against(opvet, source, kernels, status, **keys):
    """The result of one case, whose expected values come from `source`."""
    case = {"name": "gate", "op": "swiglu", "inputs": {"x": SHAPE, "gate": SHAPE}, "outputs": ["out"], **keys}
    options = ["--device", opvet.write("kernels.py", kernels)]
    if source == "reference":
        x, gate = np.random.default_rng(0).standard_normal([2, *SHAPE], dtype="float32").astype("float64")
        with h5py.File(opvet.folder / "gate.h5", "w") as file:
            file.update({"gate/inputs/x": x, "gate/inputs/gate": gate})
            file["gate/outputs/out"] = x * gate / (1 + np.exp(-gate))
        opvet.spec(case, reference="gate.h5")
    elif source == "baseline":
        options += ["--baseline", opvet.write("eager.py", swiglu())]
        opvet.spec(case)
    else:
        opvet.spec({**case, "definition": DEFINITION})
    return by_case(opvet.report(*RUN, "--strict", *options, status=status))["gate"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_right_op_passes(opvet, source, dtype):
    result = against(opvet, source, swiglu(), 0, dtype=dtype)
    assert {"output", "grad"} <= {check["check"] for check in checks_of(result, "passed")}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("method", ["auto", "full", "probe"])
def test_one_gradient_entry_of_4096_wrong_by_a_hundredth_is_found(opvet, source, method):
    kernels = swiglu(backward_fault="d_gate[17, 42] *= 1.01")
    result = against(opvet, source, kernels, 1, checks={"output": {}, "grad": {"method": method}})
    failed = checks_of(result, "failed")
    assert {(check["check"], check["tensor"], *check["worst"]["index"]) for check in failed} == {
        ("grad", "gate", 17, 42)
    }


@pytest.mark.parametrize("source", SOURCES)
def test_one_wrong_output_entry_is_found(opvet, source):
    result = against(opvet, source, swiglu(forward_fault="out[63, 1] *= 1.01"), 1, checks={"output": {}})
    (failed,) = checks_of(result, "failed")
    assert (failed["mismatches"], failed["worst"]["index"]) == (1, [63, 1])


@pytest.mark.parametrize("source", SOURCES)
def test_a_result_of_another_shape_fails(opvet, source):
    result = against(opvet, source, swiglu(forward_fault="out = out[1:]"), 1)
    assert result["status"] == "failed" and "[63, 64]" in messages(result)


def test_inputs_come_in_the_order_of_the_spec_and_none_cannot_hide_a_gradient(opvet):
    source = """
        def shift(table, by, *, label, sizes):
            assert (table.shape, by.shape, label, sizes) == ((4,), (), "a b", [1, 2])
            return table + by

        def shift_grad(table, by, out, d_out, **attrs):
            return d_out, None
    """
    case = {
        "name": "shift",
        "op": "shift",
        "inputs": {"z": [4], "a": []},
        "attrs": {"label": "a b", "sizes": [1, 2]},
        "definition": [{"op": "add", "inputs": ["z", "a"], "outputs": ["out"]}],
    }
    result = judge(opvet, source, [case], status=1)["shift"]
    gradients = {check["tensor"]: check["status"] for check in result["checks"] if check["check"] == "grad"}
    assert gradients == {"z": "passed", "a": "failed"}
