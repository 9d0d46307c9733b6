"""Rules of the ops that resize an image or sample it on a grid, and of their backward ops."""

import functools
import math
from typing import Any, NamedTuple

import torch

from ...arrays import name_of_dtype
from ...building.formulas import larger, smaller
from ...building.values import Value, concatenate
from ..rules import KNOWN, Call, rule
from ..torch_builder import HALF_TYPES
from .indexing import counting
from .layers import asked_for
from .windows import added_at_taps, as_channels, offsets_of_taps, shape_across, taps_of

# The slope of Keys's cubic at a distance of 1. With antialiasing, PyTorch takes that of Pillow.
CUBIC_SLOPE, ANTIALIASED_CUBIC_SLOPE = -0.75, -0.5
# A few roundings of float32. A tap that lies by this share of its place beyond the filter may still get a weight.
SHARE_OF_MISPLACEMENT = 2**-21

LINEAR_RESIZES = ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d")
NEAREST_RESIZES = [f"{name}{axes}d" for name in ("upsample_nearest", "_upsample_nearest_exact") for axes in (1, 2, 3)]
ANTIALIASED_RESIZES = ("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")

# The numbers of grid_sample's modes.
BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def near_cubic(distance: Value, slope: float) -> Value:
    """Up to a distance of 1."""
    return (distance * (slope + 2) - (slope + 3)) * distance * distance + 1


def far_cubic(distance: Value, slope: float) -> Value:
    """From a distance of 1 to 2."""
    return ((distance * slope - 5 * slope) * distance + 8 * slope) * distance - 4 * slope


class Filter(NamedTuple):
    """Two tables [results, taps] for one axis."""

    places: torch.Tensor
    weights: Value


def filter_of(call: Call, length: int, count: int, align_corners: bool, factor: float | None) -> Filter:
    """It takes `length` entries to `count`. A kernel rounds the centre of each result, and so do the weights."""
    is_cubic, is_antialiased = "cubic" in call.name, "_aa" in call.name
    if align_corners:
        scale = (length - 1) / (count - 1) if count > 1 else 0
    else:
        scale = 1 / factor if factor and (count != length or is_cubic or is_antialiased) else length / count
    half = 0 if align_corners and not is_antialiased else 0.5
    width, radius = max(scale, 1) if is_antialiased else 1, 2 if is_cubic else 1
    steps = counting(count).double()[:, None] + half
    centres, reach = steps * scale - half, math.ceil(radius * width)
    places = centres.round().long() + counting(2 * reach + 1) - reach
    exact_distances = (places - centres).abs() / width
    is_used = exact_distances <= radius + SHARE_OF_MISPLACEMENT * (centres.abs() + 1)

    def constant(table: torch.Tensor) -> Value:
        return call.graph.constant(table.double(), torch.promote_types(call.dtype, torch.float32))

    distances = (constant(steps) * scale - half - constant(places)).apply("abs")
    distances = smaller(distances if width == 1 else distances * (1 / width), radius)
    if is_cubic:
        slope = ANTIALIASED_CUBIC_SLOPE if is_antialiased else CUBIC_SLOPE
        is_near = call.graph.constant(exact_distances <= 1)
        weights = is_near.where(near_cubic(distances, slope), far_cubic(distances, slope))
    else:
        weights = -distances + 1
    if is_antialiased:
        is_used &= (places >= 0) & (places < length)
        weights = call.graph.constant(is_used).where(weights, 0)
        weights = weights / weights.reduce("sum", [1])
    if call.dtype in HALF_TYPES:
        weights = weights.apply("prim.may_round", to=name_of_dtype(call.dtype))
    return Filter(places.clamp(0, length - 1).where(is_used, -1), weights)


def taps_of_resize(
    call: Call, extent: list[int], results: list[int], align_corners: bool, *factors: float | None
) -> tuple[Value, Value]:
    """Their offsets and their weights."""
    axes = len(extent)
    by_axis = zip(extent, results, factors + (None,) * axes)
    filters = [filter_of(call, length, count, align_corners, factor) for length, count, factor in by_axis]
    offsets = offsets_of_taps([one.places for one in filters], extent)
    weights = [one.weights.reshape(shape_across(one.places.shape, axis, axes)) for axis, one in enumerate(filters)]
    return call.graph.constant(offsets), functools.reduce(Value.__mul__, weights).reshape(offsets.shape)


