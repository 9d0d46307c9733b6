"""Keeps PyTorch's idle threads from taking the cores that the judge needs."""

import contextlib
import ctypes

import torch


def let_idle_threads_sleep(stack: contextlib.ExitStack) -> None:
    """LLVM's and Intel's OpenMP keep them spinning for 200 ms after each op. GNU's has no such call, and spins briefly."""
    libraries = ctypes.CDLL(torch._C.__file__)
    if hasattr(libraries, "kmp_set_blocktime"):
        stack.callback(libraries.kmp_set_blocktime, libraries.kmp_get_blocktime())
        libraries.kmp_set_blocktime(0)
