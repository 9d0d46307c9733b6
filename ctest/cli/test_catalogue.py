"""The built-in kernels and the oracle against specs/, whose references come from PyTorch and mpmath."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
from conftest import SOURCE

SPECS = SOURCE / "specs"


def catalogue(opvet):
    return set(re.findall(r"^(\w+)\(", opvet("ops", status=0).stdout, re.MULTILINE))


def test_cpu_passes_and_every_op_has_an_independent_reference(opvet):
    results = opvet.report("run", SPECS, "--strict", status=0)["results"]
    referenced = {path.stem for path in SPECS.glob("*.json") if "reference" in json.loads(path.read_text())}
    assert {result["op"] for result in results if result["suite"] in referenced} >= catalogue(opvet)


def test_the_oracle_passes_too(opvet):
    opvet("run", SPECS, "--strict", "--device", "reference", "--exclude", "sizes/*_batch*", status=0)


def test_the_oracle_is_within_a_few_roundings_of_mpmath(opvet):
    opvet("record", SPECS / "extremes.json", "--device", "reference", "-o", "oracle.h5", status=0)
    with h5py.File(opvet.folder / "oracle.h5") as oracle, h5py.File(SOURCE / "data/extremes.h5") as mpmath:
        assert len(mpmath) > 30
        for case, group in mpmath.items():
            for name, dataset in group["outputs"].items():
                actual, expected = oracle[case]["outputs"][name][()], dataset[()]
                if case in ("svd", "qr", "eigh"):  # their signs are free
                    actual, expected = np.abs(actual), np.abs(expected)
                roundings = 37**2 if "gelu" in case else 4  # at x = -37, x² magnifies the rounding of gelu's constants
                np.testing.assert_allclose(actual, expected, rtol=roundings * 2**-53, atol=0, err_msg=f"{case}/{name}")


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(("dtype", "huge"), [("float32", 3e38), ("float64", 1e308)])
def test_gradients_stay_right_where_rounding_excuses_any_answer(opvet, device, dtype, huge):
    x = {"x": {"values": [huge, huge, -huge]}}
    gelu = {"name": "gelu", "op": "gelu", "inputs": x, "attrs": {"approximate": "tanh"}, "dtype": dtype}
    spec = opvet.spec(gelu, {"name": "logsumexp", "op": "logsumexp", "inputs": x, "dtype": dtype})
    opvet("record", spec, "--device", device, "-o", "recorded.h5", status=0)
    with h5py.File(opvet.folder / "recorded.h5") as recorded:
        for case, slopes in {"gelu": [1, 1, 0], "logsumexp": [0.5, 0.5, 0]}.items():
            np.testing.assert_allclose(
                recorded[case]["grads/x"], recorded[case]["cotangents/out"][()] * np.array(slopes)
            )


@pytest.mark.parametrize(
    ("suite", "dataset"),
    [
        ("extremes", "softplus/outputs/out"),
        ("norms", "rms_norm[dtype=float32]/grads/weight"),
        ("hessian", "singular_vectors[dtype=float64]/hessians/x/x"),
    ],
)
def test_a_reference_that_is_slightly_wrong_fails(opvet, suite, dataset):
    spec = opvet.write(f"specs/{suite}.json", (SPECS / f"{suite}.json").read_text())
    shutil.copytree(SOURCE / "data", opvet.folder / "data")
    with h5py.File(opvet.folder / f"data/{suite}.h5", "r+") as file:
        file[dataset][...] *= 1.001
    results = opvet.report("run", spec, status=1)["results"]
    assert [result["case"] for result in results if result["status"] != "passed"] == [dataset.split("/")[0]]


def test_the_manual_lists_every_op(opvet):
    first_cells = re.findall(r"^\| (`.*?) \|", (SOURCE / "docs/ops.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) >= catalogue(opvet)


def test_the_manual_lists_every_primitive(opvet):
    listed = re.findall(r"^([\w.]+)\(", opvet("ops", "--primitives", status=0).stdout, re.MULTILINE)
    assert "prim.topk" in listed
    table = (SOURCE / "docs/ops.md").read_text().partition("| kind | after `prim.` |")[2].partition("\n\n")[0]
    assert listed == sorted(f"prim.{name}" for name in re.findall(r"`(\w+)`", table))


def test_the_guide_quotes_the_sources_as_they_are():
    guide = (SOURCE / "docs/adding-an-op.md").read_text()
    quotes = re.findall(r"`(ops/\S+)`:\n\n```\w+\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    assert quotes
    for path, code in quotes:
        assert code in (SOURCE / path).read_text(), path


def test_solve_is_undecided_only_in_a_column_that_overflows(opvet):
    inputs = {"a": {"values": [[0.5, 0.25], [0.25, 0.5]]}, "b": {"values": [[1e308, 1], [-1e308, 2]]}}
    spec = opvet.spec({"name": "solve", "op": "solve", "dtype": "float64", "inputs": inputs, "checks": {"output": {}}})
    kernel = "import numpy as np\ndef solve(a, b): return np.array([[np.nan, 0], [np.nan, {}]])\n"
    opvet("run", spec, "--device", opvet.write("right.py", kernel.format(4)), status=0)
    opvet("run", spec, "--device", opvet.write("wrong.py", kernel.format(4.0001)), status=1)
