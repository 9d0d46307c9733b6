"""A definition and a trace of one formula are judged alike."""

import pytest
from kernel_files import needs

pytestmark = needs("torch")

REFERENCE = """
import torch
FRAMEWORK = "torch"
def attend(q, k, v):
    return (torch.softmax(q.float() @ k.float(), -1) @ v.float()).to(q.dtype)
"""
# As flash attention does, it gives the tensor cores its probabilities in the half type.
KERNEL = """
import torch
FRAMEWORK = "torch"
def attend(q, k, v):
    weights = torch.softmax(q.float() @ k.float(), -1).to(q.dtype).float()
    return (weights @ v.float() * {gain}).to(q.dtype)
"""


def write_specs(opvet, dtype):
    case = {"name": "a", "op": "attend", "dtype": dtype, "outputs": ["out"]}
    case["inputs"] = {"q": [64, 8], "k": [8, 48], "v": [48, 32]}
    definition = [{"op": "cast", "inputs": [x], "outputs": [x + "32"], "attrs": {"to": "float32"}} for x in "qkv"]
    definition += [
        {"op": "matmul", "inputs": ["q32", "k32"], "outputs": ["scores"]},
        {"op": "softmax", "inputs": ["scores"], "outputs": ["weights"]},
        {"op": "matmul", "inputs": ["weights", "v32"], "outputs": ["wide"]},
        {"op": "cast", "inputs": ["wide"], "outputs": ["out"], "attrs": {"to": dtype}},
    ]
    opvet.write("reference.py", REFERENCE)
    return [
        (opvet.spec(case, name="traced/suite.json"), "--baseline", "reference.py"),
        (opvet.spec({**case, "definition": definition}, name="defined/suite.json"),),
    ]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_both_allow_the_same_error(opvet, dtype):
    # A failure takes all the samples, so its resolution is exact enough to compare.
    kernel = opvet.write("kernel.py", KERNEL.format(gain=2))
    traced, defined = (
        opvet.report("run", *words, "--device", kernel, status=1)["results"][0]["checks"]
        for words in write_specs(opvet, dtype)
    )
    assert traced[0]["source"] == "traced baseline" and len(traced) == len(defined) == 4
    for one, other in zip(traced, defined):
        assert one["resolution"] == pytest.approx(other["resolution"], rel=0.1), (one["tensor"], one["check"])


@pytest.mark.parametrize(("gain", "status"), [(1, 0), (1.01, 1)])
def test_both_pass_the_right_kernel_and_find_a_fault(opvet, gain, status):
    kernel = opvet.write("kernel.py", KERNEL.format(gain=gain))
    for words in write_specs(opvet, "float16"):
        opvet("run", *words, "--device", kernel, "--strict", status=status)


@pytest.mark.parametrize(("weights", "is_wider"), [("w", False), ("w.half().float() * 1.1", True)])
def test_a_product_of_float32_inputs_gets_half_operands_only_if_both_were_half(opvet, weights, is_wider):
    source = 'FRAMEWORK = "torch"\ndef scaled(x, w):\n    x, w = x.half().float() * 1.1, ' + weights + "\n    return "
    inputs = {"x": [32, 16], "w": [16, 32]}
    spec = opvet.spec({"name": "a", "op": "scaled", "inputs": inputs, "outputs": ["out"], "checks": {"output": {}}})
    kernel = opvet.write("kernel.py", source + "x @ w * 1.01")

    def resolution(formula):
        reference = opvet.write("reference.py", source + formula)
        report = opvet.report("run", spec, "--device", kernel, "--baseline", reference, status=1)
        return report["results"][0]["checks"][0]["resolution"]

    # Written out, it is no product, and gets no such allowance.
    assert (resolution("x @ w") > 1.15 * resolution("(x[:, :, None] * w).sum(1)")) == is_wider


def test_an_allowance_that_a_stored_trace_states_counts_once(opvet):
    def resolution(*nodes):
        widen = [{"op": "cast", "inputs": [x], "outputs": [x + "32"], "attrs": {"to": "float32"}} for x in "xy"]
        scale = [{"op": "exp", "inputs": [x + "32"], "outputs": ["e" + x]} for x in "xy"]
        case = {"name": "a", "op": "product", "dtype": "float16", "inputs": {"x": [32, 4], "y": [4, 32]}}
        spec = opvet.spec(
            {**case, "outputs": ["out"], "checks": {"output": {}}, "definition": [*widen, *scale, *nodes]}
        )
        return opvet.report("run", spec, "--device", kernel, status=1)["results"][0]["checks"][0]["resolution"]

    def may_round(x, out, **attrs):
        return {"op": "prim.may_round", "inputs": [x], "outputs": [out], "attrs": {"to": "float16", **attrs}}

    kernel = opvet.write("k.py", 'FRAMEWORK = "torch"\ndef product(x, y): return 2 * x.float().exp() @ y.float().exp()')
    stated = resolution(
        may_round("ex", "rx"),
        may_round("ey", "ry"),
        {"op": "matmul", "inputs": ["rx", "ry"], "outputs": ["p"]},
        may_round("p", "out", gradient=True),
    )
    assert stated == pytest.approx(resolution({"op": "matmul", "inputs": ["ex", "ey"], "outputs": ["out"]}), rel=0.15)
