"""`opvet.check` on NumPy functions: what it passes on, what it gives back, and the processes behind it."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import opvet as package
import pytest
from conftest import PACKAGES, SANITIZED

X = np.random.default_rng(0).normal(size=(5, 12)).astype(np.float32)
W = np.linspace(-1, 2, 12, dtype=np.float32)
FACTOR = 2


def scaled(x, w):
    return x * w


def failure_of(*arguments, **options):
    with pytest.raises(package.Mismatch) as raised:
        package.check(*arguments, **options)
    return raised.value


def test_a_right_kernel_passes_on_its_arguments_and_on_as_many_variants_as_asked():
    report = package.check(lambda x, w: w * x, scaled, (X, W), cases=7)
    assert [result["status"] for result in report.results] == ["passed"] * 8
    assert {result["dtype"] for result in report.results} == {"float32"}


def test_a_fault_of_other_sizes_is_shrunk_to_arguments_that_show_it():
    def kernel(x, w):
        return x * w * (np.arange(len(w)) < 40)

    package.check(kernel, scaled, (X, W), cases=0)
    failure = failure_of(kernel, scaled, (X, W), cases=20)
    assert isinstance(failure, AssertionError)
    assert "is over 40" in str(failure)
    x, w = failure.report.findings[0].args
    assert (x.dtype, x.size, w.shape) == (np.float32, 41, (41,))
    assert not np.array_equal(kernel(x, w), scaled(x, w))


@pytest.mark.parametrize("x", [X.T, X[::-1, 1::3], np.broadcast_to(X[:, :1], (5, 7)), X.astype(np.float16)[:, 2:]])
def test_the_given_arguments_keep_their_dtypes_and_strides(x):
    def kernel(given, seen=(x.dtype, x.strides)):
        return -given * ((given.dtype, given.strides) != seen)

    assert failure_of(kernel, lambda x: -x, (x,), cases=0).report.findings[0].args[0] is x


def test_arguments_and_results_may_be_nested():
    def reference(pair, *, options):
        return {"sum": pair[0] + pair[1], "rest": [None, pair[0] * options["scale"]]}

    def kernel(pair, *, options, slip=0):
        return {"rest": (None, options["scale"] * pair[0] + slip), "sum": pair[1] + pair[0]}

    arguments = ([[X, W]], {"options": {"scale": 0.5}})
    package.check(kernel, reference, *arguments, cases=3)
    slipped = failure_of(lambda pair, options: kernel(pair, options=options, slip=1), reference, *arguments, cases=0)
    assert "output out.rest.1" in str(slipped)
    lacking = failure_of(lambda pair, options: pair[0], reference, *arguments, cases=0)
    assert "it returned out, and the reference returns out.sum, out.rest.1" in str(lacking)


def test_the_reference_may_be_an_op_of_the_catalogue():
    package.check(lambda x, axis: np.cumsum(x, axis), "cumsum", (X, 0), cases=5, contract={"finite": True})
    failure_of(lambda x, axis: np.cumsum(x, axis), "cumsum", (X,), {"axis": 0}, cases=0, contract={"max_ulp": 0.01})
    failure_of(lambda x, axis: np.cumsum(x, -1), "cumsum", (X,), {"axis": 0}, cases=0)


def test_a_kernel_may_have_the_name_of_an_op_that_it_is_not():
    def softmax(x, w):
        return x * w

    package.check(softmax, scaled, (X, W), cases=1)


def test_shapes_and_dims_bound_the_variants():
    def kernel(x, w, half):
        assert x.shape[1] == 2 * half == len(w) and half % 3 == 0 and half <= 30
        return x * w * (half < 20)

    arguments = (kernel, lambda x, w, half: x * w, (X, W, 6))
    shapes = [["N", "2*H"], ["2*H"], "H"]
    package.check(*arguments, shapes=shapes, dims={"H": {"multiple_of": 3, "max": 18}}, cases=12)
    failure = failure_of(*arguments, shapes=shapes, dims={"H": {"multiple_of": 3, "max": 30}}, cases=12)
    assert failure.report.findings[0].args[2] == 21


def test_an_argument_that_both_update_is_compared():
    def step(x, w, rate=0.5):
        x -= np.float32(rate) * w

    package.check(lambda x, w: step(x, w), step, (X, W), mutates=[0], cases=3)
    assert "x.updated" in str(failure_of(lambda x, w: step(x, w, 0.51), step, (X, W), mutates=[0], cases=0))
    overwriting = failure_of(lambda x, w: np.multiply(x, w, out=x), scaled, (X, W), cases=0)
    assert "name it in `mutates`" in str(overwriting)


def test_the_worker_runs_the_code_as_it_is_now(monkeypatch):
    def kernel(x):
        return x * FACTOR

    package.check(kernel, lambda x: x + x, (X,), cases=0)
    monkeypatch.setattr(sys.modules[__name__], "FACTOR", 3)
    failure_of(kernel, lambda x: x + x, (X,), cases=0)
    monkeypatch.setenv("PLANTED", "2")
    package.check(lambda x: x * int(os.environ["PLANTED"]), lambda x: x + x, (X,), cases=0)


def test_workers_last_and_a_crash_costs_one_check(capsys):
    def kernel(x):
        print(os.getpid())
        return -x

    seconds = []
    for _ in range(5):
        start = time.monotonic()
        package.check(kernel, np.negative, (X,), cases=0)
        seconds.append(time.monotonic() - start)
    (worker,) = set(capsys.readouterr().err.split())
    assert int(worker) != os.getpid()
    assert min(seconds) < (1 if SANITIZED else 0.1)
    assert "SIGABRT" in str(failure_of(lambda x: os.abort(), np.negative, (X,), cases=0))
    package.check(kernel, np.negative, (X,), cases=0)


class Settings:
    pass


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        ((lambda x, lock=LOCK: x, np.abs, (X,)), {}, "the kernel <lambda> cannot be sent to a worker"),
        ((scaled, scaled, (X, Settings())), {}, "the argument w is a test_package.Settings"),
        ((scaled, scaled, (X, W.astype(np.complex64))), {}, "the argument w has the dtype complex64"),
        ((scaled, scaled, X), {}, "write (x,) for one tensor"),
        ((scaled, X, (X, W)), {}, "the reference is a ndarray, which cannot be called"),
        ((scaled, "sofmax", (X,)), {}, "the catalogue has no op 'sofmax'"),
        ((scaled, "softmax", (X,), {"dim": 0}), {}, 'softmax has no attribute "dim"'),
        ((scaled, scaled, (X, X.T)), {}, "the reference scaled raised ValueError"),
        ((scaled, scaled, (X, W)), {"contract": {"finit": True}}, 'contract/finit: unknown key "finit"'),
        ((scaled, scaled, (X, W)), {"contract": {"max_abs": 1e-3}, "cases": 0}, "nothing was verified"),
        ((scaled, scaled, (X, W)), {"shapes": [["N", "D"], ["N"]]}, "N is 5, but w has 12 there"),
        ((scaled, scaled, (X, W)), {"shapes": [["N", "A*B"], None]}, "the arguments give A no size"),
        ((scaled, scaled, (X, W)), {"mutates": [2]}, "mutates: there is no argument 2"),
        ((scaled, scaled, (X, W)), {"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_gets_an_error_that_names_it(arguments, options, complaint):
    with pytest.raises(package.Error) as raised:
        package.check(*arguments, **options)
    assert complaint in str(raised.value)


def processes_with(mark):
    def has_mark(process):
        try:
            return mark.encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if has_mark(process)]


def python(folder, *words):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGES), "MARK": str(folder), "TMPDIR": str(folder)}
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


SUITE = """
import numpy as np, opvet, pytest

