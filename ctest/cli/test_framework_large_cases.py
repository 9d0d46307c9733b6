"""Traced cases in tiles. Each has a kernel with a planted fault."""

import pytest
from kernel_files import checks_of, judge, messages, needs

pytestmark = needs("torch")

EAGER = """
import torch
FRAMEWORK = "torch"
def attend(q, k, v):
    hidden = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)
    return torch.softmax((q @ k.mT / 4).masked_fill(hidden, -torch.inf), -1) @ v
def top(x): return torch.topk(x, 8)
def top_of_columns(x): return torch.topk(x, 8, dim=0)
def doubled(x): return x * 2
"""
SLIPPED = """
import eager, torch
FRAMEWORK = "torch"
def slipped(tensor, index):
    tensor = tensor.view_as(tensor)
    if tensor.requires_grad:
        tensor.register_hook(lambda d: d.index_put(tuple(torch.tensor(index)), torch.tensor(1e-2), accumulate=True))
    return tensor
def attend(q, k, v): return eager.attend(q, slipped(k, [700, 3]), v)
def top(x): return eager.top(slipped(x, [700, 3]))
def top_of_columns(x): return eager.top_of_columns(slipped(x, [700, 3]))
def doubled(x): return x * (2.001 if x.requires_grad else 2)
"""


def judged(opvet, op, inputs, outputs):
    opvet.write("eager.py", EAGER)
    case = {"name": "c", "op": op, "inputs": inputs, "outputs": outputs}
    result = judge(opvet, SLIPPED, [case], "--baseline", "eager.py", status=1)["c"]
    assert {check["source"] for check in result["checks"]} == {"traced baseline, in tiles"}
    return result


def wrong_entries(result):
    return [(check["tensor"], check["mismatches"], check["worst"]["index"]) for check in checks_of(result, "failed")]


def test_the_gradient_of_the_keys_of_a_written_out_attention(opvet):
    result = judged(opvet, "attend", {name: [1536, 48] for name in "qkv"}, ["out"])
    assert wrong_entries(result) == [("k", 1, [700, 3])]


@pytest.mark.parametrize("op", ["top", "top_of_columns"])
def test_the_gradient_of_a_top_k(opvet, op):
    result = judged(opvet, op, {"x": [768, 4096]}, ["values", "indices"])
    assert wrong_entries(result) == [("x", 1, [700, 3])]


def test_an_output_that_is_wrong_only_beside_its_gradient(opvet):
    assert "in the call whose gradient is taken" in messages(judged(opvet, "doubled", {"x": [512, 4096]}, ["out"]))
