"""Guards and isolation: a fault in a C plugin costs one case, and the report names it."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from c_plugins import PLUGINS, build, complaint, negations, statuses
from conftest import PROGRAM


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return build(PLUGINS / "planted.c", tmp_path_factory.mktemp("plugin") / "planted.so")


@pytest.fixture
def run_planted(opvet, planted):
    """The result of the case with the fault, once those around it have passed."""

    def run(fault, *options, kernel="neg", layout="contiguous", status=1, **environment):
        spec = opvet.spec(*negations([5], {"shape": [7], "layout": layout}, [9]))
        environment.update(PLANTED=fault, PLANTED_IN=kernel)
        report = opvet.report("run", spec, "--device", planted, *options, status=status, **environment)
        assert statuses(report)[::2] == ["passed", "passed"]
        return report["results"][1]

    return run


@pytest.mark.parametrize("layout", ["contiguous", "strided", "offset", "broadcast"])
def test_a_right_kernel_trips_no_guard(run_planted, layout):
    assert run_planted("none", "--strict", layout=layout, status=0)["status"] == "passed"


@pytest.mark.parametrize(("kernel", "x", "out"), [("neg", "x", "out"), ("neg_grad", "d_out", "d_x")])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("unwritten", "left 2 of 7 entries of {out} unwritten"),
        ("accumulate", "left 7 of 7 entries of {out} unwritten (or added to them without clearing them)"),
        ("after", "wrote out of bounds: 1 entry outside {out} [7], the first past the end, at offset 7"),
        ("add_after", "the first past the end, at offset 7"),
        ("page_end", "the first past the end, at offset 2047"),
        ("before", "outside {out} [7], the first before the start, at offset -1"),
        ("after_input", "outside {x} [7], the first past the end, at offset 7"),
        ("change", "changed its input {x}: 1 of 7 entries, the first at [2]"),
    ],
)
def test_a_guard_names_the_fault(run_planted, fault, words, kernel, x, out):
    result = run_planted(fault, kernel=kernel)
    check = complaint(result)
    assert (result["status"], check["check"]) == ("failed", "guard")
    assert check["message"].startswith(kernel + " ")
    assert words.format(x=x, out=out) in check["message"]


def test_a_write_between_strided_entries_is_out_of_bounds(run_planted):
    assert "the first in a gap, at offset 1" in complaint(run_planted("gap", layout="strided"))["message"]


def test_a_read_out_of_bounds_spoils_the_result(run_planted):
    worst = complaint(run_planted("read_after"))["worst"]
    assert (worst["index"], worst["actual"]) == ([6], "nan")


@pytest.mark.parametrize("kernel", ["neg", "neg_grad"])
def test_an_unrepeatable_result_is_named(run_planted, kernel):
    result = run_planted("unrepeatable", kernel=kernel)
    guard = next(check for check in result["checks"] if check["check"] == "guard" and check["status"] == "failed")
    assert "repeat" in guard["message"]


def test_a_declared_change_of_an_input_passes(run_planted):
    assert run_planted("change", "--strict", status=0, MUTATES="1")["status"] == "passed"


@pytest.mark.parametrize(
    ("kernel", "fault", "status"), [("neg_grad", "change", 0), ("neg", "change", 1), ("neg_grad", "after_input", 1)]
)
def test_overwrites_frees_only_the_inputs_of_a_backward(opvet, run_planted, kernel, fault, status):
    (opvet.folder / "contract.json").write_text('{"neg": {"overwrites": true}}')
    result = run_planted(fault, "--contract", "contract.json", kernel=kernel, status=status)
    assert result["status"] == ("failed" if status else "passed")


@pytest.mark.parametrize(("kernel", "name"), [("neg", "output"), ("neg_grad", "grad")])
def test_a_wrong_entry_is_found(run_planted, kernel, name):
    check = complaint(run_planted("wrong", kernel=kernel))
    assert (check["check"], check["mismatches"], check["worst"]["index"]) == (name, 1, [3])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("segfault", "neg crashed with SIGSEGV"),
        ("raise", "neg crashed with SIGSEGV"),
        ("overflow", "neg crashed with SIGSEGV"),
        ("far_after", "out of bounds: at offset 2048 of out [7]"),
        ("far_before", "out of bounds: at offset -100000 of out [7]"),
        ("abort", "neg crashed with SIGABRT (Aborted)\nthe last words"),
        ("exit", "neg exited with status 3"),
        ("exit_zero", "neg exited with status 0"),
        ("killed", "neg was killed by SIGKILL"),
        ("close_files", "it closed file descriptors that belong to opvet"),
        ("error", "neg: the <reason>"),
        ("status", "neg: it returned 42"),
    ],
)
def test_a_crash_costs_one_case(run_planted, fault, words):
    result = run_planted(fault)
    assert result["status"] == "error"
    assert words in complaint(result)["message"]


def test_a_crash_in_the_backward_names_it(run_planted):
    check = complaint(run_planted("segfault", kernel="neg_grad"))
    assert (check["check"], check["status"]) == ("grad", "error")
    assert "neg_grad crashed with SIGSEGV" in check["message"]


@pytest.mark.parametrize("fault", ["hang", "flood"])
def test_a_hang_times_out(run_planted, fault):
    result = run_planted(fault, "--timeout", 1)
    assert result["status"] == "error"
    assert "neg timed out after 1 s" in complaint(result)["message"]


def test_an_exception_costs_one_case(opvet, tmp_path):
    plugin = build(PLUGINS / "throwing.cpp", tmp_path / "throwing.so")
    report = opvet.report("run", opvet.spec(*negations([7], [8], [9])), "--device", plugin, status=1)
    assert statuses(report) == ["error", "error", "passed"]
    assert complaint(report["results"][0])["message"] == "neg: it threw an exception: seven is unlucky"
    assert complaint(report["results"][1])["message"] == "neg: it threw an exception"


@pytest.mark.parametrize("fault", ["reshape", "retype"])
def test_an_output_of_another_type_fails(run_planted, fault):
    result = run_planted(fault)
    assert result["status"] == "failed"
    assert "neg changed the address, dtype, shape or strides of out" in complaint(result)["message"]


def test_unsupported_is_skipped_except_under_strict(run_planted):
    result = run_planted("unsupported", status=0)
    assert result["status"] == "skipped"
    assert "neg: odd sizes" in json.dumps(result)
    run_planted("unsupported", "--strict", status=1)


def test_what_a_kernel_prints_goes_to_standard_error(opvet, planted):
    spec = opvet.spec(*negations([7]))
    done = opvet("run", spec, "--device", planted, "--json", "-", status=0, PLANTED="print", PLANTED_IN="neg")
    assert statuses(json.loads(done.stdout)) == ["passed"]
    assert '{"not": "a report"' in done.stderr


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def shared_memory_of(pid):
    """What the process has open or mapped that would outlast it."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    files = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return [text for text in lines + files if "/dev/shm" in text or "/SYSV" in text]


def start(opvet, plugin, fault, *options):
    command = [PROGRAM, "run", opvet.spec(*negations([7])), "--device", plugin, *options]
    environment = {**os.environ, "PLANTED": fault, "PLANTED_IN": "neg"}
    # In a group of its own, as a shell starts it.
    return subprocess.Popen(command, cwd=opvet.folder, env=environment, preexec_fn=os.setpgrp)  # noqa: PLW1509


def test_time_under_ctrl_z_is_not_counted(opvet, planted, tmp_path):
    with start(opvet, planted, "wait", "--timeout", "2") as run:
        wait_until((tmp_path / "waiting").exists)
        run.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
        (tmp_path / "go").touch()
        time.sleep(2.1)
        run.send_signal(signal.SIGCONT)
        assert run.wait(timeout=30) == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_outlives_opvet(opvet, planted, tmp_path, ending):
    with start(opvet, planted, "hang") as run:
        wait_until((tmp_path / "pids").exists)
        worker, child = (tmp_path / "pids").read_text().split()
        lasting = shared_memory_of(worker) + shared_memory_of(run.pid)
        run.send_signal(ending)
        assert run.wait(timeout=30) != 0
    wait_until(lambda: is_gone(worker) and is_gone(child))
    assert lasting == []
