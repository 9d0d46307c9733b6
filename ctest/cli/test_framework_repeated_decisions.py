"""An open decision may go either way, but all the decisions on one quantity must agree."""

from functools import partial

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")

GENERATOR = torch.Generator().manual_seed(0)
TABLE = torch.rand(32, generator=GENERATOR) + 1
PLACES = torch.randint(3, 28, (8,), generator=GENERATOR) * 10.0
WEIGHTS = torch.randn(8, 32, generator=GENERATOR) * 10

# Each gives the lower and the upper index, and the share of the upper entry.
SPLITS = {
    "floor twice": lambda x, _: (x.floor().long(), x.floor().long() + 1, x - x.floor()),
    "computed twice": lambda x, again: (x.floor().long(), again.floor().long() + 1, again - again.floor()),
    "cast": lambda x, _: (x.long(), x.long() + 1, x - x.floor()),
    "frac": lambda x, _: (x.floor().long(), x.floor().long() + 1, x.frac()),
    "remainder": lambda x, _: (x.floor().long(), x.floor().long() + 1, x % 1),
    "fmod": lambda x, _: (x.floor().long(), x.floor().long() + 1, x.fmod(1.0)),
    "quotient": lambda x, _: ((x // 1).long(), (x // 1).long() + 1, x % 1),
    "stride of one": lambda x, _: ((x / 1).long(), (x * 1).long() + 1, x.frac()),
    "ceiling": lambda x, _: (x.floor().long(), x.ceil().long(), x - x.floor()),
}


def interpolated(table, places, split, scale=0.1):
    low, high, share = SPLITS[split](places * scale, places * scale)
    return table[low] * (1 - share) + table[high] * share


@pytest.mark.parametrize("split", SPLITS)
def test_the_neighbour_of_a_whole_coordinate_is_wrong(split):
    def reference(table, places):
        return interpolated(table, places, split)

    def with_neighbour(table, places, step):
        return torch.where(torch.arange(8) == 3, table[(places / 10).round().long() + step], reference(table, places))

    for nudge in -1e-7, 0, 1e-7:
        kernel = partial(interpolated, split=split, scale=0.1 * (1 + nudge))
        assert is_traced(passes(kernel, reference, (TABLE, PLACES)))
    for step in -1, 1:
        failure_of(lambda *args, step=step: with_neighbour(*args, step), reference, (TABLE, PLACES))


@pytest.mark.parametrize("has_later_codes", [False, True])
def test_rare_outcomes_elsewhere_do_not_stretch_an_index(has_later_codes):
    def with_codes(table, places, gain=1.0):
        y = interpolated(table, places, "floor twice")
        summed = (places * 0.1).ceil() @ WEIGHTS
        gains = torch.where(torch.arange(8) == 3, gain, 1.0)
        return torch.cat([y * gains, (summed + y @ WEIGHTS).round() if has_later_codes else summed])

    passes(lambda *args: with_codes(*args), lambda *args: with_codes(*args), (TABLE, PLACES))
    for gain in 0.97, 1.03:
        failure_of(lambda *args, gain=gain: with_codes(*args, gain), lambda *args: with_codes(*args), (TABLE, PLACES))


# Each gives two masks, of which just one holds.
MASKS = {
    "opposite": lambda x, y: (x > y, x <= y),
    "swapped": lambda x, y: (x > y, y >= x),
    "equal or not": lambda x, y: (x == y, x != y),
    "three ways": lambda x, y: (x < y, (x == y) | (x > y)),
}


@pytest.mark.parametrize("masks", MASKS)
def test_comparisons_of_one_pair_agree(masks):
    def pieces(places, limits, scale=0.1):
        first, second = MASKS[masks](places * scale, limits)
        return first * places + second * limits

    def with_entry(places, limits, share):
        return torch.where(torch.arange(8) == 3, share * (places + limits), pieces(places, limits))

    inputs = PLACES, PLACES / 10
    for nudge in -1e-7, 0, 1e-7:
        passes(lambda *args, nudge=nudge: pieces(*args, 0.1 * (1 + nudge)), lambda *args: pieces(*args), inputs)
    for share in 0, 1:
        failure_of(lambda *args, share=share: with_entry(*args, share), lambda *args: pieces(*args), inputs)
