"""What the signatures and the code of the two functions say of their optional arguments."""

import dis
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

Parameter = inspect.Parameter


def parameters_of(function: Any) -> dict[str, Parameter]:
    """Of a module, those of its forward. None are known of a built-in function."""
    try:
        return dict(inspect.signature(getattr(function, "forward", function)).parameters)
    except (TypeError, ValueError):
        return {}


def defaults_of(function: Any) -> dict[str, Any]:
    """Those of a compiled function, such as a ufunc's `where`, are its library's and no part of the formula."""
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
        return {}
    return {name: one.default for name, one in parameters_of(function).items() if one.default is not one.empty}


def only_passes_on(function: Any) -> bool:
    """It names no parameter, and only passes its arguments on."""
    kinds = {one.kind for one in parameters_of(function).values()}
    return Parameter.VAR_POSITIONAL in kinds and kinds <= {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}


def takes_keyword(function: Any, name: str, positional: int) -> bool:
    """Beside so many positional arguments. `**kwargs` counts only in a wrapper, since a kernel may drop them."""
    parameters = parameters_of(function)
    if name in parameters:
        kind = parameters[name].kind
        return kind == Parameter.KEYWORD_ONLY or (
            kind == Parameter.POSITIONAL_OR_KEYWORD and list(parameters).index(name) >= positional
        )
    takes_any = any(one.kind == Parameter.VAR_KEYWORD for one in parameters.values())
    is_apply = isinstance(getattr(function, "__self__", None), type)  # of an autograd Function, which takes none
    return takes_any and only_passes_on(function) and not is_apply


def words_in(constant: Any) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, (tuple, frozenset)):
        yield from sorted(word for word in constant if isinstance(word, str))


def steps_of(function: Any) -> list[dis.Instruction]:
    """Empty for one that is not written in Python."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(getattr(function, "forward", function)), "__code__", None)
    return list(dis.get_instructions(code)) if code else []


def may_read(function: Any, name: str) -> bool:
    """Newer versions of Python load two variables in one step."""
    steps = steps_of(function)
    is_parameter = bool(steps) and name in parameters_of(function)
    return not is_parameter or any(name in words_in(step.argval) for step in steps)


def words_compared_with(function: Any, name: str) -> list[str]:
    """As in `if mode == "sum"`, `mode in ("a", "b")` and `{"a": f, "b": g}[mode]`."""
    steps = steps_of(function)
    words: list[str] = []
    for before, step, after, last in zip(steps, steps[1:], steps[2:], steps[3:]):
        if step.opname.startswith("LOAD_FAST") and step.argval == name and last.opname in ("COMPARE_OP", "CONTAINS_OP"):
            words += words_in(after.argval) if after.opname == "LOAD_CONST" else ()
        elif step.opname == "BUILD_CONST_KEY_MAP" and after.argval == name:
            words += words_in(before.argval)
    return list(dict.fromkeys(words))
