"""Names the arguments of a check, and sorts them into inputs, attributes and constants."""

import contextlib
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opvet_bridge.arrays import Form

from .._report import Error
from .._values.arrays import dtype_of, framework_of, is_wrapper, why_uncopyable
from .._values.trees import Place, is_in_object, leaves, name_at, with_leaves
from .sizes import solve_dims

# An integer beyond 32 bits is a seed or a mask rather than a size, and does not vary.
INTEGER_LIMIT = 2**31
# A longer tuple of numbers is data, such as the sizes of a split, and no setting for each axis.
MOST_VARIED_ITEMS = 4
# Such a flag changes what a kernel promises, and no formula.
NAMES_OF_PROMISES = re.compile(r"in_?place|overwrite|^copy$|tf32|fast|precis|accum\w*_(in|fp|bf)|(fp|bf)\d+_acc")
# After the name of a tensor, these name the flags by which a variant changes more than its entries.
REQUIRES_GRAD, ABSENT, AS_NUMBER, SAME_AS = ".requires_grad", ".absent", ".as_number", ".same_as"


def with_stand_ins(values: Mapping[str, Any]) -> dict[str, Any]:
    """With None, a number or another tensor in place of each tensor that such a flag names."""
    changed = dict(values)
    for name in values:
        if changed.pop(name + ABSENT, False):
            changed[name] = None
        if name + AS_NUMBER in values:
            changed[name] = changed.pop(name + AS_NUMBER)
        if name + SAME_AS in values:
            changed[name] = values[changed.pop(name + SAME_AS)]
    return changed


