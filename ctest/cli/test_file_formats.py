"""Raw files, ONNX's tensors, shards, archives as references, and every dtype in each format."""

import json
import struct

import h5py
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from test_files import EXACT, VALUES, assert_holds, assert_refused
from test_shared_files import safetensors, tensor

X = np.float32([[0.5, -1.25, 3], [2, 0, -0.75]])
MINIFLOATS = {
    "float8_e4m3fn": ("F8_E4M3", 8),
    "float8_e5m2": ("F8_E5M2", 8),
    "float8_e4m3fnuz": ("F8_E4M3FNUZ", 8),
    "float8_e5m2fnuz": ("F8_E5M2FNUZ", 8),
    "float8_e8m0fnu": ("F8_E8M0", 8),
    "float6_e2m3fn": ("F6_E2M3", 6),
    "float6_e3m2fn": ("F6_E3M2", 6),
    "float4_e2m1fn": ("F4", 4),
}
UNSIGNED = ["uint16", "uint32", "uint64"]
COPY = "def copy(x):\n    return x.copy()\n\n\ndef flip(x):\n    return x[::-1].copy()\n"


def every_code(dtype):
    if dtype in UNSIGNED:
        return np.iinfo(dtype).max - np.arange(4, dtype=dtype)
    return np.arange(1 << MINIFLOATS[dtype][1], dtype="u1").view(getattr(ml_dtypes, dtype))


def packed(codes, bits):
    return np.packbits(
        np.unpackbits(codes.view("u1")[:, None], axis=1, count=bits, bitorder="little"), bitorder="little"
    )


def tanh_case(**source):
    return {"name": "c", "op": "tanh", "inputs": {"x": source or [2, 3]}}


def test_a_raw_input_has_the_type_of_the_spec(opvet):
    np.save(opvet.folder / "x.npy", X)
    for dtype in ("float32", "bfloat16"):
        X.astype(dtype).tofile(opvet.folder / "x.bin")
        opvet(
            "record",
            opvet.spec({**tanh_case(file="x.bin", shape=[2, 3]), "dtype": dtype}),
            "-o",
            f"{dtype}.h5",
            status=0,
        )
        opvet("diff", f"{dtype}.h5:/c/inputs/x", "x.npy", *EXACT, status=0)
    opvet("run", opvet.spec(tanh_case(file="x.bin:/bfloat16[2,3]")), status=0)
    message = opvet("run", opvet.spec(tanh_case(file="x.bin", shape=[2, 3])), status=2).stderr
    assert "x.bin: has 12 bytes, and raw float32 of shape [2, 3] needs 24" in message
    assert '"shape"' in opvet("run", opvet.spec(tanh_case(file="x.bin")), status=2).stderr


@pytest.mark.parametrize("start", [b"\x80\x02", b"\1\0\0\0\0\0\0\0{"])
def test_raw_entries_that_begin_as_another_format_does(opvet, start):
    entries = np.frombuffer(start.ljust(32, b"\1"), "u1")
    entries.tofile(opvet.folder / "a.bin")
    np.save(opvet.folder / "b.npy", entries)
    opvet("diff", "a.bin", "b.npy", status=0)


def test_diff_takes_the_type_of_a_raw_file_from_the_other_side(opvet):
    X.tofile(opvet.write("a/x.bin", ""))
    (X + np.eye(2, 3, 1, "f4")).tofile(opvet.folder / "off.bin")
    np.save(opvet.write("b/x.npy", ""), X)
    for sides in [("a/x.bin", "b/x.npy"), ("b/x.npy", "a/x.bin"), ("a", "b"), ("b", "a")]:
        assert "1 passed" in opvet("diff", *sides, status=0).stdout
    assert "[0, 1]" in opvet("diff", "off.bin", "b/x.npy", status=1).stdout
    assert "[0, 1]" in opvet("diff", "off.bin", "a/x.bin:/float32[2,3]", status=1).stdout
    assert "2 of 6" in opvet("diff", "off.bin:/fp32", "a/x.bin", status=1).stdout
    assert ":/float32[2,3]" in opvet("diff", "off.bin", "a/x.bin", status=2).stderr
    assert "bfloat16" in opvet("diff", "off.bin:/real", "a/x.bin", status=2).stderr
    X.astype("f2").tofile(opvet.folder / "a/x.bin")
    opvet("diff", "a/x.bin:/float16", "b/x.npy", status=0)
    assert "has 12 bytes, and raw float32 of shape [2, 3] needs 24" in opvet("diff", "a", "b", status=2).stderr


