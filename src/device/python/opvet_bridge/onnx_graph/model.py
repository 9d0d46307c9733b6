"""A whole model: its file, and what it takes and gives."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from ..building.values import is_float
from ..graph import Trace
from ..tensors import name_of
from .interpreter import Interpreter
from .items import Item
from .nodes import Body, ModelError, Node, Opsets, code_of_dtype, dtype_of_code, nodes_within, plain_domain
from .rules import BYTE_OF, in_bytes
from .trace import trace_nodes

Arrays = dict[str, np.ndarray]
Wider = dict[np.dtype, np.dtype]


def tensors_in(proto: onnx.ModelProto) -> list[onnx.TensorProto]:
    nodes = nodes_within([*proto.graph.node, *(node for function in proto.functions for node in function.node)])
    attributes = [attribute for node in nodes for attribute in node.attribute]
    return [*proto.graph.initializer, *(tensor for one in attributes for tensor in (one.t, *one.g.initializer))]


def load_weights(proto: onnx.ModelProto, folder: Path) -> None:
    for tensor in filter(external_data_helper.uses_external_data, tensors_in(proto)):
        file = folder / external_data_helper.ExternalDataInfo(tensor).location
        if not file.exists():
            raise ModelError(f'its weights "{tensor.name}" are in {file}, and there is no such file')
        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f'its weights "{tensor.name}" cannot be read from {file}: {error}') from None
        tensor.data_location = onnx.TensorProto.DEFAULT


def declared_shape(kind: onnx.TypeProto) -> list[int | str]:
    """A length that may vary is its name, or "?"."""
    return [
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param or "?"
        for axis in kind.tensor_type.shape.dim
    ]


def listed(names: Sequence[str], noun: str) -> str:
    return f"{len(names)} {noun}{'s' * (len(names) != 1)} ({', '.join(names)})"


class Model:
    def __init__(self, proto: onnx.ModelProto) -> None:
        for tensor in filter(external_data_helper.uses_external_data, tensors_in(proto)):
            raise ModelError(f'its external weights "{tensor.name}" are not loaded; pass the path of the model')
        functions = {(plain_domain(one.domain), one.name, one.overload): one for one in proto.functions}
        try:
            self.body = Body.of_graph(proto.graph, Opsets({}, functions).within(proto))
        except ValueError as error:
            raise ModelError(f"its weights do not have the sizes that it states: {error}") from None
        self.types = {value.name: value.type for value in (*proto.graph.output, *proto.graph.input)}
        if not self.body.outputs:
            raise ModelError("it is no ONNX model, or one without outputs")

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        try:
            proto = onnx.load(path, format="protobuf", load_external_data=False)
        except FileNotFoundError:
            raise ModelError("there is no such file") from None
        except OSError as error:
            raise ModelError(f"it cannot be read: {error.strerror}") from None
        except DecodeError:
            raise ModelError("it is no ONNX model, or only a part of one") from None
        load_weights(proto, Path(path).parent)
        return cls(proto)

    def part(self, body: Body, dtypes: Mapping[str, np.dtype]) -> "Model":
        """Some of its nodes as a model, whose inputs have these dtypes and any shapes."""
        part = copy.copy(self)
        part.body = body
        part.types = {name: onnx.TypeProto() for name in body.outputs}
        for name in body.inputs:
            part.types[name] = onnx.helper.make_tensor_type_proto(code_of_dtype(dtypes[name]), None)
        return part

    def dtype_of(self, name: str) -> np.dtype | None:
        """None where the model does not say."""
        kind = self.types[name]
        if (
            kind.WhichOneof("value") not in (None, "tensor_type")
            or kind.tensor_type.elem_type == onnx.TensorProto.STRING
        ):
            raise ModelError(f'"{name}" of the model is no tensor of numbers')
        return dtype_of_code(kind.tensor_type.elem_type) if kind.tensor_type.elem_type else None

    def input_names(self, given: Sequence[str]) -> list[str]:
        """The model's for the given ones: those themselves if it has them all, and else its own in their order."""
        own = self.body.inputs
        if set(own) <= set(given) <= {*own, *self.body.constants.keys() & self.types.keys()}:
            return list(given)
        if len(given) != len(own):
            raise ModelError(f"the model takes {listed(own, 'input')}, and gets {listed(given, 'input')}")
        return own

    def output_names(self, wanted: Sequence[str]) -> list[str]:
        """Likewise. By name, a case may take only some."""
        own = self.body.outputs
        if set(wanted) <= set(own):
            return list(wanted)
        if len(wanted) != len(own):
            raise ModelError(f"the model gives {listed(own, 'output')}, and the case has {listed(wanted, 'output')}")
        return own

    def require_shapes(self, inputs: Arrays) -> None:
        lengths: dict[str, int] = {}
        for name, array in inputs.items():
            if not self.types[name].tensor_type.HasField("shape"):
                continue
            declared = declared_shape(self.types[name])
            problem = f'the input "{name}" has the shape {list(array.shape)}, and the model takes '
            problem += f"[{', '.join(map(str, declared))}]"
            if len(declared) != array.ndim:
                raise ModelError(problem)
            for own, length in zip(declared, array.shape):
                if isinstance(own, int) and own != length:
                    raise ModelError(problem)
                # Some exporters write "None" for every length that varies.
                is_named = isinstance(own, str) and own.isidentifier() and own != "None"
                if is_named and lengths.setdefault(str(own), length) != length:
                    raise ModelError(f"{problem}, where {own} is {lengths[str(own)]}")

    def taken(self, inputs: Arrays) -> tuple[Arrays, Wider]:
        """The inputs as the nodes read them, and the float dtypes of the model for which they have wider ones."""
        self.require_shapes(inputs)
        given: Wider = {}
        taken = dict(inputs)
        for name, array in inputs.items():
            declared = array.dtype if (own := self.dtype_of(name)) is None else own
            problem = f'the input "{name}" has the dtype {array.dtype}, and the model takes {declared}'
            if name_of(declared) in BYTE_OF:
                taken[name] = array.astype(declared)
                if array.dtype != BYTE_OF[name_of(declared)] or not np.array_equal(in_bytes(taken[name]), array):
                    raise ModelError(f"{problem}, as one {BYTE_OF[name_of(declared)]} of that range for each entry")
                continue
            is_wider = is_float(array.dtype) and is_float(declared) and array.itemsize > declared.itemsize
            if array.dtype != declared and not is_wider:
                raise ModelError(problem)
            if given.setdefault(declared, array.dtype) != array.dtype:
                raise ModelError(f"{problem}, for which another input has {given[declared]}")
        return taken, {declared: dtype for declared, dtype in given.items() if dtype != declared}

    def run(self, inputs: Arrays, outputs: Sequence[str]) -> list[np.ndarray]:
        for name in outputs:
            self.dtype_of(name)
        inputs, wider = self.taken(inputs)
        interpreter = Interpreter(wider)
        body = Body(list(inputs), list(outputs), self.body.nodes, self.body.constants)
        results = interpreter.run_graph(body, [Item(interpreter, np.array(array)) for array in inputs.values()])
        return [in_bytes(result.array) for result in results]

    def trace(self, arrays: Sequence[np.ndarray], places: Mapping[str, int], outputs: Sequence[str]) -> Trace:
        """The arrays are the trace's inputs. Each of the model's is that at its place, so two may be the same."""
        taken, wider = self.taken({name: arrays[place] for name, place in places.items()})
        by_place = dict(enumerate(arrays)) | {place: taken[name] for name, place in places.items()}
        inputs = {f"input #{place}": array for place, array in by_place.items()}
        copies = [onnx.helper.make_node("Identity", [f"input #{place}"], [name]) for name, place in places.items()]
        nodes = [*(Node(copy, Opsets({}, {})) for copy in copies), *self.body.nodes]
        has_float64 = any(self.types[name].tensor_type.elem_type == onnx.TensorProto.DOUBLE for name in outputs)
        return trace_nodes(nodes, inputs, outputs, self.body.constants, wider, has_float64)
