"""Answers the request to trace a reference on the inputs of one case."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..arrays import PACKED_FLOAT4, dtype_of
from ..building.bits import packed_nibbles, unpacked_float4
from ..building.values import Untraceable, Value
from ..calls import Caller
from ..failure import summary
from ..frameworks.torch_devices import has_strided_views
from ..frameworks.torch_settings import switch_off
from ..frameworks.torch_tape import is_own_backward, nodes_behind
from ..graph import ABSENT, Graph, Trace
from ..guards import buffer_for
from ..protocol import trace_reply
from ..stepwise import run_stepwise
from ..tensors import Tensor
from .torch_builder import FLOAT_TYPES, TorchBuilder
from .tracer import EscapeWatch, Tracer

# Far above a rounding of float64, so that it shows in any constant made of it, and too small to change a branch.
NUDGE = 2**-40
# A rounding seldom leaves so many zeros at the end of a float. A count in float32 has them up to 32,768.
SPARE_BITS = 9


@contextlib.contextmanager
def plain_kernels(is_on_cpu: bool) -> Iterator[None]:
    """Libraries run whole layers as one op, which has no formula."""
    with contextlib.ExitStack() as stack:
        switch_off(stack, [(torch.backends.mkldnn, "enabled"), (torch.backends.cudnn, "enabled")])
        stack.enter_context(sdpa_kernel([SDPBackend.FLASH_ATTENTION] * is_on_cpu + [SDPBackend.MATH]))
        if "torch._dynamo" in sys.modules:
            if hasattr(torch.compiler, "set_stance"):
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            else:  # before PyTorch 2.6
                stack.enter_context(sys.modules["torch._dynamo"].config.patch(disable=True))
        yield


@dataclass
class Attempt:
    trace: Trace
    read_numbers: list[tuple[Value, torch.Tensor]]
    is_connected: bool  # some result has a gradient
    has_own_function: bool
    has_drawn: bool  # random numbers


def value_of_result(tracer: Tracer, result: torch.Tensor) -> Value:
    value = tracer.memory.read(tracer.cut_off(result))
    return unpacked_float4(value) if dtype_of(result) == PACKED_FLOAT4 else value.to(result.dtype.to_real())


def trace_once(caller: Caller, graph: Graph, inputs: list[Tensor], follows_autograd: bool, nudge: float = 0) -> Attempt:
    (node,) = graph.nodes
    tensors = [caller.framework.wrap(buffer_for(tensor, may_change=False)).clone() for tensor in inputs]
    builder = TorchBuilder(any(tensor.dtype == torch.float64 for tensor in tensors), caller.framework.to_numpy)
    tracer = Tracer(builder, follows_autograd, nudge)
    given: dict[int, Any] = {ABSENT: None}
    for value, tensor, (array, _, like) in zip(graph.inputs, tensors, inputs):
        if dtype_of(tensor) == PACKED_FLOAT4:
            tracer.memory.write(given.setdefault(value, tensor), packed_nibbles(builder.add_input(array)))
            continue
        has_gradient = tensor.dtype in FLOAT_TYPES and (like is None or like.requires_grad)
        # The copy is no leaf, so the reference may overwrite it.
        given[value] = tensor.requires_grad_().clone() if follows_autograd and has_gradient else tensor
        tracer.memory.add_input(given[value].detach())
        tracer.memory.read(given[value].detach()).has_gradient = has_gradient
    caller.framework.reseed(0)
    with plain_kernels(all(tensor.is_cpu for tensor in tensors)), EscapeWatch(tracer), tracer:
        arguments = caller.complex_arrays.arguments_for(node, [given[value] for value in node.inputs])
        returned = caller.file.functions[node.kernel](*arguments, **node.keywords())
    results = list(returned) if isinstance(returned, (tuple, list)) else [returned]
    if len(results) != len(node.outputs) or not all(map(torch.is_tensor, results)):
        raise Untraceable("it does not return one tensor for each output")

    builder.finish([value_of_result(tracer, result) for result in results], tracer.assumptions)
    has_own_function = any(map(is_own_backward, nodes_behind([result.grad_fn for result in results])))
    trace = Trace(builder.graph, len(tracer.assumptions), tracer.has_hidden_gradient)
    is_connected = any(one.requires_grad for one in results)
    return Attempt(trace, tracer.read_numbers, is_connected, has_own_function, tracer.has_drawn)


def trace_with_gradient(caller: Caller, graph: Graph, inputs: list[Tensor]) -> tuple[Attempt, bool]:
    """Autograd shows where a reference detaches. One that it cannot follow has the gradient of its formula."""
    first = None
    with contextlib.suppress(RuntimeError):  # as for an op with `out`
        first = trace_once(caller, graph, inputs, follows_autograd=True)
    if first and first.is_connected and not first.has_own_function:
        return first, True
    plain = trace_once(caller, graph, inputs, follows_autograd=False)
    plain.trace.may_hide_gradient |= bool(first and first.has_own_function)
    return plain, False


def first_attempt(caller: Caller, graph: Graph, inputs: list[Tensor], needs_gradient: bool) -> tuple[Attempt, bool]:
    """And whether it follows autograd."""
    if needs_gradient:
        return trace_with_gradient(caller, graph, inputs)
    return trace_once(caller, graph, inputs, follows_autograd=False), False


def has_spare_bits(numbers: torch.Tensor) -> bool:
    significands = 2 * torch.frexp(numbers.cpu().double()).mantissa / torch.finfo(numbers.dtype).eps
    return bool((significands % 2**SPARE_BITS == 0).all())


def assume_exact_numbers(attempt: Attempt) -> None:
    """As an optimiser's count of steps is, or the middle of two codes. Before a kernel is blamed, the oracle tests that."""
    for value, numbers in attempt.read_numbers:
        if not has_spare_bits(numbers):
            raise Untraceable("it computes with a rounded number that aten._local_scalar_dense (.item()) gave it")
        attempt.trace.graph.results += (value.compare("equal", value.graph.constant(numbers)).id,)
        attempt.trace.assumptions += 1


