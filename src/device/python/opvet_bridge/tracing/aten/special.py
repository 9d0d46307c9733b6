"""Rules of the special functions."""

import functools
import math
from typing import Any

import torch

from ...building import formulas
from ...building.values import Value
from ..rules import Call, rule
from .entrywise import Operand

BESSEL_KINDS = {
    "special_bessel_j": "j",
    "special_bessel_y": "y",
    "special_modified_bessel_i": "i",
    "special_modified_bessel_k": "k",
    "special_scaled_modified_bessel_k": "scaled_k",
}
# The primitive of each op of one input, and its attributes.
FUNCTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "lgamma": ("lgamma", {}),
    "digamma": ("polygamma", {}),
    "erfinv": ("erfinv", {}),
    **{f"special_{name}": (name, {}) for name in ("ndtri", "erfcx", "log_ndtr", "airy_ai")},
    **{f"{name}{n}": ("bessel", {"kind": kind, "order": n}) for name, kind in BESSEL_KINDS.items() for n in (0, 1)},
    **{f"special_i{n}e": ("bessel", {"kind": "scaled_i", "order": n}) for n in (0, 1)},
    "i0": ("bessel", {"kind": "i", "order": 0}),
    "special_i1": ("bessel", {"kind": "i", "order": 1}),
}
POLYNOMIALS = {
    **{f"special_{shift}chebyshev_polynomial_{x}": f"chebyshev_{x}" for shift in ("", "shifted_") for x in "tuvw"},
    "special_hermite_polynomial_h": "hermite_h",
    "special_hermite_polynomial_he": "hermite_he",
    "special_laguerre_polynomial_l": "laguerre_l",
    "special_legendre_polynomial_p": "legendre_p",
}


@rule(*FUNCTIONS)
def function(call: Call, x: Value) -> Value:
    primitive, attrs = FUNCTIONS[call.name]
    return x.to(call.dtype).apply(f"prim.{primitive}", **attrs)


@rule("polygamma")
def polygamma(call: Call, order: int, x: Value) -> Value:
    return x.to(call.dtype).apply("prim.polygamma", order=order)


@rule("mvlgamma")
def multivariate_log_gamma(call: Call, x: Value, dimensions: int) -> Value:
    x = x.to(call.dtype)
    terms = [(x - step / 2 if step else x).apply("prim.lgamma") for step in range(dimensions)]
    return functools.reduce(Value.__add__, terms) + dimensions * (dimensions - 1) / 4 * math.log(math.pi)


@rule("special_zeta")
def zeta(call: Call, s: Operand, q: Operand) -> Value:
    s, q = call.operands(s, q)
    return s.apply("prim.zeta", q)


@rule("igamma", "igammac")
def incomplete_gamma(call: Call, a: Value, x: Value) -> Value:
    a, x = call.operands(a, x)
    return a.apply("prim.igamma", x, upper=call.name == "igammac")


@rule(*POLYNOMIALS)
def polynomial(call: Call, x: Operand, degree: Operand) -> Value:
    x, degree = call.operands(x, degree)
    x = x * 2 - 1 if "shifted" in call.name else x
    degree = degree.to(torch.int64)
    shape = tuple(torch.broadcast_shapes(x.shape, degree.shape))
    return call.graph.emit("prim.polynomial", [x, degree], shape, x.dtype, family=POLYNOMIALS[call.name])


@rule("special_spherical_bessel_j0")
def spherical_bessel(call: Call, x: Value) -> Value:
    x = x.to(call.dtype)
    is_inside = x.compare("not_equal", 0).where(formulas.absolute(x).compare("not_equal", math.inf), False)
    inside = is_inside.where(x, 1)
    return is_inside.where(inside.apply("prim.sin") / inside, x.compare("equal", 0).to(x.dtype))


@rule("nextafter")
def next_after(call: Call, x: Value, y: Value) -> Value:
    return call.selected(x).apply("prim.nextafter", y)
