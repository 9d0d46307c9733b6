#!/usr/bin/env python3
"""Traces each problem of KernelBench's levels 1 and 2 at reduced sizes, and judges the problem's own results by it.

Run it with an interpreter that has PyTorch. It prints each case that is not traced or does not pass, and then a count.
"""

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

DTYPES = ("float32", "bfloat16")
Limits = tuple[int, int, int]  # of the batch size, of channels, and of other sizes
# Sizes are cut to the first of these that the problem takes, and that keeps its tensors below MOST_ENTRIES.
SIZE_LIMITS = ((16, 64, 64), (2, 32, 32), (2, 16, 16), (2, 8, 8), (2, 16, 8), (64, 64, 64), (2, 4, 4))
MOST_ENTRIES = 100_000


def cut(value: Any, limit: int) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)(cut(part, limit) for part in value)
    return min(value, limit) if type(value) is int else value


def names_in(code: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(code) if isinstance(node, ast.Name)]


def load_problem(path: Path, limit: Limits) -> dict[str, Any]:
    """Its module, with each size cut as soon as it is assigned."""
    names: dict[str, Any] = {}
    for statement in ast.parse(path.read_bytes()).body:
        exec(compile(ast.Module([statement], []), path, "exec"), names)  # noqa: S102
        if isinstance(statement, ast.Assign) and not names_in(statement.value):  # a derived size follows by itself
            for name in names_in(statement):
                names[name] = cut(names[name], limit[0 if name == "batch_size" else 1 if "channels" in name else 2])
    return names


def build_model(path: Path, limit: Limits) -> tuple[torch.nn.Module, list[Any]]:
    problem = load_problem(path, limit)
    torch.manual_seed(0)
    return problem["Model"](*problem["get_init_inputs"]()), problem["get_inputs"]()


def fitting_limit(path: Path) -> Limits:
    """Tries the sizes on tensors without entries. Where none is small enough, it takes the smallest that works."""
    working = {}
    for limit in SIZE_LIMITS:
        try:
            with torch.device("meta"):
                model, inputs = build_model(path, limit)
                sizes: list[int] = []
                for module in model.modules():
                    module.register_forward_hook(lambda _, __, result, sizes=sizes: sizes.append(result.numel()))
                model(*inputs)
        except (RuntimeError, ValueError, AssertionError):
            continue
        working[limit] = max(sizes + [one.numel() for one in inputs if torch.is_tensor(one)])
        if working[limit] <= MOST_ENTRIES:
            break
    return min(working, key=working.__getitem__)


def as_function(path: Path, limit: Limits) -> Any:
    """Of the problem's tensors and then its parameters, so that those get their gradients checked too."""
    model, inputs = build_model(path, limit)
    names = [name for name, _ in model.named_parameters()]

    def call(*tensors: torch.Tensor) -> torch.Tensor:
        given = iter(tensors)
        arguments = [next(given) if torch.is_tensor(one) else one for one in inputs]
        state = dict(zip(names, given))
        for name, buffer in model.named_buffers():
            state[name] = buffer.to(tensors[0].dtype if buffer.is_floating_point() else buffer.dtype, copy=True)
        return torch.func.functional_call(model, state, tuple(arguments))

    return call


def input_recipes(path: Path, limit: Limits, folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    model, inputs = build_model(path, limit)
    for place, tensor in enumerate([*filter(torch.is_tensor, inputs), *model.parameters()]):
        file = folder / f"{path.parent.name}_{path.stem}_{place}.npy"
        np.save(file, tensor.detach().numpy())
        yield f"x{place}", {"file": file.name}


def write_suite(problems: list[Path], folder: Path, checks: list[str]) -> None:
    lines = [f"import sys; sys.path.append({str(Path(__file__).resolve().parent)!r})"]
    lines += ["from pathlib import Path as _Path", f"from {Path(__file__).stem} import as_function as _as_function"]
    lines += ['FRAMEWORK = "torch"']
    cases = []
    for path in problems:
        op, limit = f"{path.parent.name}_{path.stem.partition('_')[0]}", fitting_limit(path)
        lines.append(f"{op} = _as_function(_Path({str(path.resolve())!r}), {limit})")
        inputs = dict(input_recipes(path, limit, folder))
        cases.append({"name": op, "op": op, "inputs": inputs, "outputs": ["out"], "sweep": {"dtype": DTYPES}})
    (folder / "problems.py").write_text("\n".join(lines))
    (folder / "problems.json").write_text(
        json.dumps({"defaults": {"checks": {key: {} for key in checks}}, "cases": cases})
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opvet")
    parser.add_argument("problems", type=Path, help="the folder that holds level1 and level2")
    parser.add_argument("--only", default="level[12]/*.py", help="a glob below that folder")
    parser.add_argument("--checks", default="output", help="as output,grad")
    options = parser.parse_args()
    problems = sorted(options.problems.glob(options.only))
    with tempfile.TemporaryDirectory() as scratch:
        write_suite(problems, Path(scratch), options.checks.split(","))
        kernels, report = Path(scratch, "problems.py"), Path(scratch, "report.json")
        command = [options.opvet, "run", kernels.with_suffix(".json"), "--device", kernels, "--baseline", kernels]
        environment = {**os.environ, "OPVET_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run([*command, "--json", report], env=environment, check=False)
        results = json.loads(report.read_text())["results"]
    missed = set()
    for result in results:
        if result["status"] != "passed" or not all("traced" in check["source"] for check in result["checks"]):
            print(result["case"], result["status"], *{check.get("source", "") for check in result["checks"]})
            missed.add(result["op"])
    print(f"{len(problems) - len(missed)} of {len(problems)} problems are traced, and pass in {' and '.join(DTYPES)}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
