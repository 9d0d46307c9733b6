"""What a check returns or raises."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Finding:
    """A distinct failure, with the smallest arguments that show it: `kernel(*finding.args, **finding.kwargs)`."""

    result: dict[str, Any] = field(repr=False)
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    parameters: dict[str, Any]  # of a module, by name


@dataclass
class Report:
    json: dict[str, Any] = field(repr=False)  # the whole JSON report
    text: str  # what the terminal would show
    findings: list[Finding] = field(repr=False)

    @property
    def results(self) -> list[dict[str, Any]]:
        """First that of the given arguments, and then one for each variant."""
        return self.json["results"]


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


# Each is called with every report.
listeners: list[Callable[[Report], None]] = []
