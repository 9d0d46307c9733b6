"""Tuples, lists and dicts, nested in any way."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Place = tuple[Any, ...]  # the indices and keys that lead to a leaf


def leaves(tree: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(tree, (Mapping, tuple, list)):
        for key, branch in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from leaves(branch, (*place, key))
    else:
        yield place, tree


def replaced(tree: Any, replace: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    """A copy with other leaves."""
    if isinstance(tree, Mapping):
        return {key: replaced(branch, replace, (*place, key)) for key, branch in tree.items()}
    if not isinstance(tree, (tuple, list)):
        return replace(place, tree)
    branches = [replaced(branch, replace, (*place, index)) for index, branch in enumerate(tree)]
    return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)


def name_at(root: str, place: Place) -> str:
    """As "out.0.loss". A tensor's name has no slash."""
    return ".".join([root, *map(str, place)]).replace("/", "_")
