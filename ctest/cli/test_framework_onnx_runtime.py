"""What ONNX Runtime does by design is not blamed, and what it gets wrong is."""

import json

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((24, 72), np.float32)
CODES = RNG.integers(0, 16, (40, 96), np.uint8)  # the last of three blocks is not full
SCALES = RNG.uniform(0.05, 0.1, (40, 3)).astype(np.float32)


def model_of(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def run(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


def judge(opvet, model, *options, status, **tensors):
    """ONNX Runtime runs the model, unless its output is given."""
    onnx.save(model, opvet.folder / "model.onnx")
    np.savez(opvet.folder / "tensors.npz", **tensors)
    source = "--values" if "y" in tensors else "--inputs"
    return opvet.report("onnx", "model.onnx", source, "tensors.npz", *options, status=status)


def packed_product(level):
    return model_of(
        f"""(float[24, 72] x) => (float[24, 40] y) {{
            y = com.microsoft.MatMulNBits<K = 72, N = 40, block_size = 32, accuracy_level = {level}>(x, packed, scales)
        }}""",
        packed=(CODES[:, ::2] | CODES[:, 1::2] << 4).reshape(40, 3, 16),
        scales=SCALES.ravel(),
    )


def test_int8_activations_pass_only_at_their_accuracy_level(opvet):
    x = X * (np.arange(24) > 0)[:, None]
    x[1, 5] = 300
    in_int8, in_float = run(packed_product(4), x), run(packed_product(1), x)
    for y in in_int8, in_float:
        judge(opvet, packed_product(4), "--strict", x=x, y=y, status=0)
    judge(opvet, packed_product(4), x=x, y=in_int8 * np.float32(1.005), status=1)
    judge(opvet, packed_product(4), x=x, y=run(packed_product(4), x * (np.arange(72) < 71)), status=1)
    if np.abs(in_int8 - in_float).max() > 1e-3:  # the processor has such kernels
        judge(opvet, packed_product(1), x=x, y=in_int8, status=1)


def test_half_activations_pass_only_at_their_accuracy_level(opvet):
    y = run(packed_product(1), X.astype(np.float16).astype(np.float32))
    judge(opvet, packed_product(2), x=X, y=y, status=0)
    judge(opvet, packed_product(1), x=X, y=y, status=1)


def test_a_product_that_the_runtime_narrows_passes_with_a_note(opvet):
    import ml_dtypes

    model = model_of(
        """(float[24, 64] x) => (float[24, 40] y) {
            w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales)
            y = MatMul(x, w)
        }""",
        codes=(CODES[:, :64].T.astype(np.int8) - 8).astype(ml_dtypes.int4),
        scales=SCALES[:, :2].T,
    )
    report = judge(opvet, model, "--strict", x=X[:, :64], status=0)
    assert "qdq_matmulnbits_accuracy_level" in report["notes"][-1]
    judge(opvet, model, "--strict", x=X[:, :64], y=run(model, X[:, :64]), status=0)


def quantised_softmax(steps):
    return model_of(
        """(uint8[50, 4] x) => (uint8[50, 4] y) {
            logits = DequantizeLinear(x, step, zero)
            weights = Softmax(logits)
            y = QuantizeLinear(weights, scale, zero)
        }""",
        step=np.array(0.05, np.float32),
        scale=np.array(1 / steps, np.float32),
        zero=np.array(0, np.uint8),
    )


def test_the_fused_softmax_is_blamed_just_where_it_is_wrong(opvet):
    x = RNG.integers(0, 256, (50, 4), np.uint8)
    judge(opvet, quantised_softmax(256), "--strict", x=x, status=0)
    powers = np.exp(x * np.float64(np.float32(0.05)))
    weights, codes = powers / powers.sum(1, keepdims=True), run(quantised_softmax(255), x)
    if np.array_equal(codes, np.rint(weights * 255)):
        pytest.skip("this ONNX Runtime is right")
    assert np.array_equal(codes, np.rint(weights * 254))
    (result,) = judge(opvet, quantised_softmax(255), x=x, status=1)["results"]
    assert "runs them as QLinearSoftmax" in result["message"]


def test_a_sigmoid_that_loses_its_tail_is_a_limit(opvet):
    model, x = model_of("(float[24, 72] x) => (float[24, 72] y) { y = Sigmoid(x) }"), 5 * X
    y = np.tanh(x / 2) / 2 + np.float32(0.5)
    (result,) = judge(opvet, model, x=x, y=y, status=0)["results"]
    assert result["kind"] == "normwise"
    judge(opvet, model, x=x, status=0)
    judge(opvet, model, "--strict", x=x, y=y, status=1)
    judge(opvet, model, x=x, y=y * np.float32(1.0001), status=1)
    (opvet.folder / "contract.json").write_text(json.dumps({"onnx_Sigmoid": {"extra_abs": 1e-6}}))
    judge(opvet, model, "--strict", "--contract", "contract.json", x=x, y=y, status=0)


@pytest.mark.parametrize(("kernel", "status"), [(1, "skipped"), (2, "passed"), (3, "passed")])
def test_negative_padding_of_a_transposed_convolution_costs_only_its_stretch(opvet, kernel, status):
    model = model_of(
        """(float[1, 24, 72] x) => (float[1, 2, n] y) {
            wide = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2]>(x, w)
            y = Neg(wide)
        }""",
        w=RNG.standard_normal((24, 2, kernel), np.float32),
    )
    results = judge(opvet, model, x=X[None], status=0)["results"]
    assert [result["status"] for result in results] == [status, "passed"]
