"""The stretches whose small entries a runtime may get wrong, as a limit of its methods."""

from dataclasses import replace

import numpy as np
from opvet_bridge.graph import Graph, Node, NodeKind
from opvet_bridge.onnx_graph.nodes import Body
from opvet_bridge.tensors import Tensor, TensorType

# An FFT and Winograd's method spread the errors of large entries over all.
TRANSFORMS = {"Conv", "ConvTranspose", "DFT", "STFT"}
# The quick forms of these err by roundings of 1, however small their value is.
FUNCTIONS_WITH_TAILS = {
    *("sigmoid", "tanh", "softplus", "log", "log_softmax"),
    *(f"prim.{name}" for name in ("erf", "expm1", "log1p", "sin", "cos")),
}


def has_transform(stretch: Body) -> bool:
    return any(node.op in TRANSFORMS for node in stretch.nodes)


def lose_tails(graph: Graph) -> None:
    """Each such function f of a trace becomes (f + 1) − 1."""
    nodes = []
    for node in graph.nodes:
        if node.op not in FUNCTIONS_WITH_TAILS:
            nodes.append(node)
            continue
        own = graph.types[node.outputs[0]]
        assert own is not None
        value, one, raised = range(len(graph.types), len(graph.types) + 3)
        graph.types += [own, TensorType(own.dtype, ()), own]
        nodes += [
            replace(node, outputs=(value,)),
            Node(NodeKind.CONSTANT, "", (), (one,), constant=Tensor(np.array(1.0))),
            Node(NodeKind.OP, "add", (value, one), (raised,)),
            Node(NodeKind.OP, "sub", (raised, one), node.outputs),
        ]
    graph.nodes = nodes
