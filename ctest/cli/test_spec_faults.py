"""A broken spec is exit 2, with the file, the place and the cause."""

import json
import resource
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM, SANITIZED


def case(**keys):
    return {"name": "a", "op": "softmax", "inputs": {"x": [2, 3]}, **keys}


def x(**keys):
    return case(inputs={"x": keys})


def node(op, inputs, *outputs, **keys):
    return {"op": op, "inputs": inputs, "outputs": outputs, **keys}


def graph(*nodes, **keys):
    return {"name": "a", "inputs": {"x": [2, 3]}, "graph": nodes, **keys}


CASES = [
    (case(atrs={}), "/atrs", 'did you mean "attrs"?'),
    (case(op="sofmax"), "/op", 'did you mean "softmax"? For an op of your own'),
    (case(op=None), "", 'needs "op" or "graph"'),
    (case(name=None), "", '"name" is missing'),
    (case(name=3), "/name", "expected a string, not 3"),
    (case(dtype="flaot32"), "/dtype", 'did you mean "float32"?'),
    (case(dtype="int32"), "/inputs/x", "not int32"),
    (case(attrs={"axs": 0}), "/attrs/axs", 'did you mean "axis"?'),
    (case(attrs={"a/b": 0}), "/attrs/a~1b", "no attribute"),
    (case(attrs={"axis": 0.5}), "/attrs/axis", "takes an integer, not 0.5"),
    (case(attrs={"axis": 2}), "/attrs/axis", "softmax"),
    (case(attrs={"axis": [[0]]}), "/attrs/axis", "not [[0]]"),
    (case(outputs=["y"]), "/outputs", "is in the catalogue"),
    (case(definition=[node("neg", ["x"], "out")]), "/definition", "is in the catalogue"),
    (case(inputs={}), "/inputs", "needs the input x"),
    (case(inputs={"X": [2]}, expect={"error": "value"}), "/inputs/X", 'did you mean "x"?'),
    (case(inputs={"x": 3}), "/inputs/x", "bare number"),
    (case(inputs={"x": "2x3"}), "/inputs/x", "expected a shape"),
    (case(inputs={"x": [2.5]}), "/inputs/x/0", "whole number, not 2.5"),
    (case(inputs={"x": [2, -2]}), "/inputs/x/1", "not negative"),
    (case(inputs={"x": [-1]}), "/inputs/x", 'needs "expect"'),
    (case(op="mine", inputs={"../x": [2]}), "/inputs/..~1x", "cannot name a tensor"),
    (case(op="mine", outputs=["a", "a"]), "/outputs/1", "twice"),
    (x(uniform=[0, 1]), "/inputs/x", '"shape" is missing'),
    (x(shape=[2], uniform=[1, 0]), "/inputs/x/uniform", "low ≤ high"),
    (x(shape=[2], normal=[0, -1]), "/inputs/x/normal", "sd ≥ 0"),
    (x(shape=[2], integers=[0, 1.5]), "/inputs/x/integers/1", "whole number"),
    (x(shape=[2], uniform=[1e5, 1e6], dtype="half"), "/inputs/x/uniform", "values of float16"),
    (x(shape=[2], uniform=[0, 1], constant=1), "/inputs/x/constant", "one source"),
    (x(shape=[2], layout="transpose"), "/inputs/x/layout", 'did you mean "transposed"?'),
    (x(values=[[1, 2], [3]]), "/inputs/x/values/1", "ragged"),
    (x(values=[1, [2]]), "/inputs/x/values/1", "ragged"),
    (x(values=[[1, 2], [3, None]]), "/inputs/x/values/1/1", "not null"),
    (x(values=[1, 2], shape=[3]), "/inputs/x/shape", "the values have [2]"),
    (x(values=[[1], [2]], layout="broadcast"), "/inputs/x/values", "every slice"),
    (x(values=[[1]], structure="lower"), "/inputs/x/structure", 'beside "values"'),
    (x(shape=[2, 3], structure="spd"), "/inputs/x/structure", "square"),
    (x(shape=[2], condition=3), "/inputs/x/condition", "needs matrices"),
    (x(shape=[2, 2], condition=0.5), "/inputs/x/condition", "at least 1"),
    (x(shape=[2, 2], condition=2, layout="broadcast"), "/inputs/x/condition", "equal rows"),
    (x(file="a.h5"), "/inputs/x/file", "FILE.h5:/dataset"),
    (x(file="absent.npy"), "/inputs/x/file", "absent.npy"),
    (case(op="mine", inputs={"n": {"values": [2**31], "dtype": "int32"}}), "/inputs/n/values/0", "a value of int32"),
    (case(checks={}), "/checks", "no check"),
    (case(checks={"gard": {}}), "/checks/gard", 'did you mean "grad"?'),
    (case(checks={"grad": {"wrt": ["y"]}}), "/checks/grad/wrt/0", 'no input "y"'),
    (case(checks={"grad": {"wrt": []}}), "/checks/grad/wrt", "checks nothing"),
    (case(checks={"grad": {"delta": 0}}), "/checks/grad/delta", "above 0"),
    (case(checks={"output": {"ignore": ["out"]}}), "/checks/output/ignore", "compare nothing"),
    (case(tolerance=0.1), "/tolerance", "rtol"),
    (case(tolerance={"atol": -1}), "/tolerance/atol", "not negative"),
    (case(skip=True), "/skip", "a reason"),
    (case(expect={}), "/expect", "either"),
    (case(expect={"shapes": {"ou": [2, 3]}}), "/expect/shapes/ou", 'did you mean "out"?'),
    (case(sweep={"dtype": []}), "/sweep/dtype", "at least one"),
    (case(sweep={"dtype": ["half", "quad"]}), "/sweep/dtype/1", "(case a[dtype=quad])"),
    (case(sweep={"dtype": ["half", "half"]}), "", "duplicate case id"),
    (case(sweep={"atrs.axis": [0]}), "/sweep/atrs.axis/0", 'did you mean "attrs"?'),
    (case(sweep={"op.x": [0]}), "/sweep/op.x/0", "no part"),
    (case(sweep={"dtype,attrs.axis": [["half"]]}), "/sweep/dtype,attrs.axis/0", "a list of 2"),
    (case(sweep={"dtype,inputs.x": [["half", [1, 0.5]]]}), "/sweep/dtype,inputs.x/0/1/1", "whole number"),
    (case(inputs={"x": [0.5]}, sweep={"inputs.x.layout": ["offset"]}), "/inputs/x/0", "whole number"),
    (graph(node("neg", ["b"], "a"), node("neg", ["a"], "b")), "/graph/1/inputs/0", "cycle"),
    (graph(node("neg", ["z"], "y")), "/graph/0/inputs/0", '"z" is undefined'),
    (graph(node("neg", ["x"], "x")), "/graph/0/outputs/0", "already an input"),
    (graph(node("neg", ["x"], "y"), node("abs", ["x"], "y")), "/graph/1/outputs/0", "output of node 0"),
    (graph(node("svd", ["x"], "s")), "/graph/0/outputs", "u, s, vh"),
    (graph(node("neg", ["x", "x"], "y")), "/graph/0/inputs", "not 2"),
    (graph(node("tnah", ["x"], "y")), "/graph/0/op", 'did you mean "tanh"?'),
    (graph(node("gather", ["x", "x"], "y")), "/graph/0/inputs/1", "int64"),
    (graph(node("sum", ["x"], "y", attrs={"keepdim": True})), "/graph/0/attrs/keepdim", 'did you mean "keepdims"?'),
    (graph(node("neg", ["x"], "y"), outputs=["z"]), "/outputs/0", "undefined"),
    (graph(node("neg", ["x"], "y"), op="neg"), "/op", "not both"),
]

