#!/usr/bin/env python3
"""Times opvet beside its peers, and prints a Markdown table.

Needs `pip install h5py numpy torch`, and for the row `diff`, h5diff (Debian's hdf5-tools) and 2 GiB of disk.
"""

import argparse
import fnmatch
import functools
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import sleep
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch
from speed import long_reference, model_size, planted, planted_at_model_size
from speed.measure import Bench, output_and_mebibytes, peak_mebibytes, wall_seconds
from speed.workloads import LARGE_SVD, WORKLOADS, Workload, gradcheck_seconds

ROOT = Path(__file__).resolve().parents[1]
SECONDS_UNTIL_MEMORY_IS_COLD = 6
TRACED_CASES = 41


class Row(NamedTuple):
    opvet: str
    peer: str = ""
    result: str = ""
    notes: str = ""


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def planted_fault(bench: Bench, workload: Workload, method: str) -> str:
    """Whether the same check finds, and names, a wrong entry in PyTorch kernels."""
    case, shape = workload.case(method), workload.inputs["x"]["shape"]
    entry = [int(i) for i in np.unravel_index(planted.planted_entry(math.prod(shape)), shape)]
    try:
        checks = bench.results([case], "--device", planted.__file__, status=1)[0]["checks"]
    except RuntimeError:
        checks = []
    found = any(check["status"] == "failed" and check.get("worst", {}).get("index") == entry for check in checks)
    return f"planted 1% {'found' if found else 'MISSED'}"


def gradient_row(workload: Workload, method: str, device: str, bench: Bench) -> Row:
    if device == "cuda" and not torch.cuda.is_available():
        return Row("not measured", notes="no GPU that PyTorch can use")
    ours, start_up = bench.case_seconds(workload.case(method), device, on_all_cores=(method, device) == ("full", "cpu"))
    peer = gradcheck_seconds(workload, device, fast_mode=False)
    notes = f"start-up {duration(start_up)}; {planted_fault(bench, workload, method)}"
    return Row(duration(ours), f"gradcheck {duration(peer)}", f"{peer / ours:.0f}× faster", notes)


def large_svd_row(bench: Bench) -> Row:
    case = LARGE_SVD.case("probe")
    ours, start_up = bench.case_seconds(case, "cpu", on_all_cores=True)
    memory = peak_mebibytes(bench.run_command([case]))
    peer = gradcheck_seconds(LARGE_SVD, "cpu", fast_mode=True)
    notes = f"start-up {duration(start_up)}; {planted_fault(bench, LARGE_SVD, 'probe')}"
    return Row(
        f"{duration(ours)}, {memory:.0f} MiB",
        f"fast mode {duration(peer)}",
        f"{ours / peer:.1f}× its time",
        notes,
    )


def diff_row(bench: Bench) -> Row:
    paths, piece, pieces = [bench.folder / "a.h5", bench.folder / "b.h5"], 2**22, 64
    for path in paths:
        generator = np.random.default_rng(0)
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("x", (pieces, piece), np.float32)
            for row in range(pieces):
                values = generator.random(piece, np.float32) + 1
                dataset[row] = values if path == paths[0] else np.nextafter(values, np.float32(3))
    command: list[str | Path] = [bench.program, "diff", *paths, "--rtol", "1e-5"]
    ours, memory = bench.seconds(command), peak_mebibytes(command)
    peer = wall_seconds(["h5diff", "-p", "1e-5", *paths])
    for path in paths:
        path.unlink()
    notes = "two 1 GiB float32 files, one rounding apart"
    return Row(
        f"{duration(ours)}, {memory:.0f} MiB",
        f"`h5diff -p` {duration(peer)}",
        f"{peer / ours:.1f}× faster",
        notes,
    )


def tiny_cases(count: int) -> list[dict[str, Any]]:
    return [{"name": f"tiny{i}", "op": "matmul", "inputs": {"x": [3, 5], "y": [5, 4]}} for i in range(count)]


def one_case_row(bench: Bench) -> Row:
    ours = bench.seconds(bench.run_command(tiny_cases(1)))
    return Row(duration(ours), notes="3×5 by 5×4 matmul, whole process")


def many_cases_row(bench: Bench) -> Row:
    one, two = (bench.seconds(bench.run_command(tiny_cases(10_000), "--jobs", jobs)) for jobs in ("1", "2"))
    return Row(duration(two), f"one core {duration(one)}", f"{one / two:.2f}× faster", "10,000 of those on 2 cores")


def cost(bench: Bench, cases: list[dict[str, Any]]) -> tuple[float, float]:
    command = bench.run_command(cases)
    return bench.seconds(command), peak_mebibytes(command)


