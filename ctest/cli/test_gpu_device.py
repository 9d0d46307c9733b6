"""The cuda device, wherever there is a GPU."""

import pytest
from conftest import BUILD, SOURCE
from gpus import needs_gpu

pytestmark = [
    needs_gpu,
    pytest.mark.skipif(not (BUILD / "lib/opvet/libopvet_cuda.so").exists(), reason="built without CUDA"),
]


def test_the_specs_pass(opvet):
    summary = opvet.report("run", SOURCE / "specs", "--device", "cuda", "--strict", status=0)["summary"]
    assert summary["passed"] > 400


def test_a_gpu_that_the_module_has_no_code_for_is_not_available(opvet):
    opvet.spec({"name": "c", "op": "neg", "inputs": {"x": [3]}})
    no_code = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}
    assert "cuda is not available" in opvet("run", "suite.json", "--device", "cuda", status=2, **no_code).stderr


def test_svd_of_a_long_matrix(opvet):
    opvet.spec({"name": "c", "op": "svd", "inputs": {"x": [300_000, 3]}, "checks": {"output": {}}})
    opvet("run", "suite.json", "--device", "cuda", "--strict", status=0)