@pytest.mark.parametrize("slip", [0, 1])
def test_negation(slip):
    opvet.check(lambda x: -x + np.float32(slip), np.negative, (np.ones(3, np.float32),), cases=2, seed=slip)
"""


@pytest.mark.parametrize("jobs", [0, 2])
def test_pytest_shows_no_frame_of_ours_writes_one_page_and_leaves_no_process(tmp_path, jobs):
    (tmp_path / "test_mine.py").write_text(SUITE)
    done = python(tmp_path, "-m", "pytest", "-p", "opvet.pytest_plugin", f"-n{jobs}", "--opvet-html=all.html")
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "opvet.Mismatch: FAIL" in done.stdout and "args[0] = array(" in done.stdout
    assert str(PACKAGES) not in done.stdout
    page = (tmp_path / "all.html").read_text()
    assert "test_negation[0]" in page and "test_negation[1]" in page
    assert processes_with(f"MARK={tmp_path}") == []
    assert list(tmp_path.glob("opvet-*")) == []


def test_a_caller_that_is_killed_in_a_check_leaves_no_process(tmp_path):
    source = """
import os, time, numpy as np, opvet
caller = os.getpid()
opvet.check(lambda x: os.kill(caller, 9) or time.sleep(50), np.negative, (np.ones(3),))
"""
    assert python(tmp_path, "-c", source).returncode == -9
    deadline = time.monotonic() + 10
    while processes_with(f"MARK={tmp_path}") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_with(f"MARK={tmp_path}") == []
