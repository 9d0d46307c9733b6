"""Runs the calls of a watch, and has them judged."""

import contextlib
import functools
import json
import os
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from opvet_bridge.frameworks.torch_tensors import Tensors
from torch.utils._python_dispatch import _disable_current_modes

from .._report import Error, Finding, WatchReport, is_failure
from .._serving.session import sessions
from .budget import Budget, Latest
from .call import Call, leaves_of, on_host, results_of
from .call_trace import CallTrace, refusing_draws, trace_of
from .functions import follow_function
from .graphs import CompiledGraph, GraphWatch
from .judge import Judge
from .ledger import Ledger
from .narrowing import Narrowing
from .nonfinite import what_is_made
from .ops import OpWatch
from .options import WatchOptions
from .places import Place, Places
from .saving import Saver, input_names
from .tables import without_idle_rows
from .whole_layers import WHOLE_LAYERS

MOST_KEPT_TRACES = 1000
MOST_BYTES_OF_KEPT_TRACE = 1 << 17
# By a part of an op's name, the op of the catalogue whose precision PyTorch's settings give it.
FAMILIES = {"conv": "conv2d", "attention": "attention", "mm": "matmul", "mv": "matmul", "dot": "matmul"}


def skipped(reason: str) -> dict[str, Any]:
    return {"status": "skipped", "message": reason, "checks": []}


@functools.cache
def framework_on(device: torch.device) -> Tensors:
    return Tensors(str(device), is_guest=True)


def promised_by_settings(call: Call, framework: Tensors) -> dict[str, Any]:
    """As TF32, which cuDNN uses by default."""
    reduced = framework.reduced_precision()
    if not reduced:
        return {}
    names = [call.op]
    if isinstance(call.formula, CompiledGraph):
        names = [str(node.target) for node in call.formula.module.graph.nodes]
    promised: dict[str, Any] = {}
    for part, family in FAMILIES.items():
        if any(part in name for name in names):
            promised |= reduced.get(family, {})
    return promised


