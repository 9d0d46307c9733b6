"""The varied cases that have what the caller has left out: optional tensors, further results, and gradients."""

import contextlib
import sys
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from .._report import Error
from .._values.arrays import FLOATS, dtype_of
from .arguments import can_vary
from .bounds import Bounds
from .case import Case
from .hints import Hints, is_constant_by_design
from .optional_tensors import optional_tensors
from .options import Options
from .plan import given_and_varied
from .signatures import takes_keyword

# A further case gets one variant for so many of the caller's own.
CASES_PER_FURTHER_CASE = 3


def with_arguments(
    varied: Case, given: Mapping[str, Any], title: str, kernel: Any, reference: Any, options: Options
) -> Case:
    args, kwargs = varied.call.arguments.split(given)
    case = given_and_varied(kernel, reference, args, kwargs, options, varied.op, None)[1]
    variants = -(-options.cases // CASES_PER_FURTHER_CASE)
    name = f"{varied.op} with {title} varied"
    return replace(case, name=name, variants=variants, bounds=Bounds.of(case.call, options))


def with_optional_tensors(
    varied: Case, tensors: Mapping[str, Any], kernel: Any, reference: Any, options: Options
) -> Case:
    given = {**varied.call.arguments.given, **tensors}
    case = with_arguments(varied, given, " and ".join(tensors), kernel, reference, options)
    refused = [f"a tensor as {name}, which the kernel refuses" for name in tensors]
    return replace(case, unless={"error": refused, "skipped": refused})


def flags_for_results(varied: Case, kernel: Any, reference: Any, options: Options) -> dict[str, bool]:
    """The other value of each flag that changes what the reference returns or updates, as `return_lse` does."""
    arguments, flags = varied.call.arguments, {}
    for name, value in {**varied.call.defaults, **arguments.given}.items():
        can_pass = name in arguments.given or takes_keyword(kernel, name, len(arguments.names))
        if type(value) is bool and can_vary(name, value) and can_pass and name not in varied.bounds.kept:
            with contextlib.suppress(Error):
                other = with_arguments(varied, {**arguments.given, name: not value}, name, kernel, reference, options)
                if results_of(other) != results_of(varied):
                    flags[name] = not value
    return flags


def results_of(case: Case) -> list[str]:
    return case.outputs.names(()) if case.outputs else []


def without_attrs(case: Case, names: Container[str]) -> Case:
    return replace(case, attrs={name: value for name, value in case.attrs.items() if name not in names})


def with_flags(varied: Case, flags: Mapping[str, bool], kernel: Any, reference: Any, options: Options) -> Case | None:
    texts = [f"{name}={value}" for name, value in flags.items()]
    try:
        given = {**varied.call.arguments.given, **flags}
        case = with_arguments(varied, given, " and ".join(texts), kernel, reference, options)
    except Error:
        return None
    refused = [f"{text}, which the kernel refuses" for text in texts]
    return replace(case, unless={"error": refused, "skipped": refused})


def with_gradients(varied: Case, kernel: Any, reference: Any, options: Options) -> Case | None:
    """For a call in which no tensor requires one. A backward that differs there, as a straight-through one does from
    a rounding, may do so by design. One that agrees there answers for the variants too."""
    arguments = varied.call.arguments
    if arguments.framework != "torch" or varied.changing or options.checks is not None:
        return None
    is_wanted = sys.modules["torch"].is_grad_enabled() and (options.contract or {}).get("order") != 0
    if not is_wanted or any(array.requires_grad for array in arguments.arrays.values()):
        return None
    tracked = {
        name: array.detach().clone().requires_grad_()
        for name, array in arguments.arrays.items()
        if dtype_of(array) in FLOATS and name not in varied.bounds.kept and not is_constant_by_design(name, array)
    }
    try:
        case = with_arguments(varied, arguments.holding(tracked), "gradients", kernel, reference, options)
    except Error:
        return None
    unjudged = ["the kernel's backward, since no argument requires a gradient"]
    unless = {"failed": unjudged, "inconclusive": unjudged, "error": [], "skipped": []}
    return replace(case, unless=unless, needs_own_backward=True) if case.differentiated(is_asked=False) else None


def varied_cases(varied: Case, kernel: Any, reference: Any, options: Options) -> list[tuple[Case, Hints]]:
    """That of the caller's arguments, and then the further ones."""
    if isinstance(reference, str) or options.cases == 0:
        return [(varied, Hints())]
    cases: list[Case | None] = [varied]
    tensors, flags = {}, {}
    # Declared shapes say nothing of a further case.
    if options.shapes is None and varied.call.parameters is None:
        if tensors := optional_tensors(varied, kernel, reference):
            cases.append(with_optional_tensors(varied, tensors, kernel, reference, options))
        flags = flags_for_results(varied, kernel, reference, options)
        cases.append(with_flags(varied, flags, kernel, reference, options) if flags else None)
        flags = flags if cases[-1] else {}
        cases.append(with_gradients(varied, kernel, reference, options))
    kept = [without_attrs(case, flags) for case in cases if case]
    return [(case, Hints.of(case, kernel, reference, {*tensors, *flags})) for case in kept]
