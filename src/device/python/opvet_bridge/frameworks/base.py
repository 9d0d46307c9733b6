import abc
import contextlib
import platform
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph import Graph
from ..guards import GuardedBuffer
from ..tensors import TensorType

PYTHON = f"Python {platform.python_version()}"


class Framework:
    """NumPy, and what each other framework changes of it."""

    description = f"NumPy {np.__version__}, {PYTHON}"
    architecture = ""  # of its GPU, as "sm_90" or "gfx942"
    # Parts of the messages by which it says that it has no such kernel or derivative, no kernel for a dtype, or no memory.
    lacks: tuple[str, ...] = ()
    lacks_dtype: tuple[str, ...] = ()
    lacks_memory: tuple[str, ...] = ()
    misshapes: tuple[str, ...] = ()  # its autograd says so of a backward whose result has another shape
    has_uninitialised_arrays = True
    tracer = ""  # the module that traces its references
    shows_its_ops = False  # to a mode, as they run
    work_of_call = 0  # in entries, for a framework that compiles anew for each shape

    def reduced_precision(self) -> dict[str, dict[str, Any]]:
        """The contract for the catalogue's ops: what the framework's settings let its own kernels trade for speed."""
        return {}

    def full_precision(self) -> contextlib.AbstractContextManager[Any]:
        """In it, the framework's own ops do without TF32 and its like, as a baseline's must."""
        return contextlib.nullcontext()

    def as_kernel(self) -> contextlib.AbstractContextManager[Any]:
        """In it, the framework runs nothing else in place of a kernel."""
        return contextlib.nullcontext()

    def plain_reason(self, reason: str) -> str:
        """Of a skip, without what only the framework's developers need."""
        return reason

    def begin(self, graph: Graph) -> None:
        """Comes before each run."""

    def reseed(self, seed: int) -> None:
        """Comes before each call of a user's own op, so that a random one repeats, and can match its reference."""
        random.seed(seed)
        np.random.seed(seed)

    def poison_free_memory(self) -> None:
        """Comes before each call of a kernel. Memory on the host is poisoned as it is allocated."""

    def wrap(self, buffer: GuardedBuffer) -> Any:
        """The tensor that a kernel gets."""
        return buffer.view

    def owns(self, value: Any) -> bool:
        """Whether this is one of its own tensors, other than a NumPy array."""
        return False

    def type_of(self, tensor: Any) -> TensorType:
        raise TypeError(tensor)

    def to_numpy(self, tensor: Any) -> np.ndarray:
        return np.asarray(tensor)

    def finish(self) -> None:
        """Waits for launched kernels. Raises for as long as the device is broken."""


class Autograd(Framework, abc.ABC):
    def track(self, tensor: Any) -> Any:
        """Makes it something to differentiate by."""
        return tensor

    def compiled(self, graph: Graph, compute: Callable[..., Any]) -> Callable[..., Any]:
        """`compute`, which runs `graph`, made ready for a higher derivative of many steps."""
        return compute

    def beside(self, tensor: Any, other: Any) -> Any:
        """On the device of the other."""
        return tensor

    def primals(self, wrt: list[Any], replay: Callable[..., list[Any]]) -> list[Any]:
        """What `replay` gives while its gradient is taken. Empty where that is the call which has been made already."""
        return []

    def loses_track(self, arguments: list[Any], results: list[Any]) -> bool:
        """Whether an argument is being differentiated by, and yet no result is connected to any."""
        return False

    def misses_write(self, before: Any, after: Any, history: Any, results: list[Any]) -> bool:
        """Whether a kernel changed its copy `after` of `before` unseen, so that autograd describes another function.

        `history` is what `history_of` gave for the copy before the call.
        """
        return False

    def history_of(self, tensor: Any) -> Any:
        return None

    def tangents(self, point: Any, tangent: Any, replay: Callable[[Any], list[Any]], needs_own_rule: bool) -> list[Any]:
        """A Jacobian-vector product of `replay`, in forward mode.

        With `needs_own_rule`, it raises NotImplementedError unless the user wrote a rule that only forward mode runs.
        """
        raise NotImplementedError("this framework has no forward mode")

    @abc.abstractmethod
    def detach(self, tensor: Any) -> Any: ...

    @abc.abstractmethod
    def copy(self, tensor: Any) -> Any:
        """A differentiable copy, which a kernel may overwrite."""

    @abc.abstractmethod
    def convert(self, tensor: Any, kind: TensorType) -> Any:
        """Differentiably, to another dtype, or between a scalar and shape [1]."""

    @abc.abstractmethod
    def gradients(
        self, values: list[Any], cotangents: list[Any], wrt: list[Any], replay: Callable[..., list[Any]], again: bool
    ) -> list[Any]:
        """A vector-Jacobian product, with zeros for what is unused.

        `replay` computes `values` anew from `wrt`. With `again`, the result will itself be differentiated.
        """


class Tape(Autograd):
    """A framework that records ops as they run."""

    @abc.abstractmethod
    def is_tracked(self, tensor: Any) -> bool: ...

    @abc.abstractmethod
    def zeros_like(self, tensor: Any) -> Any: ...

    @abc.abstractmethod
    def backward(self, values: list[Any], cotangents: list[Any], wrt: list[Any], again: bool) -> list[Any]:
        """Of tracked values, with None for what is unused."""

    def loses_track(self, arguments: list[Any], results: list[Any]) -> bool:
        return any(map(self.is_tracked, arguments)) and not any(map(self.is_tracked, results))

    def detach(self, tensor: Any) -> Any:
        return tensor.detach()

    def copy(self, tensor: Any) -> Any:
        return tensor.clone()

    def gradients(
        self, values: list[Any], cotangents: list[Any], wrt: list[Any], replay: Callable[..., list[Any]], again: bool
    ) -> list[Any]:
        places = [place for place, value in enumerate(values) if self.is_tracked(value)]
        found = [None] * len(wrt)
        if places:
            found = self.backward(
                [values[place] for place in places], [cotangents[place] for place in places], wrt, again
            )
        return [self.zeros_like(by) if gradient is None else gradient for by, gradient in zip(wrt, found)]
