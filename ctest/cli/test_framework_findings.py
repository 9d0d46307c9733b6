"""The findings of docs/findings are the frameworks' faults: cpu passes them, and mpmath sides with opvet."""

import importlib.metadata
import json
import re
import sys

import h5py
import mpmath
import numpy as np
import pytest
from conftest import SOURCE
from kernel_files import by_case, checks_of, needs

sys.path.append(str(SOURCE / "scripts"))
from references import mpmath_ops

FINDINGS = SOURCE / "docs/findings"
PACKAGES = {"torch": "torch", "jax": "jax", "paddle": "paddlepaddle"}
STEP = mpmath.mpf(10) ** -150  # of differences, at mpmath_ops' 700 digits
# Where an input is not finite, the op is defined by a floor, or the value has a closed form.
EXACT = {
    "abs_infinity": -1,
    "attention_causal": 0,
    "avg_pool2d_windows": 601 / 1201,
    "bce_loss_floor": -1e12,
    "bce_loss_nan_in_float16": 0,
    "cast_underflow": 0,
    "conv2d_bias_sum": 2100,
    "conv2d_input_sum": 2100,
    "cross_entropy_count": np.log(2),
    "gelu_infinity": np.inf,
    "layer_norm_bias_hessian": 2,
    "log_softmax_count": -np.log(70000),
    "logsumexp_count": np.log(70000),
    "logsumexp_infinity": np.inf,
    "max_count": 1,
    "max_pool2d_nan": np.nan,
    "max_pool2d_windows": 601,
    "relu_nan": np.nan,
    "softmax_nan": np.nan,
}
# These lie in code that the framework picks by the processor, or that reads uninitialised memory.
MAY_PASS = re.compile(
    "cast_underflow|conv2d_.*_sum|gelu_(overflow|infinity)|softmax_nan|sqrt_infinity|svd_(empty|workspace)|.*_unwritten"
)


def reduced(losses, reduction):
    return losses.sum() / (losses.size if reduction == "mean" else 1)


def cross_entropy(x, label, reduction="mean"):
    return reduced(mpmath_ops.cross_entropy(x[label >= 0], label[label >= 0], "none"), reduction)


# The findings' windows are the whole image, and their convolutions are 1×1.
OPS = mpmath_ops.OPS | {
    "abs": np.abs,
    "mul": np.multiply,
    "sub": np.subtract,
    "sum": np.sum,
    "gather": lambda x, index: x[index],
    "attention": lambda q, k, v, scale: mpmath_ops.softmax(q @ k.T * scale) @ v,
    "layer_norm": lambda x, weight=1, bias=0: mpmath_ops.OPS["layer_norm"](x) * weight + bias,
    "rms_norm": lambda x, weight=1: mpmath_ops.rms_norm(x) * weight,
    "bce_loss": lambda x, label: reduced(mpmath_ops.bce_loss(x, label, "none"), "mean"),
    "bce_with_logits": lambda x, label: reduced(mpmath_ops.bce_with_logits(x, label, "none"), "mean"),
    "cross_entropy": cross_entropy,
    "conv2d": lambda x, weight: x * weight[:, 0],
    "avg_pool2d": lambda x, kernel: x.mean((2, 3), keepdims=True),
    "max_pool2d": lambda x, kernel: x.max((2, 3), keepdims=True),
    "eigh": lambda x: dict(zip("wv", mpmath_ops.eigh(x))),
}


def evaluate(case, inputs):
    """Every value of the case, by name."""
    values = dict(inputs)
    for node in case.get("graph") or [{**case, "inputs": case["inputs"], "outputs": ["out"]}]:
        results = OPS[node["op"]](*(values[name] for name in node["inputs"]), **node.get("attrs", {}))
        if not isinstance(results, dict):
            results = zip(node["outputs"], results if isinstance(results, tuple) else [results])
        values.update(results)
    return values


def slope(function, name, entry):
    def difference(inputs):
        move = np.zeros(inputs[name].shape, object)
        move.flat[entry] = STEP
        up, down = (function({**inputs, name: inputs[name] + sign * move}) for sign in (1, -1))
        return (up - down) / (2 * STEP)

    return difference


def independent_value(case, check, recorded):
    if case["name"] in EXACT:
        return EXACT[case["name"]]

    def read(dataset):
        values = np.array(dataset)
        return values if values.dtype.kind == "i" else mpmath_ops.to_mpmath(values.astype(float))

    def loss(inputs):
        values = evaluate(case, inputs)
        return sum(np.sum(values[name] * read(weights)) for name, weights in recorded["cotangents"].items())

    def only_result(inputs):
        return evaluate(case, inputs)[next(iter(recorded["outputs"]))]

    inputs = {name: read(dataset) for name, dataset in recorded["inputs"].items()}
    tensor, index = check["tensor"], tuple(check["worst"]["index"])
    if check["check"] == "output":
        return np.asarray(evaluate(case, inputs)[tensor])[index]
    if check["check"] == "grad":
        return slope(loss, tensor, np.ravel_multi_index(index, inputs[tensor].shape))(inputs)
    # A third derivative is weighted as a gradient is; a Hessian is not.
    derivative = only_result if check["check"] == "hessian" else loss
    for name, entry in zip(tensor.split("/"), index, strict=True):
        derivative = slope(derivative, name, entry)
    return derivative(inputs)


def agrees(value, exact, allowed):
    return np.isclose(float(value), float(exact), rtol=0, atol=float(allowed), equal_nan=True)


def test_every_finding_passes_on_cpu_and_is_on_the_page(opvet):
    page = (SOURCE / "docs/findings.md").read_text()
    for result in opvet.report("run", FINDINGS, status=0)["results"]:
        assert result["status"] == "passed" and f"`{result['case']}`" in page, result


@pytest.mark.parametrize("framework", [pytest.param(name, marks=needs(name)) for name in PACKAGES])
def test_every_finding_fails_on_its_framework_and_is_confirmed(opvet, framework):
    path = FINDINGS / f"{framework}.json"
    spec = json.loads(path.read_text())
    version = re.search(rf"{framework} (\d+\.\d+)\.", spec["description"])[1]
    if not importlib.metadata.version(PACKAGES[framework]).startswith(f"{version}."):
        pytest.skip(f"the findings are of {framework} {version}")
    results = by_case(opvet.report("run", path, "--device", framework, "--jobs", 1, status=1))
    opvet("record", path, "--device", "reference", "-o", "inputs.h5", status=0)
    with h5py.File(opvet.folder / "inputs.h5") as recording:
        for case in spec["cases"]:
            result = results[case["name"]]
            assert result["status"] in ("failed", "error") or MAY_PASS.fullmatch(case["name"]), result
            for check in checks_of(result, "failed"):
                if worst := check.get("worst"):
                    exact = independent_value(case, check, recording[case["name"]])
                    assert agrees(worst["expected"], exact, worst["allowed"]), (case["name"], exact, worst)
                    assert not agrees(worst["actual"], exact, worst["allowed"]), (case["name"], exact, worst)
