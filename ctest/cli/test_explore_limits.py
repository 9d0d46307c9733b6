"""`explore --limits report`, and the contracts that findings offer."""

import json

from exploring import distinct_failures, write_kernels

PICKY = """
def relu(x):
    assert x.flags.c_contiguous
    return np.where(x > 0, x, np.float32({of_negatives}))
"""


def explore(opvet, *words):
    return opvet("explore", "--device", "kernels.py", "--cases", 100, "--json", "r.json", *words)


def report_of(opvet):
    return json.loads((opvet.folder / "r.json").read_text())


def test_limits_fail_unless_they_are_to_be_reported(opvet):
    write_kernels(opvet, ["float32"], PICKY.format(of_negatives=0))
    assert explore(opvet).returncode == 1
    assert {failure["kind"] for failure in distinct_failures(report_of(opvet))} == {"refused", "nonfinite"}

    done = explore(opvet, "--limits", "report", "--junit", "r.xml")
    assert done.returncode == 0 and "LIMIT explore/relu-" in done.stdout and "1 nonfinite." in done.stdout
    report = report_of(opvet)
    assert "findings" not in report and {limit["kind"] for limit in report["limits"]} == {"refused", "nonfinite"}
    assert 'failures="0" errors="0"' in (opvet.folder / "r.xml").read_text()
    again = opvet("report", "r.json")
    assert again.returncode == 0 and "LIMIT explore/relu-" in again.stdout
    assert "must be fail or report" in explore(opvet, "--limits", "no").stderr


def test_a_reported_limit_leaves_a_failure_red(opvet):
    write_kernels(opvet, ["float32"], PICKY.format(of_negatives="x.size > 300"))
    assert explore(opvet, "--limits", "report").returncode == 1
    assert {finding["kind"] for finding in report_of(opvet)["findings"]} == {"wrong"}


def test_the_variants_that_are_drawn_again_do_not_depend_on_the_jobs(opvet):
    write_kernels(opvet, ["float32"], "def neg(x):\n    assert x.size % 8 == 0\n    return -x")
    runs = []
    for jobs in (1, 2):
        explore(opvet, "--jobs", jobs)
        runs.append([(result["case"], result["status"]) for result in report_of(opvet)["results"]])
    assert runs[0] == runs[1] and sum(case.endswith("-taken") and status == "passed" for case, status in runs[0]) > 20


def test_a_written_contract_accepts_no_wrong_finding(opvet):
    write_kernels(opvet, ["float32"], "def gelu(x, **attrs):\n    return x / (1 + np.exp(np.float32(-1.65) * x))")
    explore(opvet, "--write-contract", "contract.json")
    assert {"wrong", "accuracy"} <= {failure["kind"] for failure in distinct_failures(report_of(opvet))}
    assert explore(opvet, "--contract", "contract.json").returncode == 1
    assert "wrong" in {failure["kind"] for failure in distinct_failures(report_of(opvet))}


def test_finite_is_not_offered_beside_a_wrong_mask(opvet):
    source = """
def softmax(x, *, axis):
    x = wide(np.nan_to_num(x, nan=0, posinf=np.inf, neginf=0))
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return (powers / powers.sum(axis, keepdims=True)).astype(np.float32)
"""
    write_kernels(opvet, ["float32"], source)
    explore(opvet, "--write-contract", "contract.json")
    assert "wrong" in {failure["kind"] for failure in distinct_failures(report_of(opvet))}
    assert "finite" not in (opvet.folder / "contract.json").read_text()


def test_a_backward_that_overwrites_its_cotangent_is_accepted_by_its_offer(opvet):
    source = "def neg(x):\n    return -x\n\ndef neg_grad(x, out, d_out):\n    d_out *= -1\n    return d_out"
    write_kernels(opvet, ["float32"], source)
    explore(opvet, "--write-contract", "contract.json")
    assert "overwrites" in {failure["kind"] for failure in distinct_failures(report_of(opvet))}
    assert explore(opvet, "--contract", "contract.json").returncode == 0
