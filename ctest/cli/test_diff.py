"""`opvet diff`."""

import json
import re
import subprocess
import sys

import h5py
import ml_dtypes
import numpy as np
import pytest
from conftest import PROGRAM

NORMAL = np.random.default_rng(0).standard_normal((40, 50))


def save(opvet, name, datasets, track_order=False, **options):
    with h5py.File(opvet.folder / name, "w", track_order=track_order) as file:
        for path, values in datasets.items():
            file.create_dataset(path, data=values, **options)


def compare(opvet, a, b, *options, status):
    """The check on one pair of datasets."""
    save(opvet, "a.h5", {"x": a})
    save(opvet, "b.h5", {"x": b})
    (result,) = opvet.report("diff", "a.h5", "b.h5", *options, status=status)["results"]
    return result["checks"][0]


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_roundings_pass_and_more_fails_at_any_scale(opvet, scale):
    b = NORMAL @ NORMAL.T * scale
    a = NORMAL.astype("f4") @ NORMAL.astype("f4").T * np.float32(scale)
    compare(opvet, a, b, status=0)
    check = compare(opvet, changed(a, (3, 7), a[3, 7] + 1e-4 * scale), b, status=1)
    assert (check["mismatches"], check["worst"]["index"]) == (1, [3, 7])


@pytest.mark.parametrize("dtype, error", [("f8", 1e-13), ("f4", 1e-5), ("f2", 5e-3), (ml_dtypes.bfloat16, 3e-2)])
def test_the_narrower_dtype_sets_the_tolerance(opvet, dtype, error):
    def narrow(values):
        return values.astype(dtype).view("V2" if dtype is ml_dtypes.bfloat16 else dtype)

    compare(opvet, narrow(NORMAL), NORMAL, status=0)
    compare(opvet, NORMAL, narrow(NORMAL), status=0)
    compare(opvet, narrow(NORMAL * (1 + error)), NORMAL, status=1)


@pytest.mark.parametrize("mask", [-1e9, -3e38, -np.inf, np.nan])
def test_a_mask_hides_no_error(opvet, mask):
    b = np.where(np.tri(40, 50), NORMAL, mask).astype("f4")
    compare(opvet, np.where(np.tri(40, 50), b + np.float32(1e-7), b), b, status=0)
    assert compare(opvet, changed(b, (9, 2), b[9, 2] + 1e-3), b, status=1)["mismatches"] == 1


@pytest.mark.parametrize("a, b", [(np.nan, 1.0), (1.0, np.nan), (1.0, np.inf), (np.inf, -np.inf)])
@pytest.mark.parametrize("size", [1, 1_100_000])
def test_no_tolerance_covers_values_that_are_not_finite(opvet, a, b, size):
    ones = np.ones(size, "f2")
    check = compare(opvet, changed(ones, -1, a), changed(ones, -1, b), "--rtol", 10, "--atol", 1e30, status=1)
    assert "no tolerance would pass" in check["message"]


def test_the_printed_tolerance_passes_and_is_tight(opvet):
    a = NORMAL * (1 + 1e-3 * np.cos(NORMAL))
    tolerances = re.findall(r"(--[ar]tol) (\S+)", compare(opvet, a, NORMAL, status=1)["message"])
    assert len(tolerances) == 2
    for option, value in tolerances:
        compare(opvet, a, NORMAL, option, value, status=0)
        compare(opvet, a, NORMAL, option, 0.8 * float(value), status=1)


def test_integers_are_compared_exactly(opvet):
    big = np.int64([5, 2**62 + 1, -(2**63)])
    check = compare(opvet, changed(big, 1, 2**62), big, status=1)
    assert check["worst"]["index"] == [1] and str(2**62 + 1) in check["message"]
    compare(opvet, changed(big, 1, 2**62 + 600), big, "--atol", 599, status=0)
    compare(opvet, changed(big, 1, 2**62 + 600), big, "--atol", 598, status=1)
    compare(opvet, np.uint64([2**64 - 1]), np.int64([-1]), status=1)
    compare(opvet, np.int32([10**9 + 1]), np.int32([10**9]), status=1)
    compare(opvet, np.uint8([200]), np.int64([200]), status=0)


@pytest.mark.parametrize(
    "a, same, other",
    [
        (["cat", "dog"], np.array([b"cat", b"dog"], "S9"), ["cat", "dot"]),
        (np.complex64([1 + 2j]), np.complex128([1 + 2j]), np.complex64([1 + 2.1j])),
        (np.array([(1, 2.0)], "i1,f8"), np.array([(1, 2.0)], ">i1,>f8"), np.array([(1, 2.5)], "i1,f8")),
        (np.zeros((0, 3)), np.zeros((0, 3), "f4"), np.zeros((0, 4))),
        (np.float32(2), [2.0], [3.0]),
        (np.ones((2, 3)), np.ones((2, 3)), np.ones((3, 2))),
        ([1.0], [True], ["1.0"]),
    ],
)
def test_other_contents_and_shapes(opvet, a, same, other):
    compare(opvet, a, same, status=0)
    compare(opvet, a, other, status=1)


