"""Times `opvet.check` beside the float64 recipe, and `opvet.watch`, in one process. It prints a workload's figures as JSON."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import opvet
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

Function = Callable[..., torch.Tensor]
CONTRACT = {"finite": True, "max_abs": 1e4}
TURNS, RUNS_OF_SHORT_WORK = 7, 21
FORWARD_CALLS, BACKWARD_CALLS = 5, 6  # that a check makes of a kernel


class Subject(NamedTuple):
    kernel: Function
    reference: Function
    shapes: list[tuple[int, ...]]


NORM = Subject(
    lambda x, w: F.rms_norm(x, x.shape[-1:], w, 1e-6),
    lambda x, w: x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w,
    [(8, 512), (512,)],
)
ATTENTION = Subject(
    lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    lambda q, k, v: (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v,
    [(2, 3, 17, 16)] * 3,
)


def recipe(subject: Subject, args: list[torch.Tensor]) -> None:
    found = []
    for function, dtype in (subject.kernel, torch.float32), (subject.reference, torch.float64):
        inputs = [arg.detach().to(dtype).requires_grad_() for arg in args]
        out = function(*inputs)
        found.append([out, *torch.autograd.grad(out, inputs, torch.ones_like(out))])
    with contextlib.suppress(AssertionError):
        torch.testing.assert_close(*found, check_dtype=False)


class PassingOn(TorchDispatchMode):
    """A tracer that notes nothing."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        return op(*arguments, **(options or {}))


def bare_steps(subject: Subject, args: list[torch.Tensor]) -> None:
    """The least that a check with opvet's guards must do. It has no guard bands, rules, noise, second process or report."""

    def call(function: Function, dtype: torch.dtype, has_backward: bool) -> list[torch.Tensor]:
        inputs = [arg.to(dtype, copy=True).requires_grad_() for arg in args]
        out = function(*inputs)
        return list(torch.autograd.grad(out, inputs, torch.ones_like(out))) if has_backward else [out.detach()]

    call(subject.reference, torch.float32, False)
    with PassingOn():
        call(subject.reference, torch.float32, False)
    for has_backward, calls in (False, FORWARD_CALLS), (True, BACKWARD_CALLS):
        first, *others = (call(subject.kernel, torch.float32, has_backward) for _ in range(calls))
        for other in others:
            all(map(torch.equal, first, other))
        for _ in "given", "halved":
            exact, noisy = (call(subject.reference, torch.float64, has_backward) for _ in range(2))
            for actual, expected, sample in zip(first, exact, noisy):
                ((actual - expected).abs() <= (sample - expected).abs()).all()


def seconds(work: Callable[[], Any], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def in_turns(ours: Callable[[], Any], peer: Callable[[], Any], turns: int, runs: int) -> dict[str, Any]:
    """So both meet the same states of the machine."""
    pairs = [(seconds(ours, runs), seconds(peer, runs)) for _ in range(turns)]
    return dict(zip(("ours", "peer"), map(statistics.median, zip(*pairs))))


def check(subject: Subject, cases: int) -> None:
    torch.manual_seed(0)
    args = [torch.randn(shape, requires_grad=True) for shape in subject.shapes]
    opvet.check(subject.kernel, subject.reference, args, cases=cases, contract=CONTRACT)


def shapes_of_calls(subject: Subject, cases: int) -> list[tuple[torch.Size, ...]]:
    """Of those that the kernel takes."""
    shapes = []

    def noting(*args: torch.Tensor) -> torch.Tensor:
        out = subject.kernel(*args)
        shapes.append(tuple(one.shape for one in args))
        return out

    check(subject._replace(kernel=noting), cases)
    return shapes


def names_planted_entry(subject: Subject, cases: int) -> bool:
    """The last entry of the result is 0.1% too large."""

    def spoilt(*args: torch.Tensor) -> torch.Tensor:
        out = subject.kernel(*args)
        factors = torch.ones(out.shape)
        factors.view(-1)[-1:] += 1e-3
        return out * factors

    try:
        check(subject._replace(kernel=spoilt), cases)
    except opvet.Mismatch as mismatch:
        output = mismatch.report.results[0]["checks"][0]
        return output["mismatches"] == 1 and output["worst"]["index"] == [size - 1 for size in subject.shapes[0]]
    return False


def beside_recipe(subject: Subject, cases: int) -> dict[str, Any]:
    """The recipe runs once for each distinct set of shapes."""
    calls = shapes_of_calls(subject, cases)
    drawn = [[torch.randn(shape) for shape in shapes] for shapes in set(calls)]

    def recipes() -> None:
        for args in drawn:
            recipe(subject, args)

    return {
        **in_turns(lambda: check(subject, cases), recipes, TURNS, 1 if cases else RUNS_OF_SHORT_WORK),
        "calls": len(calls),
        "shapes": len(drawn),
        "is_named": names_planted_entry(subject, cases),
    }


def floor(subject: Subject) -> dict[str, Any]:
    args = [torch.randn(shape) for shape in subject.shapes]
    return in_turns(lambda: bare_steps(subject, args), lambda: recipe(subject, args), TURNS, RUNS_OF_SHORT_WORK)


def watch(steps: int) -> None:
    model, x = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()), torch.randn(32, 64)
    with opvet.watch(model):
        for _ in range(steps):
            model(x)


def beside_tenth(work: Callable[[int], None], tenth: int) -> dict[str, Any]:
    work(tenth)  # starts the libraries
    return {"ours": seconds(lambda: work(10 * tenth), 1), "peer": seconds(lambda: work(tenth), 3)}


WORKLOADS: dict[str, Callable[[], dict[str, Any]]] = {
    "given": lambda: beside_recipe(NORM, 0),
    "floor": lambda: floor(NORM),
    "variants": lambda: beside_recipe(NORM, 50),
    "attention": lambda: beside_recipe(ATTENTION, 50),
    "more_variants": lambda: beside_tenth(lambda cases: check(NORM, cases), 50),
    "more_calls": lambda: beside_tenth(watch, 500),
}

if __name__ == "__main__":
    print(json.dumps(WORKLOADS[sys.argv[1]]()))
