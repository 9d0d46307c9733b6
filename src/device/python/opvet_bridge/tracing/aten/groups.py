"""Rules of the ops that reduce groups of entries, which an index or a list of lengths picks."""

import math
from typing import Any

import torch

from ...building import formulas
from ...building.formulas import last_of_scan, put, take, with_an_axis
from ...building.values import Value, concatenate
from ..rules import KNOWN, Call, axis_of, named, rule
from .indexing import counting, index_select, offsets_along, offsets_on_axis, scattered_part, with_scaled_gradient

BAG_MODES = ("sum", "mean", "amax")


def neutral_of(how: str, dtype: torch.dtype) -> float:
    if how not in ("amax", "amin"):
        return int(how == "prod")
    if dtype.is_floating_point:
        return -math.inf if how == "amax" else math.inf
    if dtype == torch.bool:
        return how == "amin"
    return torch.iinfo(dtype).min if how == "amax" else torch.iinfo(dtype).max


def members_of_groups(targets: torch.Tensor, groups: int) -> torch.Tensor:
    """A row for each group, with the places in `targets` that name it. Their count fills it up."""
    ordered, places = targets.flatten().sort(stable=True)
    columns = counting(len(ordered)) - torch.searchsorted(ordered, ordered)
    table = torch.full((groups, int(columns.max()) + 1 if len(columns) else 1), len(ordered), device="cpu")
    table[ordered, columns] = places
    return table


def rows_of_groups(values: Value, members: torch.Tensor, how: str) -> Value:
    filler = values.graph.as_value(neutral_of(how, values.dtype), values.dtype).reshape([1])
    return take(concatenate([values.reshape([values.count]), filler], 0), values.graph.constant(members))


def combined(start: Value, targets: torch.Tensor, values: Value, how: str) -> Value:
    """The product or the extreme of each entry of `start` and the values whose target is its offset."""
    rows = rows_of_groups(values, members_of_groups(targets, start.count), how)
    rows = concatenate([start.reshape([start.count, 1]), rows], 1)
    if how == "prod":
        return last_of_scan(rows, [1], "prim.cumprod", 1)
    return formulas.extreme(rows, [1], largest=how == "amax")


def mean_of(sums: Value, counts: Value) -> Value:
    counts = counts.compare("greater", 0).where(counts, 1)
    return sums / counts if sums.is_float else sums.to(torch.int64).apply("prim.floor_divide", counts)


@rule("scatter_reduce", "index_reduce")
def reduce_at_index(
    call: Call, x: Value, dim: int, index: Value, source: Value, how: str, include_self: bool = True
) -> Any:
    x, real_index = with_an_axis(x), call.real_arguments[2]
    is_scatter = call.name == "scatter_reduce"
    offsets = offsets_along(x, dim, index) if is_scatter else offsets_on_axis(x, dim, with_an_axis(index))
    values = scattered_part(source, index) if is_scatter else source
    start = x if include_self else put(x, offsets, neutral_of(how, x.dtype))
    if how in ("sum", "mean"):
        sums = put(start, offsets, values, accumulate=True)
        counts = call.graph.as_value(int(include_self), torch.int64).expand(x.shape)
        return sums if how == "sum" else mean_of(sums, put(counts, offsets, 1, accumulate=True))
    if how == "prod" and not x.is_float:
        return NotImplemented
    call.assume(real_index)
    pick = torch.gather if is_scatter else torch.index_select
    return combined(start, pick(counting(x.count).reshape(x.shape), dim, real_index.cpu().long()), values, how)


@rule("segment_reduce")
def segment_reduce(call: Call, x: Value, how: str, axis: int = 0, initial: float | None = None, **_: Any) -> Any:
    given = named(call.op, call.real_arguments, call.real_options)
    has_edges = given["offsets"] is not None
    call.assume(given["offsets" if has_edges else "lengths"])
    edges = given["offsets"] if has_edges else torch.nn.functional.pad(given["lengths"].cumsum(-1), (1, 0))
    edges = edges.cpu().long().contiguous()
    axis, how = axis_of(x, axis), {"max": "amax", "min": "amin"}.get(how, how)
    later = (1,) * len(x.shape[axis + 1 :])
    places = counting(x.shape[axis]).expand(x.shape[: axis + 1]).contiguous()
    segments = (torch.searchsorted(edges, places, right=True) - 1).reshape(places.shape + later).expand(x.shape)
    is_used = (segments >= 0) & (segments < call.shape[axis])
    all_targets = counting(math.prod(call.shape)).reshape(call.shape).gather(axis, segments.where(is_used, 0))
    targets, values = all_targets[is_used], take(x.widened(), call.graph.constant(is_used.flatten().nonzero()[:, 0]))
    start = call.graph.as_value(neutral_of(how, x.dtype) if initial is None else initial, values.dtype)
    if how not in ("sum", "mean"):
        return combined(start.expand(call.shape), targets, values, how)
    sums = put(start.expand(call.shape), call.graph.constant(targets), values, accumulate=True)
    if how == "sum":
        return sums
    # The mean of nothing is NaN, unless there is an initial value.
    counts = edges.diff().reshape(call.shape[: axis + 1] + later).clamp(min=int(initial is not None))
    return sums / call.graph.constant(counts)


