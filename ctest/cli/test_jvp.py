"""The check of forward mode, on each kind of device."""

import pytest
from c_plugins import PLUGINS, build
from exploring import distinct_failures, first_failed_check, write_kernels
from kernel_files import checks_of, judge, messages, needs

JVP = {"jvp": {}}
PRODUCT = {"name": "c", "op": "mul", "inputs": {"x": [6, 9], "y": [9]}, "checks": JVP}
KERNELS = """
def mul(x, y): return x * y
def mul_jvp(x, y, out, d_x, d_y):
    d_out = d_x * y + x * d_y
    {}
    return d_out
"""
ONE_ENTRY = "d_out[4, 7] += x.dtype.type(1e-3) * x[4, 7] * d_y[7]"


def tensors_with(result, status):
    return [check["tensor"] for check in checks_of(result, status) if check["check"] == "jvp"]


@pytest.mark.parametrize("op", ["mul", "own"])
def test_one_wrong_entry_is_named_with_its_input(opvet, op):
    """An op of the user's own has only finite differences to go by."""
    case = {**PRODUCT, "op": op, "dtype": "float64", **({"outputs": ["out"]} if op == "own" else {})}
    source = KERNELS.replace("mul", op)
    assert tensors_with(judge(opvet, source.format(""), [case], "--strict", status=0)["c"], "passed") == [
        "out/x",
        "out/y",
    ]
    (wrong,) = checks_of(judge(opvet, source.format(ONE_ENTRY), [case], status=1)["c"], "failed")
    assert (wrong["tensor"], wrong["worst"]["index"]) == ("out/y", [4, 7])


def test_no_rule_of_opvet_stands_in_for_a_missing_kernel(opvet):
    assert "mul_jvp" in messages(judge(opvet, "def mul(x, y): return x * y", [PRODUCT], status=2)["c"])


def test_a_helper_of_that_name_does_not_fail_explore(opvet):
    source = "def neg(x): return -x\ndef neg_grad(x, out, d_out): return neg_jvp(d_out)\ndef neg_jvp(t): return -t"
    opvet("explore", "--device", write_kernels(opvet, ["float32"], source), "--cases", 20, status=0)


def test_integers_and_absent_inputs_have_no_tangent(opvet):
    source = """
        def gather(x, index, *, axis): return np.take(x, index, axis)
        def gather_jvp(x, index, out, d_x, d_index, *, axis):
            assert d_index is None
            return np.take(d_x, index, axis)
        def rms_norm(x, weight, **attrs): return x
        def rms_norm_jvp(x, weight, out, d_x, d_weight, **attrs): raise NotImplementedError(f"{weight} {d_weight}")
    """
    inputs = {"x": [5, 3], "index": {"shape": [4], "integers": [0, 2]}}
    cases = [{"name": "g", "op": "gather", "inputs": inputs, "checks": JVP}]
    results = judge(opvet, source, [*cases, {"name": "r", "op": "rms_norm", "inputs": {"x": [2, 3]}, "checks": JVP}])
    assert tensors_with(results["g"], "passed") == ["out/x"]
    assert "None None" in messages(results["r"])


def test_a_recording_keeps_its_tangents(opvet):
    opvet.spec(PRODUCT)
    for fault, status in (("", 0), (ONE_ENTRY, 1)):
        opvet.write(f"k{status}.py", KERNELS.format(fault))
        opvet("record", "suite.json", "--device", f"k{status}.py", "-o", f"{status}.h5", status=0)
        opvet("run", "suite.json", "--device", f"{status}.h5", "--strict", status=status)


@pytest.mark.parametrize(("factor", "status"), [(2, 0), (2.001, 1)])
def test_a_plugin_has_a_kernel_for_it(opvet, factor, status):
    plugin = build(PLUGINS / "square_jvp.c", opvet.folder / "square.so", f"-DFACTOR={factor}")
    opvet.spec(
        {"name": "c", "op": "square", "dtype": "float64", "inputs": {"x": [7]}, "outputs": ["out"], "checks": JVP}
    )
    opvet("run", "suite.json", "--device", plugin, "--strict", status=status)


def test_explore_tries_it_unasked_and_its_repro_fails_too(opvet):
    source = """
def neg(x): return -x
def neg_grad(x, out, d_out): return -d_out
def neg_jvp(x, out, d_x): return -d_x * (np.arange(x.size) != 8).reshape(x.shape)
"""
    kernels = write_kernels(opvet, ["float32"], source)
    report = opvet.report("explore", "--device", kernels, "--cases", 30, "--repro", "found", status=1)
    assert {first_failed_check(failure)["check"] for failure in distinct_failures(report)} == {"jvp"}
    opvet("run", "found", "--device", kernels, status=1)
    opvet("run", "found", status=0)


def test_every_op_passes_on_cpu(opvet):
    report = opvet.report("explore", "--checks", "jvp", "--cases", 4, "--max-entries", 200, status=0)
    judged = {result["op"] for result in report["results"] if tensors_with(result, "passed")}
    assert {"attention", "cholesky_solve", "conv2d", "svd", "max_pool2d"} <= judged


@needs("torch")
def test_pytorch_passes_where_its_result_is_lost_or_zero_and_fails_on_the_unread_triangle(opvet):
    ignored = {"x": [2, 3], "label": {"values": [-100, -100]}}
    opvet.spec(
        {"name": "nan", "op": "cross_entropy", "inputs": ignored, "checks": JVP},
        {"name": "wide", "op": "qr", "dtype": "float64", "inputs": {"x": [5, 17]}, "checks": JVP},
        {"name": "triangle", "op": "cholesky_solve", "inputs": {"x": [3, 2], "y": [3, 3]}, "checks": JVP},
    )
    results = opvet.report("run", "suite.json", "--device", "torch", status=1)["results"]
    assert [tensors_with(result, "failed") for result in results] == [[], [], ["out/y"]]


@needs("jax")
@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.001, 1)])
def test_a_rule_in_jax_is_judged(opvet, factor, status):
    source = f"""
        import jax
        FRAMEWORK = "jax"
        sine = jax.custom_jvp(lambda x: jax.numpy.sin(x))
        sine.defjvps(lambda d_x, out, x: {factor} * d_x * jax.numpy.cos(x))
        def wave(x): return sine(x)
    """
    case = {"name": "c", "op": "wave", "dtype": "float64", "inputs": {"x": [5]}, "outputs": ["out"], "checks": JVP}
    judge(opvet, source, [case], "--strict", status=status)


def test_an_own_op_may_have_the_name_of_another_ones_forward_mode(opvet):
    opvet.write("kernels.py", 'DTYPES = ["float32"]\ndef flip(x): return -x\ndef flip_jvp(x, t): return -t')
    own = {"outputs": ["out"], "definition": [{"op": "neg", "inputs": ["t"], "outputs": ["out"]}]}
    opvet.spec(
        {"name": "a", "op": "flip", "inputs": {"t": [3]}, **own},
        {"name": "b", "op": "flip_jvp", "inputs": {"x": [3], "t": [3]}, **own},
    )
    results = opvet.report("explore", "suite.json", "--device", "kernels.py", "--cases", 30, status=0)["results"]
    assert {(one["op"], one["dtype"], one["status"]) for one in results} == {
        (op, "float32", "passed") for op in ("flip", "flip_jvp")
    }
