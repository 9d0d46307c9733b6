"""`opvet.check` on each kind of PyTorch and JAX callable."""

import linecache
import os

import opvet as package
import pytest
from checking import checks_in, error_of, failure_of, passes, python
from conftest import SOURCE

os.environ["TRITON_INTERPRET"] = "1"
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language
square = pytest.importorskip("triton_squares").square

torch.manual_seed(0)
X = torch.randn(4, 24, requires_grad=True)


def test_a_triton_kernel_passes_and_one_that_stops_at_a_block_fails():
    package.check(square, torch.square, (X.detach(),), cases=12)
    failure = failure_of(lambda x: square(x, 64), torch.square, (X.detach(),), cases=12)
    (x,) = failure.report.findings[0].args
    assert (type(x), x.shape[-1]) == (torch.Tensor, 65)


def test_a_kernel_of_a_notebook_has_its_source_in_no_file():
    cell = "@triton.jit\ndef double(x, out):\n    tl.store(out, 2 * tl.load(x))\n    return out\n"
    linecache.cache["<cell 1>"] = (len(cell), None, cell.splitlines(keepends=True), "<cell 1>")
    names = {"triton": triton, "tl": tl, "__name__": "__main__"}
    exec(compile(cell, "<cell 1>", "exec"), names)  # noqa: S102

    def kernel(x, launch=names["double"]):
        out = torch.empty_like(x)
        launch[(1,)](x, out)
        return out

    package.check(kernel, lambda x: x + x, (torch.tensor([0.3]),), cases=0)


def test_a_gradient_that_is_required_must_exist():
    assert 'contract={"order": 0}' in str(failure_of(square, torch.square, (X,)))
    package.check(square, torch.square, (X,), cases=0, contract={"order": 0})
    with torch.no_grad():
        package.check(square, torch.square, (X,), cases=0)


def cube_with(backward_factor, forward_factor=3):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            context.save_for_forward(x)
            return x**3

        @staticmethod
        def backward(context, d_out):
            return backward_factor * context.saved_tensors[0] ** 2 * d_out

        @staticmethod
        def jvp(context, d_x):
            return forward_factor * context.saved_tensors[0] ** 2 * d_x

    return Cube.apply


def test_an_autograd_function_is_judged_in_both_modes():
    report = package.check(cube_with(3), lambda x: x**3, (X,), cases=0, checks=["output", "grad", "jvp", "hessian"])
    assert checks_in(report) == {
        ("output", "out"),
        ("grad", "x"),
        ("jvp", "out/x"),
        ("hessian", "x/x"),
        ("hessian", "x/d_out"),
    }
    assert "grad x" in str(failure_of(cube_with(3.001), lambda x: x**3, (X,)))
    assert "jvp out/x" in str(failure_of(cube_with(3, 3.001), lambda x: x**3, (X,), checks=["jvp"]))


@pytest.mark.parametrize("slip", [0, 1e-3])
def test_a_custom_op_goes_with_its_backward(slip):
    @torch.library.custom_op("opvet_tests::sine", mutates_args=())
    def sine(x: torch.Tensor) -> torch.Tensor:
        return x.sin()

    sine.register_autograd(
        lambda context, d_out: d_out * (context.saved_tensors[0].cos() + slip),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    for kernel in (sine, torch.ops.opvet_tests.sine.default, lambda x: torch.ops.opvet_tests.sine(x)):
        if slip:
            assert "grad" in str(failure_of(kernel, torch.sin, (X,)))
        else:
            package.check(kernel, torch.sin, (X,), cases=0)


def test_a_compiled_function_stays_compiled():
    def backend(graph, _):
        return lambda *inputs: [result + 1 for result in graph(*inputs)]

    package.check(torch.compile(lambda x: x.sin() * 2, backend="eager"), lambda x: 2 * x.sin(), (X,), cases=2)
    failure_of(torch.compile(lambda x: x.sin() * 2, backend=backend), lambda x: 2 * x.sin(), (X,))


def test_tensors_keep_their_dtypes_and_strides():
    x = torch.randn(6, 5, 8).bfloat16().permute(2, 0, 1)[1:, :, ::2]
    index = torch.tensor([2, 0, 2], dtype=torch.int32)

    seen = (x.stride(), x.storage_offset())

    def kernel(y, index):
        assert (y.dtype, index.dtype) == (torch.bfloat16, torch.int32)
        return y[index] * ((y.stride(), y.storage_offset()) != seen)

    failure = failure_of(kernel, lambda x, index: x[index], (x, index), cases=5)
    assert [result["status"] for result in failure.report.results] == ["failed"] + ["passed"] * 5


def test_jax_arrays_get_the_gradient_check():
    jax = pytest.importorskip("jax")
    x = jax.numpy.linspace(-1, 2, 7)
    package.check(jax.jit(lambda x: x * x), jax.numpy.square, (x,), cases=0)
    assert "grad x" in str(failure_of(lambda x: x * jax.lax.stop_gradient(x), jax.numpy.square, (x,)))


def test_the_forward_rule_of_a_custom_vjp_is_judged_and_jax_keeps_its_settings():
    jax = pytest.importorskip("jax")

    def sine_with(factor):
        sine = jax.custom_vjp(lambda x: jax.numpy.sin(x))
        sine.defvjp(lambda x: (factor * jax.numpy.sin(x), x), lambda x, d: (d * jax.numpy.cos(x),))
        return sine, jax.numpy.sin, (jax.numpy.linspace(-1, 2, 7),)

    passes(*sine_with(1))
    assert "in the call whose gradient is taken" in str(failure_of(*sine_with(1.01)))
    assert not jax.config.jax_enable_x64 and jax.config.jax_default_device is None
    assert "JAX's threads" in error_of(*sine_with(1), isolate=True)


def test_the_gpu_route_on_a_mock(tmp_path):
    tests = SOURCE / "ctest/cli/test_gpu_check.py"
    done = python(tmp_path, "-m", "pytest", "-q", "-p", "mock_gpu", "-p", "no:cacheprovider", "-k", "not triton", tests)
    assert done.returncode == 0 and "skipped" not in done.stdout.splitlines()[-1], done.stdout + done.stderr
