"""`opvet.check` in its caller's process: crashes, hangs, debuggers, forks, and what it leaves behind."""

import multiprocessing
import os
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import opvet as package
import pytest
from checking import failure_of, passes, python
from conftest import SANITIZED

X = np.random.default_rng(0).normal(size=(5, 12)).astype(np.float32)
PYTEST = ("-m", "pytest", "-p", "opvet.pytest_plugin", "-p", "xdist")


def is_soon_true(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def leaves_nothing(folder):
    def has_mark(process):
        try:
            return f"MARK={folder}\0".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return is_soon_true(
        lambda: not any(map(has_mark, Path("/proc").glob("[0-9]*"))) and not any(folder.glob("scratch/opvet*"))
    )


def test_both_functions_run_on_the_calling_thread_and_later_checks_are_quick():
    seen = set()

    def kernel(x):
        seen.add((os.getpid(), threading.get_ident()))
        return -x

    seconds = []
    for _ in range(5):
        start = time.monotonic()
        passes(kernel, kernel, (X,))
        seconds.append(time.monotonic() - start)
    assert seen == {(os.getpid(), threading.get_ident())}
    assert min(seconds) < (1 if SANITIZED else 0.1)


def test_under_isolate_a_crash_is_shrunk_and_costs_one_check():
    def kernel(x):
        return os.abort() if x.shape[-1] > 40 else -x

    failure = failure_of(kernel, np.negative, (X,), isolate=True, cases=12)
    assert "SIGABRT" in str(failure) and failure.report.findings[0].args[0].shape[-1] > 40
    passes(kernel, np.negative, (X,), isolate=True)


def test_under_isolate_a_reference_that_dies_has_refused_its_variant():
    def reference(x):
        return os._exit(134) if x.shape[-1] > 40 else -x

    passes(np.negative, reference, (X,), isolate=True, cases=8)
    failure_of(lambda x: -x * (x.shape[-1] == 12), reference, (X,), isolate=True, cases=8)


def test_a_kernel_never_gets_a_variant_that_the_reference_refuses():
    def reference(x):
        assert not (x > 50).any()
        return -x

    taken = []
    passes(lambda x: taken.append((x > 50).any()) or -x, reference, (X,), cases=20)
    assert taken and not any(taken)


def spin(x):
    while True:
        try:
            sum(range(100))
        except Exception:  # noqa: BLE001, S110
            pass


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("kernel", [spin, lambda x: time.sleep(1000)], ids=["spins", "sleeps"])
def test_a_time_out_ends_a_hang(kernel, isolate):
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    text = str(failure_of(kernel, np.negative, (X,), timeout=0.3, isolate=isolate))
    assert "timed out after 0.3 s" in text and Path(__file__).name in text
    assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]
    passes(np.negative, np.negative, (X,))


def test_a_time_out_reaches_another_thread():
    texts = []
    thread = threading.Thread(target=lambda: texts.append(str(failure_of(spin, np.negative, (X,), timeout=0.2))))
    thread.start()
    thread.join()
    assert "timed out" in texts[0]


@pytest.mark.parametrize("leaving", [KeyboardInterrupt, pytest.skip.Exception])
def test_an_interrupt_in_a_kernel_reaches_the_caller(leaving, tmp_path, monkeypatch):
    def kernel(x):
        raise leaving

    monkeypatch.chdir(tmp_path)
    with pytest.raises(leaving):
        passes(kernel, np.negative, (X,))
    passes(np.negative, np.negative, (X,))
    assert not any(tmp_path.iterdir())


DEBUGGED = """
import numpy as np, opvet
stops = [1]
def kernel(x):
    if stops and stops.pop():
        breakpoint()
    return -x
opvet.check(kernel, np.negative, (np.ones((2, 3)),), cases=3, timeout=0.2)
print("has passed")
"""


def test_a_breakpoint_stops_in_the_kernel_and_stops_the_clock(tmp_path):
    (tmp_path / "mine.py").write_text(DEBUGGED)
    done = python(tmp_path, "mine.py", input="p x.shape\nimport time; time.sleep(0.6)\ncontinue\n")
    assert "(2, 3)" in done.stdout and "has passed" in done.stdout, done.stderr
    assert "BdbQuit" in python(tmp_path, "mine.py", input="quit\n").stderr.splitlines()[-1]


