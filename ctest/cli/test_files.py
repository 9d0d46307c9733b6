"""HDF5 and .npy files as people save them are read rightly, and broken ones are refused with the cause."""

import shutil

import h5py
import ml_dtypes
import numpy as np
import pytest
import tables

VALUES = (np.arange(60).reshape(3, 4, 5) * 37 % 101).astype("f8")
EXACT = ("--rtol", 0, "--atol", 0)
NUMBERS = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def save(path, values=VALUES, file_options=None, **options):
    with h5py.File(path, "w", **(file_options or {})) as file:
        file.create_dataset("x", data=values, **options)


def assert_holds(opvet, name, datasets):
    """The file equals a plain float64 one, and no longer once the last entry of each dataset there is changed."""
    for status in (0, 1):
        with h5py.File(opvet.folder / "plain.h5", "w") as file:
            for path, values in datasets.items():
                file[path] = np.asarray(values, "f8")
                file[path][(-1,) * np.ndim(values)] += status
        results = opvet.report("diff", name, "plain.h5", *EXACT, status=status)["results"]
        assert [result["checks"][0].get("mismatches", 0) for result in results] == [status] * len(datasets)


def assert_refused(opvet, name, *words):
    done = opvet("diff", name, name, status=2)
    assert all(word in done.stderr for word in (name, *words)), done.stderr
    assert "HDF5-DIAG" not in done.stderr + done.stdout


def bfloat16_type(order):
    kind = h5py.h5t.IEEE_F32LE.copy()
    kind.set_fields(15, 7, 8, 0, 7)
    kind.set_size(2)
    kind.set_order(order)
    return kind


@pytest.mark.parametrize("file_options", [{}, {"userblock_size": 512}, {"track_order": True}, {"libver": "v110"}])
def test_every_type_and_storage_of_h5py(opvet, file_options):
    storages = [{}, {"chunks": (2, 3, 2)}, {"compression": "gzip", "shuffle": True, "fletcher32": True}]
    if "libver" in file_options:
        file_options = {"libver": ("v110", "v110")}
    with h5py.File(opvet.folder / "a.h5", "w", **file_options) as file:
        for index, storage in enumerate(storages):
            for dtype in [order + name for order in "<>" for name in NUMBERS] + ["longdouble"]:
                file.create_dataset(f"{dtype} {index}", data=VALUES.astype(dtype), **storage)
        file["opaque"] = VALUES.astype(ml_dtypes.bfloat16).view("V2")
        for order in (h5py.h5t.ORDER_LE, h5py.h5t.ORDER_BE):
            file.create_dataset(f"bfloat16 {order}", VALUES.shape, h5py.Datatype(bfloat16_type(order)))[...] = VALUES
        file["link"] = h5py.SoftLink("/opaque")
        expected = dict.fromkeys(file, VALUES)
        for name, values in {"bool": VALUES > 50, "scalar": 2.5, "negative": np.int8([-3, -128])}.items():
            file[name] = expected[name] = values
    assert_holds(opvet, "a.h5", expected)


def test_pytables(opvet):
    with tables.open_file(opvet.folder / "a.h5", "w") as file:
        file.create_array("/", "half", VALUES.astype("f2"))
        file.create_array("/", "bool", VALUES > 50)
        file.create_array("/", "scalar", np.float32(2.5))
        file.create_carray("/", "zlib", obj=VALUES, filters=tables.Filters(5, "zlib", fletcher32=True))
        file.create_earray("/", "grown", obj=VALUES[:1], byteorder="big").append(VALUES[1:])
    assert_holds(opvet, "a.h5", {"half": VALUES, "bool": VALUES > 50, "scalar": 2.5, "zlib": VALUES, "grown": VALUES})


def test_every_kind_of_npy(opvet):
    (opvet.folder / "a").mkdir()
    expected = {}
    for index, dtype in enumerate([order + name for order in "<>" for name in NUMBERS] + ["g", ml_dtypes.bfloat16]):
        for order in "CF":
            with open(opvet.folder / "a" / f"{index}{order}.npy", "wb") as file:
                np.lib.format.write_array(file, VALUES.astype(dtype, order=order), version=(1 + index % 3, 0))
            expected[f"{index}{order}"] = VALUES
    for name, values in {"bool": VALUES > 50, "scalar": 2.5, "negative": np.int8([-3, -128])}.items():
        np.save(opvet.folder / "a" / name, values)
        expected[name] = values
    assert_holds(opvet, "a", expected)


