"""What a runtime has made of the nodes of a stretch."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from onnx import helper
from opvet_bridge.onnx_graph.nodes import Body, Node
from opvet_bridge.onnx_graph.quantised import AT_ACCURACY_LEVEL, HALF_OF_LEVEL, LEVEL_OF_INT8, OWN_DOMAIN, RUNTIME

from .stretches import Stretches

PACKED_PRODUCT = RUNTIME + "MatMulNBits"
# Those that MatMulNBits takes. A runtime picks one for weights that are not quantised in blocks.
BLOCK_SIZES = (16, 32, 64, 128, 256)

Accuracy = dict[str, Any]  # the attributes of AT_ACCURACY_LEVEL


class Fusions:
    def __init__(self, optimised: Body | None, shown: Collection[str]) -> None:
        """A dump has no optimised model."""
        self.cuts = Stretches(optimised or Body([], [], [], {}), shown)

    def nodes_for(self, stretch: Body) -> list[Node]:
        ends = [self.cuts.makers[name] for name in stretch.outputs if name in self.cuts.makers]
        places = {place for end in ends for place in self.cuts.places_before(end)}
        return [self.cuts.whole.nodes[place] for place in sorted(places)]


def description_of(stretch: Body, fused: Sequence[Node]) -> str:
    """For a failure. It is empty for a lone node that the runtime runs as it is."""
    own = dict.fromkeys(node.proto.op_type for node in stretch.nodes if node.op != "Constant")
    run = dict.fromkeys(node.proto.op_type for node in fused)
    lines = [f"its {len(stretch.nodes)} nodes have {', '.join(own)}"] if len(stretch.nodes) > 1 else []
    if run.keys() - own.keys():
        lines.append(f"the runtime runs them as {', '.join(run)}")
    return "\n".join(lines)


def lowered_accuracy(stretch: Body, fused: Sequence[Node]) -> Accuracy | None:
    """That of a MatMulNBits which the runtime has made of a plain product, if it narrows the activations."""
    if any(node.op == PACKED_PRODUCT for node in stretch.nodes):
        return None
    for node in fused:
        if node.op == PACKED_PRODUCT and node.attrs.get("accuracy_level") in (*HALF_OF_LEVEL, LEVEL_OF_INT8):
            return {name: node.attrs[name] for name in ("accuracy_level", "block_size")}
    return None


def weights_of_products(stretch: Body) -> dict[Node, Node]:
    """The DequantizeLinear of each product that a runtime may make a MatMulNBits of."""
    weights = {node.outputs[0]: node for node in stretch.nodes if node.proto.op_type == "DequantizeLinear"}
    products = [node for node in stretch.nodes if node.op in ("MatMul", "Gemm") and node.inputs[1] in weights]
    return {node: weights[node.inputs[1]] for node in products}


def possible_narrowings(stretch: Body) -> list[Accuracy]:
    """For a dump, which does not tell. Each surely rounds, so that no other error of that size passes for it."""
    sizes = {node.attrs.get("block_size", 0) for node in weights_of_products(stretch).values()}
    return [
        {"accuracy_level": LEVEL_OF_INT8, "block_size": size, "surely": 1}
        for size in BLOCK_SIZES
        if size in sizes or 0 in sizes
    ]


def at_accuracy(stretch: Body, accuracy: Accuracy) -> Body:
    """Its products with quantised weights get what MatMulNBits gets with these attributes."""
    products, nodes = weights_of_products(stretch), []
    for node in stretch.nodes:
        if node not in products:
            nodes.append(node)
            continue
        narrowed = f"{node.outputs[0]} #activations"
        narrowing = helper.make_node(AT_ACCURACY_LEVEL, node.inputs[:1], [narrowed], domain=OWN_DOMAIN, **accuracy)
        product = helper.make_node(node.op, [narrowed, *node.inputs[1:]], node.outputs, node.proto.name, **node.attrs)
        nodes += [Node(narrowing, node.opsets), Node(product, node.opsets)]
    return replace(stretch, nodes=nodes)