def test_a_board_may_write_raw_results(opvet):
    spec = opvet.spec({**tanh_case(values=X.tolist()), "checks": {"output": {}}})
    opvet("record", spec, "--device", "cpu", "-o", "board/", status=0)
    result = opvet.folder / "board/cases/suite/c/outputs/out.bin"
    result.with_suffix(".npy").unlink()
    for values, status in [(np.tanh(X), 0), (X, 1), (np.tanh(X[0]), 2)]:
        values.tofile(result)
        opvet("run", spec, "--device", "board/", status=status)


def test_an_unknown_format_names_the_known_ones(opvet):
    opvet.write("a.txt", "1 2 3")
    assert_refused(opvet, "a.txt", "unknown format", "HDF5, .npy, .npz, safetensors")
    assert "unknown format" in opvet("run", opvet.spec(tanh_case(), reference="a.txt"), status=2).stderr
    np.save(opvet.folder / "a.npy", X)
    assert "arrays by name" in opvet("run", opvet.spec(tanh_case(), reference="a.npy"), status=2).stderr


def save_in_shards(path, arrays):
    shards = {name: f"model-{number}.safetensors" for number, name in enumerate(arrays)}
    for name, shard in shards.items():
        save_file({name: arrays[name]}, path.parent / shard)
    path.write_text(json.dumps({"metadata": {}, "weight_map": shards}))


INDEX = "model.safetensors.index.json"
ARCHIVES = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "a.safetensors": lambda path, arrays: save_file(arrays, path),
    INDEX: save_in_shards,
}


@pytest.mark.parametrize("name", ARCHIVES)
@pytest.mark.parametrize("paths", ["suite/c/inputs/x suite/c/outputs/out", "c/inputs/x c/outputs/out", "x out"])
def test_an_archive_is_a_reference(opvet, name, paths):
    x, out = paths.split()
    spec = opvet.spec(tanh_case(), reference=name)
    for error, status in [(0, 0), (1e-3, 1)]:
        ARCHIVES[name](opvet.folder / name, {x: X, out: np.tanh(X) + error, "c/d/outputs/out": X})
        opvet("run", spec, status=status)
    ARCHIVES[name](opvet.folder / name, {x: X, out + "t": X})
    assert 'did you mean "out"' in opvet("run", spec, status=2).stderr
    assert "-o" in opvet("record", spec, "--force", status=2).stderr


def test_shards(opvet):
    arrays = {"layers.2.weight": VALUES, "layers.10.weight": -VALUES}
    save_in_shards(opvet.folder / INDEX, arrays)
    opvet.spec(tanh_case(file=f"{INDEX}:/layers.2.weight"))
    opvet("run", ".", status=0)
    assert_holds(opvet, INDEX, arrays)
    save_file({"other": X}, opvet.folder / "model-1.safetensors")
    assert "model-1.safetensors: has no dataset /layers.10.weight" in opvet("diff", INDEX, INDEX, status=2).stderr
    (opvet.folder / "model-1.safetensors").unlink()
    assert "model-1.safetensors: cannot read" in opvet("diff", INDEX, INDEX, status=2).stderr
    assert_refused(opvet, "suite.json", "weight_map")