class Watcher:
    def __init__(self, model: Any, options: WatchOptions) -> None:
        self.options = options
        self.places = Places(model)
        self.budget = Budget(options.seconds, options.share)
        self.ledger = Ledger(bool(options.strict))
        self.traces = Latest(MOST_KEPT_TRACES)
        self.saver = Saver(options.save) if options.save else None
        self.failed_graphs: list[tuple[CompiledGraph, Finding]] = []
        self.turn = threading.RLock()  # each device has a thread for its backward
        self.pauses = threading.local()
        self.process: int | None = os.getpid()  # None once the block has ended
        self.judge = Judge()

    def follow(self, stack: contextlib.ExitStack) -> None:
        for op in ["", *self.options.contracts]:
            self.judge.ask({"contract": self.options.contract_for(op)})
        if self.saver:
            self.saver.folder.mkdir(parents=True, exist_ok=True)
        ops = dict(WHOLE_LAYERS)
        for key, reference in self.options.references.items():
            op = getattr(key, "_opoverload", key)  # of torch.library.custom_op
            if isinstance(op, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
                ops[op] = reference
            elif isinstance(key, type) and issubclass(key, torch.autograd.Function):
                follow_function(stack, self, key, reference)
            else:
                raise Error(f"`references` has {key!r}, which is neither an op of torch.ops nor an autograd Function")
        stack.callback(setattr, self, "process", None)
        stack.callback(self.ledger.end_progress)
        GraphWatch(self).follow(stack)
        stack.enter_context(OpWatch(self, ops))

    @property
    def is_paused(self) -> bool:
        """Also while `check` runs, and in a fork such as a data loader's."""
        return getattr(self.pauses, "depth", 0) > 0 or bool(sessions.busy) or self.process != os.getpid()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.pauses.depth = getattr(self.pauses, "depth", 0) + 1
        try:
            yield
        finally:
            self.pauses.depth -= 1

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For the watch's own work, which neither a mode nor autograd may see."""
        with self.turn, self.paused(), _disable_current_modes(), torch.no_grad():
            yield

    def run(
        self,
        calls: list[Call],
        function: Callable[[], Any],
        refusal: str | None = None,
        are_members: bool = False,
        may_write_any: bool = False,
        part: Callable[[Any], Any] = lambda returned: returned,
    ) -> Any:
        """`function` makes the calls. Members each have one of its results, and `part` picks what is to be judged."""
        if self.is_paused:
            return function()
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            for call in calls:
                self.ledger.add(call, self.places.here([]), skipped("a CUDA graph has captured it"))
            return function()
        with self.aside():
            plans = []
            for call in calls:
                is_new = self.budget.is_new(call.outline(with_floats=False))
                place = self.places.here([] if isinstance(call.formula, CompiledGraph) else call.tensors)
                plans.append((place, is_new, self.budget.allows(is_new)))
                call.keep_inputs(None if may_write_any else call.written)
        returned = function()
        with self.aside():
            for index, (call, (place, is_new, is_chosen)) in enumerate(zip(calls, plans)):
                if not refusal:
                    call.returned = returned and returned[index] if are_members else part(returned)
                if is_chosen:
                    self.settle(call, place, refusal, is_new)
                else:
                    self.ledger.calls += 1
                    self.ledger.left_out += 1
                if self.ledger.first_nonfinite is None:
                    self.look_for_nonfinite(call, place, returned if refusal else call.returned)
        return returned

    def look_for_nonfinite(self, call: Call, place: Place, returned: Any) -> None:
        if what := what_is_made(leaves_of([call.args, call.kwargs]), results_of(returned, call.updated)):
            self.ledger.note_nonfinite(call, place, what)

    def settle(self, call: Call, place: Place, refusal: str | None, is_new: bool) -> None:
        start = time.perf_counter()
        verdict = skipped(refusal) if refusal else self.verdict_on(call, f"{call.op}{place}" if is_new else None)
        seconds = time.perf_counter() - start
        self.budget.spent += seconds
        found = verdict and self.ledger.add(call, place, verdict | {"seconds": seconds})
        if found and isinstance(call.formula, CompiledGraph) and call.formula.backend:
            self.failed_graphs.append((call.formula, found))

    def verdict_on(self, call: Call, saved_as: str | None = None) -> dict[str, Any] | None:
        """None for a right call that computes nothing, as `zeros` does."""
        smaller = None if self.saver and saved_as else without_idle_rows(call)
        if smaller and (verdict := self.verdict_by_trace(smaller)) and verdict["status"] == "passed":
            return verdict
        return self.verdict_by_trace(call, saved_as)

    def verdict_by_trace(self, call: Call, saved_as: str | None = None) -> dict[str, Any] | None:
        key = call.outline(with_floats=True) if call.is_aten else None
        # A rule may have looked at the entries, so only a pass counts on the trace of an earlier call.
        if key in self.traces:
            self.traces.move_to_end(key)
            if (verdict := self.ask(call, self.traces[key]))["status"] == "passed":
                return verdict
        trace = trace_of(call)
        if isinstance(trace, str):
            return skipped(trace)
        if key and trace.is_reusable and len(trace.encoded) <= MOST_BYTES_OF_KEPT_TRACE:
            self.traces.put(key, trace)
        is_saved = self.saver and saved_as and trace.inputs and not trace.is_second_call
        verdict = self.ask(call, trace, saved_as if is_saved else None)
        if is_failure(verdict) or not (trace.is_fill or trace.is_second_call):
            return verdict
        return None if trace.is_fill else skipped("it has no formula, and only a second call has agreed with it")

    def ask(self, call: Call, trace: CallTrace, saved_as: str | None = None) -> dict[str, Any]:
        tensors, results = call.tensors, results_of(call.returned, call.updated)
        names = ["out"] if len(results) == 1 else [f"out{place}" for place in range(len(results))]
        framework = framework_on(results[trace.results[0]].device)
        request = {
            "op": "watched",
            "inputs": input_names(trace),
            "outputs": [names[place] for place in trace.results],
            "contract": promised_by_settings(call, framework) | self.options.contract_for(call.op),
            "architecture": framework.architecture,
        }
        if self.saver and saved_as:
            request |= self.saver.request_for(call, trace, saved_as)
        inputs = [on_host(tensors[place]) for place in trace.inputs]
        verdict = self.judge.ask(request, trace.encoded, inputs, [on_host(results[place]) for place in trace.results])
        for place, reason in trace.unknown.items():
            verdict["checks"].append(
                {"check": "output", "tensor": names[place], "status": "skipped", "message": reason}
            )
        return verdict

    def narrow(self, graph: CompiledGraph, finding: Finding) -> None:
        def fails(call: Call) -> bool:
            verdict = self.verdict_on(call)
            return (
                verdict is not None
                and is_failure(verdict)
                and verdict["kind"] in {"wrong", "accuracy", finding.result["kind"]}
            )

        with self.aside(), refusing_draws(set()):
            narrowing = Narrowing(graph, finding.args, fails)
            narrowing.search()
        check = next(filter(is_failure, finding.result["checks"]))
        if narrowing.smallest is None:
            check["message"] += "\nno part of the graph fails when it is compiled alone"
            return
        ops, call = narrowing.smallest
        assert isinstance(call.formula, CompiledGraph)
        finding.op, finding.args, finding.graph = (
            " + ".join(str(node.target) for node in ops),
            call.args,
            call.formula.module,
        )
        code = textwrap.indent(call.formula.module.code.strip(), "  ")
        check["message"] += f"\nthese ops fail when they are compiled alone, on {call.arguments_text()}:\n{code}"

    def conclude(self) -> WatchReport:
        ledger = self.ledger
        for graph, finding in self.failed_graphs:
            finding.graph = graph.module
            if not self.budget.is_spent:
                self.narrow(graph, finding)
        if self.saver:
            self.saver.finish()
        unknown = self.places.functions - set(self.options.references)
        notes = [
            f"{kind.__name__} has no reference, so only the ops that it calls through PyTorch were judged."
            for kind in sorted(unknown, key=lambda kind: kind.__name__)
            if not kind.__module__.startswith("torch.")
        ]
        given = {"version": 1, "command": "watch", "seed": 0, "results": ledger.results}
        given["notes"] = [*ledger.notes, *notes, ledger.summary()]
        forms = self.judge.ask({"report": given, "wants_html": bool(self.options.html)})
        if self.options.html:
            self.options.html.write_text(forms["html"], "utf-8")
        faults = ledger.faults.values()
        return WatchReport(
            json.loads(forms["json"]) | {"not_traced": [f"{op}: {reason}" for op, reason in ledger.gaps.items()]},
            forms["text"].rstrip(),
            findings=[fault for fault in faults if is_failure(fault.result)],
            limits=[fault for fault in faults if not is_failure(fault.result)],
            calls=ledger.calls,
            judged=ledger.judged,
            unjudged=dict(ledger.unjudged),
            first_nonfinite=ledger.first_nonfinite,
        )