def virtual(folder, rows=3, source="source.h5"):
    save(folder / "source.h5")
    layout = h5py.VirtualLayout(VALUES.shape, "f8")
    for row in range(rows):
        layout[row] = h5py.VirtualSource(source, "x", VALUES.shape)[row]
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)


def test_a_virtual_dataset_needs_all_of_its_source(opvet):
    folder = opvet.folder / "elsewhere"
    folder.mkdir()
    virtual(folder)
    assert_holds(opvet, "elsewhere/a.h5", {"x": VALUES})
    save(folder / "source.h5", VALUES[:2])
    assert_refused(opvet, "elsewhere/a.h5", ":/x", "too small")
    (folder / "source.h5").unlink()
    assert_refused(opvet, "elsewhere/a.h5", ":/x", "virtual", "source.h5")
    virtual(folder, rows=2)
    assert_refused(opvet, "elsewhere/a.h5", "no source")
    virtual(folder, source=".")
    assert_refused(opvet, "elsewhere/a.h5", "lead back")


@pytest.mark.parametrize("userblock_size", [0, 512])
@pytest.mark.parametrize(
    "shape, chunks, written, cause",
    [
        ((4, 4), None, 0, "never written"),
        ((4, 4), (2, 2), 0, "never written"),
        ((5, 4), (2, 2), 4, "2 of its 6 chunks"),
        ((1 << 20, 1 << 20), (1, 1 << 10), 0, "never written"),
        ((1 << 31, 1 << 30), (1, 1 << 10), 0, "too many entries"),
    ],
)
def test_missing_entries_are_not_zeros(opvet, shape, chunks, written, cause, userblock_size):
    with h5py.File(opvet.folder / "a.h5", "w", userblock_size=userblock_size) as file:
        file.create_dataset("x", shape, "f4", chunks=chunks)[:written] = 1
    assert_refused(opvet, "a.h5", ":/x", cause)


def test_filters_that_hdf5_lacks(opvet):
    save(opvet.folder / "a.h5", compression="lzf")
    assert_refused(opvet, "a.h5", ":/x", "lzf", "gzip")
    with tables.open_file(opvet.folder / "a.h5", "w") as file:
        file.create_carray("/", "x", obj=VALUES, filters=tables.Filters(5, "blosc"))
    assert_refused(opvet, "a.h5", ":/x", "blosc")


def test_the_latest_format_is_read_or_explained(opvet):
    save(opvet.folder / "a.h5", file_options={"libver": "latest"}, compression="gzip")
    if opvet("diff", "a.h5", "a.h5").returncode == 0:
        assert_holds(opvet, "a.h5", {"x": VALUES})
    else:
        assert_refused(opvet, "a.h5", 'libver="latest"')


def test_damaged_and_foreign_hdf5(opvet):
    path = opvet.folder / "a.h5"
    save(path, fletcher32=True)
    whole = path.read_bytes()
    middle = whole.index(VALUES.tobytes()) + 100
    for content, cause in [
        (whole[:-9], "truncated"),
        (whole[:40], "damaged"),
        (whole[:middle] + b"\x55" + whole[middle + 1 :], "checksum"),
        (b"", "empty"),
        (b"some notes", "not an HDF5 file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"MATLAB 7.3 MAT-file".ljust(512) + whole, "reversed"),
    ]:
        path.write_bytes(content)
        assert_refused(opvet, "a.h5", cause)
    assert_refused(opvet, "absent.h5", "No such file")


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda file: file.attrs.create("opvet_format", 2), "newer opvet"),
        (lambda file: file["x"].attrs.create("MATLAB_class", "double"), "MATLAB"),
        (lambda file: file.__setitem__("y", h5py.SoftLink("/gone")), "link to /gone"),
        (lambda file: file.__setitem__("y", h5py.SoftLink("/y")), "link to /y"),
        (lambda file: file.__setitem__("y", h5py.ExternalLink("gone.h5", "/x")), "link to gone.h5:/x"),
        (lambda file: file.create_dataset("y", (4,), "f4", external=[("raw", 0, 16)]), "external"),
        (lambda file: file.create_group("g/" * 150), "limit"),
    ],
)
def test_hdf5_that_cannot_be_trusted(opvet, change, cause):
    save(opvet.folder / "a.h5")
    with h5py.File(opvet.folder / "a.h5", "a") as file:
        change(file)
    assert_refused(opvet, "a.h5", cause)


