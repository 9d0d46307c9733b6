"""The options of `check` and `check_module`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._report import Error

Shapes = Sequence[Any] | Mapping[Any, Any]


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
    isolate: bool

    def validate(self) -> None:
        """As far as the command does not."""
        for name in ("cases", "seed"):
            if type(value := getattr(self, name)) is not int or value < 0:
                raise Error(f"{name} must be a whole number from 0 on, not {value!r}")
        for name in ("mutates", "checks"):
            if isinstance(value := getattr(self, name), (int, str)):
                raise Error(f"{name} is a list; write [{value!r}]")
        if self.shapes is None and self.dims is not None:
            raise Error("dims bounds the names in `shapes`, so it needs that too")

    def words(self) -> list[str]:
        values = {
            "cases": self.cases or None,
            "time": self.seconds,
            "seed": self.seed,
            "max-entries": self.max_entries,
            "timeout": self.timeout,
        }
        return [f"--{name}={value}" for name, value in values.items() if value is not None]