def test_what_cannot_be_read_is_an_error_until_it_is_left_out(opvet):
    with h5py.File(opvet.folder / "a.h5", "w") as file:
        file.create_dataset("ragged", (1,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file["x"] = 1.0
        file["loop"] = file["/"]
    printed = opvet("diff", "a.h5", "a.h5", status=1).stdout
    assert "--exclude" in printed and printed.splitlines()[-1] == "1 passed, 1 failed, 0 skipped"
    opvet("diff", "a.h5", "a.h5", "--exclude", "/ragged", status=0)


@pytest.mark.parametrize("codes", [(0x00, 0x80), (0x7F, 0xFF), (0x10, 0x11)])
def test_one_byte_types_without_a_name_differ_where_their_bytes_do(opvet, codes):
    for name, code in zip("ab", codes):
        np.save(opvet.folder / name, np.array([1, code], "u1").view(ml_dtypes.float8_e4m3fnuz))
    opvet("diff", "a.npy", "a.npy", status=0)
    opvet("diff", "a.npy", "b.npy", status=1)


@pytest.mark.parametrize("dtype, shape", [("F4", [2, 3]), ("F6_E2M3", [4]), ("F8_E8M0", [3]), ("YET_TO_COME", [1])])
def test_types_of_safetensors_that_opvet_lacks_are_compared_as_bytes(opvet, dtype, shape):
    for name, its_shape, data in (("a", shape, b"abc"), ("b", shape, b"abd"), ("c", [1, *shape], b"abc")):
        header = json.dumps({"w": {"dtype": dtype, "shape": its_shape, "data_offsets": [0, 3]}}).encode()
        (opvet.folder / f"{name}.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    for other, status in (("a", 0), ("b", 1), ("c", 1)):
        opvet("diff", "a.safetensors", f"{other}.safetensors", status=status)


@pytest.mark.parametrize("track_order, first", [(False, "/layer2"), (True, "/layer10")])
def test_the_first_dataset_that_differs_is_named(opvet, track_order, first):
    save(opvet, "a.h5", {"layer1": 1.0, "layer10": 5.0, "layer2": 5.0}, track_order)
    save(opvet, "b.h5", {"layer1": 1.0, "layer10": 1.0, "layer2": 1.0}, track_order)
    assert f"first dataset that differs is {first}\n" in opvet("diff", "a.h5", "b.h5", status=1).stdout


def test_folders_missing_datasets_and_filters(opvet):
    for path in ("a/block/2", "a/block/10", "a/extra", "b/block/2", "b/block/10", "b/lost"):
        np.save(opvet.write(f"{path}.npy", ""), NORMAL)
    opvet.write("a/notes.txt", "")
    results = opvet.report("diff", "a", "b", status=1)["results"]
    verdicts = [(result["case"], result["status"]) for result in results]
    assert verdicts == [("/block/2", "passed"), ("/block/10", "passed"), ("/lost", "failed"), ("/extra", "failed")]
    opvet("diff", "a", "b", "--filter", "/block/*", status=0)
    opvet("diff", "a", "b", "--exclude", "lost", "--exclude", "/extra", status=0)
    opvet("diff", "a", "b", "--filter", "nothing", status=2)
    opvet("diff", "a/extra.npy", "b/lost.npy", status=0)


@pytest.mark.parametrize("shape", [(1_200_000,), (3, 400_000), (400_000, 3), (110, 100, 120)])
def test_large_datasets_in_any_storage_give_the_same_entry(opvet, shape):
    b = np.random.default_rng(1).standard_normal(shape, "f4")
    index = [size * 2 // 3 for size in shape]
    a = np.nextafter(b, 9)
    save(opvet, "b.h5", {"a": b}, chunks=(min(shape[0], 5000),) + (1,) * (len(shape) - 1) if shape[0] > 3 else True)
    np.save(opvet.folder / "b.npy", b)
    for status in (0, 1):
        a[tuple(index)] += status
        np.save(opvet.folder / "a.npy", np.asfortranarray(a))
        for other in ("b.h5", "b.npy"):
            (check,) = opvet.report("diff", "a.npy", other, status=status)["results"][0]["checks"]
            assert status == 0 or (check["mismatches"], check["worst"]["index"]) == (1, index)


def test_memory_does_not_grow_with_the_files(opvet):
    for name, last in (("a.npy", 1), ("b.npy", 0)):
        np.lib.format.open_memmap(opvet.folder / name, "w+", "f8", (1, 40_000_000))[0, -1] = last  # a sparse file
    # From a small parent, since a child starts with its parent's peak.
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-c", measure, PROGRAM, "diff", "a.npy", "b.npy"]
    output = subprocess.run(command, cwd=opvet.folder, capture_output=True, text=True, check=True).stdout
    assert "39999999" in output
    assert int(output.split()[-1]) < 256 * 1024
