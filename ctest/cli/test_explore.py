"""`opvet explore` on NumPy kernels with planted faults, one of each kind, and on right ones."""

import json
import math
from typing import NamedTuple

import pytest
from conftest import SANITIZED
from exploring import distinct_failures, first_failed_check, write_kernels


class Fault(NamedTuple):
    dtypes: list[str]
    source: str
    check: str
    needs: list[str]  # parts of the lines that say what it needs


SINGLE = ["float32"]
FAULTS = {
    "blocks that overlap": Fault(
        SINGLE,
        "sum = reduction(lambda rows: rows.sum(-1) + rows[..., 256::256].sum(-1))",
        "output",
        ["the last axis of x is over 256"],
    ),
    "a maximum that skips the tail": Fault(
        SINGLE,
        "max = reduction(lambda rows: rows[..., : rows.shape[-1] // 512 * 512 or None].max(-1, initial=-np.inf))",
        "output",
        ["x is over 51"],
    ),
    "a 16-bit index": Fault(
        SINGLE,
        "def neg(x): return np.asarray(-x.ravel()[np.arange(x.size) % 65536].reshape(x.shape))",
        "output",
        ["x is over 65536"],
    ),
    "a limit between two methods": Fault(
        SINGLE,
        "sum = reduction(lambda rows: rows[..., : 1023 if rows.shape[-1] == 1024 else None].sum(-1))",
        "output",
        ["x is over"],
    ),
    "a fifth axis": Fault(
        SINGLE,
        "def neg(x): return np.asarray(-x if x.ndim < 5 else x)",
        "output",
        ["x has 5 axes"],
    ),
    "a finite stand-in for minus infinity": Fault(
        SINGLE,
        "max = reduction(lambda rows: np.where(np.isneginf(rows).all(-1), -np.inf, rows.max(-1, initial=-1e30)))",
        "output",
        ["near the lowest finite number"],
    ),
    "a cotangent that is kept in float16": Fault(
        SINGLE,
        """
def neg(x): return np.asarray(-x)
def neg_grad(x, out, d_out): return np.asarray(-np.clip(d_out, -65504, 65504))""",
        "grad",
        ["the cotangent is large"],
    ),
    "a window that outgrows a byte": Fault(
        SINGLE,
        """
def max_pool2d(x, *, kernel, stride, padding):
    padded = np.pad(x, [(0, 0), (0, 0), padding[:1] * 2, padding[1:] * 2], constant_values=-np.inf)
    down, across = stride or kernel
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel, (2, 3))[:, :, ::down, ::across]
    return rows_of(windows, [4, 5])[0][..., :128].max(-1)""",
        "output",
        ["kernel is [1"],
    ),
    "an empty sum": Fault(
        SINGLE,
        """
def matmul(x, y, *, transpose_x, transpose_y):
    out, k = product(x, y, transpose_x, transpose_y)
    return out if k else np.ones_like(out)""",
        "output",
        ["x is 0"],
    ),
    "a pair of attributes": Fault(
        SINGLE,
        """
def matmul(x, y, *, transpose_x, transpose_y):
    out, _ = product(x, y, transpose_x, transpose_y)
    return 2 * out if transpose_x and transpose_y else out""",
        "output",
        ["transpose_x is true", "transpose_y is true"],
    ),
    "a subset of the optional inputs": Fault(
        ["float64"],
        """
def layer_norm(x, weight, bias, *, eps):
    centred = x.astype(np.longdouble) - x.astype(np.longdouble).sum(-1, keepdims=True) / x.shape[-1]
    out = centred / np.sqrt((centred**2).sum(-1, keepdims=True) / x.shape[-1] + eps)
    return wide(out if weight is None else out * weight + (0 if bias is None else bias))""",
        "output",
        ["weight is absent", "bias is given"],
    ),
    "the strides of an input": Fault(
        SINGLE,
        "def neg(x): return np.asarray(-x.ravel('K').reshape(x.shape))",
        "output",
        ["the layout of x is transposed"],
    ),
    "the strides of a cotangent": Fault(
        SINGLE,
        """
def neg(x): return np.asarray(-x)
def neg_grad(x, out, d_out): return np.asarray(-d_out.ravel('K').reshape(x.shape))""",
        "grad",
        ["the layout of the cotangent is transposed"],
    ),
    "a lost NaN": Fault(
        SINGLE,
        "max = reduction(lambda rows: np.fmax.reduce(rows, -1, initial=-np.inf))",
        "output",
        ["x holds NaN"],
    ),
    "an overflow inside": Fault(
        SINGLE,
        "logsumexp = reduction(lambda rows: np.log(wide(np.exp(rows).astype(np.float32)).sum(-1)))",
        "output",
        ["x holds"],
    ),
    "a narrow accumulator in the backward pass": Fault(
        ["float16"],
        """
def gather(x, index, *, axis): return np.asarray(np.take(x, index, axis))
def gather_grad(x, index, out, d_out, *, axis):
    d_x = np.zeros(x.shape, x.dtype if index.size > 1000 else np.float64)
    np.add.at(d_x, (slice(None),) * (axis % x.ndim) + (index,), d_out)
    return d_x.astype(x.dtype), None""",
        "grad",
        ["index is over"],
    ),
    "the unused triangle": Fault(
        SINGLE,
        "def triangular_solve(a, b, *, upper): return (np.linalg.solve(wide(a), wide(b))).astype(a.dtype)",
        "output",
        ["in its unused triangle"],
    ),
    "a singular matrix": Fault(
        ["float64"],
        """
def det(x): return np.asarray(np.linalg.det(x))
def det_grad(x, out, d_out): return (d_out * out)[..., None, None] * np.linalg.pinv(x, rcond=0).mT""",
        "grad",
        ["x holds"],
    ),
}


