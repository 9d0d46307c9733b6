"""Runs the calls of a watch, and has them judged."""

import contextlib
import json
import os
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._report import Error, Finding, WatchReport, is_failure
from .._serving.session import sessions
from .backlog import Backlog
from .budget import Budget
from .call import Call, leaves_of, results_of
from .call_trace import CallTrace, refusing_draws
from .examiner import Examiner, Verdict, skipped
from .functions import follow_function
from .graphs import CompiledGraph, GraphWatch
from .idle_threads import let_idle_threads_sleep
from .judge import Judge, Question
from .launches import follow_launches
from .ledger import Ledger
from .narrowing import Narrowing
from .nonfinite import what_is_made
from .ops import OpWatch
from .options import WatchOptions
from .places import Place, Places
from .saving import Saver
from .whole_layers import WHOLE_LAYERS


class Watcher:
    def __init__(self, model: Any, options: WatchOptions) -> None:
        self.options = options
        self.places = Places(model)
        self.budget = Budget(options.seconds, options.share)
        self.ledger = Ledger(bool(options.strict))
        self.saver = Saver(options.save) if options.save else None
        self.failed_graphs: list[tuple[CompiledGraph, Finding]] = []
        self.turn = threading.RLock()  # each device has a thread for its backward
        self.of_thread = threading.local()
        self.process: int | None = os.getpid()  # None once the block has ended
        self.judge = Judge()
        self.examiner = Examiner(self.judge, options, self.saver)
        self.backlog = Backlog(self.examiner)

    def follow(self, stack: contextlib.ExitStack) -> None:
        for op in ["", *self.options.contracts]:
            self.judge.ask(Question({"contract": self.options.contract_for(op)}))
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
        follow_launches(stack, self)
        let_idle_threads_sleep(stack)
        stack.enter_context(OpWatch(self, ops))

    @property
    def is_paused(self) -> bool:
        """Also while `check` runs, and in a fork such as a data loader's."""
        return getattr(self.of_thread, "pauses", 0) > 0 or bool(sessions.busy) or self.process != os.getpid()

    @property
    def is_in_call(self) -> bool:
        return getattr(self.of_thread, "is_in_call", False)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.of_thread.pauses = getattr(self.of_thread, "pauses", 0) + 1
        try:
            yield
        finally:
            self.of_thread.pauses -= 1

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For the watch's own work, which neither a mode nor autograd may see."""
        has_modes = torch._C._len_torch_dispatch_stack() > 0  # it is slow to find that out below
        with (
            self.turn,
            self.paused(),
            _disable_current_modes() if has_modes else contextlib.nullcontext(),
            torch.no_grad(),
        ):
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
                self.ledger.count(call)
                self.ledger.add(call, self.places.here([]), skipped("a CUDA graph has captured it"))
            return function()
        with self.aside():
            plans = []
            for call in calls:
                is_new = self.budget.is_new(call.outline(with_floats=False))
                place = self.places.here([] if isinstance(call.formula, CompiledGraph) else call.tensors)
                plans.append((place, is_new, self.budget.allows(is_new)))
                call.keep_inputs(None if may_write_any else call.written)
        was_in_call, self.of_thread.is_in_call = self.is_in_call, True
        try:
            returned = function()
        finally:
            self.of_thread.is_in_call = was_in_call
        with self.aside():
            for index, (call, (place, is_new, is_chosen)) in enumerate(zip(calls, plans)):
                if not refusal:
                    call.returned = returned and returned[index] if are_members else part(returned)
                if is_chosen:
                    self.settle(call, place, refusal, is_new)
                else:
                    self.ledger.count(call)
                    self.ledger.left_out += 1
                if self.ledger.first_nonfinite is None:
                    self.look_for_nonfinite(call, place, returned if refusal else call.returned)
        return returned

    def look_for_nonfinite(self, call: Call, place: Place, returned: Any) -> None:
        if what := what_is_made(leaves_of([call.args, call.kwargs]), results_of(returned, call.updated)):
            self.ledger.note_nonfinite(call, place, what)

    def settle(self, call: Call, place: Place, refusal: str | None, is_new: bool) -> None:
        start = time.perf_counter()
        saved_as = f"{call.op}{place}" if self.saver and is_new else None
        verdict = skipped(refusal) if refusal else None if saved_as else self.examiner.pass_without_idle_rows(call)
        if verdict is None:
            trace = self.examiner.trace_for(call, may_be_kept=not saved_as)
            if isinstance(trace, CallTrace) and not saved_as and self.backlog.takes(call, trace):
                self.ledger.count(call)
                self.backlog.add(call, place, trace)
            else:
                verdict = self.examiner.verdict_by(trace, call, saved_as)
        # The first call with a fault is its finding.
        self.record_backlog(is_all_due=verdict is not None and is_failure(verdict))
        if verdict:
            self.ledger.count(call)
            self.record(call, place, verdict)
        self.budget.spent += time.perf_counter() - start

    def record_backlog(self, is_all_due: bool) -> None:
        for judged in self.backlog.verdicts(is_all_due):
            self.record(*judged)

    def record(self, call: Call, place: Place, verdict: Verdict) -> None:
        found = self.ledger.add(call, place, verdict)
        if found and isinstance(call.formula, CompiledGraph) and call.formula.backend:
            self.failed_graphs.append((call.formula, found))

    def narrow(self, graph: CompiledGraph, finding: Finding) -> None:
        def fails(call: Call) -> bool:
            verdict = self.examiner.verdict_by(self.examiner.trace_for(call), call)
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
        with self.aside():
            self.record_backlog(is_all_due=True)
        ledger.end_progress()
        ledger.results.sort(key=lambda result: result["place"])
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
        forms = self.judge.ask(Question({"report": given, "wants_html": bool(self.options.html)}))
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
