"""A table of a front end's rules, by the names of their ops."""

from collections.abc import Callable
from typing import Any, TypeVar

AnyRule = TypeVar("AnyRule", bound=Callable[..., Any])


class RuleTable(dict[str, Callable[..., Any]]):
    def rule(self, *names: str) -> Callable[[AnyRule], AnyRule]:
        def register(function: AnyRule) -> AnyRule:
            self.update(dict.fromkeys(names, function))
            return function

        return register
