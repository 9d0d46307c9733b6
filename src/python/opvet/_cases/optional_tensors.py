"""Tensors for the optional arguments that the caller leaves at None, where a name and the reference tell the shape."""

import contextlib
import copy
import re
import sys
from collections.abc import Iterator
from typing import Any

from .._values.arrays import FLOATS, copy_of, dtype_of, framework_of
from .._values.trees import leaves
from .case import Case
from .hints import hint_for
from .signatures import takes_keyword

# One entry for each feature, and tensors like an input or a result. A mask is neither, since it broadcasts in many ways.
NAMES_OF_VECTORS = re.compile(r"^(\w+_)?(bias|weight|gamma|beta|sinks?)$|^[bD]$")
NAMES_OF_WHOLE_TENSORS = re.compile(r"^(\w+_)?(residual|skip|addend|gate|states?)$|^(z|h0)$")
NAMES_OF_QUERIES = {"q", "query"}  # the bias of an attention is a mask


def results_of(case: Case, reference: Any, more: dict[str, Any]) -> list[Any] | None:
    """None where the reference refuses these further arguments."""
    call = case.call
    with contextlib.ExitStack() as undo:
        prepared = call.prepare(reference, {name: copy_of(one) for name, one in call.inputs.items()}, undo, call.inputs)
        try:
            returned = call.run(reference, {**prepared, **{name: copy.deepcopy(one) for name, one in more.items()}})
        except Exception:  # noqa: BLE001
            return None
    return [leaf.detach() for _, leaf in leaves(returned) if framework_of(leaf) == "torch"]


def candidates_for(name: str, inputs: list[Any], results: list[Any]) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Shapes, each with a tensor whose dtype and device go with it."""
    if NAMES_OF_VECTORS.search(name):
        beside = next((one for one in inputs if one.ndim == 1), results[0])
        lengths = {length for one in inputs + results for length in one.shape if length > 1}
        yield from (((length,), beside) for length in sorted(lengths))
    elif NAMES_OF_WHOLE_TENSORS.search(name):
        likes = results[1:] if "state" in name or name == "h0" else [results[0], inputs[0]]
        yield from {tuple(one.shape): one for one in likes}.items()
    else:
        yield from {tuple(one.shape): one for one in inputs}.items()


def may_be_tensor(name: str, case: Case, reference: Any) -> bool:
    """Under any other name, it may be one if the reference takes no number there."""
    if "mask" in name or (name.endswith("bias") and NAMES_OF_QUERIES & case.call.arguments.given.keys()):
        return False
    if NAMES_OF_VECTORS.search(name) or NAMES_OF_WHOLE_TENSORS.search(name):
        return True
    return hint_for(name, None, reference) is None and results_of(case, reference, {name: 0.5}) is None


def tensor_for(name: str, case: Case, reference: Any, own_results: list[Any]) -> Any:
    """None unless just one candidate changes the results, and keeps their shapes."""
    torch = sys.modules["torch"]
    inputs = [one for one in case.call.inputs.values() if dtype_of(one) in FLOATS]
    generator, fitting = torch.Generator().manual_seed(0), []
    for shape, beside in candidates_for(name, inputs, own_results) if inputs and own_results else ():
        entries = torch.rand(shape, generator=generator, device="cpu") + 0.5
        if not name.endswith(("weight", "gamma")):
            entries = entries * (2 * torch.randint(2, shape, generator=generator, device="cpu") - 1)
        tensor = entries.to(beside.device, beside.dtype if dtype_of(beside) in FLOATS else inputs[0].dtype)
        results = results_of(case, reference, {name: tensor}) or []
        has_shapes = [one.shape for one in results[: len(own_results)]] == [one.shape for one in own_results]
        if has_shapes and not all(map(torch.equal, results, own_results)):
            fitting.append(tensor)
    return fitting[0] if len(fitting) == 1 else None


def optional_tensors(case: Case, kernel: Any, reference: Any) -> dict[str, Any]:
    """By name. It is empty where the reference does not take them all together."""
    arguments = case.call.arguments
    names = [
        name
        for name, value in {**case.call.defaults, **arguments.given}.items()
        if value is None
        and name not in case.bounds.kept
        and (name in arguments.given or takes_keyword(kernel, name, len(arguments.names)))
        and arguments.framework == "torch"
        and may_be_tensor(name, case, reference)
    ]
    own_results = results_of(case, reference, {}) if names else None
    if not own_results:
        return {}
    found = {name: tensor for name in names if (tensor := tensor_for(name, case, reference, own_results)) is not None}
    return found if found and results_of(case, reference, found) is not None else {}
