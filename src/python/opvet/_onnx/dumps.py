"""The tensors that opvet has copied from a user's files, under the model's names."""

import collections
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
from opvet_bridge.onnx_graph.model import Arrays, Model
from opvet_bridge.tensors import numpy_dtype, same_shape

from .._report import Error

MOST_SHOWN_NAMES = 5


def some_of(names: Collection[str]) -> str:
    shown = ", ".join(f'"{name}"' for name in list(names)[:MOST_SHOWN_NAMES])
    return shown + f" and {len(names) - MOST_SHOWN_NAMES} more" * (len(names) > MOST_SHOWN_NAMES) or "none"


def read_array(file: str | Path, dtype: str) -> np.ndarray:
    return np.asarray(np.load(file, mmap_mode="r")).view(numpy_dtype(dtype))


def by_spelling(names: Iterable[str]) -> dict[str, str]:
    """A path drops the first slashes of a name, and a file's name may have "_" for "/" and ":"."""
    exact, flat = collections.defaultdict(set), collections.defaultdict(set)
    for name in names:
        exact[name.lstrip("/")].add(name)
        for spelling in name, name.lstrip("/"):
            flat[re.sub("[/:]", "_", spelling)].add(name)
    return {spelling: min(meant) for spelling, meant in (flat | exact).items() if len(meant) == 1}


class Dump:
    def __init__(self, list_file: str) -> None:
        listed = json.loads(Path(list_file).read_text("utf-8"))
        self.source: str = listed["source"]
        self.arrays: Arrays = {}
        for tensor in listed["tensors"]:
            array = read_array(tensor["file"], tensor["dtype"])
            # The model then says what its bytes mean.
            self.arrays[tensor["path"].lstrip("/")] = (
                array.view(f"V{array.itemsize}") if tensor["is_guessed"] else array
            )
        self.unused = list(self.arrays)

    def take(self, names: Iterable[str]) -> Arrays:
        """Those of the names that it has."""
        spellings = by_spelling(names)
        paths: dict[str, str] = {}
        for path in self.arrays:
            name = spellings.get(path) or spellings.get(path.partition(":/")[2])  # as in "layer1.npz:/x"
            if name and paths.setdefault(name, path) != path:
                raise Error(f'{self.source}: "{paths[name]}" and "{path}" are both the tensor "{name}"')
        taken = set(paths.values())
        self.unused = [path for path in self.unused if path not in taken]
        return {name: self.arrays[path] for name, path in paths.items()}

    def as_inputs(self, model: Model) -> Arrays:
        """The only input of a model may have any name."""
        needed = model.body.inputs
        inputs = self.take(settable_names(model))
        if len(needed) == len(self.arrays) == 1 and not inputs:
            inputs, self.unused = dict(zip(needed, self.arrays.values())), []
        if missing := [name for name in needed if name not in inputs]:
            raise Error(f"{self.source}: lacks the model's inputs {some_of(missing)}; it has {some_of(self.arrays)}")
        return inputs

    def as_test_data(self, model: Model) -> Arrays:
        names = {
            f"{kind}_{place}": name
            for kind, own in (("input", model.body.inputs), ("output", model.body.outputs))
            for place, name in enumerate(own)
        }
        found = self.take(names)
        if missing := [f"{file}.pb" for file in names if file not in found]:
            raise Error(f"{self.source}: has no tensor of numbers in {some_of(missing)}")
        return {names[file]: array for file, array in found.items()}


def settable_names(model: Model) -> list[str]:
    """The inputs, and the initialisers that the model lists among them."""
    return [*model.body.inputs, *(name for name in model.body.constants if name in model.types)]


def in_dtype(name: str, array: np.ndarray, dtype: np.dtype | None) -> np.ndarray:
    """A file may hold a tensor in any dtype that keeps its values."""
    if dtype is None or array.dtype == dtype:
        return array
    is_bytes = array.dtype.type is np.void
    if is_bytes and array.itemsize == dtype.itemsize:
        return array.view(dtype)
    with np.errstate(all="ignore"):
        if not is_bytes and np.array_equal(array.astype(dtype).astype(array.dtype), array, equal_nan=True):
            return array.astype(dtype)
    raise Error(f'the tensor "{name}" has values of {array.dtype}, and in the model it has the dtype {dtype}')


def in_type_of(name: str, array: np.ndarray, own: np.ndarray) -> np.ndarray:
    if not same_shape(array.shape, own.shape):
        raise Error(f'the tensor "{name}" has the shape {list(array.shape)}, and in the model {list(own.shape)}')
    return in_dtype(name, array, own.dtype).reshape(own.shape)
