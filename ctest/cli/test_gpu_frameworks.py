"""torch:cuda and jax:cuda, on a GPU."""

import pytest
from framework_calls import expect_every_op_to_pass_or_be_skipped
from gpus import needs_gpu, needs_on_gpu

pytestmark = needs_gpu

on_each = pytest.mark.parametrize(
    "framework", [pytest.param(name, marks=needs_on_gpu(name)) for name in ("torch", "jax")]
)


@on_each
def test_every_op_passes_or_is_skipped_with_a_reason(opvet, framework):
    expect_every_op_to_pass_or_be_skipped(opvet, f"{framework}:cuda")


@on_each
def test_the_default_precision_of_products_raises_no_false_alarm(opvet, framework):
    """At these sizes the libraries turn to tensor cores, and split long sums."""
    inputs = {
        "matmul": {"x": [64, 16384], "y": [16384, 64]},
        "conv2d": {"x": [8, 64, 16, 16], "weight": [64, 64, 3, 3]},
        "attention": {name: [2, 4, 128, 64] for name in "qkv"},
    }
    dtypes = ("float16", "bfloat16", "float32")
    opvet.spec(
        *(
            {"name": f"{op} {dtype}", "op": op, "dtype": dtype, "inputs": inputs[op]}
            for op in inputs
            for dtype in dtypes
        )
    )
    assert "the contract of" in opvet("run", "suite.json", "--device", f"{framework}:cuda", status=0).stdout
