"""Answers opvet's requests, one at a time."""

import errno
import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple

from .autograd import AutogradRun
from .calls import Caller
from .channel import Channel, Reader, Writer
from .cost import Meter, TooCostly, meter_plain_call
from .failure import Failure, Fault, explain
from .graph import ABSENT, Graph
from .guards import guarded, is_far_apart
from .observing.line_events import lines
from .observing.observer import Observer
from .protocol import (
    FRAMEWORK_DEVICE,
    RequestKind,
    count_reply,
    decode_graph,
    failure_reply,
    greeting_reply,
    read_dtype_table,
    read_inputs,
    results_reply,
    trace_reply,
    with_observation,
)
from .stepwise import run_stepwise
from .tensors import Tensor


class Opening(NamedTuple):
    """Which device opvet asks for."""

    is_framework: bool
    target: str
    loader: str
    is_baseline: bool


def answer_run(caller: Caller, graph: Graph, inputs: list[Tensor], seed: int) -> Writer:
    caller.begin(graph, seed)
    if graph.gradient_steps or graph.has_tangent_step:
        return results_reply(AutogradRun(caller, graph).run(inputs, is_last=True))
    return results_reply(run_stepwise(caller, graph, inputs))


def answer_trace(caller: Caller, graph: Graph, inputs: list[Tensor], needs_gradient: int) -> Writer:
    if not caller.framework.tracer:
        return trace_reply("")
    tracer = importlib.import_module(caller.framework.tracer, __package__)
    caller.begin(graph, seed=0)
    return trace_reply(tracer.trace_reference(caller, graph, inputs, bool(needs_gradient)))


def answer_cost(caller: Caller, graph: Graph, inputs: list[Tensor], limit: int) -> Writer:
    meter = Meter(limit)
    caller.begin(graph, seed=0)
    try:
        if caller.framework.shows_its_ops:
            from .tracing.cost import meter_with_backward  # it imports PyTorch

            # Only the function counts, and not what it takes to bring tensors to a device and back.
            (node,) = graph.nodes
            tensors = {ABSENT: None, **dict(zip(graph.inputs, map(caller.framework.wrap, guarded(inputs))))}
            meter_with_backward(
                functools.partial(caller.call, graph, node), [tensors[one] for one in node.inputs], meter
            )
        else:
            meter_plain_call(functools.partial(run_stepwise, caller, graph, inputs), meter, caller.file.path)
    except (TooCostly, Failure):
        if meter.spent <= meter.limit:
            raise
    return count_reply(meter.spent)


def answer_observe(caller: Caller, graph: Graph, inputs: list[Tensor], limit: int) -> Writer:
    caller.observer = observer = Observer(limit, watches_tensors=caller.is_baseline and caller.framework.shows_its_ops)
    observer.observation.work += caller.framework.work_of_call
    try:
        return with_observation(answer_run(caller, graph, inputs, seed=0), observer.concluded())
    except Failure:
        if observer.is_over_limit:
            raise Failure(Fault.BEYOND_OPVET, "it would take too long") from None
        raise
    finally:
        caller.observer = None


ANSWERS = {
    RequestKind.RUN: answer_run,
    RequestKind.TRACE: answer_trace,
    RequestKind.COST: answer_cost,
    RequestKind.OBSERVE: answer_observe,
}


class Server:
    def __init__(self, channel: Channel, load: Callable[[Opening, Callable[[str], None]], Caller]) -> None:
        """`load` also gets the function by which a caller says what runs."""
        self.channel = channel
        self.load = load
        self.caller: Caller | None = None

    def open(self, request: Reader) -> Writer:
        is_framework, target = request.integer() == FRAMEWORK_DEVICE, request.text()
        read_dtype_table(request)
        opening = Opening(is_framework, target, request.text(), bool(request.integer()))
        self.caller = self.load(opening, self.channel.note_running_kernel)
        return greeting_reply(self.caller.file)

    def call(self, kind: RequestKind, request: Reader) -> Writer:
        assert self.caller
        graph, inputs = decode_graph(request.blob()), read_inputs(request)
        is_vast = any(tensor.placement and is_far_apart(tensor.placement, tensor.array.size) for tensor in inputs)
        self.caller.memory_cap.is_wanted = is_vast or kind in (RequestKind.OBSERVE, RequestKind.COST)
        with self.caller.request(seconds=request.real()):
            return ANSWERS[kind](self.caller, graph, self.caller.inputs_for(graph, inputs), request.integer())

    def reply_to(self, kind: RequestKind, request: Reader) -> Writer:
        self.channel.note_running_kernel("")
        try:
            return self.open(request) if kind == RequestKind.OPEN else self.call(kind, request)
        except Failure as failure:
            return failure_reply(failure)
        except Exception as error:  # noqa: BLE001
            return failure_reply(Failure(Fault.CRASH, explain("the worker", error)))

    def answer_next(self) -> bool:
        """False once opvet has asked the worker to close. Raises ConnectionError where opvet has hung up."""
        try:
            request = self.channel.receive()
            if (kind := RequestKind(request.integer())) != RequestKind.OBSERVE:
                lines.rest()
            if kind == RequestKind.CLOSE:
                return False
            self.channel.send(self.reply_to(kind, request))
        except MemoryError:
            self.channel.send(failure_reply(Failure(Fault.CRASH, "the worker ran out of memory")))
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            message = "the results are over the limit on the size of files; raise it with `ulimit -f`"
            self.channel.send(failure_reply(Failure(Fault.EXCEPTION, message)))
        return True
