"""Users' Triton, PyTorch and JAX kernels, on a GPU."""

import pytest
from gpus import needs_gpu, needs_on_gpu
from kernel_files import checks_of, judge, messages, statuses

pytestmark = needs_gpu

# The length of the rows plants a fault.
TRITON_SOFTMAX = """
import torch
import triton
import triton.language as tl

FRAMEWORK = "torch:cuda"
DTYPES = ["float16", "bfloat16", "float32"]
ZERO_PADDING, STOPS_SHORT, WRITES_INPUT, WRONG_GRADIENT, FAULTS = range(101, 106)

@triton.jit
def _forward(x, out, n, stored, padding, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0) * n, tl.arange(0, BLOCK)
    values = tl.where(columns < n, tl.load(x + row + columns, columns < n).to(tl.float32), padding)
    powers = tl.exp(values - tl.max(values))
    tl.store(out + row + columns, powers / tl.sum(powers), columns < stored)

@triton.jit
def _backward(out, d_out, d_x, n, summed, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0) * n, tl.arange(0, BLOCK)
    y = tl.load(out + row + columns, columns < n, 0).to(tl.float32)
    d = tl.load(d_out + row + columns, columns < n, 0).to(tl.float32)
    tl.store(d_x + row + columns, y * (d - tl.sum(tl.where(columns < summed, y * d, 0))), columns < n)

@triton.jit
def _far_write(out):
    tl.store(out + (1 << 42), 0)

class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        x, n = x.contiguous(), x.shape[1]
        out = torch.empty_like(x)
        padding = 0.0 if n == ZERO_PADDING else -float("inf")
        _forward[(len(x),)](x, out, n, n - (n == STOPS_SHORT), padding, BLOCK=triton.next_power_of_2(n))
        if n == WRITES_INPUT:
            _forward[(1,)](x, x, n, 1, padding, BLOCK=128)
        if n == FAULTS:
            _far_write[(1,)](out)
        context.save_for_backward(out)
        return out

    @staticmethod
    def backward(context, d_out):
        (out,) = context.saved_tensors
        d_x, n = torch.empty_like(out), out.shape[1]
        _backward[(len(out),)](out, d_out.contiguous(), d_x, n, n - (n == WRONG_GRADIENT), BLOCK=triton.next_power_of_2(n))
        return d_x

def softmax(x, *, axis):
    return _Softmax.apply(x)
"""


def softmax_case(name, x, **keys):
    return {"name": name, "op": "softmax", "inputs": {"x": x}, **keys}


@needs_on_gpu("torch")
def test_a_right_triton_kernel_passes(opvet):
    inputs = [[3, 100], [64, 4099], *({"shape": [5, 33], "layout": layout} for layout in ("transposed", "offset"))]
    case = {
        "name": "right",
        "op": "softmax",
        "sweep": {"dtype": ["float16", "bfloat16", "float32"], "inputs.x": inputs},
    }
    results = judge(opvet, TRITON_SOFTMAX, [case], "--strict", status=0)
    assert all({check["check"] for check in checks_of(r, "passed")} >= {"output", "grad"} for r in results.values())


@needs_on_gpu("torch")
def test_each_fault_of_a_triton_kernel_is_named_and_costs_one_case(opvet):
    names = ["padding", "short", "writes", "gradient", "faults", "right"]
    results = judge(opvet, TRITON_SOFTMAX, [softmax_case(name, [4, 101 + i]) for i, name in enumerate(names)], status=1)
    assert list(statuses(results).values()) == ["failed"] * 4 + ["error", "passed"]
    assert checks_of(results["padding"], "failed")[0]["check"] == "output"
    assert "left part of out unwritten: 4 of 408 entries, the first at [0, 101]" in messages(results["short"])
    assert "changed its input x" in messages(results["writes"])
    assert [check["check"] for check in checks_of(results["gradient"], "failed")] == ["grad"]
    assert "illegal memory access" in messages(results["faults"])


@needs_on_gpu("torch")
@pytest.mark.parametrize("size", [8, 1 << 20])
def test_memory_that_pytorch_kept_does_not_hide_an_unwritten_result(opvet, size):
    source = """
    import torch
    FRAMEWORK = "torch:cuda"

    def relu(x):
        out = torch.empty_like(x)
        out[:-1] = x[:-1].clamp(min=0)
        return out
    """
    case = {
        "name": "c",
        "op": "relu",
        "inputs": {"x": {"shape": [size], "uniform": [-2, -1]}},
        "checks": {"output": {}},
    }
    assert "left part of out unwritten" in messages(judge(opvet, source, [case], status=1)["c"])


@needs_on_gpu("jax")
@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.01, 1)])
def test_a_custom_vjp_of_jax_is_judged_to_second_order(opvet, factor, status):
    source = f"""
    import jax
    import jax.numpy as jnp
    FRAMEWORK = "jax:cuda"
    _FACTOR = jnp.array({factor}).item()

    @jax.custom_vjp
    def exp(x):
        return jnp.exp(x)

    exp.defvjp(lambda x: (jnp.exp(x), x), lambda x, d: (d * jnp.exp(x) * _FACTOR,))
    """
    case = {"name": "c", "op": "exp", "inputs": {"x": [5]}, "checks": {"grad": {}, "hessian": {}}}
    result = judge(opvet, source, [case], "--strict", status=status)["c"]
    assert {check["check"] for check in checks_of(result, "failed" if status else "passed")} >= {"grad", "hessian"}
