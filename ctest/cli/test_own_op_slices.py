"""Gradients of own ops that have no expected values, where opvet finds by itself which slices are independent."""

import pytest

KERNELS = """
import numpy as np

DTYPES = ["{dtype}"]

def cube(x): return x * x * x
def cube_grad(x, out, d): return spoiled(3 * x * x * d)

def rows(x): return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
def rows_grad(x, out, d): return spoiled(out * (d - (d * out).sum(-1, keepdims=True)))

def flipped(x): return np.sin(x.T)
def flipped_grad(x, out, d): return spoiled(np.cos(x) * d.T)

def stairs(x): return (x + 100) ** 2 - 10000 - 200 * x
def stairs_grad(x, out, d): return 2 * x * d

def kinked(x): return np.maximum(x, 0) + x.mean()
def kinked_grad(x, out, d): return np.where(x == 0, {leak} * d, (x > 0) * d) + d.mean()

def leaky(x):
    out = np.sin(x)
    out[3, 5] += x[35, 5]
    return out
def leaky_grad(x, out, d):
    gradient = np.cos(x) * d
    gradient[35, 5] += d[3, 5] * {leak}
    return spoiled(gradient)

def spoiled(gradient):
    gradient[17, 40] *= {factor}
    return gradient
"""


def gradient_check(opvet, op, status, dtype="float32", x=(64, 64), factor=1, leak=1):
    kernels = opvet.write("kernels.py", KERNELS.format(dtype=dtype, factor=factor, leak=leak))
    spec = opvet.spec({"name": op, "op": op, "dtype": dtype, "inputs": {"x": x}, "outputs": ["out"]})
    (result,) = opvet.report("run", spec, "--device", kernels, status=status)["results"]
    (check,) = [check for check in result["checks"] if check["check"] == "grad"]
    return check


@pytest.mark.parametrize(("op", "rows"), [("cube", 64), ("cube", 2000), ("rows", 64), ("rows", 500), ("leaky", 64)])
def test_one_entry_wrong_by_a_hundredth_is_found_without_float64(opvet, op, rows):
    x = {"shape": [rows, 64], "uniform": [0.5, 1]}
    assert gradient_check(opvet, op, 0, x=x)["method"] == "full"
    check = gradient_check(opvet, op, 1, x=x, factor=1.01)
    assert (check["mismatches"], check["worst"]["index"]) == (1, [17, 40])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_link_between_two_slices_is_seen(opvet, dtype):
    assert gradient_check(opvet, "leaky", 1, dtype, leak=0)["worst"]["index"] == [35, 5]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_forward_that_cancels_is_no_fault_of_its_gradient(opvet, dtype):
    assert gradient_check(opvet, "stairs", 0, dtype, x=[300, 40])["mismatches"] == 0


@pytest.mark.parametrize(("slope", "status"), [(0, 0), (1, 0), (1.5, 1)])
def test_a_kink_shows_through_the_noise_of_other_results(opvet, slope, status):
    x = {"values": [[0.0 if (i, j) == (2, 3) else 0.3 * j - i + 0.05 for j in range(10)] for i in range(10)]}
    check = gradient_check(opvet, "kinked", status, "float64", x=x, leak=slope)
    assert check["mismatches"] == status


def test_axes_that_only_look_parallel_are_not(opvet):
    assert gradient_check(opvet, "flipped", 0, x=[41, 41])["status"] == "passed"
    assert (
        gradient_check(opvet, "rows", 0, "float64", x={"shape": [20, 64], "normal": [0, 1e-20]})["status"] == "passed"
    )
