"""What a check returns or raises."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# The gravest first, and last a failure without a kind.
KINDS = ("wrong", "accuracy", "normwise", "refused", "overwrites", "range", "nonfinite", None)


def is_failure(result: Mapping[str, Any]) -> bool:
    return result["status"] in ("failed", "error")


def is_reported_limit(result: Mapping[str, Any]) -> bool:
    """It has passed where its results are right, and is skipped otherwise."""
    return "kind" in result and not is_failure(result)


@dataclass
class Finding:
    """A distinct failure or limit, with the smallest arguments that show it: `kernel(*found.args, **found.kwargs)`."""

    result: dict[str, Any] = field(repr=False)
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    parameters: dict[str, Any]  # of a module, by name
    # Of a watch, whose findings have the arguments as the call got them.
    op: str | None = None  # as "aten.gelu.default"
    module: str | None = None  # its name in the model
    line: str | None = None  # as "model.py:12"
    graph: Any = field(default=None, repr=False)  # of a compiled graph: the fewest ops that fail, which take `args`


@dataclass
class Report:
    json: dict[str, Any] = field(repr=False)  # the whole JSON report
    text: str  # what the terminal would show
    findings: list[Finding] = field(repr=False)  # they fail the check
    limits: list[Finding] = field(repr=False)  # they do not; with strict=True they are among the findings

    @property
    def results(self) -> list[dict[str, Any]]:
        """First that of the given arguments, and then one for each variant."""
        return self.json["results"]


@dataclass
class WatchReport(Report):
    """Its results are the calls, in order."""

    calls: int  # those that compute
    judged: int
    unjudged: dict[str, int]  # by op, the calls that the oracle could not judge
    first_nonfinite: Finding | None = field(repr=False)  # the first call that made a NaN or an infinity


class Error(Exception):
    """opvet could not do the job, or it verified nothing."""

    __module__ = "opvet"


class Mismatch(AssertionError):
    """The kernel has failed a check."""

    __module__ = "opvet"

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.report)


@dataclass
class Ending:
    """How a check has ended."""

    report: Report | None = None  # None where opvet has judged nothing
    error: str | None = None  # the message of an Error


# Each is called at the end of every check.
listeners: list[Callable[[Ending], None]] = []
# Each is called before every check, and gives the choices of variants that are to run first, by the id of their case.
recalls: list[Callable[[], Mapping[str, list[Any]]]] = []
