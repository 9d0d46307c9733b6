"""Files that a released version read or wrote, which every later one must accept. Never edit or remake them."""

import json
import shutil
import zlib

import h5py
import pytest
from conftest import SANITIZED, SOURCE


@pytest.fixture(autouse=True)
def copies(opvet):
    shutil.copytree(SOURCE / "ctest/frozen", opvet.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "device"), [("reference.h5", "cpu"), ("recording.h5", "recording.h5")])
def test_stored_values_pass_until_they_are_changed(opvet, name, device):
    assert "7 passed" in opvet("run", "suite.json", "--device", device, "--strict", status=0).stdout
    with h5py.File(opvet.folder / name, "a") as file:
        for path in ("product[dtype=float32]/grads/y", "factors/outputs/u", "curvature/hessians/x/x"):
            file[path][1, 1] += 0.01
    results = opvet.report("run", "suite.json", "--device", device, status=1)["results"]
    failed = [result["case"] for result in results if result["status"] == "failed"]
    assert failed == ["product[dtype=float32]", "factors", "curvature"]


def test_a_recording_serves_as_a_reference(opvet):
    shutil.copy(opvet.folder / "recording.h5", opvet.folder / "reference.h5")
    assert "7 passed" in opvet("run", "suite.json", "--strict", status=0).stdout


def holds(new, old):
    """Later versions may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_report_loses_nothing(opvet):
    frozen = json.loads((opvet.folder / "report.json").read_text())
    assert holds(json.loads(opvet("report", "report.json", "--json", "-", status=1).stdout), frozen)
    done = opvet("run", "suite.json", "--device", "wrong=cpu", "--known", "report.json", status=0)
    assert "0 new, 0 known, 2 fixed, 0 vanished" in done.stdout


EXPLORE = ["explore", "--device", "overlapping.py", "--cases", 12]


def test_the_known_failures_of_explore_keep_their_edition(opvet):
    done = opvet(*EXPLORE, "--known", "explore.json", status=0)
    assert "0 new, 2 known, 0 fixed, 0 vanished" in done.stdout and "cases of edition 1" in done.stdout
    assert "--edition 1" in opvet(*EXPLORE, "--edition", 1, status=1).stdout


def test_a_failure_of_explore_is_known_in_another_edition(opvet):
    assert opvet.report(*EXPLORE, status=1)["edition"] > 1
    assert "0 new" in opvet("report", "report.json", "--known", "explore.json", status=0).stdout
    with (opvet.folder / "overlapping.py").open("a") as kernels:
        kernels.write("def cumsum_grad(x, out, d_out, *, axis): return d_out.copy()")
    opvet(*EXPLORE, "--edition", 2, "--known", "explore.json", status=1)


LISTENER = """
import zlib
def listen(op, tensors, attrs):
    inputs = [(x.dtype.name, x.shape, x.strides, zlib.crc32(x.tobytes())) for x in tensors if x is not None]
    with open(op + ".calls", "a") as calls:
        print(inputs, sorted(attrs.items()), file=calls)
    raise NotImplementedError
for op in OPS:
    globals()[op] = lambda *tensors, _op=op, **attrs: listen(_op, tensors, attrs)
"""


@pytest.mark.skipif(SANITIZED, reason="the cases are the same in both builds")
@pytest.mark.parametrize("edition", [1, 2])
def test_the_cases_of_an_edition_stay_the_same(opvet, edition):
    frozen = json.loads((opvet.folder / f"edition-{edition}.json").read_text())
    listener = opvet.write("listener.py", f"OPS = {list(frozen)}{LISTENER}")
    opvet("explore", "--device", listener, "--edition", edition, "--cases", 50, status=2)
    assert {op: zlib.crc32((opvet.folder / f"{op}.calls").read_bytes()) for op in frozen} == frozen
