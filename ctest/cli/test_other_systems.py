"""Large pages, as some Arm servers have, and file systems without locks, as on clusters."""

import h5py
import pytest
from c_plugins import PLUGINS, build, complaint, negations


@pytest.fixture(autouse=True)
def other_system(opvet):
    opvet.environment["LD_PRELOAD"] = str(build(PLUGINS / "other_system.c", opvet.folder / "other_system.so"))


def test_hdf5_is_written_and_read_without_locks(opvet):
    opvet.spec(*negations([3], [4]))
    opvet("record", "suite.json", "-o", "a.h5", "--filter", "case0", status=0)
    opvet("record", "suite.json", "-o", "a.h5", "--filter", "case1", status=0)
    opvet("run", "suite.json", "--device", "a.h5", "--strict", status=0)
    with h5py.File(opvet.folder / "links.h5", "w") as file:
        for case in ("case0", "case1"):
            file[case] = h5py.ExternalLink("a.h5", case)
        layout = h5py.VirtualLayout((3,), "f4")
        layout[:] = h5py.VirtualSource("a.h5", "case0/inputs/x", (3,))
        file.create_virtual_dataset("virtual", layout)
    opvet("diff", "links.h5", "a.h5", "--exclude", "virtual", status=0)
    opvet("diff", "links.h5:/virtual", "a.h5:/case0/inputs/x", status=0)


def test_where_there_are_locks_a_file_that_is_being_written_is_refused(opvet):
    with h5py.File(opvet.folder / "a.h5", "w") as file:
        file["x"] = [1.0]
        file.flush()
        assert "open for writing" in opvet("diff", "a.h5", "a.h5", status=2, LD_PRELOAD="").stderr
        opvet("diff", "a.h5", "a.h5", status=0, LD_PRELOAD="", HDF5_USE_FILE_LOCKING="FALSE")


def test_a_guard_band_reaches_to_the_end_of_a_large_page(opvet):
    """With small pages this write hits the fence. With large ones, only the band can show it."""
    planted = build(PLUGINS / "planted.c", opvet.folder / "planted.so")
    run = ("run", opvet.spec(*negations([7])), "--device", planted)
    opvet(*run, status=0, PLANTED="none", PLANTED_IN="neg")
    (result,) = opvet.report(*run, status=1, PLANTED="far_after", PLANTED_IN="neg")["results"]
    assert complaint(result)["check"] == "guard" and "at offset 2048" in complaint(result)["message"]
