"""Rules of the special functions."""

from typing import Any

from ..building.values import Value
from .rules import Step, rule

# The primitive of each, and its attributes.
FUNCTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name in ("lgamma", "zeta", "igamma", "nextafter")},
    "digamma": ("polygamma", {}),
    "igammac": ("igamma", {"upper": True}),
    "erf_inv": ("erfinv", {}),
    **{f"bessel_i{order}e": ("bessel", {"kind": "scaled_i", "order": order}) for order in (0, 1)},
}


@rule(*FUNCTIONS)
def function(step: Step) -> Value:
    primitive, attrs = FUNCTIONS[step.name]
    return step.x.apply(f"prim.{primitive}", *step.values[1:], **attrs)


@rule("polygamma")
def polygamma(step: Step) -> Value:
    """Its order is a tensor of floats, which the trace seldom knows. So it goes by the zeta function."""
    order, x = (value.widened() for value in step.values)
    order = order.apply("prim.detach")
    is_digamma = order.compare("equal", 0)
    s = (is_digamma.to(x.dtype) + order).apply("prim.round") + 1
    size = s.apply("prim.lgamma").apply("exp") * s.apply("prim.zeta", x)
    is_even = (s / 2).apply("prim.floor").compare("equal", s / 2)
    return is_digamma.where(x.apply("prim.polygamma"), is_even.where(size, -size))
