"""Complex arguments, results and gradients."""

import math

import numpy as np
import opvet as package
import pytest
from checking import failure_of, is_traced, passes
from kernel_files import judge

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def draw(*shape, dtype=torch.complex64):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def off_in_one_entry(function):
    def spoilt(*arguments):
        result = function(*arguments)
        return result + (torch.arange(result.numel()) == 1).view(result.shape) * (1e-3 * result.detach().abs().max())

    return spoilt


EXPRESSIONS = {
    "arithmetic": lambda z, w: (z * w.conj() - 2j) / (w + 3) + z.real * w + z**3,
    "functions": lambda z, w: z.exp() + w.log() + z.sqrt() * w.tanh() + (z / 4).asin() + z.sigmoid() + w**z,
    "polar": lambda z, w: torch.polar(z.abs(), w.angle()) + z.sgn(),
    "products": lambda z, w: z @ w.mH + torch.vdot(z[0], w[1]) + z.prod(1) + z.cumprod(0)[:, :4],
    "moves": lambda z, w: torch.cat([z.flip(0), w.triu()]).masked_fill(torch.eye(8, 6) > 0, 1 + 2j)[[0, 5]].cumsum(1),
    "statistics": lambda z, w: z.var(0) + w.norm(dim=0) + z.mean(0).imag,
    "systems": lambda z, w: torch.linalg.solve(z[:, :4] + 4 * torch.eye(4), w) + torch.linalg.pinv(z).mT,
    "triangles": lambda z, w: torch.linalg.solve_triangular(z[:, :4] + 3, w, upper=True) * torch.linalg.svdvals(w)[0],
    "transforms": lambda z, w: torch.fft.ifft2(torch.fft.fftn(z, norm="ortho") * w),
    "real transforms": lambda z, w: torch.fft.irfft2(z, s=(4, 9)) + torch.fft.irfft(torch.fft.rfft(w.real, 10))[:, :9],
    "hermitian transforms": lambda z, w: torch.fft.ihfft(torch.fft.hfft(z)) * w,
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_is_traced_with_its_gradient_and_one_wrong_entry_fails(name):
    function, arguments = EXPRESSIONS[name], (draw(4, 6), draw(4, 6))
    assert is_traced(passes(function, function, arguments))
    failure_of(off_in_one_entry(function), function, arguments, checks=["output"])


def test_complex128_is_held_to_its_own_precision():
    def narrow(z):
        return torch.fft.fft(z.to(torch.complex64)).to(z.dtype)

    arguments = (draw(3, 35, dtype=torch.complex128),)
    assert is_traced(passes(torch.fft.fft, torch.fft.fft, arguments, checks=["output", "grad", "hessian"]))
    failure_of(narrow, torch.fft.fft, arguments)


def by_matrix(z):
    steps = torch.arange(z.shape[-1])
    turns = (torch.outer(steps, steps) % len(steps)).double() / len(steps)
    return z @ torch.exp(-2j * math.pi * turns).to(z.dtype)


@pytest.mark.parametrize("length", [1, 2, 97, 360, 1024])
def test_the_error_of_a_transform_is_at_the_scale_of_all_its_entries(length):
    tone = torch.exp(2j * math.pi * 5 * torch.arange(length) / length)
    signals = torch.stack([tone, draw(length).detach() + 1000, draw(length).detach()])
    passes(lambda z: torch.fft.fft(z), lambda z: torch.fft.fft(z), (signals,), strict=True)
    passes(by_matrix, lambda z: torch.fft.fft(z), (signals[2:],), strict=True)
    failure_of(lambda z: torch.fft.fft(z) * (1 + 1e-4j), lambda z: torch.fft.fft(z), (signals[2:],))


class ForgetsConjugate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z, w):
        ctx.w = w
        return z * w

    @staticmethod
    def backward(ctx, incoming):
        return incoming * ctx.w, None


def test_a_backward_without_the_conjugate_fails():
    failure = failure_of(ForgetsConjugate.apply, lambda z, w: z * w, (draw(5), draw(5).detach()))
    assert "grad" in failure.report.text
    assert failure.report.findings[0].args[0].dtype == torch.complex64


def test_a_conjugate_view_reaches_the_kernel_as_one():
    def reads_memory(z):
        return 2 * (z.conj() if z.is_conj() else z)

    z = draw(3, 4).detach().T
    passes(reads_memory, lambda z: 2 * z, (z,))
    failure_of(reads_memory, lambda z: 2 * z, (z.conj(),))
    passes(lambda z: z + z if z.stride() == (1, 4) else z, lambda z: 2 * z, (z.conj(),))


def test_an_update_in_place_is_judged():
    z, w = draw(6).detach(), draw(6).detach()
    assert is_traced(passes(lambda z, w: z.copy_(w * z), lambda z, w: z.mul_(w), (z, w)))
    failure_of(lambda z, w: z.mul_(w.conj()), lambda z, w: z.mul_(w), (z, w))


