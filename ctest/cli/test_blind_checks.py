"""A check of an own op sees a gross error beside half types and masks, or else says that it is inconclusive."""

import textwrap

import pytest
from kernel_files import checks_of, judge, messages

NORM = """
def norm(x, weight):
    wide = np.float64 if x.dtype == np.float64 else np.float32
    t = x.astype(wide)
    return (t / np.sqrt((t * t).mean(AXIS, keepdims=True) + 1e-6) * weight.astype(wide)).astype(x.dtype)
"""
NORM_GRAD = """
DTYPES = ["bfloat16"]

def norm_grad(x, weight, out, d_out):
    t, d = x.astype("f4"), d_out.astype("f4")
    scale = 1 / np.sqrt((t * t).mean(AXIS, keepdims=True) + np.float32(1e-6))
    normed, scaled = t * scale, d * weight.astype("f4")
    d_x = scale * (scaled - normed * (scaled * normed).mean(AXIS, keepdims=True))
    FAULT
    return d_x.astype(x.dtype), (d * normed).sum(0).astype(x.dtype)
"""


def against(opvet, baseline, source, case, *options, status=None):
    opvet.write("eager.py", "import numpy as np\n" + textwrap.dedent(baseline))
    return judge(
        opvet, textwrap.dedent(source), [{"name": "c", **case}], "--baseline", "eager.py", *options, status=status
    )["c"]


def judge_norm(opvet, fault, shape, axis="-1", status=None):
    case = {"op": "norm", "dtype": "bfloat16", "inputs": {"x": shape, "weight": shape[-1:]}, "outputs": ["out"]}
    source = (NORM + NORM_GRAD).replace("FAULT", fault).replace("AXIS", axis)
    return against(opvet, NORM.replace("AXIS", axis), source, case, status=status)


def gradient_of_x(result):
    return next(check for check in result["checks"] if (check["check"], check.get("tensor")) == ("grad", "x"))


@pytest.mark.parametrize("axis", ["-1", "None"])
def test_a_float64_forward_judges_a_large_bfloat16_gradient(opvet, axis):
    check = gradient_of_x(judge_norm(opvet, "", [24, 640], axis, status=0))
    assert (check["status"], check["method"]) == ("passed", "probe") and check["resolution"] < 0.75


@pytest.mark.parametrize(
    ("fault", "axis"),
    [
        ("d_x = scale * scaled", "-1"),
        ("d_x[-1] = 0", "-1"),
        ("d_x[:, 100] *= -1", "-1"),
        ("d_x.flat[np.abs(d_x).argmax()] = 0", "-1"),
        ("d_x[7, 32:64] = 0", "None"),
    ],
)
def test_and_finds_its_faults(opvet, fault, axis):
    assert gradient_of_x(judge_norm(opvet, fault, [24, 640], axis, status=1))["status"] == "failed"


def test_differences_that_cannot_resolve_an_entry_are_inconclusive(opvet):
    source = """
    DTYPES = ["float32"]
    def shifted(x): return np.float32(3000) + np.tanh(x) * x.mean()
    def shifted_grad(x, out, d): return d * x.mean() / np.cosh(x) ** 2 + (d * np.tanh(x)).mean()
    """
    x = {"shape": [20000], "uniform": [0.5, 1.5]}
    case = {
        "name": "c",
        "op": "shifted",
        "inputs": {"x": x},
        "outputs": ["out"],
        "checks": {"grad": {"method": "probe"}},
    }
    assert gradient_of_x(judge(opvet, source, [case], status=2)["c"])["status"] == "inconclusive"


@pytest.mark.parametrize("lost", ["np.nan", "np.inf"])
@pytest.mark.parametrize("method", ["full", "probe"])
def test_a_kernel_cannot_vouch_for_its_own_infinite_gradient(opvet, lost, method):
    source = f"""
    def values(x): return np.linalg.eigvalsh(x + x.T)
    def values_grad(x, out, d): return np.full_like(x, {lost})
    """
    inputs = {"x": {"values": [[1, 0], [0, 1]]}}
    case = {"name": "c", "op": "values", "inputs": inputs, "outputs": ["w"], "checks": {"grad": {"method": method}}}
    judge(opvet, source, [case], status=1)


def test_a_gradient_that_the_baseline_lacks_is_not_compared_with_itself(opvet):
    forward = "def product(x, y): return x * y\n"
    case = {"op": "product", "dtype": "bfloat16", "inputs": {"x": [40, 300], "y": [40, 300]}, "outputs": ["out"]}
    wrong = "def product_grad(x, y, out, d):\n    d_y = d * x\n    d_y[5] = 0\n    return d * y, d_y"
    result = against(
        opvet, forward + "def product_grad(x, y, out, d): return d * y, None", forward + wrong, case, status=1
    )
    assert [check["tensor"] for check in checks_of(result, "failed")] == ["y"]


STEP = """
def step(weight, gradient):
    moved = weight - RATE * gradient.astype(weight.dtype)
    return moved, moved.astype(COPY)
"""