def test_minifloats_of_safetensors(opvet):
    header, data = {}, b""
    for dtype, (name, bits) in MINIFLOATS.items():
        codes = packed(every_code(dtype), bits).tobytes()
        header[dtype] = tensor([2, 1 << (bits - 1)], [len(data), len(data + codes)], name)
        data += codes
    (opvet.folder / "a.safetensors").write_bytes(safetensors(header, data))
    codes = {dtype: every_code(dtype).reshape(2, -1) for dtype in MINIFLOATS}
    np.savez(opvet.folder / "codes.npz", **codes)
    np.savez(opvet.folder / "values.npz", **{dtype: one.astype("f8") for dtype, one in codes.items()})
    np.savez(opvet.folder / "other.npz", **{dtype: one[::-1] for dtype, one in codes.items()})
    for other in ("codes.npz", "values.npz"):
        opvet("diff", "a.safetensors", other, *EXACT, status=0)
    assert "\n0 passed" in opvet("diff", "a.safetensors", "other.npz", status=1).stdout


def test_a_large_packed_array_is_read_in_parts(opvet):
    codes = np.random.default_rng(0).integers(0, 64, (1001, 777), "u1").view(ml_dtypes.float6_e2m3fn)
    packed(codes.ravel(), 6).tofile(opvet.folder / "a.bin")
    values = codes.astype("f4")
    values[1000, 5] += 1
    np.save(opvet.folder / "b.npy", values)
    (result,) = opvet.report("diff", "a.bin:/float6_e2m3fn", "b.npy", status=1)["results"]
    assert result["checks"][0]["mismatches"] == 1 and result["checks"][0]["worst"]["index"] == [1000, 5]


def copy_cases(opvet):
    dtypes = [*MINIFLOATS, *UNSIGNED]
    for dtype in dtypes:
        np.save(opvet.folder / f"{dtype}.npy", every_code(dtype))
    inputs = {dtype: {"x": {"file": f"{dtype}.npy", "dtype": dtype}} for dtype in dtypes}
    opvet.write("right.py", COPY)
    opvet.write("wrong.py", COPY + "\n\ncopy = flip\n")
    return [{"name": dtype, "op": "copy", "inputs": inputs[dtype], "outputs": ["out"]} for dtype in dtypes]


@pytest.mark.parametrize("recording", ["out.h5", "out/"])
def test_each_dtype_comes_back_from_a_recording(opvet, recording):
    cases = copy_cases(opvet)
    opvet("record", opvet.spec(*cases), "--device", "right.py", "-o", recording, status=0)
    opvet("run", "suite.json", "--device", recording, "--baseline", "right.py", status=0)
    opvet.spec(*cases, reference=recording)
    assert f"{len(cases)} passed" in opvet("run", "suite.json", "--device", "right.py", status=0).stdout
    assert "\n0 passed" in opvet("run", "suite.json", "--device", "wrong.py", "--repro", "found", status=1).stdout
    assert f"{len(cases)} passed" in opvet("run", "found", "--device", "right.py", status=0).stdout
    assert "\n0 passed" in opvet("run", "found", "--device", "wrong.py", status=1).stdout


def test_a_reference_of_numpy_has_the_minifloats_of_the_kernel(opvet):
    cases = copy_cases(opvet)
    np.savez(opvet.folder / "a.npz", **{f"{case['name']}/out": every_code(case["name"]) for case in cases})
    opvet.spec(*cases, reference="a.npz")
    assert f"{len(cases)} passed" in opvet("run", "suite.json", "--device", "right.py", status=0).stdout
    assert "\n0 passed" in opvet("run", "suite.json", "--device", "wrong.py", status=1).stdout


def test_unsigned_integers_are_signed_unless_the_spec_names_them(opvet):
    values = {"uint16": (40000, "int32"), "uint32": (2**32 - 1, "int64"), "uint64": (2**62 + 1, "int64")}
    for dtype, (value, _) in values.items():
        np.save(opvet.folder / f"{dtype}.npy", np.array([value], dtype))
    cases = [{"name": dtype, "op": "copy", "inputs": {"x": {"file": f"{dtype}.npy"}}} for dtype in values]
    cases.append({"name": "named", "op": "copy", "inputs": {"x": {"values": [2**64 - 2], "dtype": "uint64"}}})
    opvet("record", opvet.spec(*cases), "--device", opvet.write("right.py", COPY), "-o", "out.h5", status=0)
    with h5py.File(opvet.folder / "out.h5") as file:
        stored = {name: (int(file[name]["inputs/x"][0]), file[name]["inputs/x"].dtype.name) for name in file}
    assert stored == {**values, "named": (2**64 - 2, "uint64")}


