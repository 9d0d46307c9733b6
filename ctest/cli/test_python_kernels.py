"""Kernel files under NumPy: what they get, what they may declare, and how their faults are named."""

import json
import sys

import pytest
from conftest import SOURCE
from kernel_files import RUN, by_case, checks_of, judge, messages, statuses

OUTPUT = {"output": {}}


def unary(op, name=None, x=(3, 4), **keys):
    return {"name": name or op, "op": op, "inputs": {"x": x}, **keys}


def test_a_file_of_version_1_still_passes(opvet):
    definition = [
        {"op": "add", "inputs": ["a", "b"], "outputs": ["total"]},
        {"op": "mul", "inputs": ["a", "b"], "outputs": ["product"]},
    ]
    opvet.spec(
        unary("softmax", sweep={"dtype": ["float32", "float64"], "attrs.axis": [0, -1]}),
        unary("relu", sweep={"dtype": ["bfloat16", "float32"]}),
        {"name": "gather", "op": "gather", "inputs": {"x": [3, 2], "index": {"values": [2, 0, 2]}}},
        {
            "name": "own",
            "op": "sum_and_product",
            "inputs": {"a": [5], "b": [5]},
            "attrs": {"scale": 1.0},
            "outputs": ["total", "product"],
            "definition": definition,
        },
    )
    report = opvet.report(*RUN, "--strict", "--device", SOURCE / "ctest/frozen/kernels.py", status=0)
    assert report["summary"]["passed"] == 8


def test_inputs_are_writable_views_in_the_layout_and_dtype_of_the_case(opvet):
    source = """
        def neg(x):
            with open("seen.txt", "a") as seen:
                print(x.dtype, [stride // x.itemsize for stride in x.strides], x.ctypes.data % 16 == 0,
                      x.flags.writeable, file=seen)
            return -x
    """
    layouts = ["contiguous", "transposed", "strided", "offset", "broadcast"]
    sweep = {"inputs.x.layout": layouts}
    judge(opvet, source, [unary("neg", dtype="bfloat16", checks=OUTPUT, sweep=sweep)], "--strict", status=0)
    expected = ["[4, 1] True", "[1, 3] True", "[8, 2] True", "[4, 1] False", "[0, 1] True"]
    seen = (opvet.folder / "seen.txt").read_text().splitlines()
    assert set(seen) == {f"bfloat16 {layout} True" for layout in expected}


def test_absent_inputs_are_none_and_every_attribute_comes_by_keyword(opvet):
    source = """
        def layer_norm(x, weight, bias, **attrs):
            assert weight is None and attrs == {"eps": 1e-5}
            return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) + bias

        def sum(x, **attrs):
            assert attrs == {"axes": None, "keepdims": False}
            return float(x.sum())

        def transpose(x, *, perm):
            assert perm == [1, 0]
            return x.T
    """
    cases = [
        {"name": "layer_norm", "op": "layer_norm", "inputs": {"x": [2, 5], "bias": [5]}},
        unary("sum"),
        unary("transpose", attrs={"perm": [1, 0]}),
    ]
    assert set(statuses(judge(opvet, source, cases, status=0)).values()) == {"passed"}


def test_what_a_file_lacks_or_declines_is_skipped_with_the_reason(opvet):
    source = """
        DTYPES = {"exp": [np.float64]}
        exp = np.exp
        neg = np.negative

        def tanh(x):
            raise NotImplementedError("only for even sizes")
    """
    results = judge(opvet, source, [unary(op) for op in ("exp", "neg", "tanh", "relu")], status=0)
    assert statuses(results) == {"exp": "skipped", "neg": "passed", "tanh": "skipped", "relu": "skipped"}
    assert "no exp for float32" in messages(results["exp"])
    assert "only for even sizes" in messages(results["tanh"])
    assert "no kernel relu" in messages(results["relu"])
    (skipped,) = checks_of(results["neg"], "skipped")
    assert skipped["check"] == "grad" and "neg_grad" in skipped["message"]
    opvet(*RUN, "--device", "kernels.py", "--filter", "neg", "--strict", status=1)


def test_an_output_that_a_check_leaves_out_gets_a_zero_cotangent(opvet):
    source = """
        def svd(x, *, full_matrices):
            return np.linalg.svd(x, full_matrices)

        def svd_grad(x, u, s, vh, d_u, d_s, d_vh, *, full_matrices):
            assert d_u.shape == u.shape and not d_u.any() and d_vh.shape == vh.shape and not d_vh.any()
            return u * d_s @ vh
    """
    judge(opvet, source, [unary("svd", checks={"grad": {"outputs": ["s"]}})], "--strict", status=0)


