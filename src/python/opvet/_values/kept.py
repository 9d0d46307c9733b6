"""What belongs to the caller, and is put back after the many calls of a check."""

import contextlib
import functools
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .arrays import bytes_in, copy_of, framework_of, have_same_entries, why_uncopyable
from .generators import is_generator, set_state, state_of
from .trees import MACHINERY, is_mutable, nodes, refill

# A function may close over a whole model. What calls update, such as statistics and counters, is small.
MOST_KEPT_BYTES = 64 << 20
# From a kernel to its helper, and on to what that holds.
MOST_STEPS_TO_STATE = 3


def is_module(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def restore_entries(array: Any, earlier: Any) -> None:
    with contextlib.suppress(RuntimeError):  # a kernel has broken its device, which the report says
        if array.shape == earlier.shape and not have_same_entries(array, earlier):
            (array.data if framework_of(array) == "torch" else array)[...] = earlier


def keep_leaves(stack: contextlib.ExitStack, found: Iterable[Any]) -> None:
    """The entries of arrays, the smallest first, and the states of random generators."""
    distinct = {id(leaf): leaf for leaf in found}.values()
    for generator in filter(is_generator, distinct):
        stack.callback(set_state, generator, state_of(generator))
    arrays = [leaf for leaf in distinct if framework_of(leaf) in ("torch", "numpy") and not why_uncopyable(leaf)]
    room = MOST_KEPT_BYTES
    for array in sorted(arrays, key=bytes_in):
        if (room := room - bytes_in(array)) >= 0:
            stack.callback(restore_entries, array, copy_of(array))


def keep_nodes(stack: contextlib.ExitStack, tree: Any) -> None:
    """Which branches its lists, dicts and objects have."""
    for _, node, branches in nodes(tree):
        if branches is not None and is_mutable(node):
            stack.callback(refill, node, branches)


def names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(one) for one in code.co_consts if isinstance(one, types.CodeType)))


def held_by(value: Any) -> list[Any]:
    """What a callable can reach without an argument."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__self__, value.__func__]
    if not isinstance(value, types.FunctionType) or (value.__module__ or "").partition(".")[0] in MACHINERY:
        return []
    held = [value.__defaults__, value.__kwdefaults__]
    for cell in value.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is still empty
            held.append(cell.cell_contents)
    if not (value.__module__ or "").startswith("torch."):
        held += [value.__globals__.get(name) for name in sorted(names_in(value.__code__))]
    return held


def keep_reachable(stack: contextlib.ExitStack, functions: list[Any]) -> None:
    """The modules and arrays that the functions hold. Their lists and dicts stay theirs, as for a log or a cache."""
    found: dict[int, Any] = {}
    reached = functions
    for _ in range(MOST_STEPS_TO_STATE + 1):
        new = {id(node): node for _, node, _ in nodes(reached) if id(node) not in found}
        found.update(new)
        reached = [held for node in new.values() for held in held_by(node)]
    keep_nodes(stack, [node for node in found.values() if is_module(node)])
    keep_leaves(stack, found.values())


def keep_random_state(stack: contextlib.ExitStack, devices: Iterable[str]) -> None:
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state(legacy=False))
    if not (torch := sys.modules.get("torch")):
        return
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    for kind in {"cuda", *(device.partition(":")[0] for device in devices)} - {"cpu"}:
        module: Any = getattr(torch, kind, None)
        if not getattr(module, "is_initialized", lambda: True)():
            continue
        if hasattr(module, "get_rng_state_all"):
            stack.callback(module.set_rng_state_all, module.get_rng_state_all())
        elif hasattr(module, "get_rng_state"):
            stack.callback(module.set_rng_state, module.get_rng_state())


@contextlib.contextmanager
def keeping_modes() -> Iterator[None]:
    """The grad mode, which a kernel that raises may leave changed, and JAX's 64-bit mode, which a wide run sets."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    is_wide = jax and jax.config.jax_enable_x64
    has_grad_mode = torch and torch.is_grad_enabled()
    try:
        yield
    finally:
        if torch and torch.is_grad_enabled() != has_grad_mode:
            torch.set_grad_enabled(has_grad_mode)
        if jax and jax.config.jax_enable_x64 != is_wide:
            jax.config.update("jax_enable_x64", is_wide)
