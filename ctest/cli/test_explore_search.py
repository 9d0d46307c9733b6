"""The search of `opvet explore`, on a spec and kernel files."""

import json

from exploring import distinct_failures

RIGHT = 'DTYPES = ["float32"]\n\ndef mine(x, *, scale):\n    return x * scale\n'
TUNED = RIGHT.replace("    return", "    if x.shape[-1] == 1111:\n        return x\n    return")
CASE = {"name": "case", "op": "mine", "outputs": ["y"], "inputs": {"x": [4, 7]}, "attrs": {"scale": 2.0}}


def explore(opvet, kernel, *words, status):
    files = [opvet.write(name, text) for name, text in (("kernel.py", kernel), ("baseline.py", RIGHT))]
    spec = opvet.spec(CASE)
    return opvet.report(
        "explore", spec, "--device", files[0], "--baseline", files[1], "--cases", 20, *words, status=status
    )


def test_what_the_search_finds_does_not_depend_on_jobs(opvet):
    found = [distinct_failures(explore(opvet, TUNED, "--jobs", jobs, status=1)) for jobs in (1, 2)]
    assert "-found-" in found[0][0]["case"] and "1111" in found[0][0]["smallest"]
    assert [(one["case"], one["choices"]) for one in found[0]] == [(one["case"], one["choices"]) for one in found[1]]


def test_what_it_has_found_stays_known_under_another_seed(opvet):
    known = opvet.write("known.json", json.dumps(explore(opvet, TUNED, status=1)))
    explore(opvet, TUNED, "--known", known, "--seed", 1, status=0)


def test_a_real_attribute_varies(opvet):
    explore(opvet, RIGHT, status=0)
    found = distinct_failures(explore(opvet, RIGHT.replace("x * scale", "x + x"), status=1))
    assert found[0]["needs"][0].startswith("scale is")


def test_a_small_error_that_starts_at_one_length_is_no_trade_off(opvet):
    source = RIGHT.replace("x * scale", "x * scale + (x.shape[-1] > 256) * x[..., -1:] / 2000")
    found = distinct_failures(explore(opvet, source, status=1))
    assert "the last axis of x is over 256" in found[0]["needs"] and "half steps" not in found[0].get("matches", "")


def test_a_sign_that_the_kernel_refuses_is_left_out_and_told(opvet):
    kernel = RIGHT.replace("    return", "    assert (x <= 0).all()\n    return")
    files = [opvet.write(name, text) for name, text in (("kernel.py", kernel), ("baseline.py", RIGHT))]
    spec = opvet.spec({**CASE, "inputs": {"x": {"shape": [4, 7], "uniform": [-1, 0]}}, "checks": {"output": {}}})
    report = opvet.report("explore", spec, "--device", files[0], "--baseline", files[1], "--cases", 20, status=0)
    assert "x over 0" in report["never_reached"]
