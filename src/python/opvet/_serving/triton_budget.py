"""What the variants of one check may cost in Triton's benchmarks and compilations."""

import contextlib
import sys

from .triton_tuning import ReusedConfigs
from .triton_twins import FewSpecialisations


class TritonBudget:
    def __init__(self) -> None:
        self.configs, self.specialisations = ReusedConfigs(), FewSpecialisations()

    def enter(self, stack: contextlib.ExitStack) -> None:
        """For the calls of a variant, until the stack ends."""
        if "triton.runtime.autotuner" in sys.modules:
            self.configs.enter(stack)
            self.specialisations.enter(stack)
