"""A remainder agrees with its quotient, also where a rounding may tip that."""

from functools import partial

import numpy as np
import pytest
from checking import failure_of, is_traced, passes

jax = pytest.importorskip("jax")
jnp = jax.numpy

RNG = np.random.default_rng(0)
TABLE = RNG.random(32, np.float32) + 1
WHOLE = np.array([3, 9, 0, 12, -7, 6, -13, 1])
MIDDLE = 16  # the index of the coordinate 0

# Each gives the whole periods in a coordinate, and what is left of it.
SPLITS = {
    "floor": lambda x, period: (jnp.floor(x / period), x % period),
    "quotient": lambda x, period: (x // period, x % period),
    "divmod": divmod,
    "fmod": lambda x, period: (jnp.trunc(x / period), jnp.fmod(x, period)),
    "difference": lambda x, period: (x // period, x - period * jnp.floor(x / period)),
}


def interpolated(table, places, split, period, scale=0.1):
    whole, rest = SPLITS[split](places * scale, period)
    low, share = whole.astype(int) + MIDDLE, rest / period
    high = low + (jnp.where(places * period < 0, -1, 1) if split == "fmod" else 1)
    return table[low] * (1 - abs(share)) + table[high] * abs(share)


@pytest.mark.parametrize("period", [1, 2.5, -3])
@pytest.mark.parametrize("split", SPLITS)
def test_the_neighbour_of_a_whole_coordinate_is_wrong(split, period):
    reference = partial(interpolated, split=split, period=period)
    inputs = jnp.asarray(TABLE), jnp.asarray(WHOLE * period * 10, jnp.float32)

    def with_neighbour(table, places, entry, step):
        return reference(table, places).at[entry].set(table[WHOLE[entry] + MIDDLE + step])

    for nudge in -1e-7, 0, 1e-7:
        assert is_traced(passes(partial(reference, scale=0.1 * (1 + nudge)), reference, inputs, checks=["output"]))
    for entry in 3, 4:
        for step in -1, 1:
            failure_of(partial(with_neighbour, entry=entry, step=step), reference, inputs, checks=["output"])


SPECIAL = np.array([-np.inf, -7.25, -3, -0.0, 0, 0.5, 6, np.inf, np.nan], np.float32)
PAIRS = [one.flatten() for one in np.meshgrid(SPECIAL, SPECIAL)]


@pytest.mark.parametrize("name", ["remainder", "fmod"])
@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
def test_any_pair_has_its_remainder(library, name):
    module = pytest.importorskip(library)
    function, inputs = getattr(module, name), tuple(map(module.asarray, PAIRS))

    def reference(x, y):
        return function(x, y)

    def dropping(x, y):
        return module.where(module.isinf(y) & (x == 0.5), 0, function(x, y))

    assert is_traced(passes(lambda x, y: function(x, y), reference, inputs, checks=["output"]))
    failure_of(dropping, reference, inputs, checks=["output"])


@pytest.mark.parametrize("fmod", [0, 1])
@pytest.mark.parametrize("period", [1, 2.5])
def test_the_remainder_of_a_model_agrees_with_its_floor(period, fmod):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]> model (float[8] places) => (float[8] y)
        <float scale = {{0.1}}, float period = {{{period}}}> {{
            x = Mul(places, scale) periods = Div(x, period) whole = Floor(periods)
            rest = Mod<fmod = {fmod}>(x, period) start = Mul(whole, period) y = Add(start, rest) }}""")
    inputs = (np.arange(1, 9, dtype=np.float32) * np.float32(period * 10),)
    passes(lambda places: places / 10, model, inputs)
    for step in -period, period:
        failure_of(lambda places, step=step: places / 10 + np.float32(step) * (places == places[2]), model, inputs)
