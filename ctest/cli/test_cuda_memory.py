"""The worker's use of the NVIDIA driver, against a mock of it, and what opvet says without one."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from c_plugins import PLUGINS, build, complaint, negations, statuses
from conftest import BUILD, PROGRAM

FAULTS, OVERRUNS, STOPS_SHORT, CHANGES_INPUT, NEVER_CLEARS = [7], [8], [9], [10], [11]
MODULE = BUILD / "lib/opvet/libopvet_cuda.so"
LAYOUTS = [{"shape": [3, 4], "layout": layout} for layout in ("contiguous", "transposed", "offset", "broadcast")]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    driver = build(PLUGINS / "mock_driver.c", folder / "libcuda.so.1", "-Wl,-soname,libcuda.so.1")
    return build(PLUGINS / "on_mock_gpu.c", folder / "on_mock_gpu.so", driver)


@pytest.fixture
def on_mock(opvet, plugin):
    opvet.environment.update(LD_LIBRARY_PATH=str(plugin.parent), MOCK_GPUS="2")
    return opvet


@pytest.fixture
def cuda_folder(tmp_path, monkeypatch):
    """Makes the program a copy without the cuda module, and gives the folder where that belongs."""
    for part in ("bin/opvet", "lib/opvet/opvet-worker", "lib/opvet/opvet-plugin-worker"):
        (tmp_path / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / part, tmp_path / part)
    monkeypatch.setattr("conftest.PROGRAM", tmp_path / PROGRAM.relative_to(BUILD))
    return tmp_path / "lib" / "opvet"


def test_tensors_reach_the_gpu_in_every_layout(on_mock, plugin):
    report = on_mock.report("run", on_mock.spec(*negations(*LAYOUTS, [])), "--device", plugin, "--strict", status=0)
    assert "mock on Mock GPU 0" in str(report["devices"])


@pytest.mark.parametrize(
    ("x", "status", "words"),
    [
        (FAULTS, "error", "neg crashed with CUDA_ERROR_ILLEGAL_ADDRESS"),
        (OVERRUNS, "failed", "outside out [8], the first past the end"),
        (STOPS_SHORT, "failed", "left 1 of 9 entries of out unwritten"),
        (CHANGES_INPUT, "failed", "changed its input x: 1 of 10 entries, the first at [4]"),
        (NEVER_CLEARS, "failed", "read 11 of 11 entries of out before it wrote them"),
        ({"shape": [20_000_000], "constant": 1}, "error", "the GPU has no"),
    ],
)
def test_a_fault_on_the_gpu_costs_one_case(on_mock, plugin, x, status, words):
    report = on_mock.report("run", on_mock.spec(*negations(x, [5])), "--device", plugin, status=1)
    assert statuses(report) == [status, "passed"]
    assert words in complaint(report["results"][0])["message"]


def test_the_cuda_device_keeps_values_on_the_gpu_and_survives_a_fault(on_mock, plugin, cuda_folder):
    shutil.copy(plugin, cuda_folder / "libopvet_cuda.so")
    nodes = [{"op": "neg", "inputs": [a], "outputs": [b]} for a, b in ("xy", "yz")]
    chain = {"name": "chain", "graph": nodes, "inputs": {"x": [6]}, "checks": {"output": {}}}
    spec = on_mock.spec(*negations(FAULTS, *LAYOUTS, checks={"output": {}}), chain)
    report = on_mock.report("run", spec, "--device", "cuda:1", "--strict", status=1)
    assert statuses(report) == ["error"] + ["passed"] * 5
    assert "Mock GPU 1" in str(report["devices"])


def expect_no_cuda(opvet, words, device="cuda", **environment):
    error = opvet("run", opvet.spec(*negations([3])), "--device", device, status=2, **environment).stderr
    assert f"device {device} is not available: {words}" in error


def test_a_missing_module_or_gpu_is_named(on_mock, plugin, cuda_folder):
    expect_no_cuda(on_mock, "this opvet was built without the CUDA Toolkit")
    shutil.copy(plugin, cuda_folder / "libopvet_cuda.so")
    expect_no_cuda(on_mock, "there is no GPU 2: the driver sees 2", "cuda:2")
    expect_no_cuda(on_mock, "the NVIDIA driver cannot start: CUDA_ERROR_NO_DEVICE", MOCK_GPUS="0")


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.skipif(has_driver(), reason="this machine has a CUDA driver")
def test_a_missing_driver_is_named(opvet, plugin, cuda_folder):
    shutil.copy(plugin, cuda_folder / "libopvet_cuda.so")
    expect_no_cuda(opvet, "no NVIDIA driver is installed")
    lines = opvet("devices", status=0, OPVET_PYTHON="false").stdout.splitlines()
    assert any(line.startswith("cuda ") and "no NVIDIA driver is installed" in line for line in lines)
    assert any(line.startswith("cpu ") and "works: OpenBLAS" in line for line in lines)


@pytest.mark.skipif(not MODULE.exists(), reason="built without CUDA")
def test_the_real_module_loads_and_asks_for_a_real_driver(on_mock):
    expect_no_cuda(on_mock, "no NVIDIA driver is installed")


@pytest.mark.skipif(not MODULE.exists(), reason="built without CUDA")
def test_the_module_finds_its_libraries_by_itself_and_has_machine_code_for_recent_gpus():
    dynamic = subprocess.check_output(["readelf", "--dynamic", MODULE], text=True)
    folders = re.search(r"RUNPATH.*\[(.*)\]", dynamic)[1].split(":")
    assert any(list(Path(folder).glob("libcublas.so*")) for folder in folders) and "" not in folders
    if "CMAKE_CUDA_ARCHITECTURES:STRING=all-major" in (BUILD / "CMakeCache.txt").read_text():
        assert b"-arch sm_80 " in MODULE.read_bytes()
