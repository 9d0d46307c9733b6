#!/usr/bin/env python3
"""Watches a step of public models: how much is judged, what is blamed, whether a planted fault shows, and the cost.

It needs PyTorch, transformers and the package opvet, and downloads the models.
"""

import argparse
import contextlib
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import opvet
import torch
import transformers
from speed.measure import bytes_in_use
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
TOKENS = 16
SECONDS_BETWEEN_LOOKS = 0.05


class Subject(NamedTuple):
    model: torch.nn.Module
    step: Callable[[], list[torch.Tensor]]  # gives the results and the gradients
    faulty_op: Any
    fault: float = 1e-3


def trained(model: torch.nn.Module, **inputs: torch.Tensor) -> list[torch.Tensor]:
    model.zero_grad()
    loss = model(**inputs).loss
    loss.backward()
    return [loss, *(one.grad for one in model.parameters())]


def distilgpt2() -> Subject:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(5000, (1, TOKENS))
    return Subject(model, lambda: trained(model, input_ids=tokens, labels=tokens), aten.tanh.default)


def resnet18() -> Subject:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18").train()
    images, labels = torch.randn(2, 3, 64, 64), torch.tensor([3, 7])
    return Subject(model, lambda: trained(model, pixel_values=images, labels=labels), aten.convolution.default)


def smollm2() -> Subject:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16).requires_grad_(False)
    tokens = torch.randint(5000, (1, TOKENS))
    return Subject(model, lambda: [model(tokens).logits], aten.silu.default, 0.02)


def minilm() -> Subject:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").requires_grad_(False)
    tokens, mask = torch.randint(5000, (2, TOKENS)), torch.arange(TOKENS) < torch.tensor([[TOKENS], [TOKENS // 2]])
    return Subject(model, lambda: [model(tokens, mask).last_hidden_state], aten.gelu.default)


SUBJECTS = {make.__name__: make for make in (distilgpt2, resnet18, smollm2, minilm)}


class Faulty(TorchDispatchMode):
    """One call of an op is off by a share."""

    def __init__(self, subject: Subject, call: int) -> None:
        super().__init__()
        self.subject, self.calls_before = subject, call

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = op(*args, **(kwargs or {}))
        if op is not self.subject.faulty_op:
            return out
        self.calls_before -= 1
        return out * (1 + self.subject.fault) if self.calls_before == -1 else out


def widened(item: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda one: one.double() if one.is_floating_point() else one.clone(), item)


class Replay(TorchDispatchMode):
    """What other tools do: each call once more in float64, and a fixed tolerance."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.is_view or op is aten._unsafe_view.default:
            return op(*args, **(kwargs or {}))
        wide_args, wide_kwargs = widened((args, kwargs or {}))
        out = op(*args, **(kwargs or {}))
        for actual, wide in zip(tree_leaves(out), tree_leaves(op(*wide_args, **wide_kwargs))):
            if torch.is_tensor(actual):
                with contextlib.suppress(AssertionError):
                    torch.testing.assert_close(actual, wide.to(actual.dtype))
        return out


def watched(subject: Subject) -> tuple[opvet.WatchReport, list[torch.Tensor]]:
    with contextlib.suppress(opvet.Mismatch), opvet.watch(subject.model) as watch:
        results = subject.step()
    return watch.report, results


def error_in_float64(finding: opvet.Finding) -> str:
    """The largest of each result, in roundings of its rms."""
    assert finding.op
    _, name, overload = finding.op.split(".")
    op = getattr(getattr(aten, name), overload)
    wide = tree_leaves(op(*widened(finding.args), **widened(finding.kwargs)))
    errors = [
        (actual - exact).abs().max() / exact.square().mean().sqrt() / (torch.finfo(actual.dtype).eps / 2)
        for actual, exact in zip(tree_leaves(op(*finding.args, **finding.kwargs)), wide)
        if torch.is_tensor(actual) and actual.is_floating_point() and actual.numel()
    ]
    return ", ".join(f"{error:.1f}" for error in errors)


def digest_of(results: list[torch.Tensor]) -> list[int]:
    return [hash(one.detach().flatten().view(torch.uint8).numpy().tobytes()) for one in results]


def cost_of(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """Its result, its seconds, and the most MiB that this process and the judge's hold at one time."""
    ended = threading.Event()

    def most_bytes() -> int:
        most = bytes_in_use(os.getpid())
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            most = max(most, bytes_in_use(os.getpid()))
        return most

    with ThreadPoolExecutor() as threads:
        most, start = threads.submit(most_bytes), time.perf_counter()
        try:
            result = work()
        finally:
            ended.set()
        return result, time.perf_counter() - start, most.result() / 2**20


def replayed(subject: Subject) -> None:
    with Replay():
        subject.step()


def score(name: str, plants_fault: bool) -> None:
    torch.manual_seed(0)
    subject = SUBJECTS[name]()
    plain, _, plain_memory = cost_of(subject.step)
    plain = digest_of(plain)
    (report, results), seconds, memory = cost_of(lambda: watched(subject))
    has_same_bits = digest_of(results) == plain
    del results
    _, replay_seconds, _ = cost_of(lambda: replayed(subject))
    print(f"== {name}\n{report.text}\nsame bits: {has_same_bits}")
    print(f"watch {seconds:.2f} s, replay {replay_seconds:.2f} s: {seconds / replay_seconds:.1f} times as long")
    print(f"peak memory: {memory - plain_memory:.0f} MiB more")
    by_op: dict[str, float] = defaultdict(float)
    for result in report.results:
        by_op[result["op"]] += result.get("seconds", 0)
    print("slowest:", ", ".join(f"{op} {by_op[op]:.1f} s" for op in sorted(by_op, key=by_op.__getitem__)[:-7:-1]))
    for finding in report.findings + report.limits:
        print(f"{finding.op} is off by {error_in_float64(finding)} roundings of the rms")
    if plants_fault:
        with Faulty(subject, sum(one["op"] == str(subject.faulty_op) for one in report.results) // 2):
            faulty, _ = watched(subject)
        known = {finding.op for finding in report.findings}
        print("with a fault, new:", [(one.op, one.module) for one in faulty.findings if one.op not in known])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=SUBJECTS, help="one for each run, so that each starts cold")
    parser.add_argument("--no-fault", action="store_true")
    options = parser.parse_args()
    score(options.model, not options.no_fault)
