"""The kinds of tensor that kernels can take."""

import importlib

from .base import Framework

NAMES = ("numpy", "torch", "torch:cuda", "jax", "jax:cuda", "paddle")


def load_framework(name: str, is_guest: bool = False) -> Framework:
    """A guest runs in the user's own process, and leaves its grad mode and its default device as they are."""
    if name == "numpy":
        return Framework()
    package, _, device = name.partition(":")
    return importlib.import_module(f".{package}_tensors", __name__).Tensors(device or "cpu", is_guest)
