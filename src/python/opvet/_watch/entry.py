"""`watch`, and the end of its block."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any

from .._report import Ending, Error, Mismatch, WatchReport, listeners
from .options import WatchOptions


class Watch:
    """`report` is there once the block has ended."""

    report: WatchReport

    def __init__(self, model: Any, options: WatchOptions) -> None:
        self.model, self.options = model, options

    def __enter__(self) -> "Watch":  # noqa: PYI034
        from .watcher import Watcher  # it imports PyTorch

        with contextlib.ExitStack() as stack:
            self.watcher = Watcher(self.model, self.options)
            stack.callback(self.watcher.judge.close)
            self.following = stack.enter_context(contextlib.ExitStack())
            self.watcher.follow(self.following)
            self.stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        with self.stack:
            self.following.close()
            if self.watcher.judge.is_interrupted:  # an interrupt, or the end of opvet's process
                if raised is None:
                    raise Error("the watch was interrupted, and has no verdict")
                return
            report = self.report = self.watcher.conclude()
        del self.watcher
        if raised is not None:
            if (report.findings or report.first_nonfinite) and hasattr(raised, "add_note"):  # from Python 3.11
                raised.add_note(f"opvet.watch had seen this by then:\n{report.text}")
        elif report.judged == 0 and self.options.needs_verdict:
            self.tell(Ending(report, error := f"nothing was verified: no call was judged\n{report.text}"))
            raise Error(error)
        if report.results:
            self.tell(Ending(report))
        if report.findings and raised is None:
            raise Mismatch(report.text, report)

    def tell(self, ending: Ending) -> None:
        for listener in listeners:
            listener(ending)


def watch(
    model: Any = None,
    *,
    references: Mapping[Any, Any] | None = None,
    contract: Mapping[str, Any] | None = None,
    contracts: Mapping[Any, Mapping[str, Any]] | None = None,
    strict: bool | None = None,
    seconds: float | None = None,
    share: float = 1,
    save: str | os.PathLike[str] | None = None,
    html: str | os.PathLike[str] | None = None,
) -> Watch:
    """Judges each PyTorch op that is called in its `with` block, on the inputs that the call really got.

    On leaving, it raises `Mismatch` for a failure, and `Error` where it could judge no call.

    model: a torch.nn.Module, by whose names the findings say where they are.
    references: the plain function for each custom op or autograd Function, as {torch.ops.mine.gate.default: F.silu}.
    contract: what the device promises for every op, as {"compute": "tf32"}.
    contracts: the same for single ops, as {"aten.mm.default": {"partial_sums": 8}}.
    strict: limits fail too.
    seconds: the time to spend on judging. Calls that repeat an op and its shapes get at most half of it.
    share: of those repeats, the part to judge.
    save: a folder for a spec of each distinct call, which `opvet run` replays.
    html: a file for the report.
    """
    options = WatchOptions(
        references=references or {},
        contract=dict(contract or {}),
        contracts={str(op): dict(keys) for op, keys in (contracts or {}).items()},
        strict=strict,
        seconds=seconds,
        share=share,
        save=None if save is None else Path(save).resolve(),
        html=None if html is None else Path(html).resolve(),
    )
    return Watch(model, options)
