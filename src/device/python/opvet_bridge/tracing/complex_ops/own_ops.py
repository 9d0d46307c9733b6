"""Ops that only formulas call, on real tensors. By them a formula adds a primitive that PyTorch has no op for."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...building.counting import Spectrum
from ...building.values import Value
from ..rules import OWN_NAMESPACE, Call, Rule, rule

LIBRARY = torch.library.Library(OWN_NAMESPACE, "FRAGMENT")


def own_op(name: str, arguments: str, kernel: Callable[..., Tensor], its_rule: Rule | None = None) -> Any:
    """Without a rule, it is the primitive of its name."""

    def primitive(call: Call, *values: Value | None) -> Value:
        return call.graph.emit(f"prim.{name}", values, call.shape, call.dtype)

    LIBRARY.define(f"{name}({arguments}) -> Tensor")
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    rule(name)(its_rule or primitive)
    return getattr(getattr(torch.ops, OWN_NAMESPACE), name)


def identities(rows: Tensor) -> Tensor:
    return torch.ones_like(rows).diag_embed()


def note_spectrum(call: Call, values: Value, pairs: Value) -> Value:
    call.graph.spectra[values.id] = Spectrum(pairs.id, max(pairs.shape[-3:-1]))
    return values


free_angle = own_op("free_angle", "Tensor angles, Tensor? is_sign=None", lambda angles, *_: angles.clone())
free_order = own_op("free_order", "Tensor angles", identities)
free_unitary = own_op("free_unitary", "Tensor rows", lambda rows: torch.view_as_real(identities(rows) + 0j).clone())
stop_gradient = own_op("stop_gradient", "Tensor x", torch.clone, lambda _call, x: x.apply("prim.detach"))
spectrum = own_op("spectrum", "Tensor values, Tensor pairs", lambda values, _pairs: values.clone(), note_spectrum)
