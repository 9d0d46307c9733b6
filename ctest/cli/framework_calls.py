"""A call of every op of the catalogue, and what each framework must make of it."""

from kernel_files import RUN, by_case, checks_of, messages

BLOCK, SQUARES, IMAGES = [2, 3, 4], [2, 3, 3], [2, 4, 5, 6]
LABELS = {"shape": BLOCK, "uniform": [0, 1]}
WINDOWS = {"kernel": [3, 2], "stride": [2, 1], "padding": [1, 0]}
# Inputs and attributes by op. No attribute has its default, so that an adapter that drops one fails.
CALLS = {
    **dict.fromkeys(["neg", "abs", "exp", "log", "sqrt", "tanh", "sigmoid"], ({"x": BLOCK}, {})),
    **dict.fromkeys(["relu", "silu", "softplus", "diag_embed"], ({"x": BLOCK}, {})),
    **dict.fromkeys(["add", "sub", "mul", "div", "maximum"], ({"x": BLOCK, "y": [3, 1]}, {})),
    **dict.fromkeys(["sum", "mean", "max", "logsumexp"], ({"x": BLOCK}, {"axes": [0, -1], "keepdims": True})),
    **dict.fromkeys(["cumsum", "softmax", "log_softmax"], ({"x": BLOCK}, {"axis": 1})),
    **dict.fromkeys(["layer_norm", "rms_norm"], ({"x": BLOCK}, {"eps": 5e-4})),
    **dict.fromkeys(["bce_loss", "bce_with_logits"], ({"x": BLOCK, "label": LABELS}, {"reduction": "sum"})),
    **dict.fromkeys(["max_pool2d", "avg_pool2d"], ({"x": IMAGES}, WINDOWS)),
    **dict.fromkeys(["inv", "det", "qr", "eigh"], ({"x": SQUARES}, {})),
    "matmul": ({"x": BLOCK, "y": [5, 3]}, {"transpose_x": True, "transpose_y": True}),
    "reshape": ({"x": BLOCK}, {"shape": [4, -1]}),
    "transpose": ({"x": BLOCK}, {"perm": [1, 2, 0]}),
    "slice": ({"x": BLOCK}, {"axes": [-1, 1], "starts": [1, -2], "ends": [3, 9]}),
    "concat": ({"x": BLOCK, "y": [2, 1, 4]}, {"axis": -2}),
    "where": ({"condition": [3, 4], "x": BLOCK, "y": [4]}, {}),
    "cast": ({"x": BLOCK}, {"to": "float64"}),
    "gather": ({"x": BLOCK, "index": {"values": [[2, 0], [2, 1]]}}, {"axis": 1}),
    "gelu": ({"x": BLOCK}, {"approximate": "tanh"}),
    "cross_entropy": ({"x": [3, 4], "label": {"values": [3, 1, 0]}}, {"ignore_index": 1, "reduction": "none"}),
    "conv2d": (
        {"x": IMAGES, "weight": [2, 2, 3, 2], "bias": [2]},
        {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 2], "groups": 2},
    ),
    "attention": ({"q": BLOCK, "k": BLOCK, "v": BLOCK}, {"causal": True, "scale": 0.25}),
    "svd": ({"x": BLOCK}, {"full_matrices": True}),
    "cholesky": ({"x": SQUARES}, {"upper": True}),
    "cholesky_solve": ({"x": BLOCK, "y": [3, 3]}, {"upper": True}),
    "triangular_solve": ({"a": SQUARES, "b": BLOCK}, {"upper": True}),
    "solve": ({"a": [3, 3, 3], "b": [3, 3]}, {}),
}
LACKS = {"torch": set(), "jax": {"bce_loss", "bce_with_logits", "cross_entropy", "rms_norm"}, "paddle": {"rms_norm"}}
WRONG_GRADIENTS = {
    "torch": {"cholesky_solve"},
    "jax": set(),
    "paddle": {"cholesky_solve", "eigh"},
}  # see docs/findings.md
CURVED = {
    "name": "curved",
    "dtype": "float64",
    "inputs": {"x": [2, 2], "y": [2, 2]},
    "graph": [
        {"op": "matmul", "inputs": ["x", "y"], "outputs": ["p"]},
        {"op": "sigmoid", "inputs": ["p"], "outputs": ["s"]},
        {"op": "sum", "inputs": ["s"], "outputs": ["f"]},
    ],
    "checks": {"hessian": {}, "third_order": {}},
}


def expect_every_op_to_pass_or_be_skipped(opvet, device):
    framework = device.partition(":")[0]
    cases = [{"name": op, "op": op, "inputs": inputs, "attrs": attrs} for op, (inputs, attrs) in CALLS.items()]
    opvet.spec(*cases, CURVED)
    results = by_case(opvet.report(*RUN, "--device", device))
    for name, result in results.items():
        if name in WRONG_GRADIENTS[framework]:
            assert {check["check"] for check in checks_of(result, "failed")} <= {"grad"}, result
            assert checks_of(result, "passed"), result
        elif name in LACKS[framework]:
            assert result["status"] == "skipped" and name in messages(result), result
        else:
            assert result["status"] == "passed", result
    assert {check["check"] for check in checks_of(results["curved"], "passed")} >= {"hessian", "third_order"}
