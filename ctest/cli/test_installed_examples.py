"""The example plugins, built against the installed header and CMake package."""

import shutil
import subprocess

import pytest
from conftest import BUILD


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    source = prefix / "share" / "opvet" / "examples" / "plugin"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Werror"]
    output_of("cmake", "-S", source, "-B", prefix / "build", *options)
    output_of("cmake", "--build", prefix / "build")
    return prefix / "build"


def test_the_c_example_passes(examples):
    assert "4 passed, 0 failed, 0 skipped" in output_of("ctest", "--test-dir", examples, "-V", "-R", "softmax")


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="no CUDA compiler is installed")
def test_the_cuda_example_loads_and_passes_where_there_is_a_gpu(examples):
    output = output_of("ctest", "--test-dir", examples, "-V", "-R", "silu")
    assert "3 passed, 0 failed, 0 skipped" in output or "NVIDIA driver" in output
