"""Files that the first version read or wrote, which every later one must accept. Never edit or remake them."""

import json
import shutil

import h5py
import pytest
from conftest import SOURCE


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
