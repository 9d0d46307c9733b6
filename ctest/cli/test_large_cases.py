"""Cases that are judged in tiles: their verdicts, their guards and their limits."""

import hashlib
import os
import time

import h5py
import pytest
from c_plugins import PLUGINS, build
from kernel_files import checks_of, judge, messages, needs

ROWS = {"name": "c", "op": "tanh", "inputs": {"x": [1024, 4099]}}
KERNELS = """
_kept = {{}}
def tanh(x):
    out = np.tanh(x)
    {forward}
    return out
def tanh_grad(x, out, d_out):
    d_x = d_out * (1 - out * out)
    {backward}
    return d_x
"""


def judged(opvet, status, forward="", backward="", case=ROWS):
    return judge(opvet, KERNELS.format(forward=forward, backward=backward), [case], status=status)["c"]


def test_a_right_kernel_passes_at_every_entry(opvet):
    checks = judged(opvet, 0)["checks"]
    assert [(check["check"], check["entries"], check["source"]) for check in checks] == [
        (name, 1024 * 4099, "reference device, in tiles") for name in ("output", "grad")
    ]
    assert all(0 < check["resolution"] < 1e-4 for check in checks)


def test_one_wrong_entry_is_named_in_an_output_and_in_a_gradient(opvet):
    result = judged(
        opvet, 1, "out[-1, 7] += 1e-4", "d_x[-1, 7] = d_out[-1, 7] / np.cosh(x[-1, 7]) ** 2; d_x[-2, 9] += 1e-4"
    )
    found = [(check["mismatches"], check["worst"]["index"]) for check in checks_of(result, "failed")]
    assert found == [(1, [1023, 7]), (1, [1022, 9])]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"forward": "out = _kept.setdefault(0, out)"}, "stale: a call with halved inputs"),
        ({"backward": "d_x = _kept.setdefault(0, d_x)"}, "a call with negated cotangents"),
        ({"forward": "x[-1, -1] = 0"}, "changed its input x: 1 of 4197376 entries, the first at [1023, 4098]"),
        ({"forward": "x[500, 0] = 0"}, "changed its input x: 1 of 4197376 entries, the first at [500, 0]"),
        ({"forward": "out.view('u4')[-1, -2] = 0x7F7F7F7F"}, "unwritten: 1 of 4197376 entries"),
        ({"backward": "d_x[-1, -1] = _kept.setdefault(0, d_x[-1, -1])"}, "a call with negated cotangents"),
        ({"forward": "np.lib.stride_tricks.as_strided(x[-1], [4100])[-1] = 1"}, "the first past the end"),
    ],
)
def test_the_guards_still_hold(opvet, fault, words):
    assert words in messages(judged(opvet, 1, **fault))


def test_a_tolerance_and_a_contract_apply(opvet):
    slip = {"forward": "out *= np.float32(1.0001)"}
    rows = {**ROWS, "checks": {"output": {}}}
    judged(opvet, 0, **slip, case={**rows, "tolerance": {"rtol": 1e-3}})
    judged(opvet, 0, **slip, case={**rows, "contract": {"extra_rel": 1e-3}})
    judged(opvet, 1, "out[5, 5] *= np.float32(1.0001)", case={**rows, "contract": {"max_ulp": 100}})
    assert judged(opvet, 2, case={**rows, "tolerance": {"atol": 2}})["status"] == "inconclusive"


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.01, 1)])
def test_the_mean_of_all_entries_is_judged_in_tiles(opvet, factor, status):
    source = f"""
        def bce_with_logits(x, label, *rest, **attrs):
            return (np.logaddexp(0, x) - x * label).mean() * np.float32({factor})
    """
    case = {
        "name": "c",
        "op": "bce_with_logits",
        "inputs": {"x": [2049, 4096], "label": [2049, 4096]},
        "checks": {"output": {}},
    }
    assert judge(opvet, source, [case], status=status)["c"]["checks"][0]["source"].endswith("in tiles")


# The real size takes some minutes and 17 GiB.
@pytest.mark.parametrize("bits", [31 if os.environ.get("OPVET_TEST_HUGE") else 25])
def test_a_row_offset_that_wraps_fails_and_its_twin_passes(opvet, bits):
    rows = 2**bits // 4096
    opvet.spec(
        {"name": "c", "op": "neg", "dtype": "float16", "inputs": {"x": [rows + 2, 4096]}, "checks": {"output": {}}}
    )
    for kept, status in ((bits, 1), (62, 0)):
        plugin = build(PLUGINS / "row_offset.c", opvet.folder / f"{kept}.so", "-O2", f"-DOFFSET_BITS={kept}")
        (check,) = opvet.report("run", "suite.json", "--device", plugin, status=status)["results"][0]["checks"]
        assert check["check"] == "output" and (status == 0 or check["worst"]["index"][0] >= rows)


def test_a_case_larger_than_the_machine_is_refused_at_once(opvet):
    opvet.spec({"name": "c", "op": "tanh", "inputs": {"x": [2**18, 2**18]}})
    start = time.monotonic()
    assert "needs about 2048 GiB" in opvet("run", "suite.json", status=1).stdout
    assert time.monotonic() - start < 5


