"""Primitives and constants in specs."""

import json

import jsonschema
import pytest
from conftest import BUILD

ROUTER = {
    "name": "router",
    "op": "route",
    "inputs": {"logits": [16, 8]},
    "outputs": ["weights", "experts"],
    "definition": [
        {"op": "prim.topk", "inputs": ["logits"], "outputs": ["top", "experts"], "attrs": {"k": 2}},
        {"constant": 0.1, "outputs": ["scale"]},
        {"op": "mul", "inputs": ["top", "scale"], "outputs": ["weights"]},
    ],
}

# Of equal entries it takes the last, where the oracle takes the first.
KERNEL = """
import numpy as np

DTYPES = ["float32", "float64"]

def route(logits):
    experts = np.argsort(logits, axis=-1, kind="stable")[..., ::-1][..., :2]
    return 0.1 * np.take_along_axis(logits, experts, -1), {experts}

def route_grad(logits, weights, experts, d_weights, d_experts):
    d_logits = np.zeros_like(logits)
    np.put_along_axis(d_logits, {places}, 0.1 * d_weights, -1)
    return d_logits
"""


def router_kernel(opvet, experts="experts", places="experts"):
    return opvet.write("router.py", KERNEL.format(experts=experts, places=places))


def test_a_right_router_passes_on_hard_values(opvet):
    report = opvet.report("explore", opvet.spec(ROUTER), "--device", router_kernel(opvet), "--cases", 100, status=0)
    assert sum(result["status"] == "passed" for result in report["results"]) > 70


@pytest.mark.parametrize(
    ("fault", "check", "tensor"),
    [
        ({"experts": "experts[..., ::-1]", "places": "experts[..., ::-1]"}, "output", "experts"),
        ({"places": "experts[..., ::-1]"}, "grad", "logits"),
    ],
)
def test_a_wrong_router_fails_and_so_does_its_repro(opvet, fault, check, tensor):
    kernel = router_kernel(opvet, **fault)
    opvet("explore", opvet.spec(ROUTER), "--device", kernel, "--cases", 4, "--repro", "found", status=1)
    checks = opvet.report("run", "found", "--device", kernel, status=1)["results"][0]["checks"]
    assert [(one["check"], one["tensor"]) for one in checks if one["status"] == "failed"] == [(check, tensor)]
    opvet("run", "found", "--device", router_kernel(opvet), status=0)


def test_only_the_reference_device_runs_a_primitive(opvet):
    text = opvet("ops", "prim.topk", status=0).stdout
    spec = opvet.write("topk.json", text[text.index("{") :])
    results = opvet.report("run", spec, "--device", "reference", "--device", "cpu", status=2)["results"]
    assert {(one["device"], one["status"]) for one in results} == {("reference", "passed"), ("cpu", "skipped")}
    assert results[1]["checks"][0]["message"] == "cpu has no kernel prim.topk"


def test_a_primitive_leaves_its_plain_name_to_the_user(opvet):
    assert "topk" not in opvet("ops", status=0).stdout
    spec = opvet.spec({**ROUTER, "op": "topk"})
    kernel = opvet.write("mine.py", router_kernel(opvet).read_text().replace("route", "topk"))
    assert "1 passed" in opvet("run", spec, "--device", kernel, "--strict", status=0).stdout


def test_a_node_without_the_prefix_gets_a_hint(opvet):
    graph = [{**ROUTER["definition"][0], "op": "topk"}]
    spec = opvet.spec({"name": "slip", "inputs": ROUTER["inputs"], "graph": graph})
    assert 'did you mean "prim.topk"?' in opvet("list", spec, status=2).stderr


def test_a_graph_with_constants_runs_on_kernels_and_recordings(opvet):
    graph = [
        {"constant": [0.1, 2], "outputs": ["c"]},
        {"constant": [2, 0], "dtype": "int64", "outputs": ["rows"]},
        {"op": "mul", "inputs": ["x", "c"], "outputs": ["y"]},
        {"op": "gather", "inputs": ["y", "rows"], "outputs": ["out"]},
    ]
    spec = opvet.spec({"name": "scaled", "inputs": {"x": [3, 2]}, "graph": graph})
    opvet("record", spec, "--device", "cpu", "-o", "cpu.h5", status=0)
    opvet("run", spec, "--device", "cpu", "--device", "stored=cpu.h5", "--strict", status=0)
    kernel = opvet.write(
        "wrong.py", "def mul(x, y): return x * y\ndef gather(x, index, *, axis): return x[index[::-1]]\n"
    )
    assert opvet.report("run", spec, "--device", kernel, status=1)["results"][0]["checks"][0]["node"] == "out = gather"


def test_the_schema_takes_primitives_and_constants():
    schema = json.loads((BUILD / "share/opvet/spec.schema.json").read_text())
    jsonschema.validate({"cases": [ROUTER]}, schema)
    for node in [{"constant": 1, "outputs": ["a", "b"]}, {**ROUTER["definition"][0], "attrs": {"kk": 2}}]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"cases": [{**ROUTER, "definition": [node]}]}, schema)
