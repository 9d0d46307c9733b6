"""Scores ONNX references on the node tests of the onnx package: those whose inputs and outputs are tensors of numbers.

The kernel gives a test's stored outputs. A test counts if its model is traced, the kernel passes, and it fails once one
entry of any one output is altered. Exit status: 1 if under 80% count.
"""

import argparse
import collections
import fnmatch
import sys
import warnings
from typing import Any

import numpy as np
import onnx
import opvet
from onnx.backend.test.case.node import collect_testcases
from opvet_bridge.onnx_graph.model import Model
from opvet_bridge.onnx_graph.rules import in_bytes

GOAL = 0.8
# By the coarsest float of a test. Each is well above what the roundings of a short formula explain.
ALTERATIONS = {"float64": 1e-6, "float32": 1e-3, "float16": 0.03, "bfloat16": 0.2}


def is_numeric(model: onnx.ModelProto) -> bool:
    kinds = [value.type for value in (*model.graph.input, *model.graph.output)]
    return all(kind.HasField("tensor_type") and kind.tensor_type.elem_type != onnx.TensorProto.STRING for kind in kinds)


def numeric_tests() -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [test for test in collect_testcases() if is_numeric(test.model)]


def as_array(tensor: Any) -> np.ndarray:
    return in_bytes(onnx.numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else np.asarray(tensor))


def altered(array: np.ndarray, share: float) -> np.ndarray:
    """The largest finite float moves by this share of itself, or the least code but 0 to the next. Or the shape changes."""
    if array.size == 0:
        return np.zeros([1] * array.ndim, array.dtype)
    flat, wide = array.flatten(), array.astype(np.float64).ravel()
    if array.dtype.name not in ALTERATIONS:
        place = np.where(np.isfinite(wide) & (wide != 0), np.abs(wide), np.inf).argmin()
        codes = flat.view(f"u{array.itemsize}")
        codes[place] = codes[place] ^ 1 if array.dtype == bool else np.add(codes[place], 1, dtype=codes.dtype)
    else:
        place = np.where(np.isfinite(wide), np.abs(wide), -1).argmax()
        is_scalable = np.isfinite(wide[place]) and wide[place] != 0
        flat[place] = wide[place] * (1 - share) if is_scalable else 1
    return flat.reshape(array.shape)


def has_same_entries(x: np.ndarray, y: np.ndarray) -> bool:
    return np.array_equal(x.astype(np.float64), y.astype(np.float64), equal_nan=True)


def judged(model: onnx.ModelProto, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> opvet.Report:
    def stored(*given: np.ndarray) -> Any:
        results = [output.copy() for output in outputs]
        if not all(map(has_same_entries, given, inputs)):  # a guard's inputs
            runnable = Model(model)
            results = runnable.run(dict(zip(runnable.body.inputs, given)), runnable.body.outputs)
        return results[0] if len(results) == 1 else results

    return opvet.check(stored, model, inputs, cases=0, strict=True, checks=["output"])


def outcome_of(test: Any) -> tuple[str, str]:
    """A word, and the report behind it."""
    inputs, outputs = ([as_array(tensor) for tensor in tensors] for tensors in test.data_sets[0])
    try:
        report = judged(test.model, inputs, outputs)
    except opvet.Mismatch as mismatch:
        return "blamed", str(mismatch)
    except opvet.Error as error:
        return "refused", str(error)
    checks = [check for check in report.results[0]["checks"] if check["check"] == "output"]
    if not checks or not all("traced" in check.get("source", "") for check in checks):
        return "measured", report.text
    share = max(ALTERATIONS.get(array.dtype.name, 0) for array in (*inputs, *outputs))
    for place, output in enumerate(outputs):
        try:
            return "missed", judged(
                test.model, inputs, [*outputs[:place], altered(output, share), *outputs[place + 1 :]]
            ).text
        except opvet.Mismatch:
            continue
        except opvet.Error as error:
            return "missed", str(error)
    return "right", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the tests' names, as 'test_conv*'")
    parser.add_argument("--verbose", action="store_true", help="show the report of each test that does not count")
    options = parser.parse_args()
    tests = [test for test in numeric_tests() if any(fnmatch.fnmatch(test.name, one) for one in options.patterns)]
    counts: collections.Counter[str] = collections.Counter()
    for test in tests:
        word, text = outcome_of(test)
        counts[word] += 1
        if word != "right":
            print(f"{word} {test.name}" + f"\n{text}\n" * options.verbose, flush=True)
    print(f"onnx {onnx.__version__}, {len(tests)} tests:", ", ".join(f"{n} {word}" for word, n in counts.most_common()))
    return int(counts["right"] < GOAL * len(tests))


if __name__ == "__main__":
    sys.exit(main())
