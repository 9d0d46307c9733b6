"""JAX's random keys among the arguments. Like generators they follow opvet's seed, and no variant changes them."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .._values.arrays import framework_of
from .._values.trees import leaves, with_leaves


def is_typed_key(leaf: Any) -> bool:
    jax: Any = sys.modules.get("jax")
    return framework_of(leaf) == "jax" and bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def keys_among(reference: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
    """A pair of uint32 is a key if the reference takes a typed key in its place, which allows no arithmetic."""
    jax: Any = sys.modules.get("jax")
    given = [list(args), dict(kwargs)]
    keys = []
    for place, leaf in leaves(given):
        if is_typed_key(leaf):
            keys.append(leaf)
        elif framework_of(leaf) == "jax" and leaf.dtype == "uint32" and leaf.shape == (2,):
            typed_args, typed_kwargs = with_leaves(given, {place: jax.random.wrap_key_data(leaf)})
            try:
                returned = reference(*typed_args, **typed_kwargs)
            except (TypeError, ValueError, IndexError, NotImplementedError):
                continue
            if not any(is_typed_key(result) for _, result in leaves(returned)):
                keys.append(leaf)
    return keys


def folded(key: Any, seed: int) -> Any:
    random = sys.modules["jax"].random
    if not is_typed_key(key) or not key.shape:
        return random.fold_in(key, seed)
    return random.split(random.fold_in(key.ravel()[0], seed), key.shape)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return sys.modules["jax"].jit(function)


def key_for_seed(key: Any, seed: int) -> Any:
    """A random kernel takes thousands, and an eager fold costs more than a small kernel."""
    return compiled(folded)(key, seed)
