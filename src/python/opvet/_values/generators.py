"""The random generators that a caller passes as arguments: PyTorch's and NumPy's."""

import sys
from typing import Any

import numpy as np


def is_generator(value: Any) -> bool:
    return isinstance(value, (np.random.Generator, getattr(sys.modules.get("torch"), "Generator", ())))


def state_of(generator: Any) -> Any:
    return generator.bit_generator.state if isinstance(generator, np.random.Generator) else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def fingerprint_of(generator: Any) -> Any:
    """It changes with each draw."""
    state = state_of(generator)
    return repr(state) if isinstance(state, dict) else state.numpy().tobytes()


def reseed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        set_state(generator, type(generator.bit_generator)(seed).state)
    else:
        generator.manual_seed(seed)
