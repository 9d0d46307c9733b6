"""Shapes of real models, and the float64 recipe that people use on them. As a program, it times the recipe on one."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

FRAMEWORK = "torch"
DTYPES = ["float32", "bfloat16"]


def add_rms_norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    wide = torch.promote_types(x.dtype, torch.float32)
    total = x.to(wide) + residual.to(wide)
    normed = total * torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-5)
    return weight * normed.to(x.dtype), total.to(x.dtype)


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return F.silu(gate.to(torch.promote_types(gate.dtype, torch.float32))).to(up.dtype) * up


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "softmax": lambda x: torch.softmax(x, -1),
    "cross_entropy": F.cross_entropy,
    "rms_norm": lambda x, weight: F.rms_norm(x, weight.shape, weight, 1e-6),
    "attention": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
    "conv2d": lambda x, weight: F.conv2d(x, weight, padding=1),
    "matmul": torch.matmul,
    "add_rms_norm": add_rms_norm,
    "swiglu": swiglu,
}

ROWS, HEADS = [8192, 4096], [1, 8, 2048, 64]
CASES: dict[str, dict[str, Any]] = {
    "softmax": {"dtype": "float32", "inputs": {"x": [4096, 32000]}},
    "cross_entropy": {"dtype": "float32", "inputs": {"x": [4096, 32000], "label": [4096]}},
    "rms_norm": {"dtype": "bfloat16", "inputs": {"x": ROWS, "weight": [4096]}},
    "attention": {"dtype": "bfloat16", "attrs": {"causal": True}, "inputs": {"q": HEADS, "k": HEADS, "v": HEADS}},
    "conv2d": {
        "dtype": "float32",
        "attrs": {"padding": [1, 1]},
        "inputs": {"x": [32, 64, 56, 56], "weight": [64, 64, 3, 3]},
    },
    "matmul": {"dtype": "float32", "inputs": {"x": [4096, 4096], "y": [4096, 4096]}},
    # These two are traced, with this file as the device and the baseline.
    "add_rms_norm": {
        "dtype": "bfloat16",
        "inputs": {"x": ROWS, "residual": ROWS, "weight": [4096]},
        "outputs": ["out", "total"],
    },
    "swiglu": {"dtype": "bfloat16", "inputs": {"gate": ROWS, "up": ROWS}, "outputs": ["out"]},
}


def tiny_shapes(shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    return {name: [min(size, 8) for size in shape] for name, shape in shapes.items()}


def results_of(op: str, inputs: list[torch.Tensor], cotangents: list[torch.Tensor]) -> list[torch.Tensor]:
    """The outputs, and then the gradients. It draws the cotangents where there are none yet."""
    leaves = [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    returned = FUNCTIONS[op](*leaves)
    outputs = list(returned) if isinstance(returned, tuple) else [returned]
    cotangents += [] if cotangents else [torch.rand_like(output) for output in outputs]
    matching = [cotangent.to(output.dtype) for cotangent, output in zip(cotangents, outputs)]
    gradients = torch.autograd.grad(outputs, [leaf for leaf in leaves if leaf.requires_grad], matching)
    return [*(output.detach() for output in outputs), *gradients]


def recipe_seconds(op: str, shapes: dict[str, list[int]]) -> float:
    """The op and its backward in its dtype and in float64, and assert_close with a tolerance that is sure to hold."""
    dtype = getattr(torch, CASES[op]["dtype"])
    inputs = [
        torch.randint(2, shape) if name == "label" else torch.randn(shape, dtype=dtype)
        for name, shape in shapes.items()
    ]
    start = time.perf_counter()
    cotangents: list[torch.Tensor] = []
    actual = results_of(op, inputs, cotangents)
    expected = results_of(
        op, [tensor.double() if tensor.is_floating_point() else tensor for tensor in inputs], cotangents
    )
    for narrow, wide in zip(actual, expected):
        torch.testing.assert_close(narrow, wide.to(narrow.dtype), rtol=0.1, atol=100)
    return time.perf_counter() - start


if __name__ == "__main__":
    name, given = sys.argv[1], json.loads(sys.argv[2])
    recipe_seconds(name, tiny_shapes(given))  # starts the libraries
    print(recipe_seconds(name, given))
