"""What ONNX Runtime computes with its fusions on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from opvet_bridge.failure import summary
from opvet_bridge.onnx_graph.model import Arrays
from opvet_bridge.onnx_graph.nodes import Body, Node, Opsets

from .._report import Error

NAME = f"ONNX Runtime {onnxruntime.__version__}"
ONLY_FATAL_MESSAGES = 4  # it raises its errors as well
# It returns these as NumPy arrays.
READABLE_TYPES = {
    f"tensor({name})"
    for name in "float16 float double bool int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()  # noqa: SIM905
}


def run(path: str | Path, options: Any, provider: str, inputs: Arrays) -> Arrays:
    options.log_severity_level = ONLY_FATAL_MESSAGES
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=[provider], enable_fallback=False)
        names = [output.name for output in session.get_outputs() if output.type in READABLE_TYPES]
        results = session.run(names, {name: np.array(array) for name, array in inputs.items()})
    except Exception as error:  # noqa: BLE001
        raise Error(f"{NAME} cannot run the model: {summary(error)}") from None
    if provider not in session.get_providers():
        raise Error(f"{NAME} could not start {provider}")
    return dict(zip(names, results))


def outputs_and_tensors(
    path: str, provider: str, inputs: Arrays, names: Collection[str], folder: Path
) -> tuple[Arrays, Arrays, Body]:
    """The outputs of a plain run, all of the names that outlast the fusions from a second run, and the fused nodes.

    Asking the model for a tensor would undo the fusion that hides it, so the second run is of the optimised model.
    """
    if provider not in (available := onnxruntime.get_available_providers()):
        raise Error(f'{NAME} has no provider "{provider}" here, but {", ".join(available)}')
    optimised = folder / "optimised.onnx"
    saving = onnxruntime.SessionOptions()
    saving.optimized_model_filepath = str(optimised)
    saving.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimised.data")
    outputs = run(path, saving, provider, inputs)

    proto = onnx.load(optimised, load_external_data=False)
    listed = {output.name for output in proto.graph.output}
    kept = [name for node in proto.graph.node for name in node.output if name in names and name not in listed]
    proto.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, kept))
    optimised.write_bytes(proto.SerializeToString())
    as_it_is = onnxruntime.SessionOptions()
    as_it_is.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    opsets = Opsets({}, {}).within(proto)
    fused = Body([], [], [Node(node, opsets) for node in proto.graph.node], {})
    return outputs, run(optimised, as_it_is, provider, inputs), fused
