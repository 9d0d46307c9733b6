"""The random generators that a function may use without being given one."""

import random
import sys
from typing import Any

import numpy as np

SEED_THAT_FORBIDS_DRAWS = -1  # as in device/seeds.hpp


def generator_states() -> list[Any]:
    """It changes when any of them draws a number."""
    _, key, *place = np.random.get_state()
    states = [random.getstate(), np.asarray(key).tobytes(), place]
    if torch := sys.modules.get("torch"):
        of_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states += [state.numpy().tobytes() for state in (torch.get_rng_state(), *of_gpus)]
    return states
