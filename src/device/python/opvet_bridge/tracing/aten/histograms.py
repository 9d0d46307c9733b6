"""Rules of the ops that count entries, or that tell which are equal."""

from typing import Any, NamedTuple

import torch

from ...building import formulas
from ...building.formulas import as_lines, larger, put, ranked, smaller, take, with_an_axis
from ...building.values import Value, concatenate
from ..rules import KNOWN, Call, axis_of, named, rule
from .indexing import counting, index_select
from .reductions import edges_passed


class Bins(NamedTuple):
    """Along one axis of a histogram."""

    edges: Value
    places: Value  # of each entry
    is_inside: Value


def is_between(x: Value, low: Value, high: Value) -> Value:
    return x.compare("greater_equal", low).where(x.compare("less_equal", high), False)


def equal_bins(x: Value, count: int, ends: Any, margin: float) -> Bins:
    """Without ends, they span the entries. Equal ends move apart by the margin."""
    x = x.widened()
    if ends or not x.count:
        low, high = (x.graph.as_value(end, x.dtype) for end in ends or (0, 1))
    else:
        low, high = (formulas.extreme(x, [0], largest) for largest in (False, True))
    is_point = low.compare("equal", high)
    low, high = is_point.where(low - margin, low), is_point.where(high + margin, high)
    is_inside = is_between(x, low, high)
    # Some kernels compare with rounded edges, whose errors are at the scale of the ends.
    width = (high - low) / count
    places = (is_inside.where(x, low) / width - low / width).apply("prim.floor")
    edges = width * x.graph.constant(counting(count + 1)) + low
    return Bins(edges, smaller(larger(places.to(torch.int64), 0), count - 1), is_inside)


def given_bins(x: Value, edges: Value) -> Bins:
    count = edges.count - 1
    places = edges_passed(x, edges.narrow(0, 1, count - 1), counts_equal=True).expand(x.shape)
    return Bins(edges, places, is_between(x, edges.narrow(0, 0, 1), edges.narrow(0, count, 1)))


def counted(call: Call, axes: list[Bins], weights: Value | None = None, density: bool = False) -> Value:
    one = call.selected(1).widened()
    terms, volumes = weights.widened().reshape([weights.count]) if weights else one, one
    offsets = call.graph.as_value(0, torch.int64)
    for bins in axes:
        count = bins.edges.count - 1
        terms, offsets = bins.is_inside.where(terms, 0), offsets * count + bins.places
        volumes = volumes.reshape((*volumes.shape, 1)) * (
            bins.edges.narrow(0, 1, count) - bins.edges.narrow(0, 0, count)
        )
    sums = put(call.graph.as_value(0, one.dtype).expand(volumes.shape), offsets, terms, accumulate=True)
    return sums / sums.reduce("sum", range(len(axes))) / volumes if density else sums


def flat(x: Value) -> Value:
    """No histogram has a gradient."""
    return x.reshape([x.count]).apply("prim.detach")


@rule("histc")
def histc(call: Call, x: Value, count: int = 100, low: float = 0, high: float = 0) -> Any:
    if not x.is_float:
        return NotImplemented
    return counted(call, [equal_bins(flat(x), count, None if low == high else (low, high), 1)])


@rule("histogram", "_histogramdd_bin_edges", "_histogramdd_from_bin_cts", "_histogramdd_from_bin_tensors")
def histogram(call: Call, x: Value, *arguments: Any, **options: Any) -> Any:
    given = named(call.op, (x, *arguments), options)
    wanted, ends = [given["bins"]] if call.name == "histogram" else given["bins"], given.get("range") or ()
    points = x.reshape([x.count // len(wanted), len(wanted)])
    axes = []
    for axis, bins in enumerate(wanted):
        column, own_ends = flat(points.narrow(1, axis, 1)), ends[2 * axis : 2 * axis + 2]
        axes.append(given_bins(column, bins) if isinstance(bins, Value) else equal_bins(column, bins, own_ends, 0.5))
    if call.name == "_histogramdd_bin_edges":
        return tuple(bins.edges for bins in axes)
    counts = counted(call, axes, given["weight"], given["density"])
    return (counts, axes[0].edges) if call.name == "histogram" else counts


@rule("mode")
def mode(call: Call, x: Value, dim: int = -1, keepdim: bool = False) -> tuple[Value, Value]:
    """The least of the most frequent entries, and any place that has it."""
    lines = as_lines(with_an_axis(x), [axis_of(x, dim)])
    rows, length = lines.shape
    ordered, _ = ranked(lines, "prim.sort", 1, length)
    is_new = ordered.narrow(1, 1, length - 1).compare("not_equal", ordered.narrow(1, 0, length - 1))
    zeros = call.graph.as_value(0, torch.int64)
    runs = concatenate([zeros.expand([rows, 1]), is_new.apply("prim.int_cumsum", dtype=torch.int64, axis=1)], 1)
    offsets = formulas.offsets_of_lines(lines, 1, runs)
    counts = take(put(zeros.expand(lines.shape), offsets, 1, accumulate=True), offsets)
    first = ranked(counts, "prim.sort", 1, length, descending=True, stable=True)[1].narrow(1, 0, 1)
    is_mode = lines.compare("equal", take(ordered, formulas.offsets_of_lines(lines, 1, first)))
    place = formulas.place_of_extreme(is_mode, [1], largest=True).reshape([rows, 1])
    return take(lines, formulas.offsets_of_lines(lines, 1, place)), place


@rule("_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive")
def unique(call: Call, x: Value, *arguments: Any, **options: Any) -> Any:
    """The entries set the shape of the result, so the trace holds only for these."""
    given = named(call.op, call.real_arguments, call.real_options)
    call.assume(given["self"])
    further = (KNOWN,) * (len(call.real_results) - 1)
    if x.count == 0:
        return KNOWN, *further
    groups = call.op(**{**given, "return_inverse": True})[1].flatten().cpu()
    x, axis = (x.reshape([x.count]), 0) if given.get("dim") is None else (x, given["dim"])
    members = counting(call.shape[axis] if call.shape else 1).scatter(0, groups, counting(len(groups)))
    return index_select(call, x, axis, call.graph.constant(members)), *further


@rule("equal", "allclose", "nonzero_static")
def of_these_entries(call: Call, *arguments: Any, **options: Any) -> Any:
    """A reference branches on the result or takes it as an index, so the trace holds only for these entries."""
    for tensor in filter(torch.is_tensor, call.real_arguments):
        call.assume(tensor)
    return KNOWN
