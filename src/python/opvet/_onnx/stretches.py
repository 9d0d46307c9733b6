"""Cuts a model at the tensors that a runtime has shown."""

from collections.abc import Collection

import onnx
from opvet_bridge.onnx_graph.nodes import Body, Node, names_read_by


def without_outputs(node: Node, names: Collection[str]) -> Node:
    """It gives those under other names, so that later nodes read the runtime's values."""
    if not any(name in names for name in node.outputs):
        return node
    proto = onnx.NodeProto()
    proto.CopyFrom(node.proto)
    proto.output[:] = [f"{name} #again" if name in names else name for name in node.outputs]
    return Node(proto, node.opsets)


class Stretches:
    def __init__(self, whole: Body, shown: Collection[str]) -> None:
        self.whole, self.shown = whole, set(shown)
        self.makers = {name: place for place, node in enumerate(whole.nodes) for name in node.outputs if name}
        self.reads = [names_read_by(node.proto) for node in whole.nodes]
        self.ends = sorted({self.makers[name] for name in self.shown if name in self.makers})

    def places_before(self, end: int) -> list[int]:
        """Of the nodes between the shown tensors and this one, which comes last."""
        places, pending = {end}, [end]
        while pending:
            hidden = self.reads[pending.pop()] - self.shown
            earlier = {self.makers[name] for name in hidden if name in self.makers} - places
            places |= earlier
            pending += earlier
        return sorted(places)

    def ending_at(self, end: int) -> Body:
        """Among its inputs are those of the model that it needs, even if they were not shown."""
        places, nodes = self.places_before(end), self.whole.nodes
        read = set[str]().union(*(self.reads[place] for place in places))
        constants = {name: self.whole.constants[name] for name in read - self.shown if name in self.whole.constants}
        return Body(
            inputs=sorted(name for name in read - constants.keys() if name in self.shown or name not in self.makers),
            outputs=[name for name in nodes[end].outputs if name in self.shown],
            nodes=[*(without_outputs(nodes[place], self.shown) for place in places[:-1]), nodes[end]],
            constants=constants,
        )
