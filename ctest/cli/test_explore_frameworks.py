"""`opvet explore` reaches second derivatives, which only a framework's autograd has."""

import pytest

pytest.importorskip("torch")

DETACHED = """
import torch
FRAMEWORK = "torch"
DTYPES = ["float64"]

class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.tanh(x)

    @staticmethod
    def backward(context, d_out):
        (x,) = context.saved_tensors
        return d_out * (1 - torch.tanh(x).detach() * torch.tanh(x))

def tanh(x):
    return Tanh.apply(x)
"""


def test_a_wrong_second_derivative_is_found(opvet):
    report = opvet.report("explore", "--device", opvet.write("kernels.py", DETACHED), "--cases", 6, status=1)
    failed = [check for result in report["results"] for check in result["checks"] if check["status"] == "failed"]
    assert {check["check"] for check in failed} == {"hessian"}
