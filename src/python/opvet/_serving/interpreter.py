"""Skips a variant that would take minutes under Triton's interpreter."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator

# Triton's interpreter takes some milliseconds for each program of a launch, and a case makes about ten launches.
MOST_INTERPRETED_PROGRAMS = 256


@contextlib.contextmanager
def limiting_launches() -> Iterator[None]:
    if os.environ.get("TRITON_INTERPRET") != "1" or "triton" not in sys.modules:
        yield
        return
    from triton.runtime.interpreter import interpreter_builder

    set_grid = interpreter_builder.set_grid_dim

    def set_limited_grid(*grid: int) -> None:
        if math.prod(grid) > MOST_INTERPRETED_PROGRAMS:
            raise NotImplementedError(f"a launch of over {MOST_INTERPRETED_PROGRAMS} programs is too slow to interpret")
        set_grid(*grid)

    interpreter_builder.set_grid_dim = set_limited_grid
    try:
        yield
    finally:
        interpreter_builder.set_grid_dim = set_grid
