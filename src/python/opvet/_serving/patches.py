"""Changes a library for a while."""

import contextlib
from typing import Any


def replace_attribute(stack: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    """Until the stack ends."""
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
