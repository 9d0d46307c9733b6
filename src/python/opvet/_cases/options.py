"""The options of `check` and `check_module`."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from .._report import Error

Position = int | str  # of an argument, or its name
Shapes = Sequence[Any] | Mapping[Any, Any]
Domains = Mapping[Any, Sequence[float | None]]


class Keywords(TypedDict, total=False):
    """The options as a call passes them, for editors and type checkers."""

    cases: int
    seconds: float | None
    seed: int
    strict: bool
    fixed: Sequence[Position]
    domains: Domains | None
    shapes: Shapes | None
    dims: Mapping[str, Any] | None
    contract: Mapping[str, Any] | None
    mutates: Sequence[Position]
    checks: Sequence[str] | None
    max_entries: int | None
    timeout: float | None
    isolate: bool


# For the options that a call leaves out. pytest's plugin fills it from the command line.
run_defaults: dict[str, Any] = {}


@dataclass
class Options:
    cases: int = 50
    seconds: float | None = None
    seed: int = 0
    strict: bool = False
    fixed: Sequence[Position] = ()
    domains: Domains | None = None
    shapes: Shapes | None = None
    dims: Mapping[str, Any] | None = None
    contract: Mapping[str, Any] | None = None
    mutates: Sequence[Position] = ()
    checks: Sequence[str] | None = None
    max_entries: int | None = None
    timeout: float | None = None
    isolate: bool = False

    @classmethod
    def of(cls, keywords: Keywords) -> "Options":
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            close = difflib.get_close_matches(unknown[0], names, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"they are {', '.join(names)}"
            raise Error(f"there is no option {unknown[0]!r}; {hint}")
        options = cls(**{**run_defaults, **keywords})
        options.validate()
        return options

    def validate(self) -> None:
        """As far as the command does not."""
        for name in ("cases", "seed"):
            if type(value := getattr(self, name)) is not int or value < 0:
                raise Error(f"{name} must be a whole number from 0 on, not {value!r}")
        for name in ("strict", "isolate"):
            if (value := getattr(self, name)) not in (True, False):
                raise Error(f"{name} must be True or False, not {value!r}")
        for name in ("mutates", "fixed", "checks"):
            if isinstance(value := getattr(self, name), (int, str)):
                raise Error(f"{name} is a list; write [{value!r}]")
        if not isinstance(self.domains, Mapping | None):
            raise Error("domains is a dict by position or name, as {0: (0, None)}")
        if self.shapes is None and self.dims is not None:
            raise Error("dims bounds the names in `shapes`, so it needs that too")

    def words(self) -> list[str]:
        values = {
            "cases": self.cases or None,
            "time": self.seconds,
            "seed": self.seed,
            "limits": "fail" if self.strict else "report",
            "max-entries": self.max_entries,
            "timeout": self.timeout,
        }
        return [f"--{name}={value}" for name, value in values.items() if value is not None]
