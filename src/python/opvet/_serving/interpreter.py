"""Ends a variant that would take minutes under Triton's interpreter."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

from opvet_bridge.failure import BeyondOpvet

# The interpreter takes about a millisecond for a program with a few loads, and a case makes about fifteen calls.
MOST_PROGRAMS = 256
MOST_LOADS = 1024
# A kernel that needs many loads for the caller's own shapes still gets variants that are somewhat larger.
LOADS_PER_GIVEN_LOAD = 2
TOO_SLOW = "Triton's interpreter would take too long"


class InterpreterBudget:
    def __init__(self) -> None:
        self.most_loads = MOST_LOADS

    @contextlib.contextmanager
    def limiting(self, has_given_shapes: bool) -> Iterator[None]:
        """Surrounds one call, with its backward."""
        if os.environ.get("TRITON_INTERPRET") != "1" or "triton" not in sys.modules:
            yield
            return
        from triton.runtime.interpreter import interpreter_builder as builder

        set_grid, load, loads = builder.set_grid_dim, builder.create_masked_load, 0

        def set_limited_grid(*grid: int) -> None:
            if math.prod(grid) > MOST_PROGRAMS and not has_given_shapes:
                raise BeyondOpvet(TOO_SLOW)
            set_grid(*grid)

        def counted_load(*arguments: Any, **options: Any) -> Any:
            nonlocal loads
            loads += 1
            if has_given_shapes:
                self.most_loads = max(self.most_loads, LOADS_PER_GIVEN_LOAD * loads)
            elif loads > self.most_loads:
                raise BeyondOpvet(TOO_SLOW)
            return load(*arguments, **options)

        with mock.patch.multiple(builder, set_grid_dim=set_limited_grid, create_masked_load=counted_load):
            yield
