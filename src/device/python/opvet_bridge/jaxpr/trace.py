"""Answers the request to trace a JAX reference on the inputs of one case."""

from typing import Any

import jax

from ..building.values import Untraceable, is_integral
from ..calls import Caller
from ..graph import ABSENT, Graph, Trace
from ..guards import buffer_for
from ..stepwise import trace_or_reason
from ..tensors import Tensor
from .interpreter import Interpreter, as_list
from .rules import Item, JaxBuilder


def trace_once(caller: Caller, graph: Graph, inputs: list[Tensor]) -> Trace:
    (node,) = graph.nodes
    arrays = [caller.framework.wrap(buffer_for(tensor._replace(placement=None), False)) for tensor in inputs]
    builder = JaxBuilder(any(array.dtype == "float64" for array in arrays))
    items = {value: Item(builder, array, builder.add_input(array)) for value, array in zip(graph.inputs, arrays)}
    # Integers are exact, so the reference gets them as they are.
    floats = [value for value, item in items.items() if not is_integral(item.array.dtype)]

    def call(*tracers: Any) -> list[Any]:
        given = {ABSENT: None, **dict(zip(graph.inputs, arrays)), **dict(zip(floats, tracers))}
        arguments = caller.complex_arrays.arguments_for(node, [given[value] for value in node.inputs])
        return as_list(caller.file.functions[node.kernel](*arguments, **node.keywords()))

    caller.framework.reseed(0)
    interpreter = Interpreter(builder)
    closed = jax.make_jaxpr(call)(*(items[value].array for value in floats))
    results = interpreter.run(closed, [items[value] for value in floats])
    if len(results) != len(node.outputs):
        raise Untraceable("it does not return one tensor for each output")
    builder.finish([result.value for result in results], interpreter.assumptions)
    has_backward = f"{node.kernel}_grad" in caller.file.functions
    return Trace(builder.graph, len(interpreter.assumptions), interpreter.has_hidden_gradient or has_backward)


def trace_reference(caller: Caller, graph: Graph, inputs: list[Tensor], _needs_gradient: bool) -> Trace | str:
    return trace_or_reason(trace_once, caller, graph, inputs)
