"""`opvet onnx`: only the wrong node fails, whatever the source of the tensors, and bad input is named."""

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file

onnx = pytest.importorskip("onnx")

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((5, 8), np.float32), RNG.standard_normal((8, 8), np.float32) / 3
STACK = """(float[rows, 8] x) => (float[rows, 8] y) {
    [first] p = MatMul(x, w)
    [middle] "/block/h:0" = Tanh(p)
    [second] q = MatMul("/block/h:0", w)
    [last] y = Relu(q)
}"""
H = "/block/h:0"


def save_model(opvet, text=STACK, **options):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "mine": 1]> model {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, opvet.folder / "model.onnx", **options)


def tensors(gain=1):
    h = np.tanh(X @ W) * np.float32(gain)
    return {"x": X, "p": X @ W, H: h, "q": h @ W, "y": np.maximum(h @ W, 0)}


def without(values, *names):
    return {name: array for name, array in values.items() if name not in names}


def statuses(report):
    return {result["case"]: result["status"] for result in report["results"]}


def judge(opvet, values, *options, status):
    np.savez(opvet.folder / "dump.npz", **values)
    return opvet.report("onnx", "model.onnx", "--values", "dump.npz", *options, status=status)


def test_only_the_wrong_node_fails_and_its_rerun_repeats_that(opvet):
    save_model(opvet)
    assert set(statuses(judge(opvet, tensors(), "--strict", status=0))) == {"first", "middle", "second", "last"}
    report = judge(opvet, tensors(1.001), status=1)
    assert statuses(report) == {"first": "passed", "middle": "failed", "second": "passed", "last": "passed"}
    assert {result["checks"][0]["source"] for result in report["results"]} == {"traced baseline"}
    rerun = "onnx model.onnx --values dump.npz --filter middle"
    assert rerun in opvet(*rerun.split(), status=1).stdout


@pytest.mark.parametrize("dump", ["dump.h5", "dump.safetensors", "dump"])
def test_a_fused_stretch_is_one_case_in_any_format(opvet, dump):
    save_model(opvet)
    values = without(tensors(1.001), "p", "q")
    save_file(values, opvet.folder / "dump.safetensors")
    (opvet.folder / "dump").mkdir()
    with h5py.File(opvet.folder / "dump.h5", "w") as file:
        for name, array in values.items():
            file[name] = array.astype(np.float64)
            np.save(opvet.folder / "dump" / name.replace("/", "_").replace(":", "_"), array)
    report = opvet.report("onnx", "model.onnx", "--values", dump, status=1)
    assert statuses(report) == {"middle": "failed", "last": "passed"}


def test_what_is_not_judged_is_named(opvet):
    save_model(opvet)
    report = judge(opvet, {**without(tensors(), "x", "y"), "scratch": X}, status=0)
    assert statuses(report) == {"first": "skipped", "middle": "passed", "second": "passed"}
    assert '"x", which the dump lacks' in report["results"][0]["message"]
    assert '"scratch"' in report["notes"][-2] and '"last"' in report["notes"][-1]
    np.save(opvet.folder / "input.npy", X)
    judge(opvet, without(tensors(), "x"), "--inputs", "input.npy", "--strict", status=0)


def test_an_unknown_op_costs_only_its_own_stretch(opvet):
    save_model(opvet, STACK.replace("Tanh", "mine.Squash"))
    report = judge(opvet, {**tensors(), "y": tensors(1.001)["y"]}, status=1)
    assert statuses(report) == {"first": "passed", "middle": "skipped", "second": "passed", "last": "failed"}
    assert "mine.Squash" in report["results"][1]["message"]


def test_a_branch_and_half_of_a_split_are_judged_on_the_dump(opvet):
    save_model(
        opvet,
        """(float[5, 8] x, bool adds) => (float[5, 4] y) {
            [split] a, b = Split<axis = 1, num_outputs = 2>(x)
            [weights] v = Tanh(w)
            [branch] y = If(adds) <then_branch = one () => (float[5, 4] s) { s = Add(a, b) },
                                   else_branch = other () => (float[5, 4] d) { d = Sub(a, b) }>
        }""",
    )
    a = X[:, :4] + 1
    report = judge(opvet, {"x": X, "adds": True, "a": a, "v": np.tanh(W), "y": a + X[:, 4:]}, status=1)
    assert statuses(report) == {"split": "failed", "weights": "passed", "branch": "passed"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"x": X, "other": X}, "no tensor has the name of one that the model computes"),
        ({**tensors(), "q": X.T}, '"q" has the shape [8, 5], and in the model [5, 8]'),
        ({**tensors(), "x": X.T}, '"x" has the shape [8, 5], and the model takes [rows, 8]'),
        ({**tensors(), "q": X / np.float64(3)}, '"q" has values of float64, and in the model it has the dtype float32'),
    ],
)
def test_a_bad_dump_is_named(opvet, values, words):
    save_model(opvet)
    np.savez(opvet.folder / "dump.npz", **values)
    assert words in opvet("onnx", "model.onnx", "--values", "dump.npz", status=2).stderr


def test_missing_weights_and_tensors_are_named(opvet):
    save_model(opvet, save_as_external_data=True, location="weights.bin", size_threshold=0)
    judge(opvet, tensors(), status=0)
    (opvet.folder / "weights.bin").unlink()
    assert "weights.bin" in opvet("onnx", "model.onnx", "--values", "dump.npz", status=2).stderr
    assert "--values" in opvet("onnx", "model.onnx", status=2).stderr
    assert "test_data_set_*" in opvet("onnx", ".", status=2).stderr


def test_each_test_data_set_of_a_folder_is_judged(opvet):
    save_model(opvet)
    for number, gain in enumerate([1, 1.001]):
        folder = opvet.folder / f"test_data_set_{number}"
        folder.mkdir()
        for file, array in ("input_0.pb", X), ("output_0.pb", tensors(gain)["y"]):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / file)
    report = opvet.report("onnx", ".", status=1)
    assert statuses(report) == {"test_data_set_0/last": "passed", "test_data_set_1/last": "failed"}
    (folder / "output_0.pb").unlink()
    assert "output_0.pb" in opvet("onnx", ".", status=2).stderr


def test_onnx_runtime_keeps_its_fusions(opvet):
    pytest.importorskip("onnxruntime")
    save_model(opvet, STACK.replace("MatMul", "Gemm"))
    np.savez(opvet.folder / "inputs.npz", x=X)
    command = "onnx", "model.onnx", "--inputs", "inputs.npz"
    assert statuses(opvet.report(*command, status=0)) == {"middle": "passed", "last": "passed"}
    assert "CPUExecutionProvider" in opvet(*command, "--provider", "Abacus", status=2).stderr
