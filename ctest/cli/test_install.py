"""An installed tree, moved elsewhere, as a user's CMake project finds it."""

import os
import subprocess
import sys

import pytest
from conftest import BUILD

PROJECT = """
cmake_minimum_required(VERSION 3.17)
project(kernels C)
find_package(opvet 0.1 REQUIRED)
add_library(mine MODULE mine.c)
target_link_libraries(mine PRIVATE opvet::plugin m)
enable_testing()
opvet_add_tests(SPECS specs/suite.json DEVICES mine cpu)
opvet_add_tests(SPECS specs DEVICES right.py PREFIX right.)
opvet_add_tests(SPECS specs DEVICES wrong.py BASELINE mine PREFIX wrong. OPTIONS --seed 3 PROPERTIES TIMEOUT 100)
opvet_add_tests(EXPLORE OPS softmax DEVICES mine OPTIONS --cases 4)
"""
USERS_TEST = """
import numpy as np, opvet
def test_negation(): opvet.check(lambda x: -x, np.negative, (np.ones(3),), cases=1)
"""


def run(*command, cwd=None, status=0):
    environment = {**os.environ, "OPVET_PYTHON": sys.executable}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_a_moved_tree_runs_its_specs_through_a_link(prefix, tmp_path):
    (tmp_path / "opvet").symlink_to(prefix / "bin/opvet")
    assert " 0 failed" in run(tmp_path / "opvet", "run", prefix / "share/opvet/specs/matmul.json", cwd=tmp_path)
    assert (prefix / "include/opvet/dlpack/dlpack.h").is_file()


def test_a_cmake_project_builds_a_plugin_and_registers_its_specs(prefix, opvet):
    opvet.write("CMakeLists.txt", PROJECT)
    opvet.write("mine.c", (prefix / "share/opvet/examples/plugin/softmax.c").read_text())
    opvet.write(
        "right.py", "from numpy import exp\ndef softmax(x, *, axis): return exp(x) / exp(x).sum(axis, keepdims=True)"
    )
    opvet.write("wrong.py", "def softmax(x, *, axis): return x")
    opvet.spec({"name": "c", "op": "softmax", "inputs": {"x": [3, 5]}}, name="specs/suite.json")
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=opvet.folder)
    run("cmake", "--build", "build", cwd=opvet.folder)
    output = run("ctest", "--output-on-failure", cwd=opvet.folder / "build", status=8)
    assert "1 tests failed out of 4" in output and "wrong.specs (Failed)" in output
    assert "entries differ" in output and "opvet.specs/suite" in output
    assert (opvet.folder / "build/opvet-reports/opvet.explore.softmax.html").is_file()


def test_the_deb_has_the_python_package_and_needs_no_cuda(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none")
    (package,) = tmp_path.glob("opvet_*.deb")
    needs = run("dpkg-deb", "--field", package, "Depends")
    assert all(library in needs for library in ("libhdf5", "libopenblas", "liblapacke", "libfmt"))
    assert not any(library in needs for library in ("cuda", "cublas", "cusolver"))
    run("dpkg-deb", "--extract", package, tmp_path)
    assert " 0 failed" in run(tmp_path / "usr/bin/opvet", "run", tmp_path / "usr/share/opvet/specs/matmul.json")
    (tmp_path / "test_mine.py").write_text(USERS_TEST)
    path = f"PYTHONPATH={tmp_path}/usr/lib/python3/dist-packages"
    assert "1 passed" in run(
        "env", path, sys.executable, "-m", "pytest", "test_mine.py", "--opvet-html=a.html", cwd=tmp_path
    )
    assert (tmp_path / "a.html").is_file() and (tmp_path / "usr/lib/python3/dist-packages/opvet/py.typed").is_file()
