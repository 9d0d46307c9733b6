"""Makes opvet's reply to a check into a report, a Mismatch or an Error."""

import json
import math
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from ._cases.case import Case
from ._report import KINDS, Ending, Error, Finding, Mismatch, Report, is_failure, is_reported_limit
from ._repro import given_json, read_call
from ._serving.session import Session, take_text
from ._values.arrays import dtype_of, framework_of
from ._values.trees import leaves, name_at

MOST_SHOWN_ENTRIES = 32
MOST_SHOWN_ARGUMENTS = 24
FAILED = 1  # opvet's exit status


def value_text(value: Any) -> str:
    if not framework_of(value):
        return repr(value)
    try:
        if math.prod(value.shape) <= MOST_SHOWN_ENTRIES:
            return repr(value)
    except Exception:  # noqa: BLE001, S110
        pass  # a subclass or a broken device cannot show its entries
    return f"a {dtype_of(value)} tensor of shape {list(value.shape)}"


def arguments_text(findings: list[Finding]) -> str:
    if not findings:
        return ""
    first = findings[0]
    named = {**{f"args[{place}]": value for place, value in enumerate(first.args)}, **first.kwargs, **first.parameters}
    found = [(name_at(name, place), leaf) for name, value in named.items() for place, leaf in leaves(value)]
    lines = [f"{name} = {value_text(leaf)}" for name, leaf in found[:MOST_SHOWN_ARGUMENTS]]
    if len(found) > len(lines):
        lines.append(f"and {len(found) - len(lines)} more")
    shown = textwrap.indent("\n".join(lines), "  ")
    return (
        f"\n\nThe arguments of {first.result['case']}, which are also in the exception's report.findings[0]:\n{shown}"
    )


def in_callers_words(text: str) -> str:
    """The caller has written neither a spec nor a kernel file."""
    text = re.sub(r"^opvet: (check\.json: /cases/\d+/?(: )?)?", "", text, flags=re.MULTILINE)
    return text.replace("by design, declare it in MUTATES", "by design, name it in `mutates`").rstrip()


def finding_of(session: Session, case: Case, result: dict[str, Any], smallest: Mapping[str, Any] | None) -> Finding:
    call = case.call
    values = {**case.arrays, **(read_call(session.folder, smallest, dict(given_json(case))) if smallest else {})}
    args, kwargs = call.arguments.split(call.arguments.holding(call.with_aliases(values)))
    return Finding(result, args, kwargs, {name: values[slot] for name, slot in (call.parameters or {}).items()})


def why_no_verdict(given: list[dict[str, Any]]) -> str | None:
    """Of the results for the caller's own arguments. Each check that ran must have judged some tensor."""
    for result in given:
        if result["status"] == "skipped":
            return result.get("message", "it was skipped")
    checks = [check for result in given for check in result["checks"]]
    judged = {check["check"] for check in checks if check["status"] in ("passed", "failed")}
    for check in checks:
        if check["status"] == "inconclusive" and check["check"] not in judged:
            return f"{check['check']} {check.get('tensor', '')}".rstrip() + f": {check.get('message', 'inconclusive')}"
    return None


def verdict_of(session: Session, cases: list[Case], reply: Mapping[str, Any], ending: Ending) -> Report | Mismatch:
    """It leaves the report in `ending`, also where it raises."""
    text, printed = in_callers_words(take_text(session.out)), take_text(session.err)
    if "smallest" not in reply:
        raise Error(in_callers_words(printed))
    whole = json.loads(reply["report"])
    stages = {case.name: case for case in cases if not case.is_varied}

    def case_of(name: str) -> Case:
        varied = (case for case in reversed(cases) if case.is_varied and name.startswith(case.id))
        return stages.get(name) or next(varied)

    def distinct(is_wanted: Callable[[Mapping[str, Any]], bool]) -> list[Finding]:
        results = [result for result in whole["results"] if is_wanted(result) and "duplicate_of" not in result]
        results.sort(key=lambda result: (result["case"] not in stages, KINDS.index(result.get("kind"))))
        return [
            finding_of(session, case_of(result["case"]), result, reply["smallest"].get(result["case"]))
            for result in results
        ]

    report = ending.report = Report(whole, text, distinct(is_failure), distinct(is_reported_limit))
    if reply["status"] != FAILED and (
        reason := why_no_verdict([one for one in report.results if one["case"] in stages])
    ):
        raise Error(f"nothing was verified on the given arguments: {reason}\n{text}")
    if reply["status"] > FAILED:
        raise Error(f"{in_callers_words(printed)}\n{text}")
    sys.stderr.write(printed)
    return Mismatch(text + arguments_text(report.findings), report) if reply["status"] == FAILED else report
