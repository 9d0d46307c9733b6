"""`check` and `check_module`: they write a case, have opvet judge it, and read the report."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from opvet_bridge.failure import summary

from ._cases.case import FORWARD_CHECKS, Case, write_spec
from ._cases.further_cases import varied_cases
from ._cases.hints import Hints
from ._cases.options import Keywords, Options
from ._cases.plan import planned_cases
from ._models import ModelFunction, ModelHost, is_model
from ._report import Ending, Error, Mismatch, Report, listeners, recalls
from ._repro import given_json
from ._serving.host import Host
from ._serving.hosted import ends_check
from ._serving.session import Session, sessions
from ._values.arrays import device_of, framework_of
from ._values.kept import keep_random_state, keep_reachable, keeping_modes
from ._values.trees import leaves
from ._verdict import verdict_of

if TYPE_CHECKING:
    from onnx import ModelProto
    from typing_extensions import Unpack

FORWARD_ONLY = '\nFor a kernel without a backward, pass contract={"order": 0}, or tensors that require no gradient.'


def check(
    kernel: Callable[..., Any],
    reference: "Callable[..., Any] | str | os.PathLike[str] | ModelProto",
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    **options: "Unpack[Keywords]",
) -> Report:
    """Judges `kernel(*args, **kwargs)` by the reference, and then `cases` hard variants of those arguments.

    The reference is a function of the same arguments, an ONNX model or its path, or the name of an op of the catalogue.
    Tensors that require a gradient get the gradient check. It raises `Mismatch` for a failure, and `Error` where it can
    give no verdict. A limit, such as a layout that the kernel refuses or a NaN that it drops, is only reported.

    cases: the number of variants; 50 by default. A search then runs some hundreds more, and judges those that differ.
    seconds: it stops making variants in time to end by then.
    seed: other variants.
    strict: limits fail too.
    fixed: the positions or names of the arguments that no variant changes, such as a code book.
    domains: by position or name, the (low, high) that the variants stay in, as {0: (0, None)}.
    shapes: for each tensor, its list of size expressions, as [["N", "2*D"], ["D"]]. By default they are inferred.
    dims: bounds of those names, as {"D": {"multiple_of": 16, "max": 256}}.
    contract: what the kernel promises, as {"layouts": ["contiguous"], "finite": True}.
    mutates: the positions or names of the arguments and cotangents that only the kernel overwrites, by design.
    checks: some of "output", "properties", "grad", "jvp", "hessian" and "third_order".
    max_entries: of a variant's inputs.
    timeout: seconds for one call of the kernel; 60 by default.
    isolate: runs both functions in forks, so that a crash or a hang fails only this check. Not once a GPU is in use.
    """
    __tracebackhide__ = True
    return concluded(kernel, reference, args, kwargs, options, are_modules=False)


def check_module(
    candidate: Any,
    reference: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    **options: "Unpack[Keywords]",
) -> Report:
    """As `check`, for two torch.nn.Modules. Both get the reference's parameters and then drawn ones, with gradients."""
    __tracebackhide__ = True
    return concluded(candidate, reference, args, kwargs, options, are_modules=True)


def concluded(kernel: Any, reference: Any, args: Any, kwargs: Any, keywords: Keywords, are_modules: bool) -> Report:
    """Raises anew, so that the traceback has none of the frames below."""
    __tracebackhide__ = True
    ending = Ending()
    try:
        options = Options.of(keywords)
        with sessions.lend() as session, contextlib.ExitStack() as kept:
            cases, reply = judge(session, kept, kernel, reference, args, kwargs or {}, options, are_modules)
            verdict = verdict_of(session, cases, reply, ending)
    except Error as error:
        ending.error = str(error)
    for listener in listeners:
        listener(ending)
    if ending.error is not None:
        raise Error(ending.error)
    if isinstance(verdict, Mismatch):
        raise verdict
    return verdict


def request_for(
    session: Session, cases: list[Case], hints: list[Hints], options: Options, has_baseline: bool
) -> dict[str, Any]:
    """As src/cli/commands/serve.cpp reads it."""
    demanded = {name: "" for name in options.checks or () if name not in FORWARD_CHECKS}
    if any(framework_of(array) == "torch" for array in cases[0].call.inputs.values()):
        demanded["grad"] = FORWARD_ONLY
    remembered = {name: choices for recall in recalls for name, choices in recall().items()}
    words = ["opvet", "explore", "check.json", "--device=kernel.py", *options.words()]
    return {
        "words": words + ["--baseline=reference.py"] * has_baseline,
        "stages": [
            {"placed": case.placements(), "is_optional": not case.has_gradients} for case in cases if not case.is_varied
        ],
        "varied": [
            {"id": case.id, "cases": case.variants, "unless": case.unless, "remembered": remembered.get(case.id, [])}
            | asdict(its_hints)
            for case, its_hints in zip(cases[-len(hints) :], hints)
        ],
        "demanded": demanded,
        "crash": {"stream": session.crash_stream, "folder": os.getcwd(), "given": given_json(cases[0])},
    }


def judge(
    session: Session,
    kept: contextlib.ExitStack,
    kernel: Any,
    reference: Any,
    args: Any,
    kwargs: Any,
    options: Options,
    are_modules: bool,
) -> tuple[list[Case], dict[str, Any]]:
    """The cases of the check, and opvet's reply."""
    try:
        kept.enter_context(keeping_modes())
        keep_random_state(kept, {device_of(leaf) for _, leaf in leaves([args, kwargs])})
        keep_reachable(kept, [kernel, reference])
        reference, host_type = (ModelFunction(reference), ModelHost) if is_model(reference) else (reference, Host)
        *cases, last = planned_cases(kernel, reference, args, kwargs, options, are_modules, session.signature_of)
        varied = varied_cases(last, kernel, reference, options)
        cases += [case for case, _ in varied]
        write_spec(session.folder / "check.json", cases, options)
        host = host_type(session, cases, kernel, reference, options.isolate)
        request = request_for(
            session, cases, [hints for _, hints in varied], options, has_baseline=not isinstance(reference, str)
        )
    except Exception as error:
        if isinstance(error, Error) or ends_check(error):
            raise
        raise Error(f"opvet cannot take this call: {summary(error)}") from error
    return cases, host.ask(request)
