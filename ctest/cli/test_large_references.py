"""Large cases with a reference file, which are judged in tiles too."""

import h5py
import numpy as np
import pytest
from kernel_files import checks_of

SHAPE = (512, 4099)
KERNELS = """
import numpy as np
def tanh(x): return np.tanh(x)
def tanh_grad(x, out, d_out): return d_out * (1 - out * out){}
"""
CASE = {"name": "c", "op": "tanh", "inputs": {"x": list(SHAPE)}}


def judged(opvet, status, fault=""):
    opvet.write("kernels.py", KERNELS.format(fault))
    opvet.spec(CASE, reference="c.h5")
    return opvet.report("run", "suite.json", "--device", "kernels.py", status=status)["results"][0]


def write_reference(opvet, has_ones=False, slip=0.0):
    generator = np.random.default_rng(0)
    x = generator.standard_normal(SHAPE, np.float32)
    d_out = np.ones_like(x) if has_ones else generator.choice(np.float32([-1.5, -0.75, 0.5, 1.25]), SHAPE)
    out = np.tanh(x)
    d_x = d_out * (1 - out * out)
    out[-1, 7] += slip
    d_x[-2, 9] += slip
    with h5py.File(opvet.folder / "c.h5", "w") as file:
        file.update({"c/inputs/x": x, "c/outputs/out": out, "c/cotangents/out": d_out, "c/grads/x": d_x})


@pytest.mark.parametrize("has_ones", [False, True])
def test_a_kernel_is_held_to_each_entry_of_the_file(opvet, has_ones):
    write_reference(opvet, has_ones)
    output, grad = judged(opvet, 0)["checks"]
    assert output["source"] == "reference file c.h5, in tiles"
    assert set(grad["source"].split("; ")) == {"reference file c.h5, in tiles", "reference device, in tiles"}

    write_reference(opvet, has_ones, slip=1e-4)
    failed = checks_of(judged(opvet, 1), "failed")
    assert [(check["mismatches"], check["worst"]["index"]) for check in failed] == [(1, [511, 7]), (1, [510, 9])]
    assert {check["source"] for check in failed} == {"reference file c.h5, in tiles"}


def test_a_fault_that_cotangents_of_one_hide_is_still_found(opvet):
    write_reference(opvet, has_ones=True)
    (failed,) = checks_of(judged(opvet, 1, " * d_out"), "failed")
    assert (failed["check"], failed["source"]) == ("grad", "reference device, in tiles")
