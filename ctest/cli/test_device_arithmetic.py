"""Which arithmetic and which precision a case gets from its device, its recording and the contracts of its ops."""

import json

import pytest
from c_plugins import PLUGINS, build
from kernel_files import judge, statuses

# Its sums come out as small as those of Volta's matrix units.
SHORT_SUMS = """
import os
from opvet_bridge.frameworks.base import Framework
Framework.architecture = os.environ["GPU"]

def matmul(x, y, **attrs):
    return (x.astype("f8") @ y.astype("f8") * (1 - 1e-4)).astype("f4")
"""
POSITIVE = {"uniform": [0, 1], "dtype": "float16"}
PRODUCT = {
    "name": "long",
    "op": "product",
    "inputs": {"x": {"shape": [4, 4096], **POSITIVE}, "y": {"shape": [4096, 4], **POSITIVE}},
    "definition": [
        {"op": "cast", "inputs": ["x"], "outputs": ["a"], "attrs": {"to": "float32"}},
        {"op": "cast", "inputs": ["y"], "outputs": ["b"], "attrs": {"to": "float32"}},
        {"op": "matmul", "inputs": ["a", "b"], "outputs": ["out"]},
    ],
    "checks": {"output": {}},
}


def status_on(opvet, gpu, *options, **keys):
    opvet.environment["GPU"] = gpu
    return judge(opvet, SHORT_SUMS.replace("matmul", "product"), [{**PRODUCT, **keys}], *options)["long"]["status"]


@pytest.mark.parametrize(
    ("gpu", "status"),
    [("", "failed"), ("sm_61", "failed"), ("sm_70", "passed"), ("sm_86", "passed"), ("gfx90a", "failed")],
)
def test_a_device_has_the_arithmetic_of_its_gpu(opvet, gpu, status):
    assert status_on(opvet, gpu) == status
    assert "unknown" not in (opvet.folder / "report.json").read_text()


def test_a_contract_comes_before_the_device(opvet):
    assert status_on(opvet, "sm_70", contract={"arithmetic": "ieee"}) == "failed"
    assert status_on(opvet, "", contract={"arithmetic": "volta"}) == "passed"


@pytest.mark.parametrize(("gpu", "nearest"), [("sm_75", "volta"), ("sm_120", "blackwell"), ("gfx950", "cdna3")])
def test_an_unknown_gpu_takes_the_nearest_known_one(opvet, gpu, nearest):
    status_on(opvet, gpu)
    (note,) = json.loads((opvet.folder / "report.json").read_text())["notes"]
    assert gpu in note and note.endswith(nearest)


@pytest.mark.parametrize("target", ["recorded.h5", "recorded/"])
@pytest.mark.parametrize(("gpu", "status"), [("sm_70", 0), ("", 1)])
def test_a_recording_keeps_the_arithmetic_of_its_device(opvet, target, gpu, status):
    status_on(opvet, gpu)
    opvet("record", "suite.json", "--device", "kernels.py", "-o", target, status=0)
    opvet("run", "suite.json", "--device", target, status=status)


def test_a_plugin_has_the_architecture_that_the_driver_gives(opvet, tmp_path):
    driver = build(PLUGINS / "mock_driver.c", tmp_path / "libcuda.so.1", "-Wl,-soname,libcuda.so.1")
    plugin = build(PLUGINS / "on_mock_gpu.c", tmp_path / "on_mock_gpu.so", driver)
    spec = opvet.spec({"name": "one", "op": "neg", "inputs": {"x": [3]}, "checks": {"output": {}}})
    opvet.environment.update(LD_LIBRARY_PATH=str(tmp_path), MOCK_GPUS="1")
    assert "sm_121" in opvet("run", spec, "--device", plugin, status=0, MOCK_CAPABILITY="121").stdout
    assert "sm_" not in opvet("run", spec, "--device", plugin, status=0).stdout


IN_HALF = """
CONTRACT = {"tanh": {"compute": "float16"}}

def tanh(x):
    return np.tanh(x.astype("f2")).astype("f4")

def exp(x):
    return np.exp(x) * np.float32(GAIN)
"""
BRANCHES = {
    "name": "branches",
    "inputs": {"x": [40]},
    "graph": [{"op": "tanh", "inputs": ["x"], "outputs": ["t"]}, {"op": "exp", "inputs": ["x"], "outputs": ["e"]}],
    "outputs": ["t", "e"],
    "checks": {"output": {}},
}


def test_each_node_of_a_graph_has_the_precision_of_its_own_op(opvet):
    assert statuses(judge(opvet, f"GAIN = 1{IN_HALF}", [BRANCHES])) == {"branches": "passed"}
    checks = judge(opvet, f"GAIN = 1.0001{IN_HALF}", [BRANCHES], "--repro", "found")["branches"]["checks"]
    assert [(check["tensor"], check["status"]) for check in checks] == [("t", "passed"), ("e", "failed")]
    assert checks[1]["node"] == "e = exp"
    opvet.write("mended.py", "import numpy as np\nGAIN = 1" + IN_HALF.replace("CONTRACT", "_FORGOTTEN"))
    opvet("run", "found", "--device", "mended.py", status=0)
