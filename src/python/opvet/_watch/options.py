"""What a watch is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._cases.options import run_defaults
from .._report import Error


@dataclass
class WatchOptions:
    references: Mapping[Any, Any] = field(default_factory=dict)
    contract: dict[str, Any] = field(default_factory=dict)
    contracts: dict[str, dict[str, Any]] = field(default_factory=dict)  # by op, above that
    strict: bool | None = None
    seconds: float | None = None
    share: float = 1
    save: Path | None = None
    html: Path | None = None
    needs_verdict: bool = True  # a test that is watched as a whole need not call any op

    def __post_init__(self) -> None:
        self.strict = run_defaults.get("strict", False) if self.strict is None else self.strict
        self.seconds = run_defaults.get("seconds") if self.seconds is None else self.seconds
        if self.seconds is not None and not (isinstance(self.seconds, (int, float)) and self.seconds > 0):
            raise Error(f"`seconds` must be a number over 0, not {self.seconds!r}")
        if not (isinstance(self.share, (int, float)) and 0 <= self.share <= 1):
            raise Error(f"`share` must be a number from 0 to 1, not {self.share!r}")
        if not isinstance(self.references, Mapping) or not all(map(callable, self.references.values())):
            raise Error("`references` must map each custom op or autograd Function to a function")
        if self.html and not self.html.parent.is_dir():
            raise Error(f"`html` is to go into {self.html.parent}, which is no folder")

    def contract_for(self, op: str) -> dict[str, Any]:
        return self.contract | self.contracts.get(op, {})