def test_pairs_of_reals_are_no_complex_result():
    failure_of(lambda x: torch.view_as_real(torch.fft.rfft(x)), lambda x: torch.fft.rfft(x), (torch.randn(8),))


def test_variants_keep_the_parts_together_and_find_an_odd_length():
    def smooth(x, taps):
        return torch.fft.irfft(torch.fft.rfft(x) * taps[:, None], x.shape[-1])

    def pads_odd_rows(x, taps):
        length = x.shape[-1] + x.shape[-1] % 2
        return torch.fft.irfft(torch.fft.rfft(x) * taps[:, None], length)[:, : x.shape[-1]]

    arguments = torch.randn(3, 16), draw(3).detach()
    passes(smooth, smooth, arguments, cases=20)
    assert failure_of(pads_odd_rows, smooth, arguments, cases=20).report.findings[0].args[1].is_complex()


def test_a_module_has_its_complex_parameters_drawn():
    class Spectral(torch.nn.Module):
        def __init__(self, conjugates=False):
            super().__init__()
            self.weight, self.conjugates = torch.nn.Parameter(torch.ones(5, dtype=torch.complex64)), conjugates

        def forward(self, x):
            return torch.fft.irfft(torch.fft.rfft(x) * (self.weight.conj() if self.conjugates else self.weight))

    arguments = (torch.randn(3, 8),)
    assert is_traced(passes(Spectral(), Spectral(), arguments, check=package.check_module))
    failure_of(Spectral(conjugates=True), Spectral(), arguments, check=package.check_module, checks=["output"])


def test_numpy_arrays():
    z = draw(4, 6).detach().numpy()
    passes(lambda z: np.fft.fft(z).astype(z.dtype), lambda z: np.fft.fft(z).astype(z.dtype), (z.T,))
    passes(lambda z: (z * z).sum(), lambda z: np.square(z).sum(), (z,))
    failure_of(lambda z: z * z.conj(), lambda z: z * z, (z,))


def test_jax_has_its_own_convention_for_gradients():
    jax = pytest.importorskip("jax")

    def squared(backward):
        function = jax.custom_vjp(lambda z: z * z)
        function.defvjp(lambda z: (z * z, z), lambda z, incoming: (backward(z, incoming),))
        return function

    arguments = (jax.numpy.asarray(draw(4, 6).detach().numpy()),)
    passes(squared(lambda z, incoming: 2 * z * incoming), lambda z: z * z, arguments)
    failure_of(squared(lambda z, incoming: 2 * z.conj() * incoming), lambda z: z * z, arguments)


def test_vectors_whose_phase_is_free_get_no_cotangent():
    def decomposed(z, factor=1):
        u, s, vh = torch.linalg.svd(z, full_matrices=False)
        return u, s * factor + s.detach() * (1 - factor), vh

    arguments = (draw(4, 3),)
    passes(decomposed, lambda z: decomposed(z), arguments)
    failure_of(lambda z: decomposed(z, factor=2), lambda z: decomposed(z), arguments)


FILTER = {"name": "filter", "op": "filtered", "outputs": ["out"], "attrs": {"gain": 2}}
IN_TORCH = """
import torch
FRAMEWORK = "torch"
def filtered(x, taps, *, gain): return torch.fft.fft(x) * taps * gain
"""
IN_NUMPY = """
import numpy as np
def filtered(x, taps, *, gain): return (np.fft.fft(x) * taps * gain).astype(x.dtype)
def filtered_grad(x, taps, out, d_out, *, gain):
    d_x = np.fft.ifft(d_out * {} * gain, norm="forward")
    return d_x.astype(x.dtype), (d_out * np.fft.fft(x).conj() * gain).sum(0).astype(x.dtype)
"""


def test_a_kernel_file_gets_the_complex_inputs_of_a_spec(opvet):
    inputs = {"x": [3, 2], "taps": {"values": [[1, 2], [0, -1]]}}
    cases = [{**FILTER, "inputs": inputs, "sweep": {"dtype": ["complex64", "complex128"]}}]
    baseline = ("--baseline", opvet.write("eager.py", IN_TORCH))
    results = judge(opvet, IN_NUMPY.format("taps.conj()"), cases, *baseline, status=0)
    assert {(check["check"], "traced" in check["source"]) for one in results.values() for check in one["checks"]} == {
        ("output", True),
        ("grad", True),
    }
    judge(opvet, IN_NUMPY.format("taps"), cases, *baseline, "--repro", "found", status=1)
    opvet("run", "found", "--device", "kernels.py", status=1)
    opvet("run", "found", "--device", "eager.py", status=0)


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ({"name": "e", "op": "exp", "dtype": "complex64", "inputs": {"x": [3]}}, "only an op of your own"),
        ({**FILTER, "inputs": {"x": {"dtype": "complex64", "values": [1, 2, 3]}}}, "[real, imaginary]"),
    ],
)
def test_a_spec_says_where_complex_inputs_cannot_stand(opvet, case, complaint):
    assert complaint in opvet("list", opvet.spec(case), status=2).stderr
