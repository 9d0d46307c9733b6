"""The primitives for special functions and for functions of matrices, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from kernel_files import by_case

# It leaves a few roundings for the oracle's own, where a value is near a zero.
TIGHT = {"rtol": 2e-15, "atol": 0}

POSITIVE = [1e-30, 1e-3, 0.3, 0.999, 1.4616, 2.001, 2.4048, 3.8317, 7.9, 15.9, 16.1, 30]
REAL = [-25.5, -7.3, -2.457, -1.001, -0.5, *POSITIVE]
FAR = [999, 1001, 1e5, 1e30]


def zeta(s, q):
    return mp.fsum((q + n) ** -s for n in range(100)) + mp.zeta(s, q + 100)


def polygamma(order, x):
    return mp.digamma(x) if order == 0 else (-1) ** (order + 1) * mp.factorial(order) * zeta(order + 1, x)


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def bessel(kind, order, function, points):
    return "bessel", {"kind": kind, "order": order}, lambda x: function(order, x), {"x": points}


def polynomial(family, function):
    points = {"x": [0.3, -0.7, 0.999, -0.2, 2.5, -1.5, 0.1], "n": [0, 1, 7, 40, 9, 2, -1]}
    return "polynomial", {"family": family}, lambda x, n: function(n, x) if n >= 0 else 0, points


def chebyshev(sign):
    return lambda n, x: mp.chebyu(n, x) + (sign * mp.chebyu(n - 1, x) if n else 0)


SHARES = {"a": [0.01, 0.5, 3, 3, 25, 900, 900, 2], "x": [0.5, 1e-6, 0.2, 40, 24, 870, 1000, 0]}
# The primitive, its attributes, its function in mpmath, and its inputs.
FUNCTIONS = [
    ("lgamma", {}, lambda x: mp.loggamma(x).real, {"x": REAL + FAR}),
    *(("polygamma", {"order": n}, lambda x, n=n: polygamma(n, x), {"x": REAL[1:5] + POSITIVE[1:]}) for n in (0, 1, 5)),
    ("zeta", {}, zeta, {"s": [1.001, 1.5, 2, 3, 4, 30, 7.5, 2], "q": [1, 1e-3, -2.5, -7.3, 1e4, 0.9, 20, 1e30]}),
    ("igamma", {}, lambda a, x: mp.gammainc(a, 0, x, regularized=True), SHARES),
    ("igamma", {"upper": True}, lambda a, x: mp.gammainc(a, x, regularized=True), SHARES),
    ("erfinv", {}, mp.erfinv, {"x": [-0.99999, -0.5, 0, 1e-20, 0.3, 0.9]}),
    ("ndtri", {}, lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), {"x": [1e-20, 0.01, 0.4999, 0.7, 0.99999]}),
    ("erfcx", {}, lambda x: mp.exp(x * x) * mp.erfc(x), {"x": REAL[1:] + FAR[:3]}),
    ("log_ndtr", {}, log_ndtr, {"x": [-1e5, *REAL[:-3]]}),
    *(bessel("j", n, mp.besselj, REAL + FAR[:3]) for n in (0, 1)),
    *(bessel("y", n, mp.bessely, POSITIVE + FAR[:3]) for n in (0, 1)),
    *(bessel("i", n, mp.besseli, REAL) for n in (0, 1)),
    *(bessel("k", n, mp.besselk, POSITIVE) for n in (0, 1)),
    *(bessel("scaled_i", n, lambda n, x: mp.besseli(n, x) / mp.exp(abs(x)), [-1e4, *REAL, *FAR]) for n in (0, 1)),
    *(bessel("scaled_k", n, lambda n, x: mp.besselk(n, x) * mp.exp(x), POSITIVE + FAR) for n in (0, 1)),
    *(("airy_ai", {"derivative": n == 1}, lambda x, n=n: mp.airyai(x, n), {"x": REAL[:-1]}) for n in (0, 1)),
    polynomial("chebyshev_t", mp.chebyt),
    polynomial("chebyshev_u", mp.chebyu),
    polynomial("chebyshev_v", chebyshev(-1)),
    polynomial("chebyshev_w", chebyshev(1)),
    polynomial("hermite_h", mp.hermite),
    polynomial("hermite_he", lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n),
    polynomial("laguerre_l", lambda n, x: mp.laguerre(n, 0, x)),
    polynomial("legendre_p", mp.legendre),
]
SQUARE = [[0.5, -3, 2], [1.25, -4, 0.125], [6, 1, -2]]
MATRIX_FUNCTIONS = [
    ("matrix_exp", lambda x: mp.expm(x).tolist(), ["out"]),
    ("slogdet", lambda x: mp.log(abs(mp.det(x))), ["out", "sign"]),
]


def exact_cases(dtype):
    """The primitive's node, its inputs and its exact result."""
    for name, attrs, function, inputs in FUNCTIONS:
        inputs = {key: np.array(values, "int64" if key == "n" else dtype).tolist() for key, values in inputs.items()}
        exact = [function(*map(mp.mpf, entries)) for entries in zip(*inputs.values())]
        yield {"op": f"prim.{name}", "outputs": ["out"], "attrs": attrs}, inputs, exact
    for name, function, outputs in MATRIX_FUNCTIONS:
        yield {"op": f"prim.{name}", "outputs": outputs}, {"x": SQUARE}, function(mp.matrix(SQUARE))


def statuses(opvet, dtype, gain, **keys):
    """Of kernels that give mpmath's values times the gain."""
    cases, kernels = [], ["import numpy as np"]
    with mp.workdps(60):
        for number, (node, inputs, exact) in enumerate(exact_cases(dtype)):
            name = f"{node['op'].removeprefix('prim.')}_{number}"
            values = (gain * np.array(exact, float)).tolist()
            kernels.append(f"def {name}(*inputs): return np.array({values}, '{dtype}')")
            given = {key: {"values": one, "dtype": "int64" if key == "n" else dtype} for key, one in inputs.items()}
            definition = [{**node, "inputs": list(inputs)}]
            cases.append({"name": name, "op": name, "inputs": given, "outputs": ["out"], "definition": definition})
    spec = opvet.spec(*({**case, "dtype": dtype, "checks": {"output": keys}} for case in cases))
    results = by_case(opvet.report("run", spec, "--device", opvet.write("exact.py", "\n".join(kernels))))
    assert len(results) == len(cases)
    return {
        name: {one["status"] for one in result["checks"] if one["check"] == "output"}
        for name, result in results.items()
    }


def test_values_agree_with_mpmath(opvet):
    found = statuses(opvet, "float64", 1, tolerance=TIGHT)
    assert {name: status for name, status in found.items() if status != {"passed"}} == {}


@pytest.mark.parametrize(("gain", "expected"), [(1, "passed"), (1.0001, "failed")])
def test_the_allowed_error_of_float32_is_small(opvet, gain, expected):
    found = statuses(opvet, "float32", gain)
    assert {name: status for name, status in found.items() if status != {expected}} == {}