@pytest.mark.parametrize("jobs", [1, 3])
def test_inputs_have_the_bits_of_the_first_release_on_any_number_of_threads(opvet, jobs):
    inputs = {"x": [300_001], "y": {"shape": [300_001], "uniform": [-1, 2]}}
    opvet.spec({"name": "c", "op": "add", "inputs": inputs})
    opvet("record", "suite.json", "-o", "c.h5", "--jobs", jobs, status=0)
    with h5py.File(opvet.folder / "c.h5") as file:
        drawn = b"".join(file["c"][name][...].tobytes() for name in ("inputs/x", "inputs/y", "cotangents/out"))
    assert hashlib.sha256(drawn).hexdigest()[:16] == "e8281a8855faeb65"


@needs("torch")
def test_a_traced_loss_is_cut_by_rows_in_spite_of_its_labels(opvet):
    source = """
import torch
FRAMEWORK = "torch"
def loss(x, label): return torch.nn.functional.cross_entropy(x{}, label, label_smoothing=0.1)
"""
    opvet.write("eager.py", source.format(""))
    opvet.write(
        "slipped.py", source.format(".clone().index_put((torch.tensor(-1), label[-1]), x[-1, label[-1]].detach())")
    )
    inputs = {"x": [256, 32000], "label": {"shape": [256], "dtype": "int64", "integers": [0, 31999]}}
    opvet.spec({"name": "c", "op": "loss", "inputs": inputs, "outputs": ["out"]})
    (result,) = opvet.report("run", "suite.json", "--device", "slipped.py", "--baseline", "eager.py", status=1)[
        "results"
    ]
    assert {check["source"] for check in result["checks"]} == {"traced baseline, in tiles"}
    assert [(check["tensor"], check["mismatches"]) for check in checks_of(result, "failed")] == [("x", 1)]


@needs("torch")
def test_a_traced_op_is_judged_in_tiles_with_the_gradient_of_its_weight(opvet):
    source = """
import torch
FRAMEWORK = "torch"
def gated(x, weight):
    a, b = x.float().chunk(2, -1)
    return (a * torch.rsqrt(a.square().mean(-1, keepdim=True) + 1e-5) * {} * b.sigmoid()).to(x.dtype)
"""
    opvet.write("eager.py", source.format("weight"))
    opvet.write("slipped.py", source.format("torch.cat([weight[:-1], weight[-1:].detach()])"))
    opvet.spec(
        {
            "name": "c",
            "op": "gated",
            "dtype": "bfloat16",
            "inputs": {"x": [4, 512, 1024], "weight": [512]},
            "outputs": ["out"],
        }
    )
    (result,) = opvet.report("run", "suite.json", "--device", "slipped.py", "--baseline", "eager.py", status=1)[
        "results"
    ]
    assert {check["source"] for check in result["checks"]} == {"traced baseline, in tiles"}
    assert [(check["tensor"], check["mismatches"]) for check in checks_of(result, "failed")] == [("weight", 1)]


def test_a_long_case_shows_its_progress_and_its_call_gets_time_for_its_size(opvet):
    """The line comes after 5 s. 134 MB of input add 2.7 s to the time-out, which a small case does not get."""
    opvet.write("kernels.py", "import time\ntime.sleep(4)\ndef neg(x):\n    time.sleep(1.2)\n    return -x")
    opvet.spec(
        *({"name": name, "op": "neg", "inputs": {"x": x}} for name, x in [("large", [4096, 8192]), ("small", [2])])
    )
    done = opvet("run", "suite.json", "--device", "kernels.py", "--checks", "output", "--timeout", 1, status=1)
    assert "; large: " in done.stderr and "ERROR suite/small" in done.stdout and "1 passed" in done.stdout


@pytest.mark.parametrize(
    "shares, status",
    [("is_top / is_top.sum(-1, keepdims=True)", 0), ("is_top & (is_top.cumsum(-1) == 1)", 0), ("is_top", 1)],
    ids=["even", "first", "each"],
)
def test_the_shares_of_tied_maxima_must_add_up(opvet, shares, status):
    source = f"""
        def max(x, *, axes, keepdims):
            return x.max(-1)
        def max_grad(x, out, d_out, *, axes, keepdims):
            is_top = x == out[:, None]
            return (({shares}) * d_out[:, None]).astype(x.dtype)
    """
    case = {
        "name": "c",
        "op": "max",
        "attrs": {"axes": [-1]},
        "inputs": {"x": {"shape": [512, 4200], "integers": [0, 999]}},
    }
    result = judge(opvet, source, [case], "--strict", status=status)["c"]
    assert ("do not add up" in messages(result)) == bool(status)
    assert status or all(check["source"].endswith("in tiles") for check in result["checks"])


@needs("torch")
@pytest.mark.parametrize("rows", [8, 2048])
@pytest.mark.parametrize("mask, status", [("mask.detach()", 0), ("mask", 1)])
def test_a_gradient_may_be_absent_at_any_size_where_the_reference_has_none(opvet, rows, mask, status):
    opvet.write("eager.py", f'FRAMEWORK = "torch"\ndef gate(x, mask): return x * {mask}')
    source = "def gate(x, mask): return x * mask\ndef gate_grad(x, mask, out, d_out): return d_out * mask, None"
    case = {"name": "c", "op": "gate", "outputs": ["out"], "inputs": {"x": [rows, 1024], "mask": [1024]}}
    result = judge(opvet, source, [case], "--baseline", "eager.py", "--strict", status=status)["c"]
    assert ("though the baseline has one" in messages(result)) == bool(status)