def checked_trace(caller: Caller, graph: Graph, given: list[Tensor], needs_gradient: bool) -> Trace | str:
    try:
        inputs = [tensor._replace(placement=None) for tensor in given]
        attempt, follows_autograd = first_attempt(caller, graph, inputs, needs_gradient)
        # Random numbers fill a tensor in the order of its memory, so the kernel's layout decides which entry gets which.
        if attempt.has_drawn and any(tensor.placement for tensor in given):
            inputs = given
            attempt, follows_autograd = first_attempt(caller, graph, inputs, needs_gradient)
        # A number that only picks a branch does no harm. As a constant, it would hide the rounding errors in it.
        if attempt.read_numbers:
            nudged = trace_once(caller, graph, inputs, follows_autograd, NUDGE)
            if trace_reply(nudged.trace).parts != trace_reply(attempt.trace).parts:
                assume_exact_numbers(attempt)
    except Untraceable as refusal:
        return str(refusal)
    except (Exception, SystemExit) as error:  # noqa: BLE001
        return f"tracing it raised {summary(error).splitlines()[0]}"
    attempt.trace.may_hide_gradient |= f"{graph.nodes[0].kernel}_grad" in caller.file.functions
    return attempt.trace


def on_host(tensor: Tensor) -> Tensor:
    return tensor._replace(like=torch.empty(0, device="cpu", requires_grad=tensor.like.requires_grad))


def trace_reference(caller: Caller, graph: Graph, inputs: list[Tensor], needs_gradient: bool) -> Trace | str:
    """The trace, or why there is none."""
    caller.note_running(f"the trace of {graph.nodes[0].kernel}")
    has_grad_mode = torch.is_grad_enabled()
    # In inference mode, other ops reach the tracer.
    with torch.inference_mode(False), torch.set_grad_enabled(has_grad_mode):
        devices = {tensor.like.device for tensor in inputs if tensor.like is not None}
        trace: Trace | str = "the tracer needs views, which its device lacks"
        if all(map(has_strided_views, devices)):
            trace = checked_trace(caller, graph, inputs, needs_gradient)
        # A trace is a formula, so the host's serves for a device whose ops or tensors the tracer does not know.
        if isinstance(trace, str) and any(device.type != "cpu" for device in devices):
            of_host = checked_trace(caller, graph, list(map(on_host, inputs)), needs_gradient)
            trace = of_host if isinstance(of_host, Trace) else trace
    if isinstance(trace, str):
        run_stepwise(caller, graph, inputs)  # it raises where the reference itself is at fault
    return trace
