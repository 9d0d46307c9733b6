"""Specs as people save them, folders of specs, and the JSON Schema."""

import json
import shutil

import jsonschema
import pytest
from conftest import BUILD, SOURCE

CASE = {"name": "größe 大", "op": "exp", "dtype": "float32", "inputs": {"x": [3, 2]}}
CLEAN = json.dumps({"cases": [CASE]}, indent=2, ensure_ascii=False)
SCHEMA = BUILD / "share/opvet/spec.schema.json"


def results(opvet, text):
    (opvet.folder / "my specs").mkdir(exist_ok=True)
    (opvet.folder / "my specs/a b.json").write_bytes(text.encode())
    return [{**result, "seconds": 0} for result in opvet.report("run", "my specs", status=0)["results"]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "// a comment\n" + CLEAN.replace('"op"', '/* another, */ "op"') + " // the end",
        json.dumps({"cases": [CASE], "version": 1.0, "description": "a", "$schema": "b"}),
        CLEAN.replace("3,", "3.0,"),
        *(CLEAN.replace("float32", name) for name in ["fp32", "F32", "float", "torch.float32"]),
    ],
    ids=range(9),
)
def test_an_ordinary_file_gives_the_results_of_a_clean_one(opvet, text):
    assert results(opvet, text) == results(opvet, CLEAN)


def test_a_folder_means_each_spec_below_it_once(opvet):
    for name, case in [("d/z.json", "1"), ("d/a/s.json", "2"), ("d/b/s.json", "3")]:
        opvet.spec({**CASE, "name": case}, name=name)
    opvet("run", "d", "--json", "d/report.json", status=0)
    shutil.copy(SCHEMA, opvet.folder / "d")
    opvet.write("d/.vscode/settings.json", "{}")
    opvet.write("d/notes.txt", "{")
    assert opvet("list", "d", "d/a/../z.json", status=0).stdout.split() == ["s/2", "s/3", "z/1"]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA.read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_takes_valid_specs(validator):
    paths = [*(SOURCE / "specs").rglob("*.json"), *(SOURCE / "ctest/fuzz/corpus/spec").glob("valid-*")]
    assert paths
    for path in paths:
        lines = [line.partition("// ")[0] for line in path.read_text().splitlines()]
        validator.validate(json.loads("\n".join(lines)))


@pytest.mark.parametrize(
    "spec",
    [
        {"cases": [{**CASE, "atrs": {}}]},
        {"cases": [{**CASE, "inputs": {"y": [2]}}]},
        {"cases": [{**CASE, "inputs": {"x": [2.5]}}]},
        {"cases": [{**CASE, "op": "gelu", "attrs": {"approximate": "fast"}}]},
        {"cases": [{**CASE, "checks": {"grad": {"method": "quick"}}}]},
        {"defaults": {"op": "softmax"}, "cases": [{"name": "a", "inputs": {"x": [2]}, "attrs": {"dim": 0}}]},
        {"cases": [{"name": "a", "inputs": {"x": [2]}, "graph": [{"op": "neg", "inputs": ["x"]}]}]},
    ],
)
def test_the_schema_and_the_parser_refuse_alike(opvet, validator, spec):
    assert not validator.is_valid(spec)
    opvet("list", opvet.write("suite.json", json.dumps(spec)), status=2)
