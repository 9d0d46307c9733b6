"""`opvet onnx` excuses lost tails and int8 activations, and no other errors of their size."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((24, 64), np.float32)
SQUARES = X**4 / np.float32(2)
SIGMOID = (1 / (1 + np.exp(-5 * X.astype(np.float64)))).astype(np.float32)


def judge(opvet, nodes, status, weights=None, **tensors):
    header = '<ir_version: 10, opset_import: ["": 21]> model (float[24, 64] x) => (float[24, n] y)'
    model = onnx.parser.parse_model(f"{header} <float small = {{1e-6}}> {{ {nodes} }}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(one, name) for name, one in (weights or {}).items())
    onnx.save(model, opvet.folder / "model.onnx")
    np.savez(opvet.folder / "dump.npz", **tensors)
    return opvet.report("onnx", "model.onnx", "--values", "dump.npz", status=status)


@pytest.mark.parametrize(
    ("nodes", "x", "right", "wrong"),
    [
        ("y = Add(x, small)", SQUARES, SQUARES + np.float32(1e-6), SQUARES),
        ("y = Clip(x, small)", SQUARES, SQUARES.clip(1e-6), SQUARES),
        ("y = Relu(x)", X, X.clip(0), np.maximum(X, X * np.float32(1e-7))),
        ("y = Sigmoid(x)", 5 * X, np.tanh(5 * X / 2) / 2 + np.float32(0.5), SIGMOID.clip(1.5e-6)),
    ],
    ids=["epsilon", "bound", "leak", "floor"],
)
def test_a_small_error_beside_large_entries_fails(opvet, nodes, x, right, wrong):
    judge(opvet, nodes, 0, x=x, y=right)
    judge(opvet, nodes, 1, x=x, y=wrong)


def test_a_lost_tail_reaches_the_end_of_its_stretch(opvet):
    y = 5 * X * (np.tanh(5 * X / 2) / 2 + np.float32(0.5))
    (result,) = judge(opvet, "gate = Sigmoid(x) y = Mul(x, gate)", 0, x=5 * X, y=y)["results"]
    assert result["kind"] == "normwise"


@pytest.mark.parametrize("block_size", [0, 64])
def test_a_dump_may_round_the_activations_to_int8_and_no_more(opvet, block_size):
    nodes = f"w = DequantizeLinear<axis = 0, block_size = {block_size}>(codes, scale) y = MatMul(x, w)"
    scale = np.full((1, 40) if block_size else (), 0.1, np.float32)
    weights = {"codes": RNG.integers(-8, 8, (64, 40), np.int8), "scale": scale}

    def product(rounding):
        blocks = X.reshape(24, -1, block_size or 32)
        steps = np.abs(blocks).max(-1, keepdims=True) / 127
        return (rounding(blocks / steps) * steps).reshape(X.shape) @ (weights["codes"] * scale)

    assert "narrows the activations" in judge(opvet, nodes, 0, weights, x=X, y=product(np.rint))["notes"][-1]
    assert "narrows" not in str(judge(opvet, nodes, 0, weights, x=X, y=product(np.positive)).get("notes"))
    judge(opvet, nodes, 1, weights, x=X, y=product(np.trunc))
    judge(opvet, nodes, 1, weights, x=X, y=product(np.rint) * np.float32(1.0001))
    judge(opvet, nodes, 1, weights, x=X, y=product(np.positive) * np.float32(1.001))
