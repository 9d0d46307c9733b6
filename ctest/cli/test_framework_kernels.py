"""Kernel files that take a framework's tensors, and whose derivatives come from its autograd."""

from pathlib import Path

import pytest
from kernel_files import checks_of, judge, messages, needs, statuses

# Each file defines exp with a backward of its own, which is wrong for 5 entries, and its own backward for 6.
TORCH = """
    import torch
    FRAMEWORK = "torch"

    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.exp()

        @staticmethod
        def backward(context, d_out):
            (x,) = context.saved_tensors
            return d_out * (x.detach() if len(x) == 6 else x).exp() * (1.01 if len(x) == 5 else 1)

    exp = Exp.apply
    sum = lambda x, *, axes, keepdims: x.sum()
    tanh = lambda x: x.tanh().detach()
    neg = lambda x: x.neg_() if x.stride() == (1, 3) else -x
    cast = lambda x, *, to: x.float()
    abs = torch.abs
    abs_grad = lambda x, out, d_out: d_out
"""
JAX = """
    import jax
    import jax.numpy as jnp
    FRAMEWORK = "jax"

    exp = jax.custom_vjp(lambda x: jnp.exp(x))

    def backward(x, d_out):
        return (d_out * jnp.exp(jax.lax.stop_gradient(x) if len(x) == 6 else x) * (1.01 if len(x) == 5 else 1),)

    exp.defvjp(lambda x: (jnp.exp(x), x), backward)
    sum = lambda x, *, axes, keepdims: x.sum()
    tanh = lambda x: np.tanh(np.asarray(x))
    cast = lambda x, *, to: x.astype("float32")
    abs = jnp.abs
    abs_grad = lambda x, out, d_out: d_out
"""
PADDLE = """
    import paddle
    FRAMEWORK = "paddle"

    class Exp(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x.exp()

        @staticmethod
        def backward(context, d_out):
            (x,) = context.saved_tensor()
            return d_out * (x.detach() if len(x) == 6 else x).exp() * (1.01 if len(x) == 5 else 1)

    exp = lambda x: Exp.apply(x)
    sum = lambda x, *, axes, keepdims: x.sum()
    tanh = lambda x: x.tanh().detach()
    neg = lambda x: x.fill_(0) if x.strides == [1, 3] else -x
    cast = lambda x, *, to: x.astype("float32")
    abs = paddle.abs
    abs_grad = lambda x, out, d_out: d_out
"""
FILES = {"torch": TORCH, "jax": JAX, "paddle": PADDLE}


def exponentials(name, size):
    graph = [{"op": "exp", "inputs": ["x"], "outputs": ["e"]}, {"op": "sum", "inputs": ["e"], "outputs": ["f"]}]
    checks = {"output": {}, "grad": {}, "hessian": {}}
    return {"name": name, "dtype": "float64", "inputs": {"x": [size]}, "graph": graph, "checks": checks}


def failing(result):
    return {check["check"] for check in checks_of(result, "failed")}


@pytest.mark.parametrize("framework", [pytest.param(name, marks=needs(name)) for name in FILES])
def test_the_backward_that_the_user_wrote_is_what_gets_tested(opvet, framework):
    cases = [
        exponentials("right", 4),
        exponentials("wrong_gradient", 5),
        exponentials("wrong_hessian", 6),
        {"name": "detached", "op": "tanh", "inputs": {"x": [4]}},
        {"name": "explicit", "op": "abs", "inputs": {"x": {"values": [-1, 1]}}},
        {"name": "bfloat16", "op": "cast", "dtype": "bfloat16", "inputs": {"x": [4]}, "attrs": {"to": "float32"}},
        {"name": "in_place", "op": "neg", "inputs": {"x": {"shape": [3, 4], "layout": "transposed"}}},
    ]
    results = judge(opvet, FILES[framework], cases, status=1)
    assert {check["check"] for check in checks_of(results["right"], "passed")} >= {"output", "grad", "hessian"}
    assert "grad" in failing(results["wrong_gradient"]) and "output" not in failing(results["wrong_gradient"])
    assert failing(results["wrong_hessian"]) == {"hessian"}
    assert [check["check"] for check in checks_of(results["detached"], "skipped")] == ["grad"]
    assert failing(results["explicit"]) == {"grad"}
    assert [statuses(results)[name] for name in ("right", "detached", "bfloat16")] == ["passed"] * 3
    if framework != "jax":  # which has neither layouts nor writes
        assert "neg changed its input x" in messages(results["in_place"])


@needs("torch")
def test_the_results_of_the_call_whose_gradient_is_taken_are_judged(opvet):
    source = 'FRAMEWORK = "torch"\ndef exp(x): return x.exp() + (x.requires_grad and len(x) == 5)'
    results = judge(opvet, source, [{"name": str(n), "op": "exp", "inputs": {"x": [n]}} for n in (4, 5)], status=1)
    assert statuses(results) == {"4": "passed", "5": "failed"} and failing(results["5"]) == {"output"}
    assert "in the call whose gradient is taken" in messages(results["5"])


@pytest.mark.parametrize("ending", ["pass", "os.abort()"])
def test_a_worker_leaves_no_registration_of_openmp_in_shared_memory(opvet, ending):
    source = f"""
        import os, pathlib
        registration = f"/dev/shm/__KMP_REGISTERED_LIB_{{os.getpid()}}_{{os.getuid()}}"
        def neg(x):
            pathlib.Path(registration).touch()
            pathlib.Path({str(opvet.folder / "name")!r}).write_text(registration)
            {ending}
            return -x
    """
    judge(opvet, source, [{"name": "c", "op": "neg", "inputs": {"x": [2]}}])
    assert not Path((opvet.folder / "name").read_text()).exists()


@needs("torch")
def test_a_file_that_forgets_its_framework_is_told(opvet):
    cases = [{"name": "exp", "op": "exp", "inputs": {"x": [4]}}]
    result = judge(opvet, "import torch\nexp = torch.exp", cases, status=1)["exp"]
    assert 'add FRAMEWORK = "torch"' in messages(result)


@needs("jax")
def test_jax_goes_on_after_its_compiled_code_is_cleared(opvet):
    source = """
        from opvet_bridge.adapters.jax_ops import exp, sum
        from opvet_bridge.frameworks import jax_tensors
        FRAMEWORK = "jax"
        jax_tensors.GRAPHS_BETWEEN_CLEARINGS = 0
        __name__ = "opvet_bridge.adapters.posing"  # only an adapter's graphs are compiled
    """
    assert statuses(judge(opvet, source, [exponentials("cleared", 2)], status=0)) == {"cleared": "passed"}


@needs("jax")
def test_jax_takes_no_share_of_a_gpu_even_for_an_array_that_a_file_makes_on_import(opvet):
    source = """
    import os
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    from jax.numpy import negative as neg
    FRAMEWORK = "jax"
    """
    judge(opvet, source, [{"name": "c", "op": "neg", "inputs": {"x": [2]}}], "--strict", status=0)
