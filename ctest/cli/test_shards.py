"""Runs split over machines, and merged again."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import PROGRAM

CASES = [
    {"name": op, "op": op, "inputs": {"x": [3, 4]}, "sweep": {"dtype": ["float64", "float32", "float16"]}}
    for op in ["tanh", "exp", "softmax"]
] + [{"name": "too tight", "op": "exp", "inputs": {"x": [3, 4]}, "tolerance": {"rtol": 1e-12}}]


@pytest.fixture(autouse=True)
def outside_any_scheduler(opvet):
    opvet.spec(*CASES)
    for name in [name for name in opvet.environment if name.startswith(("SLURM_", "OMPI_", "CI_NODE_"))]:
        del opvet.environment[name]


def verdicts(report):
    return [{**result, "seconds": 0} for result in report["results"]]


def run_shards(opvet, count, *options, name="part"):
    for index in range(1, count + 1):
        opvet("run", "suite.json", "--shard", f"{index}/{count}", "--json", name + "{shard}.json", *options)
    return [f"{name}{index}.json" for index in range(1, count + 1)]


def test_shards_are_even_and_merge_to_the_whole_run(opvet):
    parts = run_shards(opvet, 3)
    assert [len(json.loads((opvet.folder / part).read_text())["results"]) for part in parts] == [4, 3, 3]
    whole = opvet.report("run", "suite.json", status=1)
    assert verdicts(opvet.report("report", *reversed(parts), status=1)) == verdicts(whole)


def test_the_split_ignores_the_order_of_cases(opvet):
    def share():
        return {result["case"] for result in opvet.report("run", "suite.json", "--shard", "2/3")["results"]}

    first = share()
    opvet.spec(*reversed(CASES))
    assert share() == first


def test_a_shard_may_be_empty(opvet):
    parts = run_shards(opvet, 2, "--filter", "tanh*64]")
    opvet("run", "suite.json", "--filter", "tanh*64]", "--shard", "2/2", status=0)
    assert "1 passed, 0 failed" in opvet("report", *parts, status=0).stdout


def test_only_one_whole_run_merges(opvet):
    first, second = run_shards(opvet, 2)
    assert "missing shard 2/2" in opvet("report", first, status=2).stderr
    assert "shard 1/2 is repeated" in opvet("report", first, second, first, status=2).stderr
    reseeded = run_shards(opvet, 2, "--seed", "1", name="reseeded")[1]
    assert "seed 1" in opvet("report", first, reseeded, status=2).stderr
    filtered = run_shards(opvet, 2, "--exclude", "exp*", name="filtered")[1]
    assert "missing shard" in opvet("report", first, filtered, status=2).stderr


def test_machines_merge_under_names_of_their_own(opvet):
    for name in ["a", "b"]:
        opvet("run", "suite.json", "--device", f"{name}=cpu", "--json", f"{name}.json", status=1)
    assert "18 passed, 2 failed" in opvet("report", "a.json", "b.json", status=1).stdout
    assert "duplicate result" in opvet("report", "a.json", "a.json", status=2).stderr


@pytest.mark.parametrize(
    ("variables", "shard"),
    [
        ("CI_NODE_INDEX=2 CI_NODE_TOTAL=5", (2, 5)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=4", (1, 4)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 ENVIRONMENT=BATCH", (1, 1)),
        ("SLURM_ARRAY_TASK_ID=7 SLURM_ARRAY_TASK_MIN=3 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=4", (3, 4)),
        ("SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_COUNT=2 SLURM_PROCID=1 SLURM_NTASKS=3", (5, 6)),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=2", (3, 3)),
    ],
)
def test_a_shard_finds_its_place(opvet, variables, shard):
    found = opvet.report("run", "suite.json", "--shard", "auto", **dict(v.split("=") for v in variables.split()))
    assert (found["shard"]["index"], found["shard"]["count"]) == shard


@pytest.mark.parametrize("shard", ["auto", "0/2", "3/2", "2", "1/0", "a/b"])
def test_a_place_that_does_not_exist(opvet, shard):
    assert "--shard" in opvet("run", "suite.json", "--shard", shard, status=2).stderr


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_three_ranks_of_mpirun_merge_to_the_whole_run(opvet):
    rank = '"$0" run suite.json --shard auto --json "part{shard}.json" || true'
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    command = ["mpirun", *as_root, "--oversubscribe", "-n", "3", "sh", "-c", rank, PROGRAM]
    subprocess.run(command, cwd=opvet.folder, env=opvet.environment, timeout=120, check=True)
    merged = opvet.report("report", "part1.json", "part2.json", "part3.json", status=1)
    assert verdicts(merged) == verdicts(opvet.report("run", "suite.json", status=1))
