"""Marks for the tests that need a GPU."""

import ctypes
import importlib.util

import pytest


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")


def needs_on_gpu(package):
    """Where its CUDA libraries are missing, a framework is a CPU build."""
    packages = {"torch": ["triton"], "jax": ["jax_plugins"]}[package]
    found = all(importlib.util.find_spec(name) for name in [package, *packages])
    return pytest.mark.skipif(not found, reason=f"no CUDA build of {package} is installed")
