"""torch:cuda and jax:cuda, on a GPU."""

import pytest
from framework_calls import expect_every_op_to_pass_or_be_skipped
from gpus import needs_gpu, needs_on_gpu

pytestmark = needs_gpu

TF32_BY_DEFAULT = {"torch": ["conv2d"], "jax": ["matmul", "conv2d", "attention"]}


@pytest.mark.parametrize("framework", [pytest.param(name, marks=needs_on_gpu(name)) for name in TF32_BY_DEFAULT])
def test_every_op_passes_or_is_skipped_with_a_reason(opvet, framework):
    expect_every_op_to_pass_or_be_skipped(opvet, f"{framework}:cuda", TF32_BY_DEFAULT[framework])
