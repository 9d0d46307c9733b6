"""Expansions of RNN, GRU and LSTM, step by step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .items import Item, stacked, with_absent
from .nodes import Node
from .rules import expansion

if TYPE_CHECKING:
    from .interpreter import Interpreter

Activation = Callable[[Item], Item]

DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Each takes the next of `activation_alpha`, or that and the next of `activation_beta`.
WITH_ALPHA = ("LeakyRelu", "ThresholdedRelu", "Elu")
WITH_ALPHA_AND_BETA = ("Affine", "ScaledTanh", "HardSigmoid")


def activation(name: str, attrs: dict[str, float]) -> Activation:
    if name == "Affine":
        return lambda x: x * attrs.get("alpha", 1) + attrs.get("beta", 0)
    if name == "ScaledTanh":
        return lambda x: (x * attrs.get("beta", 1)).apply("Tanh") * attrs.get("alpha", 1)
    return lambda x: x.apply(name, **attrs)


def activations_of(node: Node, directions: int) -> list[Activation]:
    numbers = {key: list(node.attrs.get(f"activation_{key}", [])) for key in ("alpha", "beta")}
    activations = []
    for name in node.attrs.get("activations") or DEFAULT_ACTIVATIONS[node.op] * directions:
        keys = ["alpha", "beta"] if name in WITH_ALPHA_AND_BETA else ["alpha"] * (name in WITH_ALPHA)
        activations.append(activation(name, {key: numbers[key].pop(0) for key in keys if numbers[key]}))
    return activations


def parts_of(x: Item, count: int) -> list[Item]:
    width = x.shape[-1] // count
    return [x.narrow(-1, place * width, width) for place in range(count)]


@dataclass
class Cell:
    """Of one direction. A step gets the product of its input with the weights, plus their bias, and the states."""

    attrs: dict[str, Any]
    weights: Item  # for the hidden state, transposed
    bias: Item
    peepholes: Item | None
    activations: list[Activation]

    def activated(self, number: int, x: Item) -> Item:
        clip = self.attrs.get("clip")
        return self.activations[number](x if clip is None else x.apply("Clip", -clip, clip))

    def rnn(self, sums: Item, hidden: Item) -> list[Item]:
        return [self.activated(0, sums + (hidden @ self.weights + self.bias))]

    def gru(self, sums: Item, hidden: Item) -> list[Item]:
        given, own = parts_of(sums, 3), parts_of(hidden @ self.weights + self.bias, 3)
        update, reset = (self.activated(0, given[gate] + own[gate]) for gate in (0, 1))
        if self.attrs.get("linear_before_reset"):
            past = reset * own[2]
        else:
            past = (reset * hidden) @ parts_of(self.weights, 3)[2] + parts_of(self.bias, 3)[2]
        return [(1 - update) * self.activated(1, given[2] + past) + update * hidden]

    def lstm(self, sums: Item, hidden: Item, cell: Item) -> list[Item]:
        gates = parts_of(sums + (hidden @ self.weights + self.bias), 4)

        def gate(place: int, seen: Item) -> Item:
            peeped = gates[place] + parts_of(self.peepholes, 3)[place] * seen if self.peepholes else gates[place]
            return self.activated(0, peeped)

        entering = gate(0, cell)
        kept = 1 - entering if self.attrs["input_forget"] else gate(2, cell)
        cell = kept * cell + entering * self.activated(1, gates[3])
        return [gate(1, cell) * self.activations[2](cell), cell]


def run_direction(
    step: Callable[..., list[Item]], sums: Item, states: list[Item], lengths: np.ndarray, is_reversed: bool
) -> list[Item]:
    """The outputs of all steps, and then the last states. Past its length, a row keeps its states and gives zeros."""
    outputs = {}
    for time in range(sums.shape[0])[:: -1 if is_reversed else 1]:
        new = step(sums.take(time, 0), *states)
        outputs[time] = new[0]
        if (lengths <= time).any():
            is_running = sums.interpreter.known((time < lengths)[:, None])
            outputs[time], new = is_running.where(new[0], 0), list(map(is_running.where, new, states))
        states = new
    return [stacked([outputs[time] for time in sorted(outputs)], 0), *states]


@expansion(*DEFAULT_ACTIVATIONS)
def recurrence(_interpreter: Interpreter, node: Node, x: Item, weights: Item, own: Item, *optional: Any) -> list[Item]:
    biases, lengths, hidden, cell, peepholes = with_absent(optional, 5)
    directions, has_batch_first = weights.shape[0], bool(node.attrs.get("layout"))
    x = x.permute([1, 0, 2]) if has_batch_first else x
    steps = lengths.assumed() if lengths else np.full(x.shape[1], x.shape[0])
    if ((steps < 0) | (steps > x.shape[0])).any():
        raise ValueError(f"a sequence's length lies outside 0 to {x.shape[0]}")
    activations, count = activations_of(node, directions), len(DEFAULT_ACTIVATIONS[node.op])
    zeros = x.like(np.zeros((x.shape[1], own.shape[2])))
    results = []
    for place in range(directions):
        bias, own_bias = parts_of(biases.take(place, 0) if biases else x.like(np.zeros(2 * own.shape[1])), 2)
        unit = Cell(
            node.attrs,
            own.take(place, 0).permute([1, 0]),
            own_bias,
            peepholes and peepholes.take(place, 0),
            activations[place * count :],
        )
        given = [hidden, cell] if node.op == "LSTM" else [hidden]
        states = [state.take(place, int(has_batch_first)) if state else zeros for state in given]
        sums = x @ weights.take(place, 0).permute([1, 0]) + bias
        is_reversed = place == 1 or node.attrs["direction"] == "reverse"
        results.append(run_direction(getattr(unit, node.op.lower()), sums, states, steps, is_reversed))
    outputs, *last = zip(*results)
    whole = stacked(outputs, 1)
    return [
        whole.permute([2, 0, 1, 3]) if has_batch_first else whole,
        *(stacked(one, int(has_batch_first)) for one in last),
    ]
