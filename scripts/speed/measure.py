"""The time and memory of commands."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


def wall_seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def note_peaks(process: int, peaks: dict[int, int]) -> None:
    """Stores the peak resident KiB of a process and of its descendants."""
    with contextlib.suppress(OSError):  # it has just ended
        for line in Path(f"/proc/{process}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[process] = int(line.split()[1])
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def peak_mebibytes(command: Command) -> float:
    """The sum of the peaks of a command's processes, from a run of its own, since watching takes time."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            note_peaks(process.pid, peaks)
            time.sleep(0.002)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return sum(peaks.values()) / 1024


def bytes_in_use(process: int) -> int:
    """The resident memory of a process and of its descendants, with the files in memory that carry their tensors."""
    total = 0
    with contextlib.suppress(OSError):  # it has just ended
        folder = Path(f"/proc/{process}")
        lines = (folder / "status").read_text().splitlines()
        total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(("RssAnon", "RssFile")))
        children = [int(child) for file in folder.glob("task/*/children") for child in file.read_text().split()]
        total += sum(map(bytes_in_use, children))
        if children:
            total += sum(file.stat().st_blocks * 512 for file in folder.glob("fd/*") if "memfd" in os.readlink(file))
    return total


def output_and_mebibytes(command: Command, status: int = 0) -> tuple[str, float]:
    """What it prints, and the most memory that all its processes hold at one time."""
    most = 0
    environment = {**os.environ, "OPVET_PYTHON": sys.executable}
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=environment) as process:
            while process.poll() is None:
                most = max(most, bytes_in_use(process.pid))
                time.sleep(0.03)
        output.seek(0)
        if process.returncode != status:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{output.read()}")
        return output.read(), most / 2**20


@dataclass
class Bench:
    program: Path
    folder: Path
    repeats: int
    plants: bool = True  # faults at model size

    def run_command(self, cases: list[dict[str, Any]], *options: str) -> Command:
        spec = self.folder / "speed.json"
        spec.write_text(json.dumps({"cases": cases}))
        return [self.program, "run", spec, "--strict", *options]

    def seconds(self, command: Command) -> float:
        return statistics.median(wall_seconds(command) for _ in range(self.repeats))

    def results(self, cases: list[dict[str, Any]], *options: str, status: int = 0) -> list[dict[str, Any]]:
        """From a run that must exit with `status`."""
        command = self.run_command(cases, *options, "--json", "-")
        environment = {**os.environ, "OPVET_PYTHON": sys.executable}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        if done.returncode != status:
            raise RuntimeError(f"{cases[-1]['name']} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return list(json.loads(done.stdout)["results"])

    def case_seconds(self, case: dict[str, Any], device: str, on_all_cores: bool) -> tuple[float, float]:
        """The case's own time, and the start-up: the rest of the process's.

        With one job, a copy of the case goes first to start the libraries, as gradcheck's first call does. With more,
        the two would run side by side, so the case runs alone and cold.
        """
        cases, jobs = ([case], []) if on_all_cores else ([{**case, "name": "first"}, case], ["--jobs", "1"])
        own, rest = [], []
        for _ in range(self.repeats):
            start = time.perf_counter()
            seconds = [result["seconds"] for result in self.results(cases, "--device", device, *jobs)]
            own.append(seconds[-1])
            rest.append(time.perf_counter() - start - len(cases) * seconds[-1])
        return statistics.median(own), statistics.median(rest)