def test_broken_npy(opvet):
    path = opvet.folder / "a.npy"
    np.save(path, np.array([{}], object))
    assert_refused(opvet, "a.npy", "pickled")
    np.save(path, VALUES)
    whole = path.read_bytes()
    for content, cause in [
        (whole[:-1], "truncated"),
        (whole[:30], "truncated"),
        (whole + whole, "one array a file"),
        (whole[:6] + b"\x04" + whole[7:], "version 4"),
        (whole.replace(b"(3, 4, 5), }" + b" " * 16, b"(3000000000, 4000000000, 5)}"), "too many entries"),
        (b"PK\x03\x04", ".npz"),
    ]:
        path.write_bytes(content)
        assert_refused(opvet, "a.npy", cause)


def reference(opvet, case="c", **datasets):
    """A spec of tanh on two entries, and a reference file with these datasets."""
    with h5py.File(opvet.folder / "reference.h5", "w") as file:
        for path, values in datasets.items():
            file[path] = values
    inputs = {"x": {"shape": [2], "values": [0.5, -1]}}
    return opvet.spec({"name": case, "op": "tanh", "inputs": inputs}, reference="reference.h5")


RIGHT = np.tanh([0.5, -1])
WRONG = RIGHT + [0, 0.01]


@pytest.mark.parametrize(
    "case, used, other",
    [
        ("c", "suite/c", "c"),
        ("c", "c", "other/c"),
        ("suite", "suite", "other"),
        ("suite", "suite/suite", "suite/other"),
        ("outputs", "outputs", "suite"),
        ("conv/3x3", "conv/3x3", "conv"),
        ("conv", "conv", "conv/3x3"),
        ("50%", "50%", "50"),
    ],
)
def test_a_case_finds_its_own_group(opvet, case, used, other):
    for status, (mine, theirs) in enumerate([(RIGHT, WRONG), (WRONG, RIGHT)]):
        datasets = {f"{used}/outputs/out": mine, f"{other}/outputs/out": theirs}
        opvet("run", reference(opvet, case, **datasets), status=status)


@pytest.mark.parametrize(
    "path, values, words",
    [
        ("c/output/out", RIGHT, ["/c/output", 'did you mean "outputs"']),
        ("c/out", RIGHT, ["/c/out"]),
        ("c/outputs", RIGHT, ["/c/outputs", "must be a group"]),
        ("c", RIGHT, ["/c", "a case is a group"]),
        ("c/outputs/out", ["a", "b"], ["/c/outputs/out", "text"]),
        ("c/outputs/out", h5py.Empty("f4"), ["null dataspace"]),
    ],
)
def test_nothing_in_a_group_is_passed_over(opvet, path, values, words):
    message = opvet("run", reference(opvet, **{path: values}), status=2).stderr
    assert all(word in message for word in ["reference.h5", *words]), message


def test_h5py_reads_a_recording_and_its_own_data_survives(opvet):
    values = [[0.5, -1.25, 3]]
    case = {"name": "a/b", "op": "tanh", "inputs": {"x": {"shape": [1, 3], "values": values}}}
    spec = opvet.spec({**case, "sweep": {"dtype": ["float16", "bfloat16", "float64"]}})
    save(opvet.folder / "out.h5", file_options={"userblock_size": 512}, compression="lzf")
    with open(opvet.folder / "out.h5", "r+b") as file:
        file.write(b"my header")
    opvet("record", spec, "-o", "out.h5", status=0)

    assert (opvet.folder / "out.h5").read_bytes().startswith(b"my header")
    with h5py.File(opvet.folder / "out.h5") as file:
        assert np.array_equal(file["x"], VALUES)
        assert file.attrs["opvet_format"] == 1
        for dtype in ("float16", "bfloat16", "float64"):
            group = file[f"a%2Fb[dtype={dtype}]"]
            assert list(group)[:2] == ["inputs", "outputs"]
            assert group["inputs/x"][...].tolist() == values
            np.testing.assert_allclose(group["outputs/out"], np.tanh(values), rtol=2**-8)


def test_recording_twice_gives_the_same_bytes(opvet):
    spec = opvet.spec({"name": "c", "op": "tanh", "inputs": {"x": [3]}})
    opvet("record", spec, "-o", "a.h5", status=0)
    shutil.move(opvet.folder / "a.h5", opvet.folder / "b.h5")
    opvet("record", spec, "-o", "a.h5", status=0)
    assert (opvet.folder / "a.h5").read_bytes() == (opvet.folder / "b.h5").read_bytes()
