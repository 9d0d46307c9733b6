"""Files that a released version read or wrote, which every later one must accept. Never edit or remake them."""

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


EXPLORE = ["explore", "--device", "overlapping.py", "--cases", 12]


@pytest.mark.parametrize("name", ["explore.json", "explore-edition-3.json", "explore-choices.json"])
def test_a_report_of_explore_opens_whole_and_serves_as_known(opvet, name):
    frozen = json.loads((opvet.folder / name).read_text())
    for result in frozen["results"]:
        result.pop("place", None)  # only for merging
    assert holds(json.loads(opvet("report", name, "--json", "-", status=1).stdout), frozen)
    for seed in (0, 1):
        assert "0 fixed, 0 vanished" in opvet(*EXPLORE, "--seed", seed, "--known", name, status=0).stdout
    opvet.report(*EXPLORE, status=1)
    assert "0 new" in opvet("report", "report.json", "--known", name, status=0).stdout


@pytest.mark.parametrize("name", ["explore.json", "explore-edition-3.json", "explore-choices.json"])
@pytest.mark.parametrize(
    "fault",
    [
        "def cumsum_grad(x, out, d_out, *, axis): return d_out.copy()",
        "before = cumsum\ndef cumsum(x, *, axis): return before(x, axis=axis) * 2",
        "before = cumsum\ndef cumsum(x, *, axis): return before(x, axis=axis) * (np.nan if x.shape[axis] > 256 else 1)",
    ],
    ids=["another check", "every size", "NaN"],
)
def test_a_stored_report_hides_no_new_fault(opvet, name, fault):
    with (opvet.folder / "overlapping.py").open("a") as kernels:
        kernels.write(fault)
    opvet(*EXPLORE, "--seed", 1, "--known", name, status=1)


def test_stored_choices_make_the_same_cases(opvet):
    def failures(report):
        return {
            result["case"]: (result["dtype"], result.get("as_found", result["checks"])[0]["shape"])
            for result in report["results"]
            if result["status"] == "failed"
        }

    frozen = failures(json.loads((opvet.folder / "explore-choices.json").read_text()))
    now = failures(opvet.report(*EXPLORE, "--seed", 1, "--known", "explore-choices.json", status=0))
    assert frozen and frozen.items() <= now.items()
