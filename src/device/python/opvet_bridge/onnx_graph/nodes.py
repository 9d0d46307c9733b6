"""The nodes of a model, each with what ONNX says of its op: attributes, a function body, and a reference kernel."""

import functools
import graphlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ..building.values import is_float
from ..failure import Failure, Fault, summary
from .kernels import OWN_KERNELS

# The rules' own nodes are written for this opset.
OWN_OPSET = 21
# These have no body in old opsets, and the newest means the same.
UNCHANGED_FUNCTIONS = {"Elu", "Selu", "LeakyRelu", "PRelu", "HardSigmoid", "Softsign", "ThresholdedRelu", "Celu"}
# The dtype of their inputs is part of what they compute.
IN_OWN_DTYPE = {"Cast", "BitCast"}


class ModelError(Failure):
    """The model, or what it was given, is at fault."""

    def __init__(self, message: str) -> None:
        super().__init__(Fault.EXCEPTION, message)


def dtype_of_code(code: int) -> np.dtype:
    return np.dtype(helper.tensor_dtype_to_np_dtype(code))


def code_of_dtype(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def dense_array(sparse: onnx.SparseTensorProto) -> np.ndarray:
    values, places = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    dense = np.zeros(sparse.dims, values.dtype)
    dense.put(places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), dense.shape), values)
    return dense


@dataclass(eq=False)
class Opsets:
    """What the names of ops mean."""

    versions: Mapping[str, int]  # by domain
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]  # the model's own, by domain, name and overload

    def within(self, proto: onnx.ModelProto | onnx.FunctionProto) -> "Opsets":
        imported = {plain_domain(one.domain): one.version for one in proto.opset_import}
        return Opsets({**self.versions, **imported}, self.functions)


def plain_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


@dataclass(eq=False)
class Body:
    """A graph, or a function with the attributes of one call."""

    inputs: list[str]
    outputs: list[str]
    nodes: list["Node"]
    constants: dict[str, np.ndarray]
    output_types: Sequence[onnx.TypeProto] = ()  # a function has none

    @classmethod
    def of_graph(cls, graph: onnx.GraphProto, opsets: Opsets) -> "Body":
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        constants |= {sparse.values.name: dense_array(sparse) for sparse in graph.sparse_initializer}
        return cls(
            [value.name for value in graph.input if value.name not in constants],
            [value.name for value in graph.output],
            [Node(proto, opsets) for proto in in_order(graph.node)],
            constants,
            [value.type for value in graph.output],
        )