TEXTS = [
    (b" \n", "the file is empty"),
    (b"[]", "expected a spec"),
    (b"{}", '"cases" is missing'),
    (b'{"cases": [\n{},\n]}', "line 2: JSON allows no trailing comma before the ']' on line 3"),
    (b'{\r\n"cases": [],}', "line 2: JSON allows no trailing comma"),
    (b'{\n\n"cases": [NaN]}', "line 3: JSON has no bare NaN"),
    (b'{"cases": [-Infinity]}', "line 1: JSON has no bare Infinity"),
    (b'{"cases": [True]}', "line 1: JSON has no True"),
    (b'{"cases": [1e999]}', "line 1: number overflow"),
    (b"{'cases': []}", "line 1: JSON strings take straight double quotes"),
    ("{“cases”: []}".encode(), "line 1: JSON strings take straight double quotes"),
    (b"{cases: []}", 'line 1: "cases" is not JSON'),
    (b'{"cases": [\n{"name"', "line 2: the file ends before"),
    (b'{"cases": []}\0 more', "line 1: a NUL byte"),
    ('{"description": "é"}'.encode("latin-1"), "line 1: the text is not UTF-8"),
    ('{"cases": []}'.encode("utf-16"), "the text is UTF-16"),
    ('{"cases": []}'.encode("utf-16-be"), "the text is UTF-16"),
    (b'{"cases": [{}, {"op": 1, "op": 2}]}', '/cases/1/op: duplicate key "op"'),
    (b'{"novel": 1, "version": 2}', "/version: version 2 needs a newer opvet"),
    (b'{"device": "evil.py", "cases": []}', '/device: unknown key "device"'),
    (b'{"summary": {}, "results": []}', "this is a report"),
]