def without_times(report):
    return [{**result, "seconds": 0, "place": 0} for result in report["results"]]


# Under the sanitizers a few suffice, since all take much the same path through opvet.
@pytest.mark.parametrize("name", list(FAULTS)[:: 4 if SANITIZED else 1])
def test_a_fault_is_found_explained_and_replayed(opvet, name):
    fault = FAULTS[name]
    kernels = write_kernels(opvet, fault.dtypes, fault.source)
    found = distinct_failures(
        opvet.report("explore", "--device", kernels, "--cases", 120, "--repro", "found", status=1)
    )

    def is_explained(failure):
        needs = "\n".join(failure.get("needs", []))
        return first_failed_check(failure)["check"] == fault.check and all(need in needs for need in fault.needs)

    assert any(map(is_explained, found)), [(failure["smallest"], failure.get("needs")) for failure in found]
    replayed = opvet.report("run", "found", "--device", kernels, "--device", "cpu", status=1)["results"]
    assert [result["status"] for result in replayed if result["device"] == "kernels"] == ["failed"] * len(found)
    assert {result["status"] for result in replayed if result["device"] == "cpu"} == {"passed"}


@pytest.mark.parametrize(("seed", "cases"), [(0, 40), *[(seed, 200) for seed in range(3)]])
def test_a_clipped_output_at_the_end_of_the_range_is_not_called_stale(opvet, seed, cases):
    source = """
def cross_entropy(x, label, *, ignore_index, reduction):
    kept = label != ignore_index
    shifted = wide(x[kept]) - x[kept].max(1, keepdims=True, initial=-np.inf)
    shifted[np.isfinite(shifted) & (shifted < -1e30)] = -1e30
    losses = np.zeros(len(x))
    losses[kept] = np.log(np.exp(shifted).sum(1)) - shifted[np.arange(len(shifted)), label[kept]]
    return np.asarray({"none": losses, "sum": losses.sum(), "mean": losses.sum() / kept.sum()}[reduction], x.dtype)"""
    kernels = write_kernels(opvet, SINGLE, source)
    options = ["--seed", seed, "--cases", cases, "--repro", "found"]
    found = distinct_failures(opvet.report("explore", "--device", kernels, *options, status=1))
    assert {first_failed_check(failure)["check"] for failure in found} == {"output"}
    assert f"0 passed, {len(found)} failed" in opvet("run", "found", "--device", kernels, status=1).stdout
    opvet("run", "found", "--strict", status=0)


