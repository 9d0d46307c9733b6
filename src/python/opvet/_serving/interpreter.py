"""Ends a variant that would take minutes under Triton's interpreter."""

import contextlib
import os
import sys
from typing import Any

from opvet_bridge.failure import BeyondOpvet

from .patches import replace_attribute

# A step makes one value of a program. So many take about a tenth of a second, and a case makes about ten calls.
MOST_STEPS = 4000
# A kernel that needs many steps for the caller's own shapes still gets variants that are somewhat larger.
STEPS_PER_GIVEN_STEP = 2


class InterpreterBudget:
    def __init__(self) -> None:
        self.most_steps = MOST_STEPS

    def enter(self, stack: contextlib.ExitStack, has_given_shapes: bool) -> None:
        """For one call with its backward, until the stack ends."""
        if "triton" not in sys.modules or os.environ.get("TRITON_INTERPRET") != "1":
            return
        from triton.runtime.interpreter import TensorHandle

        make_value, steps = TensorHandle.__init__, 0

        def counted(*arguments: Any, **options: Any) -> None:
            nonlocal steps
            steps += 1
            if has_given_shapes:
                self.most_steps = max(self.most_steps, STEPS_PER_GIVEN_STEP * steps)
            elif steps > self.most_steps:
                raise BeyondOpvet("Triton's interpreter would take too long")
            make_value(*arguments, **options)

        replace_attribute(stack, TensorHandle, "__init__", counted)
