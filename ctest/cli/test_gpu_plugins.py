"""CUDA plugins with planted faults, on a GPU."""

import shutil
import subprocess

import pytest
from c_plugins import PLUGINS, complaint, negations, statuses
from conftest import SOURCE
from gpus import needs_gpu

pytestmark = [needs_gpu, pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA compiler is installed")]


def compiled(source, folder):
    library, include = folder / f"{source.stem}.so", SOURCE / "src/device/include"
    subprocess.run(
        ["nvcc", "-arch=native", "-shared", "-Xcompiler", "-fPIC", "-I", include, source, "-o", library], check=True
    )
    return library


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return compiled(PLUGINS / "planted.cu", tmp_path_factory.mktemp("plugin"))


def test_the_example_passes(opvet):
    example = SOURCE / "docs/examples/plugin"
    opvet("run", example / "silu.json", "--device", compiled(example / "silu.cu", opvet.folder), "--strict", status=0)


def test_a_kernel_on_a_stream_of_its_own_is_waited_for(opvet, planted):
    opvet("run", opvet.spec(*negations([13])), "--device", planted, "--strict", status=0)


@pytest.mark.parametrize(
    ("size", "status", "words"),
    [
        (7, "error", "neg crashed with CUDA_ERROR_ILLEGAL_ADDRESS"),
        (8, "failed", "outside out [8], the first past the end"),
        (9, "failed", "left 1 of 9 entries of out unwritten"),
        (10, "failed", "changed its input x: 1 of 10 entries, the first at [4]"),
        (11, "failed", "added to them without clearing them"),
        (12, "failed", "1 of 12 entries"),
        (14, "error", "neg"),
    ],
)
def test_a_fault_costs_one_case(opvet, planted, size, status, words):
    timeout = 2 if size == 14 else 60
    report = opvet.report(
        "run", opvet.spec(*negations([size], [5])), "--device", planted, "--timeout", timeout, status=1
    )
    assert statuses(report) == [status, "passed"]
    assert words in complaint(report["results"][0])["message"]