@rule(*ANTIALIASED_RESIZES)
def antialiased_resize(call: Call, x: Value, sizes: list[int], align_corners: bool, *factors: Any) -> Any:
    if not x.is_float or call.op._overloadname == "vec":
        return NotImplemented
    offsets, weights = taps_of_resize(call, list(x.shape[2:]), sizes, align_corners, *factors)
    return (taps_of(as_channels(x.widened(), 2), offsets, 0) * weights).reduce("sum", [3])


@rule(*(f"{name}_backward" for name in (*LINEAR_RESIZES, *ANTIALIASED_RESIZES)))
def resize_backward(call: Call, d: Value, sizes: list[int], shape: list[int], *options: Any) -> Value:
    offsets, weights = taps_of_resize(call, shape[2:], sizes, *options)
    channels = as_channels(d.widened(), len(sizes))
    return added_at_taps(channels.reshape((*channels.shape, 1)) * weights, offsets, math.prod(shape[2:]))


def dtype_of_places(of_image: torch.dtype, count: int) -> torch.dtype:
    """It holds whole numbers up to `count`. If it can, it is the type in which a kernel works on such an image."""
    is_wide = of_image == torch.float64 or count * torch.finfo(torch.float32).eps > 2
    return torch.float64 if is_wide else torch.float32


@rule(*NEAREST_RESIZES)
def nearest_resize(call: Call, x: Value, *arguments: Any) -> Any:
    """Where a result lies between two entries, PyTorch's choice depends on the device, the dtype and the layout. So the
    op itself tells, on a tensor like x that holds the entries' places along one axis."""
    if call.op._overloadname == "vec":
        return NotImplemented
    real, extent = call.real_arguments[0], x.shape[2:]
    offsets = torch.tensor(0, device="cpu")
    for axis, length in enumerate(extent):
        places = torch.empty_like(real, dtype=dtype_of_places(real.dtype, length))
        places.copy_(counting(length).reshape(shape_across([length], axis, len(extent))))
        offsets = offsets * length + call.op(places, *arguments)[:1, :1].cpu().long()
    return taps_of(as_channels(x, len(extent)), call.graph.constant(offsets.reshape(-1, 1)), 0) if x.count else KNOWN


@rule(*(f"{name}_backward" for name in NEAREST_RESIZES))
def nearest_backward(call: Call, d: Value, sizes: list[int], shape: list[int], *factors: Any) -> Value:
    """The op itself, run on ones along each axis, tells how many results each entry has given."""
    real, places = call.real_arguments[0], []
    for axis, (length, count) in enumerate(zip(shape[2:], sizes)):
        extent, results = (shape_across([size], axis, len(sizes)) for size in (length, count))
        ones = real.new_ones([1, 1, *results], dtype=dtype_of_places(real.dtype, count))
        own_factors = [factor if own == axis else None for own, factor in enumerate(factors)]
        uses = call.op(ones, results, [1, 1, *extent], *own_factors).flatten().cpu().long()
        places.append(torch.repeat_interleave(uses)[:, None])
    channels = as_channels(d.widened(), len(sizes))
    offsets = call.graph.constant(offsets_of_taps(places, shape[2:]))
    return added_at_taps(channels.reshape((*channels.shape, 1)), offsets, math.prod(shape[2:]))