FAULTS = """
    import ctypes, os, sys, time
    from numpy.lib.stride_tricks import as_strided

    def helper(x):
        raise ValueError("<b>too wide</b>\\0!") from KeyError("first")

    def neg(x):
        fault = x.size - 1000
        if fault == 1: helper(x)
        if fault == 2: sys.exit(0)
        if fault == 3: ctypes.string_at(0)
        if fault == 4: os.abort()
        if fault == 5: os._exit(0)
        if fault == 6: time.sleep(100)
        if fault == 7: return None
        if fault == 8: return -x, -x
        if fault == 9: return -x.astype("float64")
        if fault == 10: return -x[None]
        if fault == 11: return "text"
        if fault == 12: return np.negative(x, out=x)
        if fault == 13: as_strided(x, [x.size + 1])[-1] = 0
        if fault == 14: as_strided(x, [2], [-4])[1] = 0
        if fault == 15: return np.negative(x, out=np.empty_like(x), where=np.arange(x.size) != 7)
        return -x

    def neg_grad(x, out, d_out):
        fault = x.size - 1000
        if fault == 16: return None
        if fault == 17: return -d_out, None
        if fault == 18: return -d_out[1:]
        if fault == 19: return np.negative(d_out, out=d_out)
        return -d_out
"""
NAMED = [
    (
        "error",
        "neg raised ValueError: <b>too wide</b>\\x00!",
        "KeyError: 'first'",
        "Traceback",
        "in helper",
        "kernels.py",
    ),
    ("error", "neg called sys.exit(0)"),
    ("error", "SIGSEGV", "in neg"),
    ("error", "SIGABRT"),
    ("error", "neg exited"),
    ("error", "neg timed out", "in neg"),
    ("failed", "neg returned None"),
    ("failed", "neg returned 2 results, not 1"),
    ("failed", "neg returned out in dtype float64, not float32"),
    ("failed", "neg returned out in shape [1, 1010], not [1010]"),
    ("failed", "builtins.str"),
    ("failed", "neg changed its input x", "MUTATES"),
    ("failed", "neg wrote out of bounds", "past the end"),
    ("failed", "neg wrote out of bounds", "before the start"),
    ("failed", "unwritten: 1 of 1015 entries, the first at [7]"),
    ("failed", "neg_grad returned None for d_x"),
    ("failed", "neg_grad returned 2 results, not 1"),
    ("failed", "neg_grad returned d_x in shape [1017], not [1018]"),
    ("failed", "neg_grad changed its input d_out"),
]


def test_each_fault_is_named_and_costs_one_case(opvet):
    cases = []
    for fault in range(1, len(NAMED) + 1):
        cases += [unary("neg", f"fault{fault}", [1000 + fault]), unary("neg", f"after{fault}")]
    results = judge(opvet, FAULTS, cases, "--timeout", 3, status=1)
    for fault, (status, *words) in enumerate(NAMED, 1):
        result = results[f"fault{fault}"]
        assert result["status"] == status and all(word in messages(result) for word in words), result
        assert "opvet_bridge" not in messages(result)
        assert results[f"after{fault}"]["status"] == "passed"
    for fault in (12, 13, 14, 15, 19):
        assert "guard" in [check["check"] for check in checks_of(results[f"fault{fault}"], "failed")]


def test_a_wrong_signature_is_shown_the_right_one(opvet):
    result = judge(opvet, "def softmax(x): return x", [unary("softmax")], status=1)["softmax"]
    assert "softmax(x, *, axis)" in messages(result)


def test_a_forked_child_does_not_answer_for_the_kernel(opvet):
    source = "import os\ndef neg(x): return -x if os.fork() else x"
    judge(opvet, source, [unary("neg", checks=OUTPUT, sweep={"inputs.x": [[2], [3]]})], "--strict", status=0)


def test_a_result_that_changes_between_calls_is_named(opvet):
    source = """
        calls = []

        def neg(x):
            calls.append(x)
            return -x * len(calls)
    """
    result = judge(opvet, source, [unary("neg", checks=OUTPUT)], status=1)["neg"]
    assert [check["check"] for check in checks_of(result, "failed")] == ["guard"]


def test_a_kernel_may_use_its_buffer_again_and_overwrite_what_it_declares(opvet):
    source = """
        MUTATES = {"exp": ["x"], "exp_grad": ["upstream"]}
        scratch = np.zeros((3, 4))

        def exp(x):
            scratch[...] = np.exp(x, out=x)
            return scratch

        def exp_grad(x, out, upstream):
            upstream *= out
            return upstream
    """
    sweep = {"inputs.x.layout": ["contiguous", "strided", "broadcast"]}
    judge(opvet, source, [unary("exp", dtype="float64", sweep=sweep)], "--strict", status=0)


def test_printing_leaves_a_report_whole_and_the_folder_is_importable(opvet):
    opvet.write("my kernels/flip.py", "SIGN = -1")
    source = (
        "import os\nfrom flip import SIGN\nprint('{')\ndef neg(x):\n    os.write(1, b'\\xff}')\n    return SIGN * x\n"
    )
    opvet.write("my kernels/random.py", source)
    opvet.spec(unary("neg"))
    done = opvet(*RUN, "--device", "my kernels/random.py", "--json", "-", status=0)
    assert by_case(json.loads(done.stdout))["neg"]["device"] == "random"
    assert not list(opvet.folder.rglob("__pycache__"))


@pytest.mark.parametrize(
    "source, words",
    [
        ("import no_such_module", ["No module named 'no_such_module'", "line 1", sys.executable]),
        ("def neg(x:", ["SyntaxError", "line 1"]),
        ("raise SystemExit(0)", ["sys.exit(0)"]),
        ("import os; os.abort()", ["SIGABRT"]),
        ("FRAMEWORK = 'pytorch'", ["FRAMEWORK is 'pytorch'", "'torch'"]),
        ("MUTATES = ['x']", ["MUTATES is ['x']"]),
        ("DTYPES = ['float23']\ndef neg(x): return -x", ["DTYPES", "float23"]),
    ],
)
def test_a_file_that_cannot_load_stops_the_run_and_names_the_cause(opvet, source, words):
    opvet.write("kernels.py", source)
    opvet.spec(unary("neg"))
    error = opvet(*RUN, "--device", "kernels.py", status=2).stderr
    assert all(word in error for word in ["kernels.py", *words]), error
