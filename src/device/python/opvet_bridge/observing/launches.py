"""What a launch of a Triton kernel shows: its constants, and the classes of its arguments and of its grid."""

from collections.abc import Mapping
from typing import Any

from .code import numbers_in
from .observation import Observation

DIVISOR = 16  # Triton's, of integers and addresses


def class_of(value: Any) -> str | None:
    """Triton compiles a kernel anew for each mix of these."""
    if hasattr(value, "data_ptr"):
        value = value.data_ptr()
    if isinstance(value, bool) or not isinstance(value, int):
        return None
    return "one" if value == 1 else "multiple" if value % DIVISOR == 0 else "other"


def add_launch(observation: Observation, variables: Mapping[str, Any]) -> None:
    """From the variables of `run`, which compiled and interpreted functions have alike."""
    function, grid = variables.get("self"), variables.get("grid")
    if not hasattr(function, "arg_names") or function is None:
        return
    values = {**dict(zip(function.arg_names, variables.get("args", ()))), **variables.get("kwargs", {})}
    annotations, title = function.fn.__annotations__, function.fn.__name__
    constants = {name: value for name, value in values.items() if "constexpr" in str(annotations.get(name))}
    constants = {name: value for name, value in constants.items() if isinstance(value, (int, float, str))}
    for name, value in values.items():
        kind = value if name in constants else class_of(value) if isinstance(value, int) else None
        observation.paths[f"{title}:{name}:{kind}"] = None
    for value in constants.values():
        observation.add_numbers(tuple(numbers_in(value)), are_compared=False)
    if isinstance(grid, (tuple, list)):
        observation.paths[f"{title}:grid:{[min(int(length), 2) for length in grid]}"] = None
    if hasattr(function, "params"):  # an interpreted one is not compiled
        observation.compilations[f"{title}:{constants}"] = None