class GridAxis:
    """The taps of each point of a grid along one axis of the image. Its tables are [images, 1, points, taps]."""

    def __init__(self, coordinates: Value, length: int, mode: int, padding: int, align_corners: bool) -> None:
        self.length, self.padding, self.align_corners = length, padding, align_corners
        scale = (length - 1 if align_corners else length) / 2
        centres = (coordinates + 1) * scale if align_corners else (coordinates + 1) * scale - 0.5
        speed = self.number(scale, centres)
        if mode != BICUBIC:
            centres, direction = self.brought_inside(centres)
            speed = speed * direction
        first = centres.apply("prim.round" if mode == NEAREST else "prim.floor")
        weights, slopes = self.weights_and_slopes(centres - first, mode)
        self.weights = concatenate([one.expand(first.shape) for one in weights], 3)
        self.slopes = concatenate([one.expand(first.shape) for one in slopes], 3) * speed  # by the coordinate
        places = first + first.graph.constant(counting(len(weights)) - int(mode == BICUBIC))
        places = self.brought_inside(places)[0].apply("prim.round") if mode == BICUBIC else places
        self.is_inside = places.compare("greater", -0.5).where(places.compare("less", length - 0.5), False)
        self.places = self.is_inside.where(places, 0).to(torch.int64)

    @staticmethod
    def number(number: float, like: Value) -> Value:
        return like.graph.as_value(number, like.dtype)

    def brought_inside(self, places: Value) -> tuple[Value, Value]:
        """And 1, −1 or 0 for the way in which each then moves."""
        direction = self.number(1, places)
        if self.padding == ZEROS:
            return places, direction
        low, span = (0.0, self.length - 1) if self.align_corners else (-0.5, self.length)
        if self.padding == REFLECTION and span > 0:
            beside = places - low
            beside = beside - (beside / (2 * span)).apply("prim.round") * (2 * span)
            direction = beside.compare("less", 0).where(-direction, direction)
            places = beside * direction + low
        is_free = places.compare("greater", 0).where(places.compare("less", self.length - 1), False)
        at_border = smaller(larger(places, 0), self.length - 1).apply("prim.detach")
        return is_free.where(places, at_border), is_free.where(direction, 0)

    def weights_and_slopes(self, fraction: Value, mode: int) -> tuple[list[Value], list[Value]]:
        one, rest, a = self.number(1, fraction), -fraction + 1, CUBIC_SLOPE
        if mode == NEAREST:
            return [one], [self.number(0, fraction)]
        if mode == BILINEAR:
            return [rest, fraction], [-one, one]
        far, near = (fraction + 1, rest + 1), (fraction, rest)
        of_far = [(distance * (3 * a) - 10 * a) * distance + 8 * a for distance in far]
        of_near = [(distance * (3 * (a + 2)) - 2 * (a + 3)) * distance for distance in near]
        weights = [far_cubic(far[0], a), near_cubic(near[0], a), near_cubic(near[1], a), far_cubic(far[1], a)]
        return weights, [of_far[0], of_near[0], -of_near[1], -of_far[1]]


class Grid:
    def __init__(self, x: Value, grid: Value, *modes: Any) -> None:
        extent = x.shape[2:]
        self.image = x.widened().reshape([*x.shape[:2], math.prod(extent)])
        self.points = (x.shape[0], 1, math.prod(grid.shape[1:-1]))
        coordinates = grid.widened().reshape((*self.points, len(extent)))
        # A point has the last axis first.
        self.axes = [
            GridAxis(coordinates.narrow(3, len(extent) - 1 - axis, 1), length, *modes)
            for axis, length in enumerate(extent)
        ]
        offsets = self.joined([one.places * math.prod(extent[axis + 1 :]) for axis, one in enumerate(self.axes)], "add")
        is_inside = self.joined([one.is_inside.to(torch.int64) for one in self.axes], "mul").to(torch.bool)
        self.offsets = is_inside.where(offsets, math.prod(extent))

    def joined(self, tables: list[Value], how: str) -> Value:
        """One table of all taps, from one for each axis."""
        across = [
            table.reshape([*self.points, *shape_across(table.shape[3:], axis, len(tables))])
            for axis, table in enumerate(tables)
        ]
        whole = functools.reduce(Value.__add__ if how == "add" else Value.__mul__, across)
        return whole.reshape([*self.points, math.prod(whole.shape[3:])])

    def weights(self, differentiated: GridAxis | None = None) -> Value:
        return self.joined([one.slopes if one is differentiated else one.weights for one in self.axes], "mul")


@rule("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(call: Call, x: Value, points: Value, *modes: Any) -> Value:
    grid = Grid(x, points, *modes)
    taps = taps_of(grid.image, grid.offsets, 0)
    return taps if modes[0] == NEAREST else (taps * grid.weights()).reduce("sum", [3])


@rule("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def grid_sample_backward(call: Call, d: Value, x: Value, points: Value, *options: Any) -> tuple[Any, ...]:
    *modes, (wants_image, _) = options
    grid = Grid(x, points, *modes)
    d = d.widened().reshape([*d.shape[:2], grid.points[2], 1])
    d_image = added_at_taps(d * grid.weights(), grid.offsets, grid.image.shape[2])
    terms = taps_of(grid.image, grid.offsets, 0) * d
    d_points = [(terms * grid.weights(axis)).reduce("sum", [1, 3]) for axis in reversed(grid.axes)]
    return asked_for(call, (wants_image, True), d_image, concatenate(d_points, 3))
