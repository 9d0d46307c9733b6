"""Scores `opvet.check`, with its default options, on kernels of six libraries. scripts/test-libraries installs them.

It prints a row of a Markdown table for each kernel. It fails if under 9 in 10 pass or show a confirmed bug, or if a
planted fault is missed.
"""

import argparse
import contextlib
import fnmatch
import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import astuple, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Triton reads this when it is imported.
os.environ["TRITON_INTERPRET"] = "1"

import opvet
import torch
from libraries.entry import Entry
from libraries.faults import with_wrong_gradient, with_wrong_result
from libraries.interpreter import patch_interpreter

LIBRARIES = ("liger", "fla", "torchao", "bitsandbytes", "pytorch", "transformers")
PASSES, BUG, CAUGHT = "passes", "confirmed bug", "yes"


@dataclass
class Row:
    dtype: str = ""
    verdict: str = "no verdict"
    limits: str = ""
    seconds: str = ""
    caught: str = "no"


def check(entry: Entry, kernel: Callable[..., Any], **options: Any) -> opvet.Report:
    try:
        return opvet.check(kernel, entry.reference, entry.args, mutates=entry.mutates, **options)
    except opvet.Mismatch as mismatch:
        return mismatch.report


def kinds(findings: list[opvet.Finding]) -> str:
    return ", ".join(sorted({finding.result["kind"] for finding in findings}))


def failures(entry: Entry, kernel: Callable[..., Any]) -> set[tuple[str, str]]:
    """The checks that fail on the entry's own arguments, each with its tensor."""
    report = check(entry, kernel, cases=0)
    checks = [one for result in report.results for one in result["checks"]] if report.findings else []
    return {(one["check"], one.get("tensor", "")) for one in checks if one["status"] == "failed"}


def catches_faults(entry: Entry) -> bool:
    """A fault counts as caught if its own check fails, on a tensor where the real kernel passes."""
    faulty = {"output": with_wrong_result(entry.kernel)}
    if positions := [position for position, x in enumerate(entry.args) if x.requires_grad]:
        faulty["grad"] = with_wrong_gradient(entry.kernel, positions[-1])
    own = failures(entry, entry.kernel)
    return all(name in dict(failures(entry, kernel) - own) for name, kernel in faulty.items())


def is_confirmed(entry: Entry) -> bool:
    return entry.confirm is not None and not torch.allclose(*entry.confirm(), rtol=1e-3, atol=0)


def score(make: Callable[[], Entry], options: dict[str, int], pipe: Connection, folder: str) -> None:
    """Sends the row and the check's text after each step, so that a time-out keeps what is known."""
    os.setpgid(0, 0)
    os.chdir(folder)  # opvet stores the arguments of a crash or a time-out here
    row = Row()
    try:
        torch.manual_seed(0)
        entry = make()
        row.dtype = str(entry.args[0].dtype).removeprefix("torch.")
        row.caught = CAUGHT if catches_faults(entry) else "no"
        pipe.send((row, "The check did not end."))
        start = time.monotonic()
        report = check(entry, entry.kernel, **options)
        row.seconds, row.limits = f"{time.monotonic() - start:.0f}", kinds(report.limits)
        row.verdict = (
            PASSES if not report.findings else BUG if is_confirmed(entry) else f"red: {kinds(report.findings)}"
        )
        pipe.send((row, report.text))
    except Exception:  # noqa: BLE001
        pipe.send((row, traceback.format_exc()))


def score_in_fork(make: Callable[[], Entry], options: dict[str, int], seconds: float, folder: str) -> tuple[Row, str]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    fork = multiprocessing.get_context("fork").Process(target=score, args=(make, options, sender, folder))
    fork.start()
    sender.close()
    deadline, latest = time.monotonic() + seconds, (Row(), "The checks of the planted faults did not end.")
    try:
        with contextlib.suppress(EOFError):
            while receiver.poll(max(deadline - time.monotonic(), 0)):
                latest = receiver.recv()
    finally:
        assert fork.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(fork.pid, signal.SIGKILL)
        fork.join()
    return latest


def entries_matching(patterns: list[str]) -> list[tuple[str, Callable[[], Entry]]]:
    return [
        (library, make)
        for library in LIBRARIES
        for make in importlib.import_module(f"libraries.{library}").ENTRIES
        if any(pattern == library or fnmatch.fnmatch(f"{library}.{make.__name__}", pattern) for pattern in patterns)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="libraries or globs, as torchao or 'liger.*_norm'")
    parser.add_argument("--texts", type=Path, help="a folder for the text of each check")
    parser.add_argument("--limit", type=float, default=300, help="seconds for one kernel")
    parser.add_argument("--cases", type=int, help="for opvet.check")
    parser.add_argument("--seed", type=int, help="for opvet.check")
    arguments = parser.parse_args()
    options = {name: value for name in ("cases", "seed") if (value := getattr(arguments, name)) is not None}
    warnings.simplefilter("ignore")
    patch_interpreter()
    entries = entries_matching(arguments.names)
    if not entries:
        parser.error("no kernel has such a name")
    if arguments.texts:
        arguments.texts.mkdir(parents=True, exist_ok=True)

    print("| library | kernel | dtype | verdict | limits | seconds | faults caught |\n" + "|---" * 7 + "|", flush=True)
    rows = []
    for library, make in entries:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            row, text = score_in_fork(make, options, arguments.limit, folder)
        rows.append(row)
        print("|", " | ".join([library, f"`{make.__name__}`", *astuple(row)]), "|", flush=True)
        if arguments.texts:
            (arguments.texts / f"{library}.{make.__name__}.txt").write_text(text)
    verdicts, caught = Counter(row.verdict for row in rows), sum(row.caught == CAUGHT for row in rows)
    accepted = verdicts[PASSES] + verdicts[BUG]
    print(
        f"\nOf {len(rows)} kernels, {verdicts[PASSES]} pass, {verdicts[BUG]} show a confirmed bug, and "
        f"{len(rows) - accepted} do neither. The planted faults are caught in {caught}."
    )
    return 0 if 10 * accepted >= 9 * len(rows) and caught == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
