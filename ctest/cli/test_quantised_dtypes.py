"""The narrow integers and the minifloats, in casts, files and Python kernels."""

import ml_dtypes
import numpy as np
import pytest
from kernel_files import checks_of, judge

DTYPES = {
    "int8": np.int8,
    "uint8": np.uint8,
    "int16": np.int16,
    "uint16": np.uint16,
    **{
        name: getattr(ml_dtypes, name)
        for name in ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
    },
}
MINIFLOATS = [name for name in DTYPES if "float" in name] + [
    "float8_e8m0fnu",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
]
CASTS = [
    {
        "name": name,
        "op": "cast",
        "attrs": {"to": name},
        "inputs": {"x": {"shape": [500], "uniform": [0, 120]}},
        "sweep": {"dtype": ["float16", "bfloat16", "float32", "float64"]},
    }
    for name in DTYPES
]
KERNEL = "import ml_dtypes\ndef cast(x, *, to): return ({}).astype(getattr(ml_dtypes, to, to))"


def test_the_built_in_cast_passes_and_its_recording_replays(opvet):
    spec = opvet.spec(*CASTS)
    opvet("record", spec, "--device", "cpu", "-o", "cpu.h5", status=0)
    opvet("run", spec, "--device", "cpu", "--device", "stored=cpu.h5", "--strict", status=0)
    opvet("diff", "cpu.h5", "cpu.h5", status=0)


def test_numpys_cast_passes_and_one_wrong_code_is_named(opvet):
    judge(opvet, KERNEL.format("x"), CASTS, "--strict", status=0)
    results = judge(opvet, KERNEL.format("np.where(np.arange(500) == 77, x // 2 - 1, x)"), CASTS, status=1)
    assert {tuple(checks_of(result, "failed")[0]["worst"]["index"]) for result in results.values()} == {(77,)}


@pytest.mark.parametrize("name", DTYPES)
def test_a_kernel_gets_the_entries_of_a_file_in_their_dtype(opvet, name):
    np.save(opvet.folder / "x.npy", np.array([0, 3, 96]).astype(DTYPES[name]))
    source = f"def widen(x):\n    assert x.dtype.name == {name!r}\n    return x.astype('float32')"
    case = {
        "name": "file",
        "op": "widen",
        "inputs": {"x": {"file": "x.npy", "dtype": name}},
        "definition": [{"constant": [0, 3, 96], "dtype": "float32", "outputs": ["out"]}],
    }
    assert judge(opvet, source, [case], status=0)["file"]["status"] == "passed"


@pytest.mark.parametrize("name", MINIFLOATS)
def test_every_code_and_every_tie_converts_as_in_ml_dtypes(opvet, name):
    dtype = getattr(ml_dtypes, name)
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    values = np.unique(codes.astype(np.float64))
    values = values[np.isfinite(values)]
    middles = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    near = [middles, np.nextafter(middles, -np.inf), np.nextafter(middles, np.inf), values.astype(np.float32)]
    np.save(opvet.folder / "floats.npy", np.concatenate(near))
    np.save(opvet.folder / "codes.npy", codes.astype(np.float32))
    cases = [
        {"name": "narrow", "op": "cast", "attrs": {"to": name}, "inputs": {"x": {"file": "floats.npy"}}},
        {
            "name": "widen",
            "op": "cast",
            "attrs": {"to": "float64"},
            "inputs": {"x": {"file": "codes.npy", "dtype": name}},
        },
    ]
    cases = [{**case, "checks": {"output": {}}} for case in cases]
    judge(opvet, KERNEL.format("x"), cases, "--strict", "--device", "cpu", status=0)
    judge(opvet, KERNEL.format("x * np.float32(1 - 2**-22)"), cases[:1], status=1)