def scaling_row(cases_at: Callable[[int], list[dict[str, Any]]], notes: str, bench: Bench) -> Row:
    (small_time, small_memory), (time, memory) = cost(bench, cases_at(1)), cost(bench, cases_at(10))
    return Row(
        f"{duration(time)}, {memory:.0f} MiB",
        f"a tenth: {duration(small_time)}, {small_memory:.0f} MiB",
        f"{time / small_time:.1f}× the time, {memory / small_memory:.1f}× the memory",
        notes,
    )


def softmax_cases(scale: int) -> list[dict[str, Any]]:
    return [{"name": "rows", "op": "softmax", "inputs": {"x": [100 * scale, 1000]}}]


def large_matmul_row(bench: Bench) -> Row:
    command = bench.run_command([{"name": "large", "op": "matmul", "inputs": {"x": [2048, 2048], "y": [2048, 2048]}}])
    time, memory = wall_seconds(command), peak_mebibytes(command)
    return Row(f"{duration(time)}, {memory:.0f} MiB", notes="float32, output and gradient")


def traced_row(checks: list[str], bench: Bench) -> Row:
    case = {**long_reference.CASE, "checks": {check: {} for check in checks}}
    cases = [{"name": f"case{i}", **case} for i in range(TRACED_CASES)]
    kernel_file = long_reference.__file__
    results = bench.results(cases, "--device", kernel_file, "--baseline", kernel_file, "--jobs", "1")
    seconds = float(np.median([result["seconds"] for result in results]))
    return Row(duration(seconds), notes="a whole case with a traced reference of 50 ops")


def model_size_run(bench: Bench, op: str, inputs: dict[str, list[int]], is_planted: bool) -> tuple[Any, float]:
    """The case's result, and the memory. A tiny case goes first to start the libraries, as it does in the recipe."""
    case = {"name": op, "op": op, **model_size.CASES[op], "inputs": inputs}
    tiny = {**case, "name": "first", "inputs": model_size.tiny_shapes(inputs)}
    is_traced = "outputs" in case
    device = planted_at_model_size.__file__ if is_planted else model_size.__file__ if is_traced else "torch"
    options = ["--device", device, *["--baseline", model_size.__file__] * is_traced, "--json", "-"]
    output, memory = output_and_mebibytes(bench.run_command([tiny, case], *options), int(is_planted))
    return json.loads(output)["results"][-1], memory


def planted_at_size(bench: Bench, op: str, inputs: dict[str, list[int]]) -> str:
    """Whether just the two wrong entries fail, and are named."""
    if not bench.plants:
        return "none planted"
    failed = [check for check in model_size_run(bench, op, inputs, True)[0]["checks"] if check["status"] == "failed"]

    def is_named(check: dict[str, Any]) -> bool:
        last_row = [size - 1 for size in check["shape"][:-1]]
        entry = [*last_row, planted_at_model_size.WRONG_COLUMN] if check["shape"] else []
        return check["mismatches"] == 1 and check["worst"]["index"] == entry

    are_named = [check["check"] for check in failed] == ["output", "grad"] and all(map(is_named, failed))
    return f"planted entries {'named' if are_named else 'MISSED'}"


def model_size_row(op: str, bench: Bench) -> Row:
    inputs = model_size.CASES[op]["inputs"]
    result, memory = model_size_run(bench, op, inputs, False)
    output, peer_memory = output_and_mebibytes([sys.executable, model_size.__file__, op, json.dumps(inputs)])
    return Row(
        f"{duration(result['seconds'])}, {memory:.0f} MiB",
        f"recipe {duration(float(output))}, {peer_memory:.0f} MiB",
        f"{result['seconds'] / float(output):.1f}× its time",
        planted_at_size(bench, op, inputs),
    )


def model_scaling_row(bench: Bench) -> Row:
    """A virtual machine takes seconds for each GB that was not used lately.

    A pause keeps the small case from being the only one in warm memory. The time in user mode leaves that cost out.
    """

    def seconds_at(rows: int) -> tuple[float, float]:
        sleep(SECONDS_UNTIL_MEMORY_IS_COLD)
        before = os.times().children_user
        result, _ = model_size_run(bench, "softmax", {"x": [rows, 32000]}, False)
        return result["seconds"], os.times().children_user - before

    (_, start_up), (small, small_user), (large, large_user) = (
        np.median([seconds_at(rows) for _ in range(bench.repeats)], axis=0) for rows in (1, 410, 4100)
    )
    return Row(
        duration(large),
        f"a tenth: {duration(small)}",
        f"{large / small:.1f}× the time, {(large_user - start_up) / (small_user - start_up):.1f}× that in user mode",
        "softmax of 4100×32000; at a tenth, " + planted_at_size(bench, "softmax", {"x": [410, 32000]}),
    )


