"""What opvet and this worker say to each other; see device/wire/protocol.hpp."""

import enum
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .channel import Reader, Writer
from .failure import Failure, Fault
from .frameworks.base import Autograd
from .graph import Graph, Node, NodeKind, Trace
from .kernel_file import KernelFile
from .observing.observation import Observation
from .tensors import DTYPE_NAMES, DTYPES, DType, Placement, Tensor, TensorType, name_of, numpy_dtype, raw_bytes

SUCCESS = -1
NOTHING = -1
FRAMEWORK_DEVICE = 5  # DeviceKind::framework


class RequestKind(enum.IntEnum):
    OPEN = 0
    RUN = 1
    DIFFERENCES = 2  # opvet answers it by a loop over RUN
    CLOSE = 3
    TRACE = 4
    COST = 5
    OBSERVE = 6


# In the order of AttrValue's alternatives.
ATTR_TYPES = (type(None), bool, int, float, str, tuple)
ATTR_READERS: tuple[Callable[[Reader], Any], ...] = (
    lambda reader: None,
    lambda reader: bool(reader.integer()),
    Reader.integer,
    Reader.real,
    Reader.text,
    Reader.integers,
    lambda reader: tuple(reader.each(Reader.real)),
)


def read_dtype_table(reader: Reader) -> None:
    for _ in range(reader.integer()):
        name, wire_code, is_float, bits = reader.text(), reader.integer(), reader.integer(), reader.integer()
        guard_entry = reader.integer().to_bytes(8, "little", signed=True)[: bits // 8]
        DTYPES[name] = DType(wire_code, bool(is_float), guard_entry * (64 // bits))
        DTYPE_NAMES[wire_code] = name


def read_type(reader: Reader) -> TensorType | None:
    dtype = reader.integer()
    return None if dtype == NOTHING else TensorType(DTYPE_NAMES[dtype], reader.integers())


def read_array(reader: Reader) -> np.ndarray | None:
    kind = read_type(reader)
    if kind is None:
        return None
    dtype = numpy_dtype(kind.dtype)
    start = reader.skip(8 + dtype.itemsize * math.prod(kind.shape)) + 8  # the layout comes later, as a placement
    return np.ndarray(kind.shape, dtype, reader.data, start)


def read_inputs(reader: Reader) -> list[Tensor]:
    arrays = reader.each(read_array)
    placements = [Placement(reader.integers(), reader.integer(), reader.integer()) for _ in arrays]
    return [Tensor(array, placement) for array, placement in zip(arrays, placements) if array is not None]


def read_node(reader: Reader) -> Node:
    node = Node(NodeKind(reader.integer()), reader.text(), reader.integers(), reader.integers())
    node.attrs = dict(reader.each(lambda item: (item.text(), ATTR_READERS[item.integer()](item))))
    constant = read_array(reader)
    node.constant = None if constant is None else Tensor(constant)
    return node


@functools.lru_cache(maxsize=16)
def decode_graph(encoded: bytes) -> Graph:
    reader = Reader(encoded)
    values = reader.each(lambda item: (item.text(), read_type(item)))
    names, types = [name for name, _ in values], [kind for _, kind in values]
    graph = Graph(names, types, reader.each(read_node), reader.integers(), reader.integers(), bool(reader.integer()))
    for node in graph.nodes:
        node.kernel = reader.text()
        node.in_catalogue = bool(reader.integer())
        node.is_loss = bool(reader.integer())
        node.input_names = reader.each(Reader.text)
        node.output_names = reader.each(Reader.text)
        node.without_gradient = reader.integers()
    return graph


def greeting_reply(file: KernelFile) -> Writer:
    reply = Writer()
    reply.integers(SUCCESS)
    reply.text(file.framework.description)
    reply.integers(isinstance(file.framework, Autograd), len(file.functions))
    for name in file.functions:
        dtypes = file.dtypes_of(name)
        reply.text(name)
        reply.integers(dtypes is not None)
        if dtypes is not None:
            reply.texts(dtypes)
        reply.text(file.imported_from.get(name, ""))
    reply.texts(file.own_modules)
    reply.text(file.contract)
    reply.text(file.framework.architecture)
    return reply


def count_reply(count: int) -> Writer:
    reply = Writer()
    reply.integers(SUCCESS, count)
    return reply


def write_tensor(writer: Writer, tensor: Tensor | None) -> None:
    if tensor is None:
        writer.integers(NOTHING)
    else:
        array = tensor.array
        writer.integers(DTYPES[name_of(array.dtype)].wire_code, array.ndim, *array.shape, 0)
        writer.parts.append(raw_bytes(array))


def results_reply(results: list[Tensor | None]) -> Writer:
    reply = Writer()
    reply.integers(SUCCESS, len(results))
    for result in results:
        write_tensor(reply, result)
    return reply


def with_observation(reply: Writer, observation: Observation) -> Writer:
    """It follows the results."""
    reply.integers(observation.work)
    reply.texts(list(observation.paths))
    reply.texts(list(observation.compilations))
    reply.integers(len(observation.goals))
    for text, is_reached in observation.goals.items():
        reply.text(text)
        reply.integers(is_reached)
    reply.integers(len(observation.numbers))
    for values, are_compared in observation.numbers.items():
        reply.integers(are_compared, len(values))
        for value in values:
            reply.real(value)
    return reply


def write_attr(writer: Writer, value: Any) -> None:
    value = value.item() if isinstance(value, np.generic) else value
    kind = ATTR_TYPES.index(type(value))
    writer.integers(kind)
    if isinstance(value, float):
        writer.real(value)
    elif isinstance(value, str):
        writer.text(value)
    elif value is not None:
        writer.integers(*((len(value), *value) if isinstance(value, tuple) else (value,)))


@functools.cache
def head_of_node(kind: NodeKind, op: str) -> bytes:
    head = Writer()
    head.integers(kind)
    head.text(op)
    return b"".join(head.parts)


def trace_reply(trace: Trace | str) -> Writer:
    """A text says why there is no trace, and is empty for a framework that has no tracer."""
    reply = Writer()
    reply.integers(SUCCESS, isinstance(trace, Trace))
    if isinstance(trace, str):
        reply.text(trace)
        return reply
    graph = trace.graph
    reply.integers(trace.assumptions, trace.may_hide_gradient, 0, len(graph.types))
    for kind in graph.types:
        assert kind
        reply.integers(0, DTYPES[kind.dtype].wire_code, len(kind.shape), *kind.shape)
    reply.integers(len(graph.nodes))
    for node in graph.nodes:
        reply.parts.append(head_of_node(node.kind, node.op))
        reply.integers(len(node.inputs), *node.inputs, len(node.outputs), *node.outputs, len(node.attrs))
        for name, value in node.attrs.items():
            reply.text(name)
            write_attr(reply, value)
        write_tensor(reply, node.constant)
    reply.integers(len(graph.inputs), *graph.inputs, len(graph.results), *graph.results)
    return reply


def failure_reply(failure: Failure) -> Writer:
    reply = Writer()
    reply.integers(failure.fault)
    reply.text(str(failure))
    reply.integers(failure.fault == Fault.CRASH, failure.guard)
    return reply
