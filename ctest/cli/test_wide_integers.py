"""An int64 result must match in all 64 bits, whatever gives its expected values."""

import h5py
import numpy as np
import pytest
from kernel_files import checks_of, judge, messages, needs

KERNEL = """
def pack(high, low):
    keys = high * 2**56 + low
    keys[-1] -= {slip}
    return keys
"""


def keys(count):
    inputs = {name: {"shape": [count], "dtype": "int64", "integers": [1, 100]} for name in ("high", "low")}
    return {"name": "c", "op": "pack", "inputs": inputs, "outputs": ["out"], "checks": {"output": {}}}


@pytest.mark.parametrize("slip", [0, 1])
@pytest.mark.parametrize(
    "framework, count",
    [("numpy", 64), *(pytest.param("torch", count, marks=needs("torch")) for count in (64, 2**21))],
    ids=["measured", "traced", "in tiles"],
)
def test_against_a_baseline(opvet, framework, count, slip):
    opvet.write("eager.py", f"FRAMEWORK = {framework!r}\ndef pack(high, low): return (high << 56) | low")
    result = judge(opvet, KERNEL.format(slip=slip), [keys(count)], "--baseline", "eager.py", "--strict", status=slip)[
        "c"
    ]
    assert ("traced" in result["checks"][0]["source"]) == (framework == "torch")
    assert [check["worst"]["index"] for check in checks_of(result, "failed")] == [[count - 1]] * slip


@pytest.mark.parametrize("slip", [0, 1])
def test_against_a_file(opvet, slip):
    high, low = np.array([64, 65]), np.array([3, 5])
    with h5py.File(opvet.folder / "r.h5", "w") as file:
        file["c/inputs/high"], file["c/inputs/low"], file["c/outputs/out"] = high, low, high << 56 | low
    spec, kernels = opvet.spec(keys(2), reference="r.h5"), opvet.write("kernels.py", KERNEL.format(slip=slip))
    (result,) = opvet.report("run", spec, "--device", kernels, status=slip)["results"]
    assert (f"exactly, [1] is {65 << 56 | 4} and not {65 << 56 | 5}" in messages(result)) == bool(slip)


@needs("torch")
def test_low_bits_survive_a_wide_intermediate(opvet):
    source = 'FRAMEWORK = "torch"\ndef pack(high, low): return (high * 0x2545F4914F6CDD1D + low) & 255'
    opvet.write("eager.py", source)
    assert (
        judge(opvet, source, [keys(64)], "--baseline", "eager.py", status=0)["c"]["checks"][0]["source"]
        == "traced baseline"
    )


@pytest.mark.parametrize("slip", [0, 1])
@pytest.mark.parametrize(
    ("op", "formula"),
    [("int_mul", "x * y"), ("shift_right", "x >> y"), ("floor_divide", "x // y"), ("remainder", "x % y")],
)
def test_a_uint64_keeps_its_top_and_its_lowest_bit(opvet, op, formula, slip):
    inputs = {"x": {"values": [2**64 - 3, 2**63 + 5, 7]}, "y": {"values": [3, 1, 2]}}
    case = {
        "name": "c",
        "op": "mixed",
        "inputs": {name: {**values, "dtype": "uint64"} for name, values in inputs.items()},
        "definition": [{"op": f"prim.{op}", "inputs": ["x", "y"], "outputs": ["out"]}],
    }
    source = f"def mixed(x, y):\n    out = {formula}\n    out[1] ^= {slip}\n    return out"
    result = judge(opvet, source, [case], status=slip)["c"]
    assert [check["worst"]["index"] for check in checks_of(result, "failed")] == [[1]] * slip
