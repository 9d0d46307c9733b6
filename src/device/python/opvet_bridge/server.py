"""The loop that answers opvet's requests."""

import ctypes
import errno
import faulthandler
import functools
import gc
import json
import os
import signal
import sys

from .autograd import AutogradRun
from .calls import Caller
from .channel import Channel, Reader, Writer
from .cost import Meter, TooCostly, meter_plain_call
from .failure import Failure, Fault, explain
from .graph import Graph
from .guards import placed_as_given, poison_fresh_memory
from .kernel_file import KernelFile
from .protocol import (
    FRAMEWORK_DEVICE,
    NOTHING,
    RequestKind,
    count_reply,
    decode_graph,
    failure_reply,
    greeting_reply,
    read_dtype_table,
    read_inputs,
    results_reply,
    trace_reply,
)
from .stepwise import run_stepwise
from .tensors import Tensor

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt


def keep_freed_memory() -> None:
    """Otherwise each large array is mapped anew, and the page faults take a sixth of a run."""
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 128 << 20)


def report_crashes() -> None:
    """opvet sends SIGUSR1 to a worker that is out of time."""
    faulthandler.disable()
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(signal.SIGUSR1, 2, all_threads=False, chain=True)


class Server:
    def __init__(self) -> None:
        self.channel = Channel()
        self.caller: Caller | None = None

    def open(self, request: Reader) -> Writer:
        is_framework, target = request.integer() == FRAMEWORK_DEVICE, request.text()
        read_dtype_table(request)
        loader = request.text()
        self.channel.note_running_kernel("its import")
        gc.disable()  # a framework's import makes a million objects that stay, and each collection would visit them
        try:
            if loader:
                file = KernelFile.of_loader(target, json.loads(loader))
            else:
                file = KernelFile.of_framework(target) if is_framework else KernelFile.of_user(target)
        finally:
            if not self.caller:  # a worker that is opened again must be able to free what it held
                gc.freeze()
            gc.enable()
        report_crashes()  # again, since a framework may have put in handlers of its own
        if file.framework.has_uninitialised_arrays:
            poison_fresh_memory()
        self.caller = Caller(file, self.channel.note_running_kernel)
        return greeting_reply(file)

    def inputs_of(self, graph: Graph, request: Reader) -> list[Tensor]:
        assert self.caller
        placements = self.caller.file.placements
        return [
            placed_as_given(tensor.array, placements.get(graph.names[value]))
            if tensor.placement and tensor.placement.extent == NOTHING
            else tensor
            for value, tensor in zip(graph.inputs, read_inputs(request))
        ]

    def run(self, request: Reader) -> Writer:
        assert self.caller
        graph = decode_graph(request.blob())
        inputs = self.inputs_of(graph, request)
        self.caller.begin(graph, seed=request.integer())
        if graph.gradient_steps or graph.has_tangent_step:
            return results_reply(AutogradRun(self.caller, graph).run(inputs, is_last=True))
        return results_reply(run_stepwise(self.caller, graph, inputs))

    def trace(self, request: Reader) -> Writer:
        assert self.caller
        graph = decode_graph(request.blob())
        inputs = self.inputs_of(graph, request)
        if not self.caller.framework.can_trace:
            return trace_reply("")
        from .tracing.trace import trace_reference  # it imports PyTorch

        self.caller.begin(graph, seed=0)
        return trace_reply(trace_reference(self.caller, graph, inputs, needs_gradient=bool(request.integer())))

    def cost(self, request: Reader) -> Writer:
        assert self.caller
        graph = decode_graph(request.blob())
        call = functools.partial(run_stepwise, self.caller, graph, self.inputs_of(graph, request))
        meter = Meter(limit=request.integer())
        self.caller.begin(graph, seed=0)
        try:
            if self.caller.framework.can_trace:
                from .tracing.cost import meter_torch_call  # it imports PyTorch

                meter_torch_call(call, meter)
            else:
                meter_plain_call(call, meter, self.caller.file.path)
        except (TooCostly, Failure):
            if meter.spent <= meter.limit:
                raise
        return count_reply(meter.spent)

    def reply_to(self, kind: int, request: Reader) -> Writer:
        self.channel.note_running_kernel("")
        try:
            answers = {
                RequestKind.OPEN: self.open,
                RequestKind.RUN: self.run,
                RequestKind.TRACE: self.trace,
                RequestKind.COST: self.cost,
            }
            return answers[RequestKind(kind)](request)
        except Failure as failure:
            return failure_reply(failure)
        except Exception as error:  # noqa: BLE001
            return failure_reply(Failure(Fault.CRASH, explain("the worker", error)))

    def answer_next(self) -> bool:
        """False once opvet has asked the worker to close."""
        try:
            request = self.channel.receive()
            if request is None:
                # opvet is gone. Leaving first would cut the lifeline of a kernel's children.
                os.killpg(0, signal.SIGKILL)
            elif (kind := request.integer()) != RequestKind.CLOSE:
                self.channel.send(self.reply_to(kind, request))
                return True
        except MemoryError:
            self.channel.send(failure_reply(Failure(Fault.CRASH, "the worker ran out of memory")))
            return True
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            message = "the results are over the limit on the size of files; raise it with `ulimit -f`"
            self.channel.send(failure_reply(Failure(Fault.EXCEPTION, message)))
            return True
        return False


def serve() -> None:
    # The bridge's folder leaves the path, so that it hides none of the user's modules.
    sys.path[:] = [entry for entry in sys.path if not os.path.exists(os.path.join(entry, "opvet_worker.py"))]
    # Other workers share the GPU. JAX reads this at its first array, which a user's file may make as it is imported.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    report_crashes()
    keep_freed_memory()
    server = Server()
    while server.answer_next():
        pass
