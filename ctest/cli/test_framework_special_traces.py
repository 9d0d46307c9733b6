"""References with special functions. Each library passes against the other's trace, and fails when it is 0.1% off."""

import math

import pytest
import scipy.special
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
special = torch.special

# With the zeros of the gamma and Bessel functions, and points beside poles.
POSITIVE = torch.cat([torch.logspace(-3, 1.5, 300), torch.tensor([1, 1.4616321, 2, 0.893577, 2.4048256, 3.831706])])
REAL = torch.cat([POSITIVE, -POSITIVE * 0.999])
SHARES = torch.linspace(0.0001, 0.9999, 300)
DEGREES = torch.arange(-1.0, 25)[:, None]

SMOOTH = {
    "lgamma": (torch.lgamma, REAL),
    "digamma": (torch.digamma, REAL),
    "polygamma": (lambda x: torch.polygamma(2, x), REAL),
    "mvlgamma": (lambda x: torch.mvlgamma(x + 1, 3), POSITIVE),
    "zeta": (lambda x: special.zeta(2.5, x), POSITIVE),
    "igamma": (lambda x: torch.igamma(torch.full_like(x, 4), x) - torch.igammac(torch.full_like(x, 0.7), x), POSITIVE),
    "erfinv": (lambda x: torch.erfinv(2 * x - 1), SHARES),
    "ndtri": (special.ndtri, SHARES),
    "erfcx": (special.erfcx, REAL.clamp(min=-8)),
    "log_ndtr": (special.log_ndtr, REAL),
    **{name: (getattr(special, name), REAL) for name in ("i0", "i1", "i0e", "i1e")},
}
# PyTorch has no gradients of these.
PLAIN = {
    "airy_ai": (special.airy_ai, REAL[REAL > -2]),  # further left, PyTorch has only five digits
    **{name: (getattr(special, name), REAL) for name in ("bessel_j0", "bessel_j1", "spherical_bessel_j0")},
    **{
        name: (getattr(special, name), POSITIVE)
        for name in ("bessel_y0", "bessel_y1", "modified_bessel_k0", "scaled_modified_bessel_k1")
    },
    **{
        name: (lambda x, name=name: getattr(special, name)(x, DEGREES), torch.linspace(-1.1, 1.1, 100))
        for name in dir(special)
        if "polynomial" in name
    },
}


@pytest.mark.parametrize("name", [*SMOOTH, *PLAIN])
def test_pytorch_passes_and_a_small_error_fails(name):
    function, x = {**SMOOTH, **PLAIN}[name]
    arguments = (x.clone().requires_grad_(name in SMOOTH),)
    assert is_traced(passes(function, function, arguments))
    failure_of(lambda x: 1.001 * function(x), function, arguments, checks=["output"])
    if name in SMOOTH:
        failure_of(lambda x: function(x.detach() + 1.001 * (x - x.detach())), function, arguments)


@pytest.mark.parametrize(
    ("reference", "other", "x"),
    [
        (torch.lgamma, scipy.special.gammaln, REAL),
        (special.bessel_j1, scipy.special.j1, REAL),
        (special.log_ndtr, scipy.special.log_ndtr, REAL),
        (lambda x: special.legendre_polynomial_p(x, 9), lambda x: scipy.special.eval_legendre(9, x), SHARES),
    ],
)
def test_scipy_passes(reference, other, x):
    assert is_traced(passes(lambda x: torch.tensor(other(x.numpy())).float(), reference, (x,)))


def test_any_answer_passes_at_a_pole_of_digamma():
    x = torch.tensor([0.0, -3, 1, 2.5, 7])
    assert is_traced(passes(lambda x: torch.digamma(x).nan_to_num(math.inf, 0, 0), torch.digamma, (x,)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_nextafter_is_exact(dtype):
    x = torch.tensor([1, -1, 2, 0.3, -0.3, 0, torch.finfo(dtype).max, math.inf, 5], dtype=dtype)
    y = torch.tensor([[-math.inf], [5], [math.inf]], dtype=dtype)
    assert is_traced(passes(torch.nextafter, torch.nextafter, (x, y)))
    failure_of(lambda x, y: x.nextafter(y).nextafter(y), torch.nextafter, (x[:5], y), strict=True)


JAX_FUNCTIONS = {
    "gammaln": ((), REAL),
    "digamma": ((), REAL[REAL > -3]),  # further left, JAX's gradient goes wrong
    "polygamma": ((2,), POSITIVE),
    "zeta": ((2.5,), POSITIVE),
    "gammainc": ((4.0,), POSITIVE),
    "gammaincc": ((0.7,), POSITIVE),
    "erfinv": ((), SHARES),
    "i0e": ((), REAL),
    "i1e": ((), REAL),
}


@pytest.mark.parametrize("name", JAX_FUNCTIONS)
def test_jax_passes_and_a_small_error_fails(name):
    jax = pytest.importorskip("jax")
    first, x = JAX_FUNCTIONS[name]

    def function(x):
        return getattr(jax.scipy.special, name)(*first, x)

    arguments = (jax.numpy.asarray(x.numpy()),)
    assert is_traced(passes(function, function, arguments))
    failure_of(lambda x: 1.001 * function(x), function, arguments, checks=["output"])


def test_a_derivative_that_the_oracle_lacks_is_measured():
    jax = pytest.importorskip("jax")
    share = jax.scipy.special.gammainc
    arguments = (jax.numpy.linspace(1, 4, 8), jax.numpy.linspace(3, 2, 8))
    assert "there is no derivative of prim.igamma by a" in passes(share, share, arguments).text
    failure_of(lambda a, x: share(jax.lax.stop_gradient(a), x), share, arguments)
    assert is_traced(passes(share, share, arguments, checks=["output"]))
