"""Time, memory, descriptors and the size of files: a limit costs what it must, and no right kernel is blamed."""

import json
import resource
import subprocess

import pytest
from c_plugins import PLUGINS, build
from conftest import PROGRAM, SANITIZED
from kernel_files import checks_of, judge, messages, statuses


def limited(opvet, kind, amount, *arguments):
    """The exit status, the output and the results of a run under a limit."""
    done = subprocess.run(
        [PROGRAM, "run", "suite.json", "--json", "-", *arguments],
        cwd=opvet.folder,
        env=opvet.environment,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(kind, (amount, amount)),
    )
    return done.returncode, done.stderr, json.loads(done.stdout)["results"] if done.stdout else []


def tanh(name, *shape):
    return {"name": name, "op": "tanh", "inputs": {"x": shape}, "checks": {"output": {}}}


SLOW = """
import time
def scaled(x):
    time.sleep(0.005)
    return x * x.mean()

def scaled_grad(x, out, d):
    d_x = d * x.mean() + (d * x).mean()
    d_x[77] *= FACTOR
    return d_x
"""


@pytest.mark.parametrize(("factor", "status"), [("1", 0), ("1.5", 1)])
def test_a_slow_kernel_gets_random_directions_and_their_bisection_whatever_they_take(opvet, factor, status):
    case = {"name": "c", "op": "scaled", "inputs": {"x": [2000]}, "outputs": ["out"], "checks": {"grad": {}}}
    (check,) = judge(opvet, SLOW.replace("FACTOR", factor), [case], "--timeout", 0.3, "--strict", status=status)["c"][
        "checks"
    ]
    assert check["method"] == "probe" and (status == 0 or check["worst"]["index"] == [77])


def test_full_differences_that_were_asked_for_and_given_up_are_a_skipped_check(opvet):
    case = {
        "name": "c",
        "op": "scaled",
        "inputs": {"x": [2000]},
        "outputs": ["out"],
        "checks": {"grad": {"method": "full"}},
    }
    result = judge(opvet, SLOW.replace("FACTOR", "1"), [case], "--timeout", 0.3, status=0)["c"]
    assert "longer than --timeout" in checks_of(result, "skipped")[0]["message"]


def test_the_many_calls_that_a_plugin_makes_for_one_request_are_no_hang(opvet):
    plugin = build(PLUGINS / "slow.c", opvet.folder / "slow.so")
    opvet.spec({"name": "c", "op": "slow_sum", "inputs": {"x": [3000]}, "outputs": ["out"], "dtype": "float64"})
    (result,) = opvet.report("run", "suite.json", "--device", plugin, "--timeout", 0.5, status=0)["results"]
    assert checks_of(result, "passed")[0]["method"] == "probe"


@pytest.mark.parametrize("device", ["cpu", "kernels.py"])
def test_few_file_descriptors_only_mean_few_workers(opvet, device):
    opvet.write("kernels.py", "import time, numpy\ndef tanh(x): time.sleep(0.01); return numpy.tanh(x)")
    opvet.spec(*(tanh(f"c{i}", 3) for i in range(40)))
    status, output, _ = limited(
        opvet, resource.RLIMIT_NOFILE, 24, "--device", device, "--baseline", "reference", "--jobs", "32"
    )
    assert status == 0, output


def test_too_few_for_one_worker_is_no_failure_of_the_kernel(opvet):
    opvet.spec(tanh("c", 3))
    status, output, _ = limited(opvet, resource.RLIMIT_NOFILE, 9)
    assert status == 2 and "ulimit -n" in output


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs terabytes of addresses")
@pytest.mark.parametrize(("size", "check"), [(12_000_000, "jvp"), (200_000_000, "output")])
def test_a_case_too_large_for_memory_costs_itself_alone(opvet, size, check):
    opvet.spec(tanh("before", 5), {**tanh("large", size), "checks": {check: {}}}, tanh("after", 5))
    status, _, results = limited(opvet, resource.RLIMIT_AS, 700 << 20, "--jobs", "2", "--repro", "found")
    assert (status, [result["status"] for result in results]) == (1, ["passed", "error", "passed"])
    assert "needs about" in messages(results[1])


def test_a_worker_is_replaced_after_a_memory_error(opvet):
    source = """
    _is_full = []
    def tanh(x):
        if len(x) == 2 or _is_full:
            _is_full.append(True)
            raise MemoryError
        return np.tanh(x)
    """
    assert statuses(judge(opvet, source, [tanh("a", 2), tanh("b", 3)], status=1)) == {"a": "error", "b": "passed"}


@pytest.mark.parametrize("device", ["cpu", "kernels.py"])
@pytest.mark.parametrize("x", [[600, 600], [600, 1]])
def test_a_limit_on_the_size_of_files_gives_a_message(opvet, device, x):
    opvet.write("kernels.py", "def add(x, y): return x + y")
    opvet.spec({"name": "c", "op": "add", "inputs": {"x": x, "y": [600]}, "checks": {"output": {}}})
    status, output, _ = limited(opvet, resource.RLIMIT_FSIZE, 100_000, "--device", device)
    assert status in (1, 2) and "ulimit -f" in output and "SIGXFSZ" not in output