def positional_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # as for a built-in function
        parameters = []
    names = [one.name for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return names[:count] + [f"arg{place}" for place in range(len(names), count)]


def names_in_catalogue(op: str, signature: Mapping[str, list[str]], args: Sequence[Any]) -> list[str]:
    """Tensors and None take the op's inputs in order, and other values its attributes."""
    inputs, attrs = list(signature["inputs"]), list(signature["attrs"])
    names = []
    for place, value in enumerate(args):
        left = inputs if framework_of(value) or (value is None and inputs) else attrs
        if not left:
            raise Error(
                f"argument {place} is one too many: {op} takes {', '.join(signature['inputs'] + signature['attrs'])}"
            )
        names.append(left.pop(0))
    return names


def unused_name(name: str, taken: Any) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def is_scalar(leaf: Any) -> bool:
    if type(leaf) is float:
        return math.isfinite(leaf)
    return type(leaf) is bool or (type(leaf) is int and abs(leaf) < INTEGER_LIMIT)


def can_vary(name: str, leaf: Any) -> bool:
    return is_scalar(leaf) and not (type(leaf) is bool and NAMES_OF_PROMISES.search(name))


class Arguments:
    def __init__(
        self, names: list[str], args: Sequence[Any], kwargs: Mapping[str, Any], keys: Sequence[Any] = ()
    ) -> None:
        self.names = names  # of `args`
        self.given = {**dict(zip(names, args)), **kwargs}
        if len(self.given) < len(args) + len(kwargs):
            raise Error(f"the argument {next(name for name in names if name in kwargs)} is in both args and kwargs")
        found = dict(leaves(self.given))
        frameworks = set(map(framework_of, found.values()))
        if {"torch", "jax"} <= frameworks:
            raise Error("the arguments have both PyTorch tensors and JAX arrays")
        self.framework = next((name for name in ("torch", "jax", "numpy") if name in frameworks), None)
        self.arrays: dict[str, Any] = {}  # as opvet holds them
        self.forms: dict[str, Form] = {}  # of those
        self.scalars: dict[str, int | float] = {}  # the numbers and flags that vary
        self.places: dict[str, Place] = {}  # of the arrays and the scalars
        self.further: list[str] = []  # other arguments that a variant may set
        self.constants: dict[str, Any] = {}  # the other leaves, which every call gets as they are
        self.keys = {place: leaf for place, leaf in found.items() if any(leaf is key for key in keys)}  # of JAX
        for place, leaf in found.items():
            if place not in self.keys:
                self.sort(place, leaf)
        self.is_flat = all((name,) in found for name in self.given)  # no argument holds others
        # A kernel may read such a length from the object, where it does not vary.
        self.held_lengths = {
            leaf for place, leaf in found.items() if type(leaf) is int and leaf > 1 and is_in_object(place)
        }

    def sort(self, place: Place, leaf: Any) -> None:
        name = unused_name(name_at(str(place[0]), place[1:]), self.places)
        if framework_of(leaf) and framework_of(leaf) == self.framework and not is_wrapper(leaf):
            if reason := why_uncopyable(leaf):
                raise Error(f"the argument {name} {reason}")
            self.forms[name] = Form.of(leaf)
            self.arrays[name], self.places[name] = self.forms[name].input_for(leaf), place
        elif can_vary(name, leaf) and (len(place) == 1 or self.is_in_short_tuple(place)):
            self.scalars[name], self.places[name] = leaf, place
        else:
            self.constants[name] = leaf

    def is_in_short_tuple(self, place: Place) -> bool:
        holder = self.given[place[0]]
        return type(holder) in (tuple, list) and len(holder) <= MOST_VARIED_ITEMS and all(map(is_scalar, holder))

    def split(self, given: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Into args and kwargs."""
        return tuple(given[name] for name in self.names), {key: given[key] for key in given if key not in self.names}

    def holding(self, values: Mapping[str, Any], undo: contextlib.ExitStack | None = None) -> dict[str, Any]:
        """With these arrays and scalars, by name. With `undo`, the caller's own objects hold them until that ends."""
        arrays = {name: form.array_for(values[name]) for name, form in self.forms.items() if name in values}
        values = with_stand_ins({**values, **arrays})
        new = {place: values[name] for name, place in self.places.items() if name in values}
        further = {name: values[name] for name in self.further if name in values}
        if self.is_flat:
            return {**self.given, **{place[0]: leaf for place, leaf in new.items()}, **further}
        return {**with_leaves(dict(self.given), new, undo), **further}

    def arrays_in(self, position: int | str, option: str) -> list[str]:
        argument = self.name_at(position, option)
        return [name for name in self.arrays if argument in (name, self.places[name][0])]

    def name_at(self, position: int | str, option: str) -> str:
        if isinstance(position, int) and -len(self.names) <= position < len(self.names):
            return self.names[position]
        if isinstance(position, str) and (position in self.given or position in self.arrays):
            return position
        raise Error(f"{option}: there is no argument {position!r}; they are {', '.join(self.given)}")

    def expressions(self, shapes: Any) -> dict[str, Any]:
        """By name: a list for an array, and one expression for an integer."""
        if isinstance(shapes, Mapping):
            named = {self.name_at(position, "shapes"): shape for position, shape in shapes.items()}
        elif len(shapes) in (len(self.arrays), len(self.names)):
            named = dict(zip(self.arrays if len(shapes) == len(self.arrays) else self.names, shapes))
        else:
            raise Error(f"shapes has {len(shapes)} items, and the arguments have {len(self.arrays)} tensors")
        has_pairs = {name for name, form in self.forms.items() if form.has_pairs}
        return {
            name: [*shape, 2] if name in has_pairs and isinstance(shape, (list, tuple)) else shape
            for name, shape in named.items()
            if shape is not None
        }

    def dims(self, expressions: Mapping[str, Any], bounds: Mapping[str, Any]) -> dict[str, Any]:
        lengths = []
        for name, shape in expressions.items():
            array = self.arrays.get(name)
            if type(value := self.scalars.get(name)) is int:
                lengths.append((str(shape), value, name))
            elif array is None:
                raise Error(f"shapes: the argument {name} is neither a tensor nor an integer")
            elif not isinstance(shape, (list, tuple)) or len(shape) != array.ndim:
                raise Error(
                    f"shapes: {name} is {dtype_of(array)} {list(array.shape)}, "
                    f"so it needs a list of {array.ndim} sizes, not {shape!r}"
                )
            else:
                lengths += [(str(size), length, name) for size, length in zip(shape, array.shape)]
        return solve_dims(lengths, bounds)