class Bags:
    """The places of an index that count, and the bag of each."""

    def __init__(self, call: Call, index: torch.Tensor, starts: torch.Tensor, count: int, padding_index: int) -> None:
        call.assume(starts)
        bags = torch.searchsorted(starts[:count].cpu().long().contiguous(), counting(len(index)), right=True) - 1
        is_used = bags >= 0
        if padding_index >= 0:
            call.assume(index)
            is_used &= index.cpu() != padding_index
        self.places = call.graph.constant(is_used.nonzero()[:, 0])
        self.bags = bags[is_used]
        self.sizes = call.graph.constant(self.bags.bincount(minlength=count)[:, None])

    def rows_at(self, call: Call, table: Value, index: Value) -> Value:
        return index_select(call, table, 0, take(index, self.places)).widened()

    def weighted(self, rows: Value, weights: Value | None) -> Value:
        return rows * take(weights, self.places).reshape([rows.shape[0], 1]) if weights else rows


def added_rows(shape: tuple[int, ...], index: Value, rows: Value) -> Value:
    zeros = rows.graph.as_value(0, rows.dtype).expand(shape)
    return put(zeros, offsets_on_axis(zeros, 0, index), rows, accumulate=True)


@rule("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(call: Call, table: Value, index: Value, starts: Value, *options: Any) -> Any:
    defaults = (False, 0, False, None, False, -1)
    by_frequency, mode, _, weights, _, padding_index = options + defaults[len(options) :]
    how = BAG_MODES[mode]
    bags = Bags(call, call.real_arguments[1], call.real_arguments[2], call.shape[0], padding_index)
    rows = bags.rows_at(call, table, index)
    rows = with_scaled_gradient(rows, take(index, bags.places), table.shape[0]) if by_frequency else rows
    if how != "amax":
        sums = added_rows(call.shape, call.graph.constant(bags.bags), bags.weighted(rows, weights))
        return sums if how == "sum" else mean_of(sums, bags.sizes), KNOWN, KNOWN, KNOWN
    width = table.shape[1]
    members = members_of_groups(bags.bags[:, None] * width + counting(width), math.prod(call.shape))
    candidates = rows_of_groups(rows, members, how)
    has_rows = bags.sizes.compare("greater", 0)
    out = has_rows.where(candidates.reduce("max", [1]).reshape(call.shape), 0)
    if not rows.count or call.real_results[3].shape != call.shape:
        return out, KNOWN, KNOWN, KNOWN
    best = formulas.place_of_extreme(candidates, [1], largest=True).reshape([len(members), 1])
    inside = call.graph.constant(members.where(members < rows.count, members[:, :1] % rows.count) // width)
    winners = take(take(index, bags.places), take(inside, formulas.offsets_of_lines(inside, 1, best)))
    return out, KNOWN, KNOWN, has_rows.where(winners.reshape(call.shape), 0)


@rule("_embedding_bag_backward")
def embedding_bag_backward(call: Call, d: Value, index: Value, starts: Value, *options: Any) -> Any:
    given = named(call.op, (d, index, starts, *options), {})
    how, winners = BAG_MODES[given["mode"]], given["maximum_indices"]
    if given["scale_grad_by_freq"]:
        return NotImplemented
    bags = Bags(call, call.real_arguments[1], call.real_arguments[2], d.shape[0], given["padding_idx"])
    d = d.widened()
    if how == "amax":
        zeros = call.graph.as_value(0, d.dtype).expand(call.shape)
        return put(zeros, offsets_along(zeros, 0, winners), bags.sizes.compare("greater", 0).where(d, 0), True)
    d = mean_of(d, bags.sizes) if how == "mean" else d
    rows = index_select(call, d, 0, call.graph.constant(bags.bags))
    return added_rows(call.shape, take(index, bags.places), bags.weighted(rows, given["per_sample_weights"]))


@rule("_embedding_bag_per_sample_weights_backward")
def bag_weights_backward(call: Call, d: Value, table: Value, index: Value, starts: Value, *options: Any) -> Value:
    padding_index = named(call.op, (d, table, index, starts, *options), {})["padding_idx"]
    bags = Bags(call, call.real_arguments[2], call.real_arguments[3], d.shape[0], padding_index)
    terms = bags.rows_at(call, table, index) * index_select(call, d, 0, call.graph.constant(bags.bags))
    return added_rows((index.count, 1), bags.places, terms.reduce("sum", [1]))
