"""`opvet init` and `opvet ops`, for every op of the catalogue."""

import json
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest


def catalogue(opvet):
    return re.findall(r"^(\w+)\(.*\) -> ", opvet("ops", status=0).stdout, re.MULTILINE)


def test_every_starter_passes(opvet):
    """The starters share no code with the oracle, so this checks both. One device runs all, to start Python once."""
    ops = catalogue(opvet)
    assert {"matmul", "attention", "eigh"} < set(ops)
    for op in ops:
        opvet("init", op, status=0)
    opvet.write("every.py", "".join(f"from {op}_kernels import {op}, {op}_grad\n" for op in ops))
    results = opvet.report("run", ".", "--device", "every.py", "--strict", status=0)["results"]
    for op in ops:
        checks = {check["check"] for result in results if result["op"] == op for check in result["checks"]}
        assert {"output", "grad"} <= checks, op


@pytest.mark.parametrize("op", ["softmax", "my_gate"])
def test_the_printed_command_passes_until_the_kernel_is_wrong(opvet, op):
    command = shlex.split(opvet("init", op, status=0).stdout.splitlines()[-1])
    assert command == ["opvet", "run", f"{op}.json", "--device", f"{op}_kernels.py"]
    assert "2 passed, 0 failed, 0 skipped" in opvet(*command[1:], "--strict", status=0).stdout
    kernels = opvet.folder / f"{op}_kernels.py"
    kernels.write_text(kernels.read_text().replace("return ", "return 1.001 * "))
    opvet(*command[1:], status=1)


def test_the_printed_command_finds_a_new_folder(opvet):
    command = shlex.split(opvet("init", "exp", "my/new kernels", status=0).stdout.splitlines()[-1])
    assert command[2] == "my/new kernels/exp.json"
    opvet(*command[1:], status=0)


def test_the_starter_refers_to_the_schema(opvet):
    opvet("init", "conv2d", status=0)
    schema = json.loads((opvet.folder / "conv2d.json").read_text())["$schema"]
    assert "op.conv2d" in json.loads(Path(unquote(schema.removeprefix("file://"))).read_text())["definitions"]


@pytest.mark.parametrize("existing", ["relu.json", "relu_kernels.py"])
def test_init_replaces_nothing(opvet, existing):
    mine = opvet.write(existing, "mine")
    assert existing in opvet("init", "relu", status=2).stderr
    assert list(opvet.folder.iterdir()) == [mine]
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", "my-op", "2d", "lambda", "_hidden"])
def test_a_name_that_no_function_can_have(opvet, name):
    assert "cannot name an op" in opvet("init", name, status=2).stderr
    assert not list(opvet.folder.iterdir())


def test_every_ops_example_passes(opvet):
    for op in catalogue(opvet):
        text = opvet("ops", op, status=0).stdout
        opvet.write(f"{op}.json", text[text.index("\n{\n") :])
    opvet("run", ".", "--strict", status=0)


def test_an_op_is_described(opvet):
    assert "layer_norm(x, weight?, bias?; eps=1e-05) -> out" in opvet("ops", "layer_norm", status=0).stdout
    assert 'did you mean "layer_norm"?' in opvet("ops", "LayerNorm", status=2).stderr
