"""The graph of a trace as it grows, and the values in it."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..arrays import name_of_dtype
from ..graph import ABSENT, Graph, Node, NodeKind
from ..tensors import DTYPES, FLOATS, Shape, Tensor, TensorType, name_of, numpy_dtype, packed
from .counting import Spectrum, count_values_sharply

# A loop over 400 steps of a recurrence fits. The oracle takes some seconds for so many, and a refusal about two.
MOST_NODES = 20_000

DType = Any  # of the framework that is traced

MOVES = {"reshape", "prim.strided", "prim.put_strided", "prim.take", "prim.put", "prim.concat", "prim.where"}
SELECTIONS = MOVES | {"neg", "abs", "relu", "max", "maximum", "prim.minimum", "prim.topk", "prim.sort", "prim.detach"}
ROUNDINGS = {"prim.bitcast", "prim.round", "prim.floor", "prim.ceil", "prim.trunc"}


class Untraceable(BaseException):
    """Why a reference must be measured. It is no Exception, so that the reference's own handlers let it through."""


def is_float(dtype: DType) -> bool:
    """A narrower one holds codes, which have no gradient."""
    return name_of_dtype(dtype) in FLOATS


def is_integral(dtype: DType) -> bool:
    return "float" not in name_of_dtype(dtype)