TEN = list(range(10))
OVER_LIMITS = {
    "nesting": "[" * 1_000_000,
    "keys": json.dumps(dict.fromkeys(map(str, range(100_000)), 0)),
    "text": " " * (65 << 20),
    "rank": case(inputs={"x": [1] * 33}),
    "rank of a result": case(op="diag_embed", inputs={"x": [1] * 32}),
    "bytes": case(inputs={"x": [1_000_000, 1_000_000]}),
    "overflow": case(inputs={"x": [2**32, 2**32]}),
    "overflow beside zero": case(inputs={"x": [0, 2**62, 4]}),
    "bytes of a result": case(op="add", inputs={"x": [1_000_000, 1], "y": [1_000_000]}),
    "other axes of an empty tensor": case(inputs={"x": [0, 100_000, 100_000]}),
    "sweep": case(sweep={f"attrs.a{i}": TEN for i in range(64)}),
    "swept text": case(description="a" * 100_000, sweep={f"attrs.a{i}": TEN for i in range(5)}),
    "nodes": graph(*[node("neg", ["x"], f"y{i}") for i in range(30_001)]),
}


def refusal(opvet, *arguments):
    done = opvet("list", *arguments, status=2)
    assert done.stdout == ""
    return done.stderr


@pytest.mark.parametrize(("written", "place", "cause"), CASES, ids=[f"{place} {cause}" for _, place, cause in CASES])
def test_a_faulty_case(opvet, written, place, cause):
    opvet.spec(case(name="fine"), written)
    message = refusal(opvet, "suite.json")
    assert f"suite.json: /cases/1{place}: " in message
    assert cause in message


@pytest.mark.parametrize(("text", "cause"), TEXTS, ids=[cause for _, cause in TEXTS])
def test_faulty_text(opvet, text, cause):
    (opvet.folder / "suite.json").write_bytes(text)
    message = refusal(opvet, "suite.json")
    assert "suite.json: " in message
    assert cause in message


def cap_time_and_memory():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not SANITIZED:  # AddressSanitizer maps terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


@pytest.mark.parametrize("limit", OVER_LIMITS)
def test_past_a_limit_the_refusal_is_immediate(opvet, limit):
    written = OVER_LIMITS[limit]
    path = opvet.write("suite.json", written) if isinstance(written, str) else opvet.spec(written)
    done = subprocess.run(
        [PROGRAM, "list", path],
        preexec_fn=cap_time_and_memory,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert "limit" in done.stderr.replace(str(path), "")


def test_a_fault_in_the_defaults_is_placed_there(opvet):
    defaults = {"op": "bce_loss", "inputs": {"x": [2], "label": [2]}, "attrs": {"reduction": "avg"}}
    opvet.spec({"name": "a", "attrs": {}}, {"name": "b"}, defaults=defaults)
    message = refusal(opvet, "suite.json")
    assert "suite.json: /defaults/attrs/reduction: bce_loss takes " in message
    assert 'not "avg" (case b)' in message


def test_of_many_faults_the_first_is_named(opvet):
    opvet.spec(*[case(name=f"c{i}", op="softmax" if i < 700 else "sofmax") for i in range(2000)])
    assert "/cases/700/op" in opvet("run", "suite.json", "--jobs", 8, status=2).stderr


def test_a_repeated_id_names_both_places(opvet):
    opvet.spec(case(), case())
    assert '/cases/1: duplicate case id "a": /cases/0 has it too' in refusal(opvet, "suite.json")
    opvet.spec(case(), name="one/s.json")
    opvet.spec(case(), name="two/s.json")
    assert 'two/s.json: /cases/0: duplicate case id "s/a": one/s.json has it too' in refusal(opvet, "one", "two")


def test_a_file_must_have_the_stated_shape(opvet):
    np.save(opvet.folder / "x.npy", np.ones((3, 2)))
    opvet.spec(x(file="x.npy", shape=[2, 3]))
    assert "/cases/0/inputs/x/shape: the shape is [2, 3], but the file has [3, 2]" in refusal(opvet, "suite.json")


def test_a_missing_spec(opvet):
    assert "absent.json: No such file" in refusal(opvet, "absent.json")
