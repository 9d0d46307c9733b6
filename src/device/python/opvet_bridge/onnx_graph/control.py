"""Expansions of the ops with subgraphs, and of sequences and optionals, which only pass tensors on."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ..failure import Failure, Fault
from .items import Item, joined, stacked
from .nodes import Body, Node, dtype_of_code
from .rules import expansion

if TYPE_CHECKING:
    from .interpreter import Held, Interpreter

# A variant may give a loop any count, or a condition that never ends it.
MOST_ROUNDS = 100_000


@expansion("If")
def branch(interpreter: Interpreter, node: Node, condition: Item) -> list[Held]:
    return interpreter.run_graph(node.attrs["then_branch" if condition.assumed().item() else "else_branch"], [])


def collected(interpreter: Interpreter, body: Body, place: int, rounds: list[Item], axis: int) -> Item:
    """What the body has given in all rounds, at this place among its outputs."""
    if rounds:
        return stacked(rounds, axis)
    kind = body.output_types[place].tensor_type
    shape = [0, *(length.dim_value for length in kind.shape.dim)]
    return interpreter.known(np.moveaxis(np.zeros(shape, dtype_of_code(kind.elem_type)), 0, axis))


@expansion("Loop")
def loop(interpreter: Interpreter, node: Node, count: Item | None, condition: Item | None, *start: Held) -> list[Held]:
    """Without a condition among its inputs, that of the body is ignored."""
    body, carried = node.attrs["body"], list(start)
    goes_on = condition or interpreter.known(np.array(True))
    scanned: dict[int, list[Item]] = {place: [] for place in range(1 + len(start), len(body.outputs))}
    for number in range(count.assumed().item()) if count else itertools.count():
        if condition and not goes_on.assumed().item():
            break
        if number == MOST_ROUNDS:
            raise Failure(Fault.BEYOND_OPVET, f"{node} loops for over {MOST_ROUNDS:,} rounds")
        results = interpreter.run_graph(body, [interpreter.known(np.array(number)), goes_on, *carried])
        goes_on, carried = results[0], results[1 : 1 + len(start)]
        for place, rounds in scanned.items():
            rounds.append(results[place])
    return carried + [collected(interpreter, body, place, rounds, 0) for place, rounds in scanned.items()]


def scan_of(interpreter: Interpreter, attrs: dict[str, Any], inputs: list[Item]) -> list[Item]:
    body, states = attrs["body"], len(inputs) - attrs["num_scan_inputs"]
    carried, sources = inputs[:states], inputs[states:]
    axes = attrs.get("scan_input_axes", [0] * len(sources))
    are_reversed = attrs.get("scan_input_directions") or attrs.get("directions") or [0] * len(sources)
    (length,) = {source.shape[axis] for source, axis in zip(sources, axes)}
    rounds = []
    for place in range(length):
        slices = [
            source.take(length - 1 - place if is_reversed else place, axis)
            for source, axis, is_reversed in zip(sources, axes, are_reversed)
        ]
        rounds.append(interpreter.run_graph(body, carried + slices))
        carried = rounds[-1][:states]
    places = range(states, len(body.outputs))
    output_axes, directions = (attrs.get(f"scan_output_{name}", [0] * len(places)) for name in ("axes", "directions"))
    return carried + [
        collected(interpreter, body, place, [results[place] for results in rounds[:: -1 if is_reversed else 1]], axis)
        for place, axis, is_reversed in zip(places, output_axes, directions)
    ]


@expansion("Scan")
def scan(interpreter: Interpreter, node: Node, *inputs: Item) -> list[Item]:
    if node.version > 8:
        return scan_of(interpreter, node.attrs, list(inputs))
    # In opset 8 the lengths come first, and each tensor has a batch axis.
    lengths, *batched = inputs
    if lengths and (lengths.assumed() != batched[-1].shape[1]).any():
        raise Failure(Fault.UNSUPPORTED, f"{node} scans sequences of several lengths")
    rows = [
        scan_of(interpreter, node.attrs, [item.take(row, 0) for item in batched]) for row in range(batched[0].shape[0])
    ]
    return [stacked(parts, 0) for parts in zip(*rows)]


@expansion("Identity", "Optional", "OptionalGetElement")
def same(_interpreter: Interpreter, _node: Node, held: Held = None) -> list[Held]:
    return [held]


@expansion("OptionalHasElement")
def is_present(interpreter: Interpreter, _node: Node, held: Held = None) -> Item:
    return interpreter.known(np.array(held is not None))


@expansion("SequenceEmpty", "SequenceConstruct")
def sequence_of(_interpreter: Interpreter, _node: Node, *items: Item) -> list[Held]:
    return [list(items)]


@expansion("SequenceLength")
def sequence_length(interpreter: Interpreter, _node: Node, items: list[Item]) -> Item:
    return interpreter.known(np.array(len(items)))


@expansion("SequenceAt")
def sequence_at(_interpreter: Interpreter, _node: Node, items: list[Item], place: Item) -> Item:
    return items[place.assumed().item()]


@expansion("SequenceInsert")
def inserted(
    _interpreter: Interpreter, _node: Node, items: list[Item], new: Item, at: Item | None = None
) -> list[Held]:
    place = at.assumed().item() if at else len(items)
    return [[*items[:place], new, *items[place:]]]


@expansion("SequenceErase")
def erased(_interpreter: Interpreter, _node: Node, items: list[Item], place: Item | None = None) -> list[Held]:
    rest = list(items)
    del rest[place.assumed().item() if place else -1]
    return [rest]


@expansion("ConcatFromSequence")
def sequence_joined(_interpreter: Interpreter, node: Node, items: list[Item]) -> Item:
    return (stacked if node.attrs["new_axis"] else joined)(items, node.attrs["axis"])


@expansion("SplitToSequence")
def split_to_sequence(_interpreter: Interpreter, node: Node, x: Item, split: Item | None = None) -> list[Held]:
    axis, length = node.attrs["axis"], x.shape[node.attrs["axis"]]
    if not split and not node.attrs["keepdims"]:
        return [[x.take(place, axis) for place in range(length)]]
    sizes = split.assumed().tolist() if split else 1
    sizes = sizes if isinstance(sizes, list) else [sizes] * -(-length // sizes)
    return [[x.narrow(axis, start, size) for start, size in zip(itertools.accumulate([0, *sizes]), sizes)]]
