"""Runs a graph with gradient or tangent steps on a framework's own tensors, so that its own autograd answers them."""

from typing import Any

from .calls import Caller
from .failure import Failure, Fault
from .frameworks.base import Autograd
from .graph import ABSENT, Graph, Node, NodeKind
from .guards import GuardedBuffer, guarded
from .tensors import DTYPES, Shape, Tensor, numpy_dtype, same_shape


def constant_of(graph: Graph, node: Node) -> Tensor:
    kind = graph.types[node.outputs[0]]
    assert kind and node.constant
    return Tensor(node.constant.array.astype(numpy_dtype(kind.dtype)).reshape(kind.shape))


def mismatched_cotangent(op: str, name: str, shape: Shape, expected: Shape) -> Failure:
    return Failure(Fault.MALFORMED, f"{op} returned {name} in shape {list(shape)}, not {list(expected)}")


class AutogradRun:
    def __init__(self, caller: Caller, graph: Graph) -> None:
        assert isinstance(caller.framework, Autograd)
        self.caller = caller
        self.framework = caller.framework
        self.graph = graph
        self.tracked = {value for step in graph.gradient_steps for value in step.gradient_parts()[2]}
        self.buffers: dict[int, GuardedBuffer] = {}
        ops = [node for node in graph.nodes if node.kind == NodeKind.OP]
        self.subject = ops[0].op if len(ops) == 1 else "the graph"
        # MUTATES speaks of the backward that autograd calls as OP_grad too.
        self.mutates_cotangents = any(
            set(caller.file.mutates.get(f"{node.op}_grad", ())) - {*node.input_names, *node.output_names}
            for node in ops
        )

    def run(self, inputs: list[Tensor], is_last: bool = False) -> list[Tensor | None]:
        graph = self.graph
        self.buffers = dict(zip(graph.inputs, guarded(inputs)))
        tensors = [self.framework.wrap(buffer) for buffer in self.buffers.values()]
        if self.caller.file.is_adapter and len(graph.gradient_steps) > 1:  # a user's kernels may not compile
            results = self.caller.attempt(self.subject, self.framework.compiled(graph, self.compute), tensors)
        else:
            with self.caller.memory_cap:
                results = self.compute(tensors)
        return [
            self.caller.to_host(self.subject, graph.names[value], result, graph.types[value], is_last)
            for value, result in zip(graph.results, results)
        ]

    def compute(self, tensors: list[Any]) -> list[Any]:
        values: dict[int, Any] = {}
        for value, tensor in zip(self.graph.inputs, tensors):
            self.store(values, value, tensor)
        if self.graph.has_tangent_step:
            return self.differentiate_forward(self.graph.nodes[-1], values)
        self.evaluate(self.graph.nodes, values)
        return [values[result] for result in self.graph.results]

    def store(self, values: dict[int, Any], value: int, tensor: Any) -> None:
        values[value] = self.framework.track(tensor) if value in self.tracked else tensor

    def evaluate(self, nodes: list[Node], values: dict[int, Any], kept: tuple[int, ...] = ()) -> None:
        for node in nodes:
            if node.kind == NodeKind.OP:
                results = self.apply(node, values)
            elif node.kind == NodeKind.GRADIENT:
                results = self.differentiate(node, values)
            else:
                results = [self.framework.wrap(GuardedBuffer(constant_of(self.graph, node)))]
            for value, result in zip(node.outputs, results):
                if value not in kept:
                    self.store(values, value, result)

    def apply(self, node: Node, values: dict[int, Any]) -> list[Any]:
        framework, file = self.framework, self.caller.file
        arguments = [None if value == ABSENT else values[value] for value in node.inputs]
        for place in node.without_gradient:
            if arguments[place] is not None:
                arguments[place] = framework.detach(arguments[place])
        originals = {}
        for kernel in (node.kernel, f"{node.kernel}_grad"):
            for place in file.mutated_inputs(kernel, node.input_names):
                if place < len(arguments) and arguments[place] is not None:
                    originals[place] = arguments[place]
                    arguments[place] = framework.copy(arguments[place])
        histories = {place: framework.history_of(arguments[place]) for place in originals}

        results = self.caller.call(self.graph, node, arguments)
        for value, name in zip(node.inputs, node.input_names):
            if value in self.buffers:
                self.buffers[value].check(node.kernel, name)
        present = [argument for argument in arguments if argument is not None]
        # A gradient that the kernel owes counts as zeros where it is lost, and is judged.
        may_skip = not self.caller.owes_gradient
        if not all(map(framework.owns, results)) or (may_skip and framework.loses_track(present, results)):
            raise Failure(
                Fault.UNSUPPORTED,
                f"{node.kernel} has no gradient: its result is not connected to autograd, and there is no {node.op}_grad",
            )
        for place, history in histories.items():
            if framework.misses_write(originals[place], arguments[place], history, results):
                raise Failure(
                    Fault.UNSUPPORTED if may_skip else Fault.MALFORMED,
                    f"{node.kernel} has no gradient: it writes {node.input_names[place]} where autograd does not see it, "
                    f"and there is no {node.op}_grad",
                )
        return [self.in_declared_shape(value, result) for value, result in zip(node.outputs, results)]

    def in_declared_shape(self, value: int, tensor: Any) -> Any:
        declared, actual = self.graph.types[value], self.framework.type_of(tensor)
        if declared and actual.shape != declared.shape and same_shape(actual.shape, declared.shape):
            return self.framework.convert(tensor, actual._replace(shape=declared.shape))
        return tensor

    def differentiate(self, step: Node, values: dict[int, Any]) -> list[Any]:
        graph = self.graph
        of, cotangents, wrt = step.gradient_parts()
        pairs = [pair for pair in zip(of, cotangents) if DTYPES[self.framework.type_of(values[pair[0]]).dtype].is_float]
        of = tuple(value for value, _ in pairs)

        def replay(*by: Any) -> list[Any]:
            inner = {**values, **dict(zip(wrt, by))}
            self.evaluate(graph.between(wrt, of), inner, kept=wrt)
            self.caller.note_running(subject)
            return [inner[value] for value in of]

        subject = f"the autograd of {self.subject}"
        # Results of the forward, where they are asked for too. The backward may reuse their memory.
        shown = {value: self.framework.copy(values[value]) for value in graph.results if value in values}
        if shown:
            primals = self.caller.attempt(subject, self.framework.primals, [values[value] for value in wrt], replay)
            shown.update(zip(of, primals))
        gradients = self.caller.attempt(
            subject,
            self.framework.gradients,
            [values[value] for value in of],
            [self.cotangent_for(value, values[value], values[cotangent]) for value, cotangent in pairs],
            [values[value] for value in wrt],
            replay,
            step is not graph.gradient_steps[-1],
        )
        # A cotangent has the name of its result in the graph, and another in MUTATES.
        names = {cotangent: f"d_{graph.names[value]}" for value, cotangent in pairs}
        for value, buffer in self.buffers.items():
            buffer.may_change |= graph.may_overwrite_in_backward
            buffer.check(subject, names.get(value, graph.names[value]))
        if step is graph.gradient_steps[-1]:
            values.update(shown)
        return [self.checked_gradient(subject, value, gradient) for value, gradient in zip(step.outputs, gradients)]

    def differentiate_forward(self, step: Node, values: dict[int, Any]) -> list[Any]:
        *of, moved, tangent = step.inputs

        def replay(by: Any) -> list[Any]:
            inner = {**values, moved: by}
            self.evaluate(self.graph.nodes[:-1], inner)
            self.caller.note_running(subject)
            return [inner[value] for value in of]

        subject = f"the forward mode of {self.subject}"
        needs_own_rule = step.attrs["only_written_rules"] and not self.caller.file.is_adapter
        tangents = self.caller.attempt(
            subject, self.framework.tangents, values[moved], values[tangent], replay, needs_own_rule
        )
        return [self.checked_gradient(subject, value, one) for value, one in zip(step.outputs, tangents)]

    def cotangent_for(self, value: int, output: Any, cotangent: Any) -> Any:
        """A user's own op may have returned another type than the one that its cotangent was made for."""
        actual, expected = self.framework.type_of(output), self.framework.type_of(cotangent)
        if not same_shape(actual.shape, expected.shape):
            raise mismatched_cotangent(self.subject, self.graph.names[value], actual.shape, expected.shape)
        if actual != expected:
            cotangent = self.framework.convert(cotangent, actual)
        cotangent = self.framework.beside(cotangent, output)
        return self.framework.copy(cotangent) if self.mutates_cotangents else cotangent

    def checked_gradient(self, subject: str, value: int, gradient: Any) -> Any:
        gradient = self.in_declared_shape(value, gradient)
        declared, actual = self.graph.types[value], self.framework.type_of(gradient)
        if declared and actual != declared:
            raise Failure(
                Fault.MALFORMED,
                f"{subject} returned {self.graph.names[value]} as {actual.dtype} {list(actual.shape)}, "
                f"not {declared.dtype} {list(declared.shape)}",
            )
        return gradient