def nodes_within(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With those of their subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_within(attribute.g.node)


def names_read_by(node: onnx.NodeProto) -> set[str]:
    """With those that its subgraphs take from around it."""
    within = list(nodes_within([node]))
    graphs = [attribute.g for one in within for attribute in one.attribute]
    read = {value.name for graph in graphs for value in graph.output}.union(*(one.input for one in within))
    own = {value.name for graph in graphs for value in (*graph.input, *graph.initializer)}
    return read - own.union(*(one.output for one in within)) - {""}


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Each after those that it reads. ONNX asks for that, but runtimes do not, and some converters leave it out."""
    places = {name: place for place, node in enumerate(nodes) for name in node.output if name}

    def sources(node: onnx.NodeProto) -> set[int]:
        return {places[name] for name in names_read_by(node) if name in places}

    earlier = dict(enumerate(map(sources, nodes)))
    if all(source < place for place, own in earlier.items() for source in own):
        return list(nodes)
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(earlier).static_order()]
    except graphlib.CycleError:
        raise ModelError("its nodes form a cycle") from None


def with_attributes(function: onnx.FunctionProto, given: Mapping[str, AttributeProto]) -> onnx.FunctionProto:
    """A copy in which each reference to an attribute is that attribute, or is left out."""
    bound = onnx.FunctionProto()
    bound.CopyFrom(function)
    given = {**{default.name: default for default in function.attribute_proto}, **given}
    for node in nodes_within(bound.node):
        for attribute in [one for one in node.attribute if one.ref_attr_name]:
            name, source = attribute.name, given.get(attribute.ref_attr_name)
            if source is None:
                node.attribute.remove(attribute)
            else:
                attribute.CopyFrom(source)
                attribute.name = name
    return bound


class Node:
    def __init__(self, proto: onnx.NodeProto, opsets: Opsets) -> None:
        self.proto, self.opsets = proto, opsets
        self.inputs, self.outputs = list(proto.input), list(proto.output)
        self.domain = plain_domain(proto.domain)
        self.op = f"{self.domain}.{proto.op_type}" if self.domain else proto.op_type
        self.version = opsets.versions.get(self.domain, 1)
        self.function = opsets.functions.get((self.domain, proto.op_type, proto.overload))
        self.bodies: dict[tuple[Any, ...], Body | None] = {}  # by the types of the inputs

    def __str__(self) -> str:
        return f'the node "{self.proto.name or next(iter(self.outputs), "")}"'

    @functools.cached_property
    def schema(self) -> onnx.defs.OpSchema:
        try:
            return onnx.defs.get_schema(self.proto.op_type, self.version, self.domain)
        except onnx.defs.SchemaError:
            raise self.unknown() from None

    def unknown(self) -> ModelError:
        return ModelError(f"onnx {onnx.__version__} does not know the op {self.op} of opset {self.version}, in {self}")

    @functools.cached_property
    def attribute_protos(self) -> dict[str, AttributeProto]:
        """With the defaults."""
        is_declared = not self.function and onnx.defs.has(self.proto.op_type, self.version, self.domain)
        declared = self.schema.attributes if is_declared else {}
        defaults = {name: one.default_value for name, one in declared.items() if one.default_value.type}
        return defaults | {attribute.name: attribute for attribute in self.proto.attribute}

    @functools.cached_property
    def attrs(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, onnx.GraphProto):
                return Body.of_graph(value, self.opsets)
            if isinstance(value, list):
                return list(map(plain, value))
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        return {name: plain(helper.get_attribute_value(proto)) for name, proto in self.attribute_protos.items()}

    def defining_function(self, types: Sequence[onnx.TypeProto]) -> onnx.FunctionProto | None:
        schema: Any = onnx.defs.get_schema(self.op) if self.op in UNCHANGED_FUNCTIONS else self.schema

        def nearest(versions: list[int]) -> int:
            return max((one for one in versions if one <= self.version), default=min(versions))

        if schema.has_context_dependent_function:
            text = schema.get_context_dependent_function_with_opset_version(
                nearest(schema.context_dependent_function_opset_versions),
                self.proto.SerializeToString(),
                [one.SerializeToString() for one in types],
            )
        elif schema.has_function:
            text = schema.get_function_with_opset_version(nearest(schema.function_opset_versions))
        else:
            return None
        return onnx.FunctionProto.FromString(text) if text else None

    def body_for(self, inputs: Sequence[Any]) -> Body | None:
        """What the op means in other ops, for these arrays. None where neither ONNX nor the model says so."""
        key = tuple((one.dtype, one.shape) if isinstance(one, np.ndarray) else None for one in inputs)
        if key not in self.bodies:
            types = [
                helper.make_tensor_type_proto(code_of_dtype(one[0]), one[1]) if one else onnx.TypeProto() for one in key
            ]
            function = self.function or self.defining_function(types)
            self.bodies[key] = function and self.body_of(with_attributes(function, self.attribute_protos))
        return self.bodies[key]

    def body_of(self, function: onnx.FunctionProto) -> Body:
        opsets = self.opsets.within(function)
        return Body(list(function.input), list(function.output), [Node(one, opsets) for one in function.node], {})

    @functools.cached_property
    def evaluator(self) -> ReferenceEvaluator:
        """Its inputs go by their places, since one name may stand at two."""
        inputs = [name and f"x{place}" for place, name in enumerate(self.inputs)]
        outputs = [f"y{place}" for place in range(len(self.outputs))]
        proto = helper.make_node(self.proto.op_type, inputs, outputs, domain=self.domain)
        proto.attribute.extend(self.proto.attribute)
        ends = ([helper.make_empty_tensor_value_info(name) for name in names if name] for names in (inputs, outputs))
        try:
            return ReferenceEvaluator(
                helper.make_graph([proto], "", *ends), {self.domain: self.version}, new_ops=OWN_KERNELS
            )
        except NotImplementedError:
            raise self.unknown() from None

    def run_kernel(self, inputs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        """That of onnx.reference."""
        feeds = {f"x{place}": array for place, array in enumerate(inputs) if array is not None}
        try:
            with np.errstate(all="ignore"):
                return list(map(np.asarray, self.evaluator.run(None, feeds)))
        except (Failure, MemoryError):
            raise
        except Exception as error:  # noqa: BLE001
            raise self.refusal(inputs, error.__cause__ or error) from None

    def refusal(self, inputs: Sequence[Any], error: BaseException) -> ModelError:
        types = ", ".join(f"{one.dtype}{list(one.shape)}" for one in inputs if isinstance(one, np.ndarray))
        return ModelError(f"{self} cannot compute {self.op} of {types or 'nothing'}: {summary(error)}")

    @functools.cached_property
    def type_variables(self) -> tuple[list[str], list[str]]:
        """Of each input and of each output. The last that a schema names may repeat."""
        inputs, outputs = self.schema.inputs, self.schema.outputs
        return (
            [inputs[min(place, len(inputs) - 1)].type_str for place in range(len(self.inputs))],
            [outputs[min(place, len(outputs) - 1)].type_str for place in range(len(self.outputs))],
        )

    def evaluate(self, inputs: Sequence[np.ndarray | None], is_exact: bool) -> list[np.ndarray]:
        """It works in float64 and rounds once, since the kernels of onnx.reference are not written for accuracy."""
        of_inputs, of_outputs = self.type_variables
        dtypes = {variable: array.dtype for variable, array in zip(of_inputs, inputs) if array is not None}
        if is_exact or self.op in IN_OWN_DTYPE or not is_float(dtypes.get(of_outputs[0])):
            return self.run_kernel(inputs)
        wide = [
            array.astype(np.float64) if array is not None and variable == of_outputs[0] else array
            for variable, array in zip(of_inputs, inputs)
        ]
        # A float of no input's type is a statistic, which ONNX keeps in float32.
        with np.errstate(all="ignore"):
            return [
                result.astype(dtypes.get(variable, np.float32)) if is_float(result.dtype) else result
                for variable, result in zip(of_outputs, self.run_kernel(wide))
            ]


@functools.lru_cache(maxsize=1024)
def own_node(op: str, opset: int, inputs: tuple[bool, ...], attrs: tuple[tuple[str, Any], ...]) -> Node:
    """One with a single output. `inputs` says which are given."""
    names = ["x" if is_given else "" for is_given in inputs]
    return Node(helper.make_node(op, names, ["y"], op, **dict(attrs)), Opsets({"": opset}, {}))
