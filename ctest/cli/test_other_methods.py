"""Right float32 kernels whose method is not the oracle's must not fail, and the same kernels 5% off must."""

import pytest
from kernel_files import judge

PRELUDE = """
DTYPES = ["float32"]

def flush(x):
    return np.where(abs(x) < np.finfo(np.float32).tiny, np.float32(0), x)

def eliminate(a):
    a, sign = a.copy(), 1
    for k in range(len(a)):
        best = k + abs(a[k:, k]).argmax()
        a[[k, best]], sign = a[[best, k]], sign if best == k else -sign
        a[k + 1 :] = flush(a[k + 1 :] - flush(np.outer(a[k + 1 :, k] / a[k, k], a[k])))
    return a, sign

def substitute(upper, b):
    x = b.copy()
    for k in reversed(range(len(x))):
        x[k] = flush(flush(x[k] - upper[k, k + 1 :] @ x[k + 1 :]) / upper[k, k])
    return x
"""
KERNELS = """
def layer_norm(x, weight, bias, *, eps):
    centred = flush(x - x.mean(-1, keepdims=True))
    return SCALE * centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + np.float32(eps))

def layer_norm_grad(x, weight, bias, out, d_out, *, eps):
    return np.zeros_like(x), (d_out * out).sum(0, np.float64).astype(x.dtype), None

def softmax(x, *, axis):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

def softmax_grad(x, out, d_out, *, axis):
    return SCALE * flush(flush(out * d_out) - flush(out * (out * d_out).sum(-1, keepdims=True)))

def silu(x):
    return x / (1 + np.exp(-x))

def silu_grad(x, out, d_out):
    gate = 1 / (1 + np.exp(-x))
    return SCALE * flush(d_out * gate) * (1 + x * (1 - gate))

def attention(q, k, v, mask, *, causal, scale):
    powers = np.exp(q @ k.T - (q @ k.T).max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v

def attention_grad(q, k, v, mask, out, d_out, *, causal, scale):
    weights = np.exp(q @ k.T - np.logaddexp.reduce(q @ k.T, -1, keepdims=True))
    return np.zeros_like(q), np.zeros_like(k), SCALE * weights.T @ d_out, None

def solve(a, b):
    both, _ = eliminate(np.hstack([a, b]))
    return SCALE * substitute(both[:, : len(a)], both[:, len(a) :])

def det(x):
    factor, sign = eliminate(x.T)
    return np.asarray(SCALE * sign * factor.diagonal().prod())

def triangular_solve(a, b, *, upper):
    return substitute(a, b)

def triangular_solve_grad(a, b, out, d_out, *, upper):
    def transposed(right):
        return substitute(a.T[::-1, ::-1], right[::-1])[::-1]
    return -SCALE * np.triu(transposed((d_out[:, None] * out).cumsum(-1)[..., -1])), transposed(d_out)
"""
CASES = {
    "a flushed deviation": {
        "op": "layer_norm",
        "inputs": {"x": {"values": [[1, 2, 4], [2e-38, 3e-38, 6e-38]]}},
        "checks": {"output": {}},
    },
    "equal rows, whose errors add up": {
        "op": "layer_norm",
        "inputs": {"x": {"values": [[9000.1, 9001.3, 9003.2]] * 20000}, "weight": {"values": [1, 1, 1]}},
        "checks": {"grad": {"wrt": ["weight"], "cotangent": {"constant": 1}}},
    },
    "flushed terms": {
        "op": "softmax",
        "inputs": {"x": {"values": [[0, 1]] + [[0, -87.2]] * 40}},
        "checks": {"grad": {"cotangent": {"uniform": [-0.85, 0.85]}}},
    },
    "a flushed factor": {
        "op": "silu",
        "inputs": {"x": {"values": [1, -82]}},
        "checks": {"grad": {"cotangent": {"constant": 0.004}}},
    },
    "weights from a stored logsumexp": {
        "op": "attention",
        "inputs": {"q": {"values": [[3000]]}, "k": {"values": [[1], [0.997]]}, "v": [2, 1]},
        "checks": {"grad": {"wrt": ["v"]}},
    },
    "a flushed substitution": {
        "op": "solve",
        "inputs": {"a": {"values": [[0.02, 0.01], [0.01, 0.03]]}, "b": {"values": [[1, 4e-38], [2, 3e-38]]}},
        "checks": {"output": {}},
    },
    "the transpose's pivots": {
        "op": "det",
        "inputs": {"x": {"values": [[2, 1.1, 1.3], [3001, 0.7, 0.2], [2003, 0.3, 0.9]]}},
    },
    "the product before the solve": {
        "op": "triangular_solve",
        "attrs": {"upper": True},
        "inputs": {"a": {"values": [[1, 1], [0, 1]]}, "b": {"shape": [2, 4000], "uniform": [1, 2]}},
        "checks": {"grad": {"wrt": ["a"], "cotangent": {"uniform": [0.99, 1.01]}}},
    },
}


@pytest.mark.parametrize(("scale", "status"), [(1, "passed"), (1.05, "failed")])
def test_another_method_passes_until_it_is_wrong(opvet, scale, status):
    cases = [{"name": name, "dtype": "float32", **case} for name, case in CASES.items()]
    results = judge(opvet, f"SCALE = np.float32({scale}){PRELUDE}{KERNELS}", cases)
    assert {name: result["status"] for name, result in results.items()} == dict.fromkeys(CASES, status)


def test_three_equal_singular_values_may_take_their_cotangents_in_any_order(opvet):
    x = [[0, 0, 0, -1, 0], [0, 0, -1, 0, -1], [-1, 0, 0, 0, -1], [0, 1, 0, 0, 0], [0, 0, 0, 0, 0]]
    case = {"op": "svd", "inputs": {"x": {"values": x}}, "checks": {"grad": {"outputs": ["s"]}}}
    report = opvet.report(
        "run", opvet.spec(*({"name": f"c{i}", **case} for i in range(100))), "--device", "cpu", status=0
    )
    assert "failed" not in {result["status"] for result in report["results"]}
