""".npz and safetensors files are read rightly, broken ones are refused with the cause, and a pickle is converted."""

import json
import os
import pickle
import random
import struct
import subprocess
import sys
import zipfile

import h5py
import ml_dtypes
import numpy as np
import pytest
from kernel_files import needs
from safetensors.numpy import save_file
from test_files import EXACT, NUMBERS, VALUES, assert_holds, assert_refused

SAVERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "a.safetensors": lambda path, arrays: save_file(arrays, path, {"format": "np"}),
}
each_format = pytest.mark.parametrize("name", SAVERS)


def save(opvet, name, arrays, folder=""):
    path = opvet.write(os.path.join(folder, name), "")
    SAVERS[name](path, arrays)
    return path


@each_format
def test_every_type_and_name(opvet, name):
    arrays = {dtype: VALUES.astype(dtype) for dtype in [*NUMBERS, "bfloat16"]}
    arrays |= {dtype: (VALUES % 5).astype(dtype) for dtype in ("float8_e4m3fn", "float8_e5m2")}
    arrays |= {"bool": VALUES > 50, "scalar": np.array(2.5), "block/0/é w": VALUES, "/as/in.onnx": VALUES}
    if name.endswith(".npz"):
        arrays |= {"fortran": np.asfortranarray(VALUES), "big endian": VALUES.astype(">f4")}
    save(opvet, name, arrays)
    assert_holds(opvet, name, arrays)


@each_format
def test_one_wrong_entry_of_a_large_array_is_found(opvet, name):
    values = np.random.default_rng(0).standard_normal((700, 900), dtype="float32")
    save(opvet, name, {"empty": np.zeros((0, 3)), "x": values})
    values[699, 17] += 0.01
    with h5py.File(opvet.folder / "b.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(700, 10))
        file["empty"] = np.zeros((0, 3))
    results = {one["case"]: one for one in opvet.report("diff", name, "b.h5", status=1)["results"]}
    assert results["/empty"]["status"] == "passed" and results["/x"]["checks"][0]["worst"]["index"] == [699, 17]


@each_format
def test_an_input_comes_from_one_array(opvet, name):
    half = VALUES.astype(ml_dtypes.bfloat16)
    save(opvet, name, {"weight": half, "other": -VALUES})
    case = {"name": "c", "op": "neg", "dtype": "bfloat16", "inputs": {"x": {"file": f"{name}:/weight"}}}
    opvet("record", opvet.spec(case), "-o", "out.h5", status=0)
    opvet("diff", "out.h5:/c/outputs/out", f"{name}:/other", *EXACT, status=0)
    opvet("diff", "out.h5:/c/outputs/out", f"{name}:/weight", status=1)
    assert "that is an input" in opvet("diff", f"{name}:/weight", f"{name}:/other", "--json", name, status=2).stderr
    for typed, words in ((f"{name}:/wieght", 'did you mean "/weight"'), (name, f"{name}:/")):
        case["inputs"]["x"]["file"] = typed
        assert words in opvet("run", opvet.spec(case), status=2).stderr


@each_format
def test_the_arrays_of_a_file_in_a_folder(opvet, name):
    save(opvet, name, {"x": VALUES, "y": VALUES}, "a/step")
    save(opvet, name, {"x": VALUES, "y": VALUES + 1}, "b/step")
    for side in "ab":
        np.save(opvet.folder / side / "z.npy", VALUES)
    found = {one["case"]: one["status"] for one in opvet.report("diff", "a", "b", status=1)["results"]}
    assert found == {f"/step/{name}:/x": "passed", f"/step/{name}:/y": "failed", "/z": "passed"}
    for excluded in (f"step/{name}", "*:/y"):
        opvet("diff", "a", "b", "--exclude", excluded, status=0)
    opvet.write(f"a/step/{name}", "cut off")
    assert "truncated" in opvet("diff", "a", "b", status=2).stderr
    opvet.write(f"b/step/{name}", "cut off")
    assert f"not read: /step/{name}" in opvet("diff", "a", "b", status=0).stdout


def test_an_npz_keeps_the_order_of_its_arrays(opvet):
    np.savez(opvet.folder / "a.npz", z=VALUES, a=VALUES)
    np.savez(opvet.folder / "b.npz", z=-VALUES, a=-VALUES)
    assert "the first dataset that differs is /z" in opvet("diff", "a.npz", "b.npz", status=1).stdout


def test_a_header_length_that_looks_like_a_pickle_or_a_zip_file(opvet):
    for length in (0x280, 0x4B50):
        header = json.dumps({"x": {"dtype": "F64", "shape": VALUES.shape, "data_offsets": [0, VALUES.nbytes]}})
        (opvet.folder / "a.bin").write_bytes(
            struct.pack("<Q", length) + header.ljust(length).encode() + VALUES.tobytes()
        )
        assert_holds(opvet, "a.bin", {"x": VALUES})


def safetensors(header, data=bytes(8)):
    text = header if isinstance(header, str) else json.dumps(header)
    return struct.pack("<Q", len(text)) + text.encode() + data


def tensor(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "truncated"),
        (safetensors({"x": tensor()})[:-1], "truncated"),
        (safetensors({"x": tensor()})[:20], "truncated"),
        (b"\xff" * 8 + b"{}", "claims a length"),
        (safetensors({"x": tensor()}, bytes(9)), "1 bytes after"),
        (safetensors({"x": tensor([3])}), "needs 12"),
        (safetensors({"x": tensor([2**62, 4])}), "too many entries"),
        (safetensors({"x": tensor([-2])}), "whole numbers"),
        (safetensors({"x": tensor([2.0])}), "whole numbers"),
        (safetensors({"x": tensor([2**63])}), "whole numbers"),
        (safetensors({"x": tensor(offsets=[8, 0])}), "rising"),
        (safetensors({"x": tensor(), "y": tensor()}), "starts at byte 0"),
        (safetensors({"x": tensor([1], [4, 8])}), "starts at byte 4"),
        (safetensors({"x": tensor([1], [0, 4]), "y": tensor([1], [4, 8])}).replace(b'"y"', b'"x"'), "two datasets /x"),
        (safetensors({"x": 3}), "no dtype"),
        (safetensors('{"x": ' + "[" * 100_000), "no JSON object"),
        (safetensors("[]"), "no JSON object"),
        (safetensors('{"x"'), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_safetensors_header_that_lies(opvet, content, cause):
    (opvet.folder / "a.safetensors").write_bytes(content)
    assert_refused(opvet, "a.safetensors", cause)


def test_types_of_safetensors_that_are_no_numbers_here(opvet):
    header = {"scales": tensor([4], [0, 4], "F8_E7M1"), "codes": tensor([16], [4, 8], "F2")}
    (opvet.folder / "a.safetensors").write_bytes(safetensors(header))
    (opvet.folder / "b.safetensors").write_bytes(safetensors(header, b"\0\1" * 4))
    results = opvet.report("diff", "a.safetensors", "b.safetensors", status=1)["results"]
    assert [(one["case"], one["status"]) for one in results] == [("/codes", "failed"), ("/scales", "failed")]


def test_a_broken_npz(opvet):
    path = save(opvet, "a.npz", {"x": VALUES})
    whole = path.read_bytes()
    middle = whole.index(VALUES.tobytes()) + 100
    for content, cause in [
        (b"", "truncated"),
        (whole[:-30], "truncated"),
        (whole[:middle] + b"\x55" + whole[middle + 1 :], "CRC"),
    ]:
        path.write_bytes(content)
        assert_refused(opvet, "a.npz", cause)
    np.save(opvet.folder / "x.npy", VALUES)
    array = (opvet.folder / "x.npy").read_bytes()
    for members, cause in [
        ({"x.npy": array[:-8]}, "truncated"),
        ({"x.npy": array, "notes.txt": b"words"}, "/notes.txt: is not a .npy file"),
        ({"x.npy": array, "x": array}, "two datasets /x"),
    ]:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for member, content in members.items():
                file.writestr(member, content)
        assert_refused(opvet, "a.npz", cause)


def test_an_npz_is_unpacked_where_tmpdir_says_and_leaves_nothing(opvet):
    save(opvet, "packed.npz", {"x": VALUES})
    assert "unpacked into scratch" in opvet("diff", "packed.npz", "packed.npz", status=2, TMPDIR="scratch").stderr
    (opvet.folder / "scratch").mkdir()
    opvet("diff", "packed.npz", "packed.npz", status=0, TMPDIR="scratch")
    assert not list((opvet.folder / "scratch").iterdir())


@pytest.mark.parametrize("name", ["a.npz", "packed.npz"])
def test_no_change_to_a_byte_of_an_npz_gives_other_values(opvet, name):
    path = save(opvet, name, {"x": VALUES[0]})
    np.save(opvet.folder / "x.npy", VALUES[0])
    whole, draw = path.read_bytes(), random.Random(0)
    seen = set()
    for place in draw.sample(range(len(whole)), 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ draw.randrange(1, 256)]) + whole[place + 1 :])
        seen.add(opvet("diff", f"{name}:/x", "x.npy", *EXACT).returncode)
    assert seen == {0, 2}