@pytest.mark.parametrize("copy", ["gradient.dtype", "np.float16"])
@pytest.mark.parametrize(("rate", "status"), [("1e-4", 0), ("0", 1), ("2e-4", 1)])
def test_a_float32_result_is_held_to_float32_beside_half_tensors(opvet, copy, rate, status):
    inputs = {"weight": [200], "gradient": {"shape": [200], "dtype": "float16"}}
    case = {"op": "step", "inputs": inputs, "outputs": ["moved", "copy"], "checks": {"output": {}}}
    source = STEP.replace("COPY", copy)
    result = against(opvet, source.replace("RATE", "1e-4"), source.replace("RATE", rate), case, status=status)
    assert [check["tensor"] for check in checks_of(result, "failed")][:1] == ["moved"] * status


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("mask", ["-1e3", "-1e9", "-3e38"])
@pytest.mark.parametrize("masking", ["np.where(keep, scores, MASK)", "scores + np.where(keep, 0, MASK)"])
def test_a_mask_hides_no_error_in_the_entries_beside_it(opvet, dtype, mask, masking):
    source = f"""
    def scores(x):
        keep, scores = np.tri(len(x), dtype=bool), x.astype("f8") * SCALE
        return ({masking.replace("MASK", mask)}).astype(x.dtype)
    """
    case = {"op": "scores", "dtype": dtype, "inputs": {"x": [16, 16]}, "outputs": ["out"], "checks": {"output": {}}}
    right = source.replace("SCALE", "0.7")
    against(opvet, right, right.replace('"f8"', '"f4"'), case, "--strict", status=0)
    against(opvet, right, source.replace("SCALE", "0.701" if dtype == "float32" else "0.9"), case, status=1)


def test_large_codes_in_one_output_excuse_no_noise_in_another(opvet):
    source = """
    def coded(x):
        return np.full(x.shape, 2**30, np.int32), (np.tanh(x) + NOISE * np.sin(1e4 * x)).astype(x.dtype)
    """
    case = {"op": "coded", "inputs": {"x": [50]}, "outputs": ["codes", "out"], "checks": {"output": {}}}
    against(opvet, source.replace("NOISE", "0"), source.replace("NOISE", "1e-3"), case, status=1)


LOSS = """
def OP(x, label, **attrs):
    wide = x.astype("f8" if x.dtype == np.float64 else "f4")
    return np.asarray(FACTOR * (np.logaddexp(0, wide) - wide * label.astype(wide.dtype)).mean(), RESULT)

def OP_grad(x, label, out, d, **attrs):
    wide = x.astype("f8")
    return (d.astype("f8") * (1 / (1 + np.exp(-wide)) - label.astype("f8")) / x.size).astype(x.dtype), None
"""


@pytest.mark.parametrize("source", ["catalogue", "definition", "baseline"])
@pytest.mark.parametrize(("factor", "status"), [("1", 0), ("1.2", 1)])
def test_a_float32_loss_of_half_inputs_is_valid(opvet, source, factor, status):
    op = "bce_with_logits" if source == "catalogue" else "loss"
    inputs = {"x": [4, 9], "label": {"shape": [4, 9], "uniform": [0, 1]}}
    case = {"name": "c", "op": op, "dtype": "bfloat16", "inputs": inputs, "outputs": ["out"]}
    if source == "definition":
        case["definition"] = [{"op": "bce_with_logits", "inputs": ["x", "label"], "outputs": ["out"]}]
    kernels = LOSS.replace("OP", op)
    opvet.write("eager.py", "import numpy as np\n" + kernels.replace("FACTOR", "1").replace("RESULT", "x.dtype"))
    options = ["--baseline", "eager.py"] * (source == "baseline")
    result = judge(
        opvet,
        kernels.replace("FACTOR", factor).replace("RESULT", "wide.dtype"),
        [case],
        "--strict",
        *options,
        status=status,
    )["c"]
    assert ("the only entry differs" in messages(result)) == bool(status)


def test_a_float32_activation_of_half_inputs_is_not(opvet):
    case = {"op": "twice", "dtype": "float16", "inputs": {"x": [5]}, "outputs": ["out"]}
    result = against(opvet, "def twice(x): return 2 * x", 'def twice(x): return 2 * x.astype("f4")', case, status=1)
    assert "gave out as float32, and the baseline as float16" in messages(result)


@pytest.mark.parametrize("shape", [[300], [16, 512]])
@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.3, 1)])
def test_equal_inputs_of_a_smooth_op_are_no_tie(opvet, shape, factor, status):
    source = f"""
    DTYPES = ["bfloat16", "float32"]
    def gate(x, y):
        a, b = x.astype("f4"), y.astype("f4")
        return (a / (1 + np.exp(-a)) * np.abs(b)).astype(x.dtype)

    def gate_grad(x, y, out, d):
        a, b, d = x.astype("f4"), y.astype("f4"), d.astype("f4")
        s = 1 / (1 + np.exp(-a))
        return ({factor} * d * np.abs(b) * s * (1 + a * (1 - s))).astype(x.dtype), (d * a * s * np.sign(b)).astype(x.dtype)
    """
    inputs = {"x": shape, "y": {"shape": shape, "integers": [-2, 2]}}
    case = {"name": "c", "op": "gate", "dtype": "bfloat16", "inputs": inputs, "outputs": ["out"]}
    assert "tied" not in messages(judge(opvet, source, [case], status=status)["c"])
