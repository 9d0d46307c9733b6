"""Runs a graph without gradient steps. Values live on the host, and each call gets guarded copies."""

import dataclasses
from collections.abc import Callable

import numpy as np

from .autograd import AutogradRun, constant_of, mismatched_cotangent
from .building.values import Untraceable
from .calls import Caller
from .failure import summary
from .graph import ABSENT, Graph, Node, NodeKind, Trace
from .guards import guarded
from .tensors import Tensor, TensorType, name_of, numpy_dtype, same_shape

Values = list[Tensor | None]


def run_stepwise(caller: Caller, graph: Graph, inputs: list[Tensor]) -> Values:
    values: dict[int, Tensor | None] = dict(zip(graph.inputs, inputs))
    for node in graph.nodes:
        arguments = [None if value == ABSENT else values[value] for value in node.inputs]
        results: Values
        if node.kind == NodeKind.CONSTANT:
            results = [constant_of(graph, node)]
        elif node.kind == NodeKind.ACCUMULATE:
            results = [add_up(arguments, graph.types[node.outputs[0]])]
        elif node.kind in (NodeKind.OP, NodeKind.OP_JVP):
            results = call_guarded(caller, graph, node, arguments)
        else:
            backward = call_guarded if node.kernel in caller.file.functions else differentiate_one_op
            results = backward(caller, graph, node, with_matching_cotangents(node, arguments))
        values.update(zip(node.outputs, results))
    # The reply takes the place of the request, so a result that is an input needs a copy.
    values.update(
        {value: Tensor(tensor.array.copy()) for value, tensor in zip(graph.inputs, inputs) if value in graph.results}
    )
    return [values[result] for result in graph.results]


def trace_or_reason(
    trace: Callable[[Caller, Graph, list[Tensor]], Trace], caller: Caller, graph: Graph, inputs: list[Tensor]
) -> Trace | str:
    """The trace of a reference, or why there is none."""
    caller.note_running(f"the trace of {graph.nodes[0].kernel}")
    try:
        return trace(caller, graph, inputs)
    except Untraceable as refusal:
        reason = str(refusal)
    except (Exception, SystemExit) as error:  # noqa: BLE001
        reason = f"tracing it raised {summary(error).splitlines()[0]}"
    run_stepwise(caller, graph, inputs)  # it raises where the reference itself is at fault
    return reason


def add_up(terms: Values, kind: TensorType | None) -> Tensor | None:
    present = [term.array for term in terms if term]
    if kind is None or (terms and not present):
        return None
    total = np.zeros(kind.shape)
    with np.errstate(all="ignore"):
        for term in present:
            total += term.astype(np.float64).reshape(kind.shape)
        return Tensor(total.astype(numpy_dtype(kind.dtype)))


def with_matching_cotangents(node: Node, arguments: Values) -> Values:
    """A user's own op may have returned another type than the one that its cotangent was made for."""
    count = (len(arguments) - len(node.outputs)) // 2
    for place in range(len(node.outputs), len(node.outputs) + count):
        output, cotangent = arguments[place], arguments[place + count]
        assert output
        shape, dtype = output.array.shape, output.array.dtype
        if cotangent is None:
            arguments[place + count] = Tensor(np.zeros(shape, dtype))
        elif not same_shape(shape, cotangent.array.shape):
            raise mismatched_cotangent(node.op, node.input_names[place], shape, cotangent.array.shape)
        elif (shape, dtype) != (cotangent.array.shape, cotangent.array.dtype):
            arguments[place + count] = Tensor(cotangent.array.astype(dtype).reshape(shape))
    return arguments


def call_guarded(caller: Caller, graph: Graph, node: Node, arguments: Values) -> Values:
    mutated = caller.file.mutated_inputs(node.kernel, node.input_names)
    may_change_all = graph.may_overwrite_in_backward and node.kind == NodeKind.OP_GRAD
    buffers = guarded(arguments, range(len(arguments)) if may_change_all else mutated)
    results = caller.call(graph, node, [buffer and caller.framework.wrap(buffer) for buffer in buffers])
    for buffer, name in zip(buffers, node.input_names):
        if buffer:
            buffer.check(node.kernel, name)
    return [
        None
        if result is None
        else caller.to_host(node.kernel, name, result, graph.types[value], node is graph.nodes[-1])
        for value, name, result in zip(node.outputs, node.output_names, results)
    ]


def differentiate_one_op(caller: Caller, graph: Graph, node: Node, arguments: Values) -> Values:
    """Answers an OP_grad that the file lacks by the framework's autograd, in a graph of just that op."""
    operands = len(node.outputs)
    count = (len(arguments) - operands) // 2
    outputs = node.inputs[operands : operands + count]
    forward = next(earlier for earlier in graph.nodes if earlier.outputs == outputs)
    # Each argument becomes a value of its own, numbered by its place, since two may be the same in `graph`.
    ids = tuple(ABSENT if argument is None else place for place, argument in enumerate(arguments))
    asked = [place for place, value in enumerate(node.outputs) if value != ABSENT and value in graph.read_values]
    gradients = tuple(range(len(ids), len(ids) + len(asked)))
    types = [argument and TensorType(name_of(argument.array.dtype), argument.array.shape) for argument in arguments]
    given = [place for place in ids[:operands] + ids[operands + count :] if place != ABSENT]
    nodes = [
        dataclasses.replace(forward, inputs=ids[:operands], outputs=ids[operands : operands + count]),
        Node(NodeKind.GRADIENT, "", (*ids[operands:], *asked), gradients),
    ]
    names = node.input_names + [node.output_names[place] for place in asked]
    single = Graph(
        names,
        types + [types[place] for place in asked],
        nodes,
        tuple(given),
        gradients,
        graph.may_overwrite_in_backward,
    )
    found = dict(
        zip(asked, AutogradRun(caller, single).run([tensor for place in given if (tensor := arguments[place])]))
    )
    return [found.get(place) for place in range(operands)]
