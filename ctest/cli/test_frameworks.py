"""PyTorch, JAX and Paddle as devices: every op of the catalogue reaches the framework's own, attributes included."""

import re

import h5py
import pytest
from framework_calls import CALLS, CURVED, expect_every_op_to_pass_or_be_skipped
from kernel_files import RUN, checks_of, needs

FRAMEWORKS = [pytest.param(name, marks=needs(name)) for name in ("torch", "jax", "paddle")]


def test_the_calls_cover_the_catalogue(opvet):
    assert set(re.findall(r"^(\w+)\(", opvet("ops", status=0).stdout, re.MULTILINE)) == set(CALLS)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_op_passes_or_is_skipped_with_a_reason(opvet, framework):
    expect_every_op_to_pass_or_be_skipped(opvet, framework)


@needs("torch")
def test_a_recording_of_svd_on_torch_is_a_device_and_is_still_judged(opvet):
    sweep = {"dtype": ["float32", "float64"], "attrs.full_matrices": [False, True], "inputs.x": [[6, 3], [2, 3, 5]]}
    opvet.spec({"name": "svd", "op": "svd", "sweep": sweep})
    opvet("record", "suite.json", "--device", "torch", "-o", "torch.h5", status=0)
    for result in opvet.report(*RUN, "--strict", "--device", "torch.h5", status=0)["results"]:
        assert {check["check"] for check in checks_of(result, "passed")} >= {"output", "properties", "grad"}

    def spoil(name, item):
        if name.endswith("grads/x"):
            item[..., 0, 0] += 0.1

    with h5py.File(opvet.folder / "torch.h5", "r+") as file:
        file.visititems(spoil)
    assert opvet.report(*RUN, "--device", "torch.h5", status=1)["summary"]["failed"] == 8


@pytest.mark.parametrize("framework", ["torch", "jax", "paddle"])
def test_a_framework_that_does_not_import_is_not_available(opvet, framework):
    opvet.write(f"broken/{framework}.py", "raise ImportError('half installed')")
    opvet.spec(CURVED)
    error = opvet(*RUN, "--device", framework, status=2, PYTHONPATH="broken").stderr
    assert "half installed" in error and "OPVET_PYTHON" in error