def test_duplicates_are_told_once_with_the_smallest_case(opvet):
    kernels = write_kernels(opvet, SINGLE, FAULTS["blocks that overlap"].source)
    done = opvet("explore", "--device", kernels, "--cases", 40, "--seed", 1, "--json", "report.json", status=1)
    report = json.loads((opvet.folder / "report.json").read_text())
    (failure,) = distinct_failures(report)
    assert report["summary"]["failed"] > 3
    assert {result.get("duplicate_of") for result in report["results"]} == {None, failure["case"]}
    assert failure["smallest"].startswith("x [257] float32")
    assert done.stdout.count("FAIL ") == 1
    assert "only when the last axis of x is over 256" in done.stdout


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_value_is_cut_out_of_its_tensor(opvet, seed):
    kernels = write_kernels(opvet, SINGLE, "def neg(x): return np.where((x > 0.3) & (x < 0.31), x, -x)")
    options = ["--cases", 12, "--seed", seed, "--repro", "found"]
    for failure in distinct_failures(opvet.report("explore", "--device", kernels, *options, status=1)):
        assert not any("axis" in need for need in failure.get("needs", [])), failure
        assert failure["smallest"].startswith("x [] float32 = 0.3")
        (case,) = json.loads((opvet.folder / failure["repro"]).read_text())["cases"]
        assert case["inputs"]["x"]["shape"] == [] and 0.3 < case["inputs"]["x"]["values"] < 0.31


def test_two_faults_of_one_op_are_told_apart(opvet):
    source = "max = reduction(lambda rows: np.fmax.reduce(rows, -1, initial=0 if rows.shape[-1] > 32 else -np.inf))"
    found = distinct_failures(opvet.report("explore", "--device", write_kernels(opvet, SINGLE, source), status=1))
    needs = ["\n".join(failure["needs"]) for failure in found]
    assert any("holds NaN" in lines and "over 32" not in lines for lines in needs)
    assert any("over 32" in lines and "NaN" not in lines for lines in needs)


def test_the_built_in_kernels_pass_on_every_op(opvet):
    report = opvet.report("explore", "--cases", 6, "--seed", 1, status=0)
    assert len({result["op"] for result in report["results"] if result["status"] == "passed"}) >= 50
    assert any(check["check"] == "hessian" for result in report["results"] for check in result["checks"])


def test_a_decomposition_may_raise_where_it_has_no_gradient(opvet):
    kernels = write_kernels(
        opvet, SINGLE, "def qr(x): return tuple(np.linalg.qr(x))\ndef qr_grad(*_): raise ValueError"
    )
    singular = [[[0, 0], [0, 0]], [[1, 2], [2, 4]], [[1, 2], [3, 4]]]
    spec = opvet.spec({"name": "qr", "op": "qr", "inputs": {"x": {}}, "sweep": {"inputs.x.values": singular}})
    results = opvet.report("run", spec, "--device", kernels, status=1)["results"]
    assert [result["status"] for result in results] == ["inconclusive", "inconclusive", "error"]


def test_equal_entries_may_share_a_rounding_error(opvet):
    source = (
        "def sqrt(x): return np.sqrt(x)\ndef sqrt_grad(x, out, d_out): return (d_out / wide(out) / 2).astype(x.dtype)"
    )
    grad = {"method": "probe", "cotangent": {"uniform": [0.5, 1.5]}}
    case = {
        "name": "flat",
        "op": "sqrt",
        "dtype": "float16",
        "inputs": {"x": {"shape": [9000]}},
        "checks": {"grad": grad},
    }
    spec = opvet.spec({**case, "sweep": {"inputs.x.constant": [1.1, 1.3, 2.0, 3.0]}})
    opvet("run", spec, "--device", write_kernels(opvet, ["float16"], source), status=0)


