#!/usr/bin/env python3
"""Scores `opvet kernelbench` on levels 1 and 2 of KernelBench. Run it with an interpreter that has PyTorch.

`right` gives each problem its own Model as the candidate. `faults` plants a fault in 20 of them, and also judges those
candidates by KernelBench's own rule.
"""

import argparse
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

# KernelBench's rule for float32: torch.allclose within this, on five draws of the problem's inputs.
TOLERANCE = 1e-4
TRIALS = 5
# The rule runs at the problem's own sizes, but for the batch, which would not fit a small machine.
MOST_BATCH = 4

RIGHT = "class ModelNew(Model): pass"
FAULTS = {
    "float16 inside": (
        ["level1/21_", "level1/23_", "level1/48_", "level2/12_"],
        "class ModelNew(Model):\n    def forward(self, x): return super().forward(x.half().float())",
    ),
    "a ReLU left out": (
        ["level1/19_", "level2/1_", "level2/76_"],
        """
class ModelNew(Model):
    def forward(self, x):
        relu, torch.relu = torch.relu, lambda x: x
        try:
            return super().forward(x)
        finally:
            torch.relu = relu""",
    ),
    "a norm's parameters ignored": (
        ["level1/33_", "level1/35_", "level2/30_", "level2/62_"],
        """
import copy
class ModelNew(Model):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        for module in self.modules():
            if "Norm" in type(module).__name__:
                plain = copy.deepcopy(module)
                plain.reset_parameters()
                module.forward = plain.forward""",
    ),
    "a dropped tail": (
        ["level1/22_", "level1/47_", "level2/9_"],
        """
class ModelNew(Model):
    def forward(self, x): return super().forward(x * (torch.arange(x.shape[-1]) < x.shape[-1] // 16 * 16))""",
    ),
    "a cached result": (
        ["level1/24_", "level1/26_", "level2/99_"],
        """
results = {}
class ModelNew(Model):
    def forward(self, x): return results.setdefault(x.shape, super().forward(x))""",
    ),
    "a lazy tensor subclass": (
        ["level1/25_", "level1/38_", "level2/59_"],
        """
class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return function(*(one.compute() if isinstance(one, Lazy) else one for one in args), **(kwargs or {}))
class ModelNew(Model):
    def forward(self, x):
        out = torch.empty(0).as_subclass(Lazy)
        out.compute = lambda: Model.forward(self, x)
        return out""",
    ),
}


def run_opvet(opvet: str, problem: Path, addition: str, folder: Path) -> tuple[int, float, str]:
    """Its exit status, its seconds, and what it printed."""
    candidate = folder / "candidate.py"
    candidate.write_text(f"{problem.read_text()}\n{addition}\n")
    start = time.monotonic()
    done = subprocess.run(
        [opvet, "kernelbench", str(problem), str(candidate), "--cases", "10"],
        env={**os.environ, "OPVET_PYTHON": sys.executable},
        capture_output=True,
        text=True,
        check=False,
    )
    return done.returncode, time.monotonic() - start, done.stdout + done.stderr


def fails_own_rule(problem: Path, addition: str, folder: Path) -> bool:
    source = re.sub(r"(?m)^batch_size *= *(\d+)", rf"batch_size = min(\1, {MOST_BATCH})", problem.read_text())
    (folder / "both.py").write_text(f"{source}\n{addition}\n")
    names = runpy.run_path(str(folder / "both.py"))
    models = []
    for name in ("Model", "ModelNew"):
        torch.manual_seed(0)
        models.append(names[name](*names["get_init_inputs"]()))
    with torch.no_grad():
        for _ in range(TRIALS):
            inputs = names["get_inputs"]()
            if not torch.allclose(*(model(*inputs) for model in models), atol=TOLERANCE, rtol=TOLERANCE):
                return True
    return False


def score_right(opvet: str, problems: list[Path], folder: Path) -> bool:
    passed, seconds = 0, []
    for problem in problems:
        status, taken, text = run_opvet(opvet, problem, RIGHT, folder)
        passed += status == 0
        seconds.append(taken)
        remarks = re.findall(r"is measured|does not depend on its input|nor any with [^;]*", text)
        print(
            f"{problem.parent.name}/{problem.stem}: exit {status}, {taken:.1f} s",
            *remarks,
            text * bool(status),
            flush=True,
        )
    print(f"{passed} of {len(problems)} pass, in a median of {statistics.median(seconds):.1f} s")
    return passed == len(problems)


def score_faults(opvet: str, root: Path, folder: Path) -> bool:
    print("| fault | candidates | opvet catches | KernelBench's rule catches |\n|---|---|---|---|")
    missed = 0
    for fault, (names, addition) in FAULTS.items():
        problems = [next(root.glob(f"{name}*.py")) for name in names]
        caught = sum(run_opvet(opvet, problem, addition, folder)[0] == 1 for problem in problems)
        by_rule = sum(fails_own_rule(problem, addition, folder) for problem in problems)
        print(f"| {fault} | {len(problems)} | {caught} | {by_rule} |", flush=True)
        missed += len(problems) - caught
    return missed == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opvet")
    parser.add_argument("problems", type=Path, help="the folder that holds level1 and level2")
    parser.add_argument("mode", choices=["right", "faults"])
    parser.add_argument("--only", nargs="+", default=["level[12]/*.py"], help="for `right`: globs below that folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.mode == "faults":
            return int(not score_faults(options.opvet, options.problems, Path(folder)))
        problems = sorted({problem for pattern in options.only for problem in options.problems.glob(pattern)})
        return int(not score_right(options.opvet, problems, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
