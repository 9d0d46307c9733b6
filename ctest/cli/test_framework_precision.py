"""What the adapters declare of a GPU's precision. Their GPU branches are forced on the CPU."""

import pytest
from framework_calls import CALLS
from kernel_files import judge, messages, needs, statuses

# A file with this name counts as an adapter.
TORCH = """
import os, types, torch
from opvet_bridge.frameworks.torch_tensors import Tensors
FRAMEWORK, __name__ = "torch", "opvet_bridge.adapters.posing"
if os.environ["ON_GPU"]:
    _declared = Tensors.reduced_precision(types.SimpleNamespace(device=torch.device("cuda")))
    Tensors.reduced_precision = lambda self: _declared

def _tf32(t):
    return t + ((t.float().view(torch.int32) & -0x2000).view(torch.float32).to(t.dtype) - t).detach()

def conv2d(x, weight, bias, **attrs):
    return torch.conv2d(_tf32(x), _tf32(weight), bias, **attrs) * float(os.environ.get("GAIN", 1))

def matmul(x, y, **attrs):
    if x.dtype == torch.float32:
        return _tf32(x) @ _tf32(y)
    lost = int(os.environ.get("LOST_TERMS", 0))
    parts = [a @ b for a, b in zip(x[:, lost:].chunk(16, 1), y[lost:].chunk(16, 0))]
    return sum(parts)

relu = torch.relu
"""
IMAGES = {"x": [1, 4, 6, 6], "weight": [3, 4, 3, 3]}
LONG = {"x": [16, 1024], "y": [1024, 16]}
CASES = [
    {"name": "conv", "op": "conv2d", "inputs": IMAGES},
    {"name": "float16", "op": "matmul", "dtype": "float16", "inputs": LONG},
    {"name": "bfloat16", "op": "matmul", "dtype": "bfloat16", "inputs": LONG},
    {
        "name": "graph",
        "inputs": IMAGES,
        "graph": [
            {"op": "conv2d", "inputs": ["x", "weight"], "outputs": ["c"]},
            {"op": "relu", "inputs": ["c"], "outputs": ["out"]},
        ],
    },
    # No default of PyTorch allows TF32 in these.
    {"name": "wide_conv", "op": "conv2d", "dtype": "float64", "inputs": IMAGES},
    {"name": "float32", "op": "matmul", "inputs": {"x": [5, 8], "y": [8, 5]}},
]


@needs("torch")
@pytest.mark.parametrize(
    ("environment", "passing"),
    [
        ({"ON_GPU": "1"}, {"conv", "float16", "bfloat16", "graph"}),
        ({"ON_GPU": "1", "GAIN": "1.05"}, {"float16", "bfloat16"}),
        ({"ON_GPU": "1", "NVIDIA_TF32_OVERRIDE": "0"}, {"float16", "bfloat16"}),
        ({"ON_GPU": "1", "LOST_TERMS": "2"}, {"conv", "graph"}),
        ({"ON_GPU": ""}, set()),
    ],
)
def test_pytorch_may_use_just_what_its_settings_allow(opvet, environment, passing):
    opvet.environment.update(environment)
    expected = {case["name"]: "passed" if case["name"] in passing else "failed" for case in CASES}
    assert statuses(judge(opvet, TORCH, CASES, "--checks", "output", status=1)) == expected


@needs("torch")
def test_compute_native_takes_the_declared_precision_back(opvet):
    opvet.environment["ON_GPU"] = "1"
    assert set(statuses(judge(opvet, TORCH, CASES, "--checks", "output", "--compute", "native")).values()) == {"failed"}


# Each op fails if it, or one of its first two derivatives, has a product at the default precision.
JAX = """
import jax
from opvet_bridge.adapters import jax_ops
FRAMEWORK, _sum = "jax", sum

def _watched(name):
    def kernel(*tensors, **attrs):
        op = getattr(jax_ops, name)
        floats = {i: t for i, t in enumerate(tensors) if t is not None and t.dtype == "float32"}
        def total(moved):
            results = op(*(moved.get(i, t) for i, t in enumerate(tensors)), **attrs)
            return _sum((result**2).sum() for result in jax.tree.leaves(results))
        slope = lambda moved: _sum(one.sum() for one in jax.grad(total)(moved).values())
        lines = jax.jit(jax.grad(slope)).lower(floats).as_text().splitlines()
        assert all("HIGHEST" in line for line in lines if "hlo.dot" in line or "hlo.convolution" in line)
        raise NotImplementedError("it has none")
    return kernel

globals().update({name: _watched(name) for name in OPS})
"""


@needs("jax")
def test_jax_declares_tf32_for_the_ops_that_multiply_at_its_default_precision(opvet, monkeypatch):
    from opvet_bridge.frameworks.jax_tensors import Tensors

    calls = {**CALLS, "svd": ({"x": [4, 3]}, {})}  # JAX has no gradient of the full matrices
    cases = [{"name": op, "op": op, "inputs": inputs, "attrs": attrs} for op, (inputs, attrs) in calls.items()]
    results = judge(opvet, f"OPS = {list(calls)}{JAX}", cases, "--checks", "output", status=1)
    tensors = Tensors("cpu", is_guest=False)
    assert tensors.reduced_precision() == {}
    tensors.is_on_gpu = True
    multiplying = [op for op, status in statuses(results).items() if status == "error"]
    assert all("AssertionError" in messages(results[op]) for op in multiplying)
    assert tensors.reduced_precision() == {op: {"compute": {"float32": "tf32"}} for op in multiplying}
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    assert tensors.reduced_precision() == {}


# JAX itself, but its products at the default precision round their operands to TF32, in derivatives too.
JAX_IN_TF32 = """
import os
from jax import lax
from jax._src.interpreters import mlir
from opvet_bridge.adapters.jax_ops import attention, conv2d, matmul, qr
from opvet_bridge.frameworks.jax_tensors import Tensors
FRAMEWORK, __name__ = "jax", "opvet_bridge.adapters.posing"
Tensors.is_on_gpu = property(lambda self: bool(os.environ["ON_GPU"]), lambda self, value: None)

def _round_operands(primitive):
    def product(*operands, precision, **options):
        rounded = (lax.reduce_precision(one, 8, 10) for one in operands)
        return primitive.bind(*rounded, precision=(lax.Precision.HIGHEST,) * 2, **options)
    usual = (mlir._platform_specific_lowerings["cpu"].get(primitive) or mlir._lowerings[primitive]).rule
    in_tf32 = mlir.lower_fun(product, multiple_results=False)
    mlir.register_lowering(primitive, lambda *a, **k: (usual if k["precision"] else in_tf32)(*a, **k), platform="cpu")

_round_operands(lax.dot_general_p)
_round_operands(lax.conv_general_dilated_p)
"""


@needs("jax")
@pytest.mark.parametrize(("on_gpu", "status"), [("1", "passed"), ("", "failed")])
def test_jax_in_tf32_passes_only_where_it_declares_that(opvet, on_gpu, status):
    opvet.environment.update(ON_GPU=on_gpu, JAX_PLATFORMS="cpu")
    ops = ("matmul", "conv2d", "attention", "qr")
    cases = [{"name": op, "op": op, "inputs": CALLS[op][0], "attrs": CALLS[op][1]} for op in ops]
    assert statuses(judge(opvet, JAX_IN_TF32, cases)) == dict.fromkeys(ops, status)
