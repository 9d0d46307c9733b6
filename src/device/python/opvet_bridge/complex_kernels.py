"""The functions of a kernel file take and give complex arrays, where opvet has pairs of reals."""

from collections.abc import Sequence
from typing import Any

from .arrays import as_complex, as_pairs, is_complex
from .graph import Node, NodeKind


class ComplexArrays:
    def __init__(self) -> None:
        self.of_results: dict[str, list[bool]] = {}  # by op; its call comes before that of its derivative

    def arguments_for(self, node: Node, held: Sequence[Any]) -> list[Any]:
        results = self.of_results.get(node.op, []) if node.kind != NodeKind.OP else []
        if not node.complex_inputs and not any(results):
            return list(held)
        if node.kind == NodeKind.OP_JVP:
            inputs = [place in node.complex_inputs for place in range((len(held) - len(results)) // 2)]
            flags = inputs + results + inputs
        else:
            flags = [place in node.complex_inputs for place in range(len(held) - 2 * len(results))] + 2 * results
        return [as_complex(one) if flag and one is not None else one for one, flag in zip(held, flags)]

    def results_of(self, node: Node, returned: Sequence[Any]) -> list[Any]:
        if node.kind == NodeKind.OP:
            self.of_results[node.op] = list(map(is_complex, returned))
        return [as_pairs(result) if is_complex(result) else result for result in returned]