def test_a_kernel_meets_every_kind_of_size_layout_and_value(opvet):
    source = """
import json
log = open("calls.jsonl", "w", buffering=1)
def mul(x, y):
    layout = ("broadcast" if 0 in x.strides else "offset" if x.ctypes.data % 16 else "contiguous" if x.flags.c_contiguous
              else "transposed" if x.strides[-1] > 2 * x.itemsize else "strided")
    top = float(np.abs(wide(x)).max(initial=0))
    print(json.dumps([x.shape, y.shape, str(x.dtype), layout, top]), file=log)
    return np.asarray(x * y)"""
    kernels = write_kernels(opvet, ["float16", "float32", "float64"], source)
    done = opvet("explore", "--device", kernels, status=0)
    assert "mul: float16 " in done.stdout and "0 with gradients" in done.stdout
    xs, ys, dtypes, layouts, tops = zip(*map(json.loads, (opvet.folder / "calls.jsonl").open()), strict=True)
    lengths = {length for shape in xs + ys for length in shape}
    assert {0, 1, 3, 32} <= lengths and lengths & {1023, 1024, 1025} and max(lengths) > 65_536
    assert {len(shape) for shape in xs} == set(range(7))
    assert any(math.prod(x) > math.prod(y) for x, y in zip(xs, ys, strict=True))
    assert any(math.prod(x) < math.prod(y) for x, y in zip(xs, ys, strict=True))
    assert set(dtypes) == {"float16", "float32", "float64"}
    assert set(layouts) == {"contiguous", "transposed", "strided", "offset", "broadcast"}
    assert any(map(math.isnan, tops)) and math.inf in tops
    assert any(0 < top < 1e-300 for top in tops) and any(1e300 < top < math.inf for top in tops)


def test_cases_depend_on_the_seed_alone(opvet):
    def results(*options):
        return without_times(opvet.report("explore", "--op", "cumsum", *options, status=0))

    first = results("--cases", 16, "--jobs", 1)
    assert results("--cases", 16, "--jobs", 2) == first
    assert results("--cases", 8) == first[:8]
    assert results("--cases", 16, "--seed", 1) != first


def test_shards_merge_into_the_whole(opvet):
    options = ["explore", "--op", "neg", "--op", "concat", "--cases", 8]
    for index in (1, 2, 3):
        opvet(*options, "--shard", f"{index}/3", "--json", f"{index}.json", status=0)
    merged = opvet.report("report", "1.json", "2.json", "3.json", status=0)
    assert without_times(merged) == without_times(opvet.report(*options, status=0))


def test_a_hang_costs_a_few_time_outs(opvet):
    source = """
import time
def neg(x):
    if x.size > 3:
        open("hangs", "a").write(".")
        time.sleep(100)
    return np.asarray(-x)"""
    report = opvet.report("explore", "--device", write_kernels(opvet, SINGLE, source), "--timeout", 0.5, status=1)
    assert report["summary"]["error"] == 2 and report["summary"]["skipped"] > 150
    assert len(distinct_failures(report)) == 1
    assert len((opvet.folder / "hangs").read_text()) <= 10


def test_a_crash_is_shrunk(opvet):
    source = """
import os
def neg(x):
    if x.size and x.ctypes.data % 16:
        os.abort()
    return np.asarray(-x)"""
    report = opvet.report("explore", "--device", write_kernels(opvet, SINGLE, source), "--cases", 18, status=1)
    (crash,) = distinct_failures(report)
    assert crash["status"] == "error" and crash["needs"] == ["the layout of x is offset"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--op", "sofmax"], "did you mean softmax?"),
        (["--op", "my_fused_kernel"], "give a spec"),
        (["--op", "svd", "--dtype", "float16"], "no op takes a dtype"),
        (["--cases", "0"], "--cases"),
    ],
)
def test_a_bad_selection_is_refused(opvet, options, complaint):
    assert complaint in opvet("explore", *options, status=2).stderr


def test_an_op_that_the_device_lacks_verifies_nothing(opvet):
    kernels = write_kernels(opvet, SINGLE, "def neg(x): return np.asarray(-x)")
    assert "nothing was verified" in opvet("explore", "--device", kernels, "--op", "exp", "--cases", 2, status=2).stderr
