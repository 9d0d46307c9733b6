"""Tuples, lists, dicts and objects, nested in any way."""

import argparse
import collections
import contextlib
import copy
import enum
import functools
import sys
import types
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from .arrays import framework_of

Place = tuple[Any, ...]  # the indices, keys and attributes that lead to a leaf
Branches = dict[Any, Any]

# The state of their objects is none of a call's data: a logger, a lock, a compiler's cache.
MACHINERY = sys.stdlib_module_names | {"triton", "numpy", "jax", "jaxlib", "pytest", "_pytest"}
NAMESPACES = (types.SimpleNamespace, argparse.Namespace)
# A module of PyTorch keeps its members in these, and its users never write them.
UNSPOKEN = ("_parameters", "_buffers", "_modules")


class Attribute(str):
    """A key that names an attribute of an object."""


class Kind(enum.Enum):
    LEAF = enum.auto()
    SEQUENCE = enum.auto()
    MAPPING = enum.auto()
    OBJECT = enum.auto()


@functools.lru_cache(maxsize=1024)
def kind_of_class(cls: type) -> Kind:
    home = cls.__module__ or ""
    if issubclass(cls, (tuple, list, collections.deque)):
        return Kind.SEQUENCE
    # A scripted module keeps its members in mappings that are no Mapping.
    if issubclass(cls, Mapping) or (home == "torch.jit._script" and cls.__name__.startswith("Ordered")):
        return Kind.MAPPING
    is_module = issubclass(cls, getattr(sys.modules.get("torch.nn"), "Module", ()))
    if is_module or issubclass(cls, NAMESPACES):
        return Kind.OBJECT
    is_machinery = home.partition(".")[0] in MACHINERY or home == "torch" or home.startswith("torch._")
    return Kind.LEAF if is_machinery or issubclass(cls, (type, enum.Enum, types.ModuleType, str)) else Kind.OBJECT


@functools.lru_cache(maxsize=1024)
def slots_of_class(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def kind_of(node: Any) -> Kind:
    cls: type = type(node)
    return kind_of_class(cls)


def slots_of(node: Any) -> list[str]:
    cls: type = type(node)
    return slots_of_class(cls)


def branches_of(node: Any) -> Branches | None:
    """None for a leaf."""
    if framework_of(node) or (kind := kind_of(node)) == Kind.LEAF or isinstance(node, (int, float)):
        return None
    if kind == Kind.SEQUENCE:
        return dict(enumerate(node))
    if kind == Kind.MAPPING:
        return dict(node.items())
    members = {name: getattr(node, name) for name in slots_of(node) if hasattr(node, name)}
    return {Attribute(name): member for name, member in {**getattr(node, "__dict__", {}), **members}.items()}


def is_mutable(node: Any) -> bool:
    return not isinstance(node, tuple) and (isinstance(node, MutableMapping) or not isinstance(node, Mapping))


def put(node: Any, key: Any, branch: Any) -> None:
    """Past an object's own __setattr__, so that a frozen dataclass takes it too."""
    if kind_of(node) != Kind.OBJECT:
        node[key] = branch
    elif key in slots_of(node):
        object.__setattr__(node, key, branch)
    else:
        vars(node)[str(key)] = branch


def refill(node: Any, branches: Branches) -> None:
    """Makes a mutable node hold just these."""
    present = branches_of(node) or {}
    if present.keys() == branches.keys():
        added: Any = ()
    elif kind_of(node) == Kind.SEQUENCE:
        node.clear()
        node.extend(branches.values())
        return
    else:
        added = present.keys() - branches.keys()
    for key in added:
        object.__delattr__(node, key) if isinstance(key, Attribute) else node.__delitem__(key)
    for key, branch in branches.items():
        if key not in present or present[key] is not branch:
            put(node, key, branch)


def nodes(tree: Any) -> Iterator[tuple[Place, Any, Branches | None]]:
    """Each node before those below it. An object comes only once, and a container never inside itself."""
    seen: dict[int, Any] = {}

    def visit(place: Place, node: Any) -> Iterator[tuple[Place, Any, Branches | None]]:
        if id(node) in seen:
            return
        branches = branches_of(node)
        yield place, node, branches
        if branches:
            seen[id(node)] = node
            for key, branch in branches.items():
                yield from visit((*place, key), branch)
            if kind_of(node) != Kind.OBJECT:
                del seen[id(node)]

    return visit((), tree)


def leaves(tree: Any) -> Iterator[tuple[Place, Any]]:
    if framework_of(tree):
        return iter([((), tree)])
    return ((place, node) for place, node, branches in nodes(tree) if branches is None)


def leaf_at(tree: Any, place: Place) -> Any:
    """None where there is no such place."""
    for key in place:
        tree = (branches_of(tree) or {}).get(key)
    return tree


def is_in_object(place: Place) -> bool:
    return any(isinstance(key, Attribute) for key in place)


def rebuilt(node: Any, branches: Branches) -> Any:
    """Of a node that cannot change."""
    if isinstance(node, Mapping):
        return type(node)(branches)  # type: ignore[call-arg]
    return type(node)(*branches.values()) if hasattr(node, "_fields") else type(node)(branches.values())


def with_leaves(tree: Any, new: Mapping[Place, Any], undo: contextlib.ExitStack | None = None) -> Any:
    """With other leaves at these places. The nodes above them are copies, or with `undo`, changed until that ends."""
    if () in new:
        return new[()]
    below: dict[Any, dict[Place, Any]] = {}
    for place, leaf in new.items():
        below.setdefault(place[0], {})[place[1:]] = leaf
    branches = branches_of(tree) or {}
    changed = {key: with_leaves(branches[key], part, undo) for key, part in below.items()}
    changed = {key: branch for key, branch in changed.items() if branch is not branches[key]}
    if not changed:
        return tree
    if not is_mutable(tree):
        return rebuilt(tree, {**branches, **changed})
    node = tree if undo else copy.copy(tree)
    for key, branch in changed.items():
        put(node, key, branch)
        if undo:
            undo.callback(put, node, key, branches[key])
    return node


def replaced(tree: Any, replace: Callable[[Place, Any], Any]) -> Any:
    """A copy with other leaves."""
    return with_leaves(tree, {place: replace(place, leaf) for place, leaf in leaves(tree)})


def name_at(root: str, place: Place) -> str:
    """As "out.0.loss". A tensor's name has no slash."""
    return ".".join([root, *(str(key) for key in place if key not in UNSPOKEN)]).replace("/", "_")