@dataclass(eq=False)
class Value:
    graph: Builder
    id: int
    shape: Shape
    dtype: DType
    is_rounded: bool = False  # some step on the way to it rounds
    has_gradient: bool = False

    @property
    def is_float(self) -> bool:
        return is_float(self.dtype)

    @property
    def is_half(self) -> bool:
        return self.is_float and self.dtype.itemsize == 2

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def apply(self, op: str, *others: Value | float, dtype: DType | None = None, **attrs: Any) -> Value:
        """An op that works entry by entry. A number takes this value's dtype."""
        operands = [self, *(self.graph.as_value(other, self.dtype) for other in others)]
        return self.graph.emit(
            op, operands, broadcast_shape(*operands), self.dtype if dtype is None else dtype, **attrs
        )

    def __add__(self, other: Value | float) -> Value:
        return self.apply("add" if self.is_float else "prim.int_add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.apply("sub" if self.is_float else "prim.int_sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.apply("mul" if self.is_float else "prim.int_mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.graph.as_value(other, self.dtype) / self

    def __neg__(self) -> Value:
        return self.apply("neg") if self.is_float else self.graph.as_value(0, self.dtype) - self

    def compare(self, relation: str, other: Value | float) -> Value:
        return self.apply(f"prim.{relation}", other, dtype=self.graph.dtype("bool"))

    def where(self, x: Value, y: Value | float) -> Value:
        """x where this holds, and y elsewhere."""
        operands = [self, x, self.graph.as_value(y, x.dtype)]
        return self.graph.emit("prim.where", operands, broadcast_shape(*operands), x.dtype)

    def to(self, dtype: DType) -> Value:
        if dtype == self.dtype:
            return self
        if self.is_float and is_float(dtype):
            return self.apply("cast", dtype=dtype, to=name_of_dtype(dtype))
        return self.apply("prim.convert", dtype=dtype, to=name_of_dtype(dtype))

    def widened(self) -> Value:
        return self.to(self.graph.dtype("float32")) if self.is_half else self

    def strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Value:
        attrs = {"shape": tuple(shape), "strides": tuple(strides), "offset": offset}
        return self.graph.emit("prim.strided", [self], tuple(shape), self.dtype, **attrs)

    def reshape(self, shape: Sequence[int]) -> Value:
        shape = tuple(shape)
        if shape == self.shape:
            return self
        if self.is_float:
            return self.graph.emit("reshape", [self], shape, self.dtype, shape=shape)
        return self.strided(shape, packed(shape).strides)

    def permute(self, axes: Sequence[int]) -> Value:
        if list(axes) == sorted(axes):
            return self
        strides = packed(self.shape).strides
        return self.strided([self.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def narrow(self, axis: int, start: int, length: int) -> Value:
        shape, strides = list(self.shape), packed(self.shape).strides
        shape[axis] = length
        return self.strided(shape, strides, start * strides[axis])

    def expand(self, shape: Sequence[int]) -> Value:
        if math.prod(shape) == self.count:
            return self.reshape(shape)
        strides = [stride * (size != 1) for size, stride in zip(self.shape, packed(self.shape).strides)]
        return self.strided(shape, ([0] * len(shape) + strides)[len(strides) :])

    def reduce(self, op: str, axes: Sequence[int], **attrs: Any) -> Value:
        """It keeps the axes."""
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(self.shape))
        return self.graph.emit(op, [self], shape, self.dtype, axes=tuple(axes), keepdims=True, **attrs)


def broadcast_shape(*values: Value) -> Shape:
    if len(shapes := {value.shape for value in values} - {()}) == 1:
        return tuple(shapes.pop())
    rank = max(len(value.shape) for value in values)
    padded = [(1,) * (rank - len(value.shape)) + value.shape for value in values]
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in zip(*padded))


def concatenate(values: Sequence[Value], axis: int) -> Value:
    shape = list(values[0].shape)
    shape[axis] = sum(value.shape[axis] for value in values)
    return values[0].graph.emit("prim.concat", values, tuple(shape), values[0].dtype, axis=axis)


class Builder(abc.ABC):
    def __init__(self, has_float64: bool) -> None:
        self.graph = Graph([], [], [], (), ())
        self.has_float64 = has_float64
        self.numbers: dict[tuple[str, DType], Value] = {}
        self.spectra: dict[int, Spectrum] = {}  # by the id of the singular values or eigenvalues
        self.with_free_signs: list[Value] = []  # the vectors of decompositions, and their angles

    @abc.abstractmethod
    def dtype(self, name: str) -> DType: ...

    @abc.abstractmethod
    def entries_of(self, tensor: Any) -> np.ndarray:
        """Of a tensor of the framework."""

    def working_dtype(self, dtype: DType) -> DType:
        """A reference may take to float64 to be safe. That asks no more of a kernel than its inputs can give."""
        return self.dtype("float32") if name_of_dtype(dtype) == "float64" and not self.has_float64 else dtype

    def add_value(self, shape: Shape, dtype: DType) -> Value:
        if name_of_dtype(dtype) not in DTYPES:
            raise Untraceable(f"it computes in {name_of_dtype(dtype)}")
        self.graph.types.append(TensorType(name_of_dtype(dtype), shape))
        return Value(self, len(self.graph.types) - 1, shape, dtype)

    def add_node(self, node: Node) -> None:
        if len(self.graph.nodes) == MOST_NODES:
            raise Untraceable(f"its trace has over {MOST_NODES:,} nodes")
        self.graph.nodes.append(node)

    def add_input(self, tensor: Any) -> Value:
        value = self.add_value(tuple(tensor.shape), tensor.dtype)
        value.has_gradient = value.is_float
        self.graph.inputs += (value.id,)
        return value

    def constant(self, tensor: Any, dtype: DType | None = None) -> Value:
        """`tensor` is the framework's or NumPy's. It may be finer than `dtype`, and a kernel may then round it or not."""
        entries = tensor if isinstance(tensor, np.ndarray) else self.entries_of(tensor)
        dtype = self.working_dtype(self.dtype(name_of(entries.dtype))) if dtype is None else dtype
        # A spec cannot write an empty constant of any shape, so it is a view of one entry.
        if entries.size == 0:
            return self.as_value(0, dtype).strided(entries.shape, [0] * entries.ndim)
        value = self.add_value(entries.shape, dtype)
        self.add_node(Node(NodeKind.CONSTANT, "", (), (value.id,), constant=Tensor(entries.copy())))
        return value

    def as_value(self, operand: Value | float, dtype: DType) -> Value:
        if isinstance(operand, Value):
            return operand.to(dtype)
        if isinstance(operand, complex):
            raise Untraceable("it computes with complex numbers")
        key = (repr(operand), dtype)
        if key not in self.numbers:
            exact = np.array(operand, None if is_integral(dtype) else np.float64)
            with np.errstate(invalid="ignore"):
                stored = exact if is_float(dtype) else exact.astype(numpy_dtype(name_of_dtype(dtype)))
            self.numbers[key] = self.constant(stored, dtype)
        return self.numbers[key]

    def finish(self, results: Sequence[Value], assumptions: Sequence[Value]) -> None:
        """Each result becomes the output of a node of its own, as a definition needs it."""
        own: list[Value] = []
        for value in results:
            is_taken = value in own or value.id in self.graph.inputs
            own.append(value.strided(value.shape, packed(value.shape).strides) if is_taken else value)
        self.graph.results = tuple(value.id for value in [*own, *assumptions])
        self.keep_orders_behind(assumptions)
        if self.spectra:
            count_values_sharply(self.graph, self.spectra)

    def follows_free_signs(self, value: Value) -> bool:
        sources = tuple(one.id for one in self.with_free_signs)
        return bool(sources) and (value.id in sources or bool(self.graph.between(sources, (value.id,))))

    def keep_orders_behind(self, assumptions: Sequence[Value]) -> None:
        """A mask or an index that became a constant picks by the reference's order, so a kernel must have that one."""
        orders = {node.outputs[0]: node for node in self.graph.nodes if node.op == "prim.free_order"}
        for value, node in orders.items():
            if self.graph.between((value,), tuple(one.id for one in assumptions)):
                shape = cast(TensorType, self.graph.types[value]).shape
                node.kind, node.op, node.inputs = NodeKind.CONSTANT, "", ()
                node.constant = Tensor(np.broadcast_to(np.eye(shape[-1]), shape).copy())

    def emit(self, op: str, inputs: Sequence[Value | None], of: Shape, dtype: DType, /, **attrs: Any) -> Value:
        return self.emit_all(op, inputs, [(of, dtype)], **attrs)[0]

    def emit_all(
        self, op: str, inputs: Sequence[Value | None], types: Sequence[tuple[Shape, DType]], /, **attrs: Any
    ) -> list[Value]:
        given = [value for value in inputs if value is not None]
        outputs = [self.add_value(shape, dtype) for shape, dtype in types]
        for output in outputs:
            if is_integral(output.dtype):
                continue
            is_widening = op in ("cast", "prim.convert") and output.dtype.itemsize > given[0].dtype.itemsize
            output.is_rounded = op not in ROUNDINGS and (
                not (op in SELECTIONS or is_widening) or any(one.is_rounded for one in given)
            )
            output.has_gradient = output.is_float and op != "prim.detach" and any(one.has_gradient for one in given)
        ids = tuple(ABSENT if value is None else value.id for value in inputs)
        self.add_node(Node(NodeKind.OP, op, ids, tuple(output.id for output in outputs), attrs))
        return outputs
