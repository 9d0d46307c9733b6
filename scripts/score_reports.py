"""Scores `opvet.check`, with its default options, on models of public bug reports.

Each file of a folder has a `reference`, a `kernel` that takes `bug`, and `arguments` on which the bug hides.
The faulty kernel must fail, and its right twin must pass. Exit status: 1 if a twin is blamed.
"""

import argparse
import functools
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import opvet
import torch

MODELS = Path(__file__).parents[1] / "ctest/bug_reports"


def has_failed(model: dict[str, Any], bug: bool, options: argparse.Namespace) -> bool:
    torch.manual_seed(options.seed)
    kernel = functools.partial(model["kernel"], bug=bug)
    try:
        text, failed = opvet.check(kernel, model["reference"], model["arguments"](), seed=options.seed).text, False
    except opvet.Mismatch as mismatch:
        text, failed = str(mismatch), True
    except opvet.Error as error:
        text, failed = str(error), not bug
    if options.verbose and failed != bug:
        print(text)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[MODELS], help="models, or folders of them")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="show the report of each wrong verdict")
    options = parser.parse_args()
    files = [file for path in options.paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    caught = blamed = 0
    for file in files:
        model, start = runpy.run_path(str(file)), time.monotonic()
        is_blamed = has_failed(model, False, options)
        seconds = time.monotonic() - start
        is_caught = has_failed(model, True, options)
        caught, blamed = caught + is_caught, blamed + is_blamed
        verdicts = f"{'caught' if is_caught else 'MISSED'} {'BLAMED' if is_blamed else 'passed'}"
        print(f"{verdicts} {seconds:5.1f} s {file.stem}", flush=True)
    print(f"caught {caught}/{len(files)}, twins blamed {blamed}/{len(files)}")
    return int(blamed > 0)


if __name__ == "__main__":
    sys.exit(main())
