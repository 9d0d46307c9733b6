"""`check` and `check_module`: they write a case, have opvet judge it, and read the report."""

import copy
import json
import math
import os
import re
import sys
import textwrap
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _report
from ._arguments import Arguments, names_in_catalogue, positional_names
from ._arrays import dtype_of, framework_of, read_like
from ._case import Case, op_name_of
from ._report import Error, Finding, Mismatch, Report
from ._sending import change_times, own_modules, pickled
from ._session import Session, current_session
from ._trees import leaves, name_at

Shapes = Sequence[Any] | Mapping[Any, Any]

MOST_SHOWN_ENTRIES = 32
FAILED = 1  # opvet's exit status
FORWARD_ONLY = '\nFor a kernel without a backward, pass contract={"order": 0}, or tensors that require no gradient.'

one_at_a_time = threading.RLock()


@dataclass
class Options:
    cases: int
    seconds: float | None
    seed: int
    shapes: Shapes | None
    dims: Mapping[str, Any] | None
    contract: Mapping[str, Any] | None
    mutates: Sequence[int | str]
    checks: Sequence[str] | None
    max_entries: int | None
    timeout: float | None

    def words(self) -> list[str]:
        if type(self.cases) is not int or self.cases < 0:
            raise Error(f"cases must be a whole number from 0 on, not {self.cases!r}")
        values = {
            "cases": self.cases or None,
            "time": self.seconds,
            "seed": self.seed,
            "max-entries": self.max_entries,
            "timeout": self.timeout,
        }
        return [f"--{name}={value}" for name, value in values.items() if value is not None]


def check(
    kernel: Callable[..., Any],
    reference: Callable[..., Any] | str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    cases: int = 50,
    seconds: float | None = None,
    seed: int = 0,
    shapes: Shapes | None = None,
    dims: Mapping[str, Any] | None = None,
    contract: Mapping[str, Any] | None = None,
    mutates: Sequence[int | str] = (),
    checks: Sequence[str] | None = None,
    max_entries: int | None = None,
    timeout: float | None = None,
) -> Report:
    """Judges `kernel(*args, **kwargs)` by the reference, and then `cases` hard variants of those arguments.

    The reference is a function of the same arguments, or the name of an op of the catalogue. Tensors that require a
    gradient get the gradient check. It raises `Mismatch` for a failure, and `Error` where it can give no verdict.

    seconds: it stops making variants in time to end by then.
    shapes: for each tensor, its list of size expressions, as [["N", "2*D"], ["D"]]. By default they are inferred.
    dims: bounds of those names, as {"D": {"multiple_of": 16, "max": 256}}.
    contract: what the kernel promises, as {"layouts": ["contiguous"], "finite": True}.
    mutates: the positions of the arguments that the kernel overwrites by design.
    checks: some of "output", "properties", "grad", "jvp", "hessian" and "third_order".
    max_entries: of a variant's inputs.
    timeout: seconds for one call of the kernel; 60 by default.
    """
    __tracebackhide__ = True
    options = Options(cases, seconds, seed, shapes, dims, contract, mutates, checks, max_entries, timeout)
    return concluded(lambda: judge(kernel, reference, args, kwargs or {}, options, are_modules=False))


def check_module(
    candidate: Any,
    reference: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    cases: int = 50,
    seconds: float | None = None,
    seed: int = 0,
    shapes: Shapes | None = None,
    dims: Mapping[str, Any] | None = None,
    contract: Mapping[str, Any] | None = None,
    mutates: Sequence[int | str] = (),
    checks: Sequence[str] | None = None,
    max_entries: int | None = None,
    timeout: float | None = None,
) -> Report:
    """As `check`, for two torch.nn.Modules. Both get the same random parameters, whose gradients are checked too."""
    __tracebackhide__ = True
    options = Options(cases, seconds, seed, shapes, dims, contract, mutates, checks, max_entries, timeout)
    return concluded(lambda: judge(candidate, reference, args, kwargs or {}, options, are_modules=True))


def concluded(work: Callable[[], tuple[int, Report]]) -> Report:
    """Raises anew, so that the traceback has none of the frames below."""
    __tracebackhide__ = True
    try:
        with one_at_a_time:
            status, report = work()
    except Error as error:
        raise Error(str(error)) from None
    if status == FAILED:
        raise Mismatch(report.text + arguments_text(report.findings), report)
    return report


def value_text(value: Any) -> str:
    is_long = framework_of(value) and math.prod(value.shape) > MOST_SHOWN_ENTRIES
    return f"a {dtype_of(value)} tensor of shape {list(value.shape)}" if is_long else repr(value)


def arguments_text(findings: list[Finding]) -> str:
    if not findings:
        return ""
    first = findings[0]
    named = {**{f"args[{place}]": value for place, value in enumerate(first.args)}, **first.kwargs, **first.parameters}
    lines = [
        f"{name_at(name, place)} = {value_text(leaf)}" for name, value in named.items() for place, leaf in leaves(value)
    ]
    shown = textwrap.indent("\n".join(lines), "  ")
    return (
        f"\n\nThe arguments of {first.result['case']}, which are also in the exception's report.findings[0]:\n{shown}"
    )


def require_modules(candidate: Any, reference: Any) -> None:
    for role, module in (("candidate", candidate), ("reference", reference)):
        if not isinstance(module, getattr(sys.modules.get("torch.nn"), "Module", ())):
            raise Error(f"the {role} is a {type(module).__name__}, not a torch.nn.Module")
    from ._modules import require_same_parameters  # it imports PyTorch

    require_same_parameters(candidate, reference)


