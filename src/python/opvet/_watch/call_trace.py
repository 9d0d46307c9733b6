"""The trace of one call's formula."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from opvet_bridge.building.values import Untraceable
from opvet_bridge.failure import summary
from opvet_bridge.frameworks.torch_devices import has_strided_views, module_of
from opvet_bridge.frameworks.torch_tensors import Tensors
from opvet_bridge.graph import Trace
from opvet_bridge.protocol import trace_reply
from opvet_bridge.tracing.memory import in_memory
from opvet_bridge.tracing.torch_builder import TorchBuilder
from opvet_bridge.tracing.trace import plain_kernels, value_of_result
from opvet_bridge.tracing.tracer import EscapeWatch, Tracer, mapped

from .call import Call, is_plain, packed_copy, results_of

HOST = torch.device("cpu")


@dataclass
class CallTrace:
    encoded: bytes
    inputs: list[int]  # the places of the call's tensors that it reads
    results: list[int]  # the places of the results that it knows
    unknown: dict[int, str] = field(default_factory=dict)  # why it lacks each other result
    is_reusable: bool = False  # no entry of a real tensor has gone into it
    is_fill: bool = False  # its results are exact, and follow from shapes and numbers alone
    is_second_call: bool = False  # its results are only what the op gave once more
    is_of_earlier_call: bool = False

    @property
    def computes(self) -> bool:
        return not (self.is_fill or self.is_second_call)


class NotingBuilder(TorchBuilder):
    has_real_entries = False

    def entries_of(self, tensor: torch.Tensor) -> np.ndarray:
        self.has_real_entries = True
        return super().entries_of(tensor)


class CallTracer(Tracer):
    has_taken_out = False

    def take_out(self, tensor: torch.Tensor) -> float:
        self.has_taken_out = True
        return super().take_out(tensor)


@contextlib.contextmanager
def refusing_draws(devices: set[torch.device]) -> Iterator[None]:
    """It puts the random state back."""
    owners = [(module_of(device), (device,)) for device in devices if hasattr(module_of(device), "get_rng_state")]
    states = [(owner, where, owner.get_rng_state(*where)) for owner, where in [(torch, ()), *owners]]
    try:
        yield
    finally:
        moved = [entry for entry in states if not torch.equal(entry[0].get_rng_state(*entry[1]), entry[2])]
        for owner, where, state in moved:
            owner.set_rng_state(state, *where)
    if moved:
        raise Untraceable("it draws random numbers")


def stand_in(tracer: Tracer, tensor: torch.Tensor, device: torch.device | None, keeps_strides: bool) -> torch.Tensor:
    """A copy that is an input of the trace. Integers too are left to the oracle."""
    copy = packed_copy(tensor, device)
    value = tracer.graph.add_input(in_memory(copy))
    if keeps_strides and not tensor.is_contiguous() and 0 not in tensor.stride():
        laid_out = copy.new_empty_strided(tensor.shape, tensor.stride()).zero_()
        tracer.memory.write(laid_out, value)
        return laid_out.copy_(copy)
    tracer.memory.write(copy, value)
    return copy


def trace_on(call: Call, device: torch.device | None) -> CallTrace:
    tensors, actual = call.tensors, call.results
    real = [one for one in tensors + actual if torch.is_tensor(one)]
    if not all(map(is_plain, real)):
        raise Untraceable("it uses a tensor that has no plain entries, as a sparse one")
    has_float64 = any(one.dtype in (torch.float64, torch.complex128) for one in real)
    builder = NotingBuilder(has_float64, Tensors("cpu", is_guest=True).to_numpy)
    tracer = CallTracer(builder, follows_autograd=False, nudge=0)
    keeps_strides = not call.is_aten or "as_strided" in call.op
    copies = [stand_in(tracer, one, device, keeps_strides) for one in tensors]
    remaining = iter(copies)
    args, kwargs = mapped((call.args, call.kwargs), lambda _: next(remaining))
    if device and "device" in kwargs:
        kwargs["device"] = device
    with contextlib.ExitStack() as stack:
        if not call.is_aten:
            stack.enter_context(refusing_draws({one.device for one in real}))
            stack.enter_context(plain_kernels(all(one.is_cpu for one in copies)))
            stack.enter_context(EscapeWatch(tracer))
        with tracer:
            returned = call.formula(*args, **kwargs)
    if tracer.read_numbers:
        raise Untraceable("it computes with a rounded number that .item() gave it")
    return finished(tracer, builder, results_of(returned, [copies[place] for place in call.written]), actual)


def finished(tracer: CallTracer, builder: NotingBuilder, traced: list[Any], actual: list[Any]) -> CallTrace:
    if len(traced) != len(actual):
        raise Untraceable(f"it has {len(actual)} results, and its reference {len(traced)}")
    values, unknown = {}, {}
    for place, (result, given) in enumerate(zip(traced, actual)):
        if not torch.is_tensor(given) or (given.numel() == 0 and place > 0):
            continue
        try:
            if not torch.is_tensor(result):
                raise Untraceable("its formula has no such result")
            values[place] = value_of_result(tracer, result)
        except Untraceable as gap:
            unknown[place] = str(gap)
    if not values:
        raise Untraceable(next(iter(unknown.values()), "it gives no tensor"))
    are_known = all(tracer.memory.is_known(traced[place]) for place in values)
    builder.finish(list(values.values()), tracer.assumptions)
    graph = builder.graph
    needed = set(graph.results)
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
    inputs = [place for place, value in enumerate(graph.inputs) if value in needed]
    graph.inputs = tuple(graph.inputs[place] for place in inputs)
    graph.nodes = [node for node in graph.nodes if not needed.isdisjoint(node.outputs)]
    arrays = [node.constant.array for node in graph.nodes if node.constant]
    is_plain_fill = not inputs and all(array.size == 1 or array.dtype.kind in "iub" for array in arrays)
    return CallTrace(
        b"".join(trace_reply(Trace(graph, len(tracer.assumptions), may_hide_gradient=False)).parts),
        inputs,
        list(values),
        unknown,
        is_reusable=not (builder.has_real_entries or tracer.has_taken_out or tracer.assumptions),
        is_fill=are_known and is_plain_fill,
        is_second_call=are_known and not is_plain_fill,
    )


def trace_of(call: Call) -> CallTrace | str:
    """Or why there is none. The host serves for a device whose ops or tensors the tracer does not know."""
    devices = {one.device for one in call.tensors + results_of(call.returned, []) if torch.is_tensor(one)}
    attempts = [None] * all(map(has_strided_views, devices)) + [HOST] * bool(devices - {HOST})
    reasons = []
    for device in attempts:
        try:
            return trace_on(call, device)
        except Untraceable as refusal:
            reasons.append(str(refusal))
        except Exception as error:  # noqa: BLE001
            reasons.append(f"tracing it raised {summary(error).splitlines()[0]}")
    return reasons[0]
