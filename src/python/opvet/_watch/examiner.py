"""Finds the trace of a call, and puts the question to the judge."""

import functools
from dataclasses import replace
from typing import Any

import torch
from opvet_bridge.frameworks.torch_tensors import Tensors

from .._report import is_failure
from .budget import Latest
from .call import Call, is_transposed_matrix, on_host
from .call_trace import CallTrace, trace_of
from .graphs import CompiledGraph
from .judge import Judge, Question
from .options import WatchOptions
from .saving import Saver, input_names
from .tables import without_idle_rows

MOST_KEPT_TRACES = 1000
MOST_BYTES_OF_KEPT_TRACE = 1 << 17
# By a part of an op's name, the op of the catalogue whose precision PyTorch's settings give it.
FAMILIES = {"conv": "conv2d", "attention": "attention", "mm": "matmul", "mv": "matmul", "dot": "matmul"}

Verdict = dict[str, Any]


def skipped(reason: str) -> Verdict:
    return {"status": "skipped", "message": reason, "checks": []}


@functools.cache
def framework_on(device: torch.device) -> Tensors:
    return Tensors(str(device), is_guest=True)


def promised_by_settings(call: Call, framework: Tensors) -> dict[str, Any]:
    """As TF32, which cuDNN uses by default."""
    names = [call.op]
    if isinstance(call.formula, CompiledGraph):
        names = [str(node.target) for node in call.formula.module.graph.nodes]
    promised: dict[str, Any] = {}
    for part, family in FAMILIES.items():
        if any(part in name for name in names):
            promised |= framework.reduced_precision().get(family, {})
    return promised


def output_name(call: Call, place: int) -> str:
    return "out" if len(call.results) == 1 else f"out{place}"


class Examiner:
    def __init__(self, judge: Judge, options: WatchOptions, saver: Saver | None) -> None:
        self.judge, self.options, self.saver = judge, options, saver
        self.traces = Latest(MOST_KEPT_TRACES)

    def trace_for(self, call: Call, may_be_kept: bool = True) -> CallTrace | str:
        """Or why there is none."""
        key = call.outline(with_floats=True) if call.is_aten else None
        if may_be_kept and key in self.traces:
            self.traces.move_to_end(key)
            return self.traces[key]
        trace = trace_of(call)
        if (
            key
            and isinstance(trace, CallTrace)
            and trace.is_reusable
            and len(trace.encoded) <= MOST_BYTES_OF_KEPT_TRACE
        ):
            self.traces.put(key, replace(trace, is_of_earlier_call=True))
        return trace

    def question_on(self, call: Call, trace: CallTrace, saved_as: str | None = None) -> Question:
        results = call.results
        framework = framework_on(results[trace.results[0]].device)
        if call.promised is None:
            call.promised = promised_by_settings(call, framework)
        given = [call.tensors[place] for place in trace.inputs]
        transposed = [place for place, one in enumerate(given) if is_transposed_matrix(one)]
        request = {
            "transposed": transposed,
            "op": "watched",
            "inputs": input_names(trace),
            "outputs": [output_name(call, place) for place in trace.results],
            "contract": call.promised | self.options.contract_for(call.op),
            "architecture": framework.architecture,
        }
        if self.saver and saved_as and trace.inputs and not trace.is_second_call:
            request |= self.saver.request_for(call, trace, saved_as)
        inputs = [on_host(one.mT if place in transposed else one) for place, one in enumerate(given)]
        return Question(request, trace.encoded, (inputs, [on_host(results[place]) for place in trace.results]))

    def verdict_from(self, answer: Verdict, call: Call, trace: CallTrace) -> Verdict | None:
        """None for a right call that computes nothing, as `zeros` does."""
        # A rule may have looked at the entries, so only a pass counts on the trace of an earlier call.
        if trace.is_of_earlier_call and answer["status"] != "passed":
            return self.verdict_by(self.trace_for(call, may_be_kept=False), call)
        for place, reason in trace.unknown.items():
            gap = {"check": "output", "tensor": output_name(call, place), "status": "skipped", "message": reason}
            answer["checks"].append(gap)
        if is_failure(answer) or trace.computes:
            return answer
        return None if trace.is_fill else skipped("it has no formula, and only a second call has agreed with it")

    def verdict_by(self, trace: CallTrace | str, call: Call, saved_as: str | None = None) -> Verdict | None:
        if isinstance(trace, str):
            return skipped(trace)
        return self.verdict_from(self.judge.ask(self.question_on(call, trace, saved_as)), call, trace)

    def pass_without_idle_rows(self, call: Call) -> Verdict | None:
        smaller = without_idle_rows(call)
        verdict = smaller and self.verdict_by(self.trace_for(smaller), smaller)
        return verdict if verdict and verdict["status"] == "passed" else None