def from_python(bench: Bench, workload: str) -> dict[str, Any]:
    """With the package that belongs to the program."""
    environment = {**os.environ, "PYTHONPATH": str(bench.program.resolve().parents[1] / "share/opvet/python")}
    command = [sys.executable, str(ROOT / "scripts/speed/from_python.py"), workload]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def check_row(workload: str, bench: Bench) -> Row:
    found = from_python(bench, workload)
    planted_entry = "named" if found["is_named"] else "MISSED"
    return Row(
        duration(found["ours"]),
        f"recipe {duration(found['peer'])}",
        f"{found['ours'] / found['peer']:.1f}× its time",
        f"{found['calls']} calls of the kernel on {found['shapes']} sets of shapes; planted entry {planted_entry}",
    )


def floor_row(bench: Bench) -> Row:
    found = from_python(bench, "floor")
    ours, peer = found["ours"], found["peer"]
    return Row(
        duration(ours), f"recipe {duration(peer)}", f"{ours / peer:.1f}× its time", "the bare steps, without opvet"
    )


def python_scaling_row(workload: str, notes: str, bench: Bench) -> Row:
    found = from_python(bench, workload)
    ours, tenth = found["ours"], found["peer"]
    return Row(duration(ours), f"a tenth: {duration(tenth)}", f"{ours / tenth:.1f}× the time", notes)


def gradient_rows(method: str, device: str) -> dict[str, Callable[[Bench], Row]]:
    return {f"{method}/{device}/{w.op}": functools.partial(gradient_row, w, method, device) for w in WORKLOADS}


ROWS: dict[str, Callable[[Bench], Row]] = {
    **gradient_rows("full", "cpu"),
    **gradient_rows("probe", "cpu"),
    "probe/cpu/svd_2x200x300": large_svd_row,
    **gradient_rows("full", "cuda"),
    "diff": diff_row,
    "cases/one": one_case_row,
    "cases/many": many_cases_row,
    "scaling/entries": functools.partial(scaling_row, softmax_cases, "softmax of 1000×1000"),
    "scaling/cases": functools.partial(scaling_row, lambda scale: tiny_cases(1000 * scale), "10,000 tiny cases"),
    "scaling/variants": functools.partial(python_scaling_row, "more_variants", "500 variants of an RMS norm"),
    "scaling/calls": functools.partial(python_scaling_row, "more_calls", "10,000 watched calls"),
    **{f"check/{name}": functools.partial(check_row, name) for name in ("given", "variants", "attention")},
    "check/floor": floor_row,
    "traced/output": functools.partial(traced_row, ["output"]),
    "traced/grad": functools.partial(traced_row, ["output", "grad"]),
    "matmul_2048": large_matmul_row,
    **{f"model/{op}": functools.partial(model_size_row, op) for op in model_size.CASES},
    "model/scaling": model_scaling_row,
}


def describe_machine(program: Path) -> str:
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(":")[2].strip() for line in cpu_lines if line.startswith("model name")), "CPU")
    devices = subprocess.run([program, "devices"], capture_output=True, text=True, check=True).stdout.splitlines()
    built_in = "; ".join(" ".join(line.split()) for line in devices if line.split()[:1] in (["cpu"], ["cuda"]))
    return f"{processor}, {len(os.sched_getaffinity(0))} cores; {built_in}; PyTorch {torch.__version__}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help=f"globs; the rows are {', '.join(ROWS)}")
    parser.add_argument("--opvet", type=Path, default=ROOT / "build/bin/opvet", help="the program")
    parser.add_argument("--repeats", type=int, default=3, help="a time is the median of so many runs; peers run once")
    parser.add_argument("--no-faults", action="store_true", help="plant none in the `model` rows, to save time")
    arguments = parser.parse_args()
    for glob in arguments.rows:
        if not fnmatch.filter(ROWS, glob):
            parser.error(f"no row matches {glob}")

    print(describe_machine(arguments.opvet), end="\n\n")
    print(f"| workload | {' | '.join(Row._fields)} |\n|{'---|' * (1 + len(Row._fields))}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.opvet, Path(folder), arguments.repeats, not arguments.no_faults)
        for name, measure in ROWS.items():
            if any(fnmatch.fnmatch(name, glob) for glob in arguments.rows):
                print(f"| {name} | {' | '.join(measure(bench))} |", flush=True)


if __name__ == "__main__":
    main()