def test_complex_numbers_are_pairs(opvet):
    numbers, pairs = np.complex64(X + 2j * X[::-1]), np.stack([X, 2 * X[::-1]], -1)
    np.save(opvet.folder / "pairs.npy", pairs)
    np.save(opvet.folder / "swapped.npy", pairs[..., ::-1])
    np.save(opvet.folder / "a.npy", np.asfortranarray(numbers.astype(">c16")))
    numbers.tofile(opvet.folder / "a.bin")
    (opvet.folder / "a.safetensors").write_bytes(safetensors({"x": tensor([2, 3], [0, 48], "C64")}, numbers.tobytes()))
    with h5py.File(opvet.folder / "a.h5", "w") as file:
        file["x"] = numbers
    for name in ("a.npy", "a.h5:/x", "a.safetensors:/x", "a.bin:/complex64[2,3]"):
        opvet("diff", name, "pairs.npy", *EXACT, status=0)
        opvet("diff", "swapped.npy", name, status=1)
        opvet("record", opvet.spec(tanh_case(file=name)), "-o", "out.h5", "--force", status=0)
        opvet("diff", "out.h5:/c/inputs/x", "pairs.npy", *EXACT, status=0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no data_type"),
        (b"\x08\x02\x10\x01\x4a\x04" + bytes(4), "has 4 bytes of entries, and float32 of shape [2] needs 8"),
        (b"\x08\x02\x10\x01\x4a\x08" + bytes(4), "truncated"),
        (b"\x08\x02\x10\x08", "data_type 8"),
        (b"\x08\x02\x10\x01\x6a\x00", "another file"),
        (b"\x08" + b"\xff" * 9 + b"\x01\x10\x01", "too many entries"),
        (b"\x0d" + bytes(4), "no integers"),
        (b"\x08\x01\x10\x01\x20\x01", "holds an integer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_tensor_of_onnx(opvet, content, cause):
    (opvet.folder / "a.pb").write_bytes(content)
    assert_refused(opvet, "a.pb", cause)


def test_a_tensor_of_onnx_whose_fields_are_not_packed(opvet):
    entries = b"".join(b"\x25" + struct.pack("<f", value) for value in X.flat)
    (opvet.folder / "a.pb").write_bytes(b"\x0a\x02\x02\x03" + entries + b"\x10\x01")
    np.save(opvet.folder / "x.npy", X)
    opvet("record", opvet.spec(tanh_case(file="a.pb")), "-o", "out.h5", status=0)
    opvet("diff", "out.h5:/c/inputs/x", "x.npy", *EXACT, status=0)


@pytest.mark.parametrize("is_raw", [True, False])
def test_every_type_of_onnx(opvet, is_raw):
    onnx = pytest.importorskip("onnx")
    codes = [code for name, code in onnx.TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")]
    for code in codes:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
        values = np.array([[1, 2, -2], [3, -1, 0.5], [4, 1, 6]]) + (2j if dtype.kind == "c" else 0)
        with np.errstate(invalid="ignore"):  # the narrowest integers wrap
            values = (abs(values) if dtype.name.startswith(("u", "float8_e8m0")) else values).astype(dtype)
        proto = onnx.numpy_helper.from_array(values) if is_raw else onnx.helper.make_tensor("x", code, (3, 3), values)
        opvet.write(f"a/{code}.pb", "").write_bytes(proto.SerializeToString())
        expected = onnx.numpy_helper.to_array(proto).astype("c16" if dtype.kind == "c" else "f8")
        np.save(opvet.write(f"right/{code}.npy", ""), expected)
        expected[2, 2] += 1
        np.save(opvet.write(f"wrong/{code}.npy", ""), expected)
    assert f"{len(codes)} passed" in opvet("diff", "a", "right", *EXACT, status=0).stdout
    assert "\n0 passed" in opvet("diff", "a", "wrong", *EXACT, status=1).stdout
