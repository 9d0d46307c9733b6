"""The wheel beside PyTorch, h5py, NumPy and a compiler, without a CUDA Toolkit. scripts/test-wheel runs this."""

import json
import re
import sys
from pathlib import Path

import pytest
from user import REQUIREMENT, run

PREFIX = Path(sys.prefix)
OPVET = PREFIX / "bin/opvet"
PLUGINS = Path(__file__).parents[1] / "cli/plugins"
SOFTMAX = {"name": "c", "op": "softmax", "inputs": {"x": [3, 5]}}

USE_ALL = """
import os
import h5py, numpy as np, torch

def use_all():
    with h5py.File(f"{os.getpid()}.h5", "w") as file:
        file.create_dataset("x", data=np.eye(8), compression="gzip")
        assert np.linalg.det(file["x"][()]) == torch.eye(8).det() == 1
    assert "opvet/bundled" not in open("/proc/self/maps").read()
    assert not [name for name in os.environ if name.startswith("LD_")]
"""
KERNEL = """
DTYPES = ["float32"]

def softmax(x, *, axis):
    use_all()
    return torch.tensor(x).softmax(axis).numpy()
"""
CHECKS = """
import opvet, pytest

def test_right_and_wrong():
    use_all()
    x = torch.randn(4, 16, requires_grad=True)
    opvet.check(lambda x: x @ x.T, lambda x: (x[:, None] * x).sum(-1), (x,), cases=5)
    with pytest.raises(opvet.Mismatch):
        opvet.check(lambda x: x @ x.T * 1.001, lambda x: x @ x.T, (x,), cases=0)
    use_all()
"""
WRITE_FILES = """
x = np.arange(4096, dtype=np.float32).reshape(64, 64)
np.savez_compressed("right.npz", x=x)
np.savez("wrong.npz", x=x + 1)
for compression in ("gzip", "szip"):
    with h5py.File(f"{compression}.h5", "w") as file:
        file.create_dataset("x", data=x, compression=compression)
"""


@pytest.fixture(scope="module", autouse=True)
def installed():
    run(sys.executable, "-m", "pip", "install", REQUIREMENT)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.json").write_text(json.dumps({"cases": [SOFTMAX]}))


def test_the_callers_process_keeps_its_own_libraries():
    Path("test_mine.py").write_text(USE_ALL + CHECKS)
    assert "1 passed" in run(sys.executable, "-m", "pytest", "test_mine.py")


def test_a_python_worker_keeps_its_own_libraries():
    Path("kernels.py").write_text(USE_ALL + KERNEL)
    assert "2 passed, 0 failed" in run(OPVET, "run", "suite.json", "--device", "kernels.py", "--device", "torch")


def test_files_of_h5py_and_numpy_open():
    run(sys.executable, "-c", USE_ALL + WRITE_FILES)
    for file in ("gzip.h5", "szip.h5"):
        run(OPVET, "diff", file, "right.npz")
        run(OPVET, "diff", file, "wrong.npz", status=1)


def test_a_plugin_compiles_against_the_header_by_hand_and_with_cmake():
    example = PREFIX / "share/opvet/examples/plugin"
    run("cc", "-shared", "-fPIC", "-I", PREFIX / "include", example / "softmax.c", "-o", "mine.so", "-lm")
    assert "1 passed, 0 failed" in run(OPVET, "run", "suite.json", "--device", "./mine.so")
    run("cmake", "-S", example, "-B", "build", PATH=f"{PREFIX}/bin:/usr/bin")
    run("cmake", "--build", "build")
    assert "100% tests passed" in run("ctest", "--output-on-failure", cwd="build")


def test_the_programs_show_no_library_to_plugins_and_name_no_folder_of_their_build():
    for program in (
        "libexec/opvet",
        "lib/opvet/opvet-worker",
        "lib/opvet/opvet-plugin-worker",
        "lib/opvet/libopvet_cuda.so",
    ):
        assert not re.search(r"cblas_|LAPACKE_|H5F|__cxa_throw", run("nm", "-D", "--defined-only", PREFIX / program))
        assert not re.search(r"PATH.*[\[:]/", run("readelf", "--dynamic", PREFIX / program))


def test_the_cuda_device_loads_with_pytorchs_libraries_and_asks_for_a_real_driver():
    run("cc", "-shared", "-fPIC", PLUGINS / "mock_driver.c", "-o", "libcuda.so.1")
    mock = {"LD_LIBRARY_PATH": str(Path.cwd()), "MOCK_GPUS": "1"}
    command = [OPVET, "run", "suite.json", "--device", "cuda"]
    error = run(*command, status=2, LD_DEBUG="libs", LD_DEBUG_OUTPUT="loaded", **mock)
    assert "device cuda is not available: no NVIDIA driver is installed\n" in error
    log = "".join(file.read_text() for file in Path().glob("loaded.*"))
    for library in (r"nvidia/.*/libcublas\.so", r"nvidia/.*/libcusolver\.so", r"libopvet_cuda\.so"):
        assert re.search(f"calling init: {PREFIX}/.*{library}", log)
    assert "has none from pip" in run(*command, status=2, OPVET_PYTHON="/usr/bin/python3", **mock)
