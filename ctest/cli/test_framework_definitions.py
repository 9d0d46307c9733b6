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