def test_a_kernel_may_make_a_check_and_so_may_a_fork_of_a_process_that_is_in_one():
    def inner():
        passes(np.negative, np.negative, (X,))

    children = []

    def kernel(x):
        if not children:
            inner()
            children.append(multiprocessing.get_context("fork").Process(target=inner))
            children[0].start()
        return -x

    passes(kernel, np.negative, (X,))
    children[0].join(60)
    assert children[0].exitcode == 0


CRASHING = """
import os, numpy as np, opvet
def scale(x, times):
    return os.abort() if {} else x * times
def test_scale():
    opvet.check(scale, lambda x, times: times * x, (np.arange(12, dtype=np.float32).reshape(3, 4).T, 7))
"""


@pytest.mark.parametrize("condition", ["True", "x.shape[-1] > 40"])
def test_a_crash_under_pytest_names_its_arguments_and_leaves_them(tmp_path, condition):
    (tmp_path / "test_mine.py").write_text(CRASHING.format(condition))
    done = python(tmp_path, *PYTEST)
    assert done.returncode == -signal.SIGABRT
    shape = re.search(r"the process ended in scale, called with x (\[.*?\]) float32.*, times=\d", done.stderr)[1]
    (folder,) = tmp_path.glob("crash-scale-*")
    assert f'opvet.load_repro("{folder}")' in done.stderr
    x, times = package.load_repro(folder).values()
    assert str(list(x.shape)) == shape and eval(condition)
    if condition == "True":
        assert (x.tolist(), x.strides, times) == (np.arange(12).reshape(3, 4).T.tolist(), (4, 16), 7)
    assert leaves_nothing(tmp_path)
    (folder / "0.npy").unlink()
    with pytest.raises(package.Error, match="holds no whole repro"):
        package.load_repro(folder)


@pytest.mark.parametrize(
    "call",
    [
        "check(np.negative); os.kill(caller, 9)",
        "check(lambda x: os.kill(caller, 9))",
        "check(lambda x: os.kill(caller, 9) or time.sleep(50), isolate=True)",
    ],
)
def test_a_caller_that_is_killed_leaves_no_process_and_no_temporary_folder(tmp_path, call):
    source = f"""
import os, time, numpy as np, opvet
caller = os.getpid()
check = lambda kernel, **options: opvet.check(kernel, np.negative, (np.ones(3),), cases=0, **options)
{call}
"""
    assert python(tmp_path, "-c", source).returncode == -9
    assert leaves_nothing(tmp_path)


SUITE = """
import numpy as np, opvet, pytest

@pytest.mark.parametrize("slip", [0, 1])
def test_negation(slip):
    opvet.check(lambda x: -x + np.float32(slip), np.negative, (np.ones(3, np.float32),), cases=2, seed=slip)
"""


@pytest.mark.parametrize("jobs", [0, 2])
def test_pytest_shows_no_frame_of_ours_writes_one_page_and_leaves_no_process(tmp_path, jobs):
    (tmp_path / "test_mine.py").write_text(SUITE)
    done = python(tmp_path, *PYTEST, f"-n{jobs}", "--opvet-html=all.html")
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "opvet.Mismatch: FAIL" in done.stdout and "args[0] = array(" in done.stdout
    assert str(Path(package.__file__).parent) not in done.stdout
    page = (tmp_path / "all.html").read_text()
    assert "test_negation[0]" in page and "test_negation[1]" in page
    assert leaves_nothing(tmp_path)


@pytest.mark.parametrize(("page", "status"), [("page.html", 0), ("test_mine.py", 4), ("test_mine.py/page.html", 4)])
def test_a_page_that_cannot_be_written_fails_the_run_and_replaces_nothing(tmp_path, page, status):
    (tmp_path / "test_mine.py").write_text(SUITE)
    assert python(tmp_path, *PYTEST, "-k0", "--opvet-html", page, "test_mine.py").returncode == status
    assert (tmp_path / "test_mine.py").read_text() == SUITE
