"""What a watch has found so far, in memory that does not grow with the run."""

import sys
import time
from collections import Counter
from collections.abc import Hashable
from typing import Any

from opvet_bridge.tracing.tracer import mapped

from .._report import KINDS, Finding, is_failure
from .call import Call, copy_of
from .places import Place

# After so many results, a call gets one only if it is the first of its op with its status.
MOST_RESULTS = 10_000
LIMITS = KINDS[KINDS.index("normwise") : -1]
PICTURES = ("map", "histogram", "next_worst")
SECONDS_BETWEEN_PROGRESS = 0.5
CLEAR_LINE = "\r\x1b[K"


class Ledger:
    def __init__(self, is_strict: bool) -> None:
        self.is_strict = is_strict
        self.calls = 0
        self.judged = 0
        self.failed = 0
        self.left_out = 0  # by `seconds` or `share`
        self.unjudged: Counter[str] = Counter()  # by op
        self.gaps: dict[str, str] = {}  # by op, why some result was not judged
        self.results: list[dict[str, Any]] = []
        self.listed: set[Hashable] = set()
        self.faults: dict[Hashable, Finding] = {}
        self.first_nonfinite: Finding | None = None
        self.notes: list[str] = []
        self.shown_at = time.monotonic()
        self.has_shown = False

    def count(self, call: Call) -> None:
        self.calls += 1
        call.number = self.calls

    def named(self, call: Call, place: Place, verdict: dict[str, Any]) -> dict[str, Any]:
        case = f"call {call.number}, {call.op}{place}"
        return {**verdict, "suite": "", "case": case, "op": call.op, "device": call_device(call), "place": call.number}

    def finding(self, call: Call, place: Place, result: dict[str, Any]) -> Finding:
        args, kwargs = mapped((call.args, call.kwargs), copy_of)
        return Finding(result, args, kwargs, {}, op=call.op, module=place.module, line=place.line)

    def add(self, call: Call, place: Place, verdict: dict[str, Any]) -> Finding | None:
        """The finding, if it is the first call with its fault."""
        result, found = self.named(call, place, verdict), None
        if result["status"] == "passed" or is_failure(result):
            self.judged += 1
        else:
            self.unjudged[call.op] += 1
        if reason := reason_for_gap(result):
            self.gaps.setdefault(call.op, reason)
        if is_failure(result):
            found = self.add_fault(call, place, result)
        key = (call.op, result["status"], result.get("kind"))
        if found or len(self.results) < MOST_RESULTS or key not in self.listed:
            self.results.append(result)
            self.listed.add(key)
        self.show_progress(result["case"])
        return found

    def add_fault(self, call: Call, place: Place, result: dict[str, Any]) -> Finding | None:
        limit = result["kind"] if result["kind"] in LIMITS else None
        first_failure = next(filter(is_failure, result["checks"]))
        first_failure["message"] += f"\n{where(call, place)}"
        if limit and not self.is_strict:
            result["status"] = "passed" if limit == "normwise" else "skipped"
        self.failed += is_failure(result)
        fault = (call.op, result["device"], result["dtype"], limit)
        if fault not in self.faults:
            self.faults[fault] = self.finding(call, place, result)
            return self.faults[fault]
        result["duplicate_of"] = self.faults[fault].result["case"]
        result["checks"] = [{key: one[key] for key in one if key not in PICTURES} for one in result["checks"]]
        return None

    def note_nonfinite(self, call: Call, place: Place, what: str) -> None:
        call.number = call.number or self.calls  # a fill has none
        result = self.named(call, place, {"message": what})
        self.first_nonfinite = self.finding(call, place, result)
        self.notes.append(f"The first {what} came in {result['case']}\n{where(call, place)}")

    def show_progress(self, case: str) -> None:
        if time.monotonic() - self.shown_at > SECONDS_BETWEEN_PROGRESS and sys.stderr.isatty():
            self.shown_at, self.has_shown = time.monotonic(), True
            print(f"{CLEAR_LINE}opvet: {self.failed} failed, {case}"[:80], end="", file=sys.stderr, flush=True)

    def end_progress(self) -> None:
        if self.has_shown:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def summary(self) -> str:
        parts = [f"{self.judged:,} of {self.calls:,} calls judged", f"{self.failed:,} failed"]
        if self.unjudged:
            parts.append(f"{sum(self.unjudged.values()):,} could not be judged")
        if self.left_out:
            parts.append(f"{self.left_out:,} left out by `seconds` or `share`")
        if self.calls - self.left_out > len(self.results):
            parts.append(f"the report lists {len(self.results):,}")
        return ", ".join(parts)


def reason_for_gap(result: dict[str, Any]) -> str | None:
    gaps = (one for one in [*result["checks"], result] if one["status"] in ("skipped", "inconclusive"))
    return next((gap.get("message") for gap in gaps), None)


def call_device(call: Call) -> str:
    return next((one.device.type for one in call.tensors if not one.is_cpu), "cpu")


def where(call: Call, place: Place) -> str:
    return f"arguments: {call.arguments_text()}" + (f"\nline: {place.line}" if place.line else "")
