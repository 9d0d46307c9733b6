"""Rewrites the JSON report of each check as that of its test, so that all of them can be merged."""

from typing import Any

from .._report import is_failure
from .records import Record

# With it, the page knows that each suite is a test.
COMMAND = "pytest"
# Stands in for the report of a check that ended before opvet had judged anything.
EMPTY_REPORT: dict[str, Any] = {"version": 1, "results": []}
# The device of a check's results, which opvet names after the file that `request_for` gives it.
DEVICE = "kernel"


def error_result(message: str, results: list[dict[str, Any]]) -> dict[str, Any]:
    """It has the op and the dtype of the check's other results, if there are any."""
    alike: dict[str, Any] = {key: result[key] for result in results[:1] for key in ("op", "dtype") if key in result}
    return {**alike, "case": "no verdict", "device": DEVICE, "status": "error", "message": message, "checks": []}


def as_expected(result: dict[str, Any]) -> dict[str, Any]:
    return {**result, "status": "skipped", "xfail": True} if is_failure(result) else result


def rewritten(record: Record, name: str, seed: int) -> dict[str, Any]:
    report = record.report or EMPTY_REPORT
    if report.get("seed", seed) != seed:  # one report holds one seed
        name = f"{name}, seed {report['seed']}"
    results = report["results"]
    if record.error is not None:
        results = [error_result(record.error, results), *results]
    if not record.has_failed_test:
        results = list(map(as_expected, results))
    return {
        **report,
        "command": COMMAND,
        "seed": seed,
        "results": [{**result, "suite": name} for result in results],
        "notes": [f"{name}:\n" + "\n".join(report["notes"])] if report.get("notes") else [],
        "never_reached": [f"{name}: {phrase}" for phrase in record.never_reached],
        "not_traced": [f"{name}: {phrase}" for phrase in record.not_traced],
    }


def reports_of(records: dict[str, list[Record]], seed: int) -> list[dict[str, Any]]:
    return [
        rewritten(record, test if number == 1 else f"{test}, check {number}", seed)
        for test in sorted(records)
        for number, record in enumerate(records[test], 1)
    ]