def case_of(
    session: Session, kernel: Any, reference: Any, args: Any, kwargs: Any, options: Options, are_modules: bool
) -> Case:
    if not isinstance(args, (tuple, list)):
        hint = "; write (x,) for one tensor" * bool(framework_of(args))
        raise Error(f"args is a {type(args).__name__}, not a tuple of arguments{hint}")
    if not callable(kernel) or not (callable(reference) or isinstance(reference, str)):
        role, value = ("reference", reference) if callable(kernel) else ("kernel", kernel)
        raise Error(
            f"the {role} is a {type(value).__name__}, which cannot be called; pass the function, not its result"
        )
    if isinstance(reference, str):
        signature = session.signature_of(reference)
        if signature is None:
            raise Error(
                f"the catalogue has no op {reference!r}; `opvet ops` lists them, and any function may be the reference"
            )
        case = Case(reference, Arguments(names_in_catalogue(reference, signature, args), args, kwargs), options.mutates)
        case.take_catalogue_op(signature)
    else:
        op = op_name_of(kernel)
        op += "_kernel" * (session.signature_of(op) is not None)
        names = positional_names(getattr(reference, "forward", reference), len(args))
        case = Case(op, Arguments(names, args, kwargs), options.mutates)
    if are_modules:
        case.take_parameters(reference)
    if not case.arrays:
        raise Error("no argument is a PyTorch tensor, a JAX array or a NumPy array")
    return case


def with_buffers_of(reference: Any, candidate: Any) -> Any:
    """The candidate, or a copy of it where the reference has other values in a buffer that both store."""
    from ._modules import other_tensors  # it imports PyTorch

    theirs = other_tensors(reference)

    def differing(module: Any) -> list[tuple[Any, Any]]:
        pairs = [(mine, theirs[name]) for name, mine in other_tensors(module).items() if name in theirs]
        return [(a, b) for a, b in pairs if a.shape == b.shape and not a.equal(b.to(a))]

    candidate = copy.deepcopy(candidate) if differing(candidate) else candidate
    for mine, other in differing(candidate):
        mine.detach().copy_(other)
    return candidate


def judge(
    kernel: Any, reference: Any, args: Any, kwargs: Any, options: Options, are_modules: bool
) -> tuple[int, Report]:
    if are_modules:
        require_modules(kernel, reference)
        kernel = with_buffers_of(reference, kernel)
    modules = own_modules()
    session = current_session(change_times(modules))
    case = case_of(session, kernel, reference, args, kwargs, options, are_modules)
    functions = {"kernel": kernel}
    if not isinstance(reference, str):
        case.take_results(reference)
        functions["reference"] = reference
    spec = case.json(session.folder, options.checks, options.shapes, options.dims, options.contract)
    try:
        (session.folder / "check.json").write_text(json.dumps({"cases": [spec]}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise Error(
            f"contract, shapes and dims may hold only dicts, lists, strings and finite numbers: {error}"
        ) from None
    session.checks += 1
    loaders = {}
    for role, function in functions.items():
        file = session.folder / f"{role}.pickle"
        file.write_bytes(pickled(role, function, case.device(role == "reference"), modules))
        loaders[role] = {
            "module": "_loading",
            "role": role,
            "file": str(file),
            "number": session.checks,
            "folder": os.getcwd(),
            "path": list(map(str, sys.path)),
        }
    words = ["opvet", "explore", "check.json", "--device=kernel.py", "--json=report.json", *options.words()]
    demanded = {name: "" for name in options.checks or ()}
    if case.arguments.framework == "torch" or are_modules:
        demanded["grad"] = FORWARD_ONLY
    reply = session.ask(
        {
            "words": words + ["--baseline=reference.py"] * ("reference" in loaders),
            "tested": loaders["kernel"],
            "baseline": loaders.get("reference"),
            "placed": case.placements(),
            "demanded": demanded,
            "explores": options.cases > 0,
        }
    )
    return reply["status"], report_of(session, case, reply)


def in_callers_words(text: str) -> str:
    """The caller has written neither a spec nor a kernel file."""
    text = re.sub(r"^opvet: (check\.json: /cases/0/?(: )?)?", "", text, flags=re.MULTILINE)
    return text.replace("by design, declare it in MUTATES", "by design, name it in `mutates`").rstrip()


def report_of(session: Session, case: Case, reply: dict[str, Any]) -> Report:
    text, printed = in_callers_words(session.take_printed("out")), session.take_printed("err")
    if "smallest" not in reply:
        raise Error(in_callers_words(printed))
    whole = json.loads((session.folder / "report.json").read_text("utf-8"))
    failures = [one for one in whole["results"] if one["status"] in ("failed", "error") and "duplicate_of" not in one]
    order = ("wrong", "accuracy", "range", "nonfinite", None)
    failures.sort(key=lambda result: order.index(result.get("kind")))
    findings = [finding_of(session, case, result, reply["smallest"].get(result["case"])) for result in failures]
    report = Report(whole, text, findings)
    for listener in _report.listeners:
        listener(report)
    if reply["status"] > FAILED:
        raise Error(f"{in_callers_words(printed)}\n{text}")
    sys.stderr.write(printed)
    return report


def finding_of(session: Session, case: Case, result: dict[str, Any], smallest: dict[str, Any] | None) -> Finding:
    values = {**case.arguments.integers, **case.arrays}
    if smallest:
        values.update(smallest.get("integers", {}))
        for name, stored in smallest["inputs"].items():
            values[name] = read_like(case.arrays[name], **{**stored, "file": session.folder / stored["file"]})
    return Finding(result, *case.call.arguments(values), case.call.state(values))