def convert(opvet, name):
    """Runs the command that the refusal ends with."""
    line = opvet("diff", name, name, status=2).stderr.splitlines()[-1]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(["bash", "-c", line], cwd=opvet.folder, env={**os.environ, "PATH": path}, check=True)


@pytest.mark.parametrize(
    ("name", "write", "arrays"),
    [
        ("it's $(a).pkl", lambda file: pickle.dump({"w": VALUES}, file), ["w"]),
        ("a.pdparams", lambda file: pickle.dump(VALUES, file), ["x"]),
        ("a.pickle", lambda file: pickle.dump((VALUES, VALUES), file, protocol=0), ["0", "1"]),
        ("a.npy", lambda file: np.save(file, {"w": VALUES}), ["w"]),
        ("a.npz", lambda file: np.savez(file, inner={"w": VALUES}), ["w"]),
    ],
)
def test_a_pickle_comes_with_the_line_that_converts_it(opvet, name, write, arrays):
    with open(opvet.folder / name, "wb") as file:
        write(file)
    convert(opvet, name)
    assert_holds(opvet, f"{name}.npz", dict.fromkeys(arrays, VALUES))


@needs("torch")
@pytest.mark.parametrize("is_zip", [True, False])
def test_a_file_of_pytorch_comes_with_the_line_that_converts_it(opvet, is_zip):
    import torch

    shared = torch.tensor(VALUES, dtype=torch.bfloat16, requires_grad=True)
    torch.save({"w": shared, "t": shared.mT}, opvet.folder / "a.pt", _use_new_zipfile_serialization=is_zip)
    case = {"name": "c", "op": "neg", "inputs": {"x": {"file": "a.pt"}}}
    assert "safetensors.torch" in opvet("run", opvet.spec(case), status=2).stderr
    convert(opvet, "a.pt")
    assert_holds(opvet, "a.pt.safetensors", {"w": VALUES, "t": VALUES.swapaxes(1, 2)})
