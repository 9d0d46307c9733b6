"""The ops that read a tensor between its entries. Their coordinates are floats, so a kernel may round them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.values import is_float
from .items import Item, joined, stacked, with_absent
from .nodes import Node
from .pools import planes_of
from .rules import expansion
from .windows import Windows

if TYPE_CHECKING:
    from .interpreter import Interpreter

REACH = {"linear": 1, "cubic": 2}  # how far an entry's weight reaches, in entries
CUBIC_COEFFICIENT_OF_GRID = -0.75


def weights_at(distances: Item, mode: str, a: float) -> Item:
    """The cubic one is that of Keys, with the coefficient a."""
    d = distances.apply("Abs").apply("Min", REACH[mode])
    if mode == "linear":
        return 1 - d
    near, far = (d * (a + 2) - (a + 3)) * d * d + 1, ((d * a - 5 * a) * d + 8 * a) * d - 4 * a
    return d.apply("LessOrEqual", 1).where(near, far)


def is_within(x: Item, low: float, high: float) -> Item:
    return x.apply("GreaterOrEqual", low).apply("And", x.apply("LessOrEqual", high))


def reflected(coordinates: Item, low: float, high: float) -> Item:
    span = high - low
    if span == 0:
        return coordinates * 0
    distances = (coordinates - low).apply("Abs")
    return (distances - (distances / (2 * span)).apply("Round") * (2 * span)).apply("Abs") + low


@dataclass
class GridAxis:
    length: int
    aligns_corners: bool
    padding: str

    def inside(self, coordinates: Item) -> Item:
        """Where the padding mode moves them."""
        margin = 0 if self.aligns_corners else 0.5
        if self.padding == "reflection":
            coordinates = reflected(coordinates, -margin, self.length - 1 + margin)
        return coordinates.apply("Clip", 0, self.length - 1)

    def coordinates_of(self, shares: Item) -> Item:
        """A share of −1 is the start, and 1 the end."""
        if self.aligns_corners:
            return (shares + 1) / 2 * (self.length - 1)
        return ((shares + 1) * self.length - 1) / 2

    def taps(self, coordinates: Item, mode: str) -> list[tuple[Item, Item]]:
        """The place and the weight of each entry that is read."""
        if self.padding != "zeros" and mode != "cubic":
            coordinates = self.inside(coordinates)
        if mode == "nearest":
            pairs = [(coordinates.apply("Round"), coordinates.like(1))]
        else:
            below = coordinates.apply("Floor")
            places = [below + step for step in range(1 - REACH[mode], REACH[mode] + 1)]
            pairs = [(place, weights_at(coordinates - place, mode, CUBIC_COEFFICIENT_OF_GRID)) for place in places]
        if self.padding == "zeros":
            pairs = [(place, place.apply("Equal", self.inside(place)).where(weight, 0)) for place, weight in pairs]
        return [(self.inside(place).to(np.int64), weight) for place, weight in pairs]


def terms_at(planes: Item, axes: list[GridAxis], coordinates: list[Item], mode: str) -> Item:
    """Of planes [N, C, entries], at points [N, 1, count]. The values there are the sums over its first axis."""
    terms = []
    for corner in itertools.product(*(axis.taps(own, mode) for axis, own in zip(axes, coordinates))):
        offsets, weight = corner[0]
        for axis, (places, own) in zip(axes[1:], corner[1:]):
            offsets, weight = offsets * axis.length + places, weight * own
        offsets = offsets.with_integers("Expand", [*planes.shape[:2], offsets.shape[2]])
        terms.append(planes.apply("GatherElements", offsets, axis=2) * weight.to(planes.dtype))
    return stacked(terms, 0)


@expansion("GridSample")
def grid_sample(_interpreter: Interpreter, node: Node, x: Item, grid: Item) -> Any:
    if not is_float(x.dtype):
        return NotImplemented
    axes = [GridAxis(length, bool(node.attrs["align_corners"]), node.attrs["padding_mode"]) for length in x.shape[2:]]
    points = grid.widened().reshape([x.shape[0], 1, math.prod(grid.shape[1:-1]), len(axes)])
    coordinates = [axis.coordinates_of(points.take(-1 - place, 3)) for place, axis in enumerate(axes)]
    terms = terms_at(planes_of(x.widened()), axes, coordinates, node.attrs["mode"].removeprefix("bi"))
    return terms.reduce("ReduceSum", [0]).reshape(x.shape[:2] + grid.shape[1:-1]).to(x.dtype)


@expansion("DeformConv")
def deformable_convolution(_interpreter: Interpreter, node: Node, x: Item, weight: Item, *others: Any) -> Item:
    shifts, bias, mask = with_absent(others, 3)
    (batch, channels, *lengths), (filters, _, *kernel) = x.shape, weight.shape
    windows, groups, parts = Windows.of(node.attrs, lengths, kernel), node.attrs["group"], node.attrs["offset_group"]
    taps, count, rank = math.prod(kernel), math.prod(windows.counts), len(lengths)
    shifts, places = shifts.widened().reshape([batch * parts, taps, rank, count]), np.indices(kernel + windows.counts)
    coordinates = [
        shifts.take(number, 2).reshape([batch * parts, 1, taps * count])
        + (axis.places()[places[rank + number], places[number]] - axis.before).ravel()
        for number, axis in enumerate(windows.axes)
    ]
    planes = x.widened().reshape([batch * parts, channels // parts, math.prod(lengths)])
    axes = [GridAxis(length, True, "zeros") for length in lengths]
    columns = terms_at(planes, axes, coordinates, "linear").reduce("ReduceSum", [0]).to(x.dtype)
    columns = columns * mask.reshape([batch * parts, 1, taps * count]) if mask else columns
    depth = channels // groups * taps
    out = weight.reshape([groups, filters // groups, depth]) @ columns.reshape([batch, groups, depth, count])
    out = out.reshape([batch, filters, count])
    return (out + bias.reshape([filters, 1]) if bias else out).reshape([batch, filters, *windows.counts])


def pooled_regions(image: Item, starts: Item, bins: Item, samples: list[int], attrs: dict[str, Any]) -> Item:
    """As [regions, C, height, width], for regions of one image whose bins have as many samples on each axis."""
    regions, sizes = starts.shape[0], [attrs["output_height"], attrs["output_width"]]
    count = math.prod(sizes + samples)
    places = np.indices(sizes + samples).reshape(2, 2, 1, count)
    axes = [GridAxis(length, True, "border") for length in image.shape[2:]]
    coordinates, is_inside = [], image.interpreter.known(np.array(True))
    for number, axis in enumerate(axes):
        start, size = starts.narrow(1, number, 1), bins.narrow(1, number, 1)
        own = start + size * places[0, number] + size * (places[1, number] + 0.5) / samples[number]
        coordinates.append(own.reshape([1, 1, regions * count]))
        is_inside = is_inside.apply("And", is_within(coordinates[-1], -1, axis.length))
    terms = is_inside.where(terms_at(planes_of(image), axes, coordinates, "linear"), 0)
    terms = terms.reshape([terms.shape[0], image.shape[1], regions, *sizes, math.prod(samples)])
    if attrs["mode"] == "max":
        return terms.reduce("ReduceMax", [0, 5]).permute([1, 0, 2, 3])
    return terms.reduce("ReduceSum", [0]).reduce("ReduceMean", [4]).permute([1, 0, 2, 3])


@expansion("RoiAlign")
def region_pool(_interpreter: Interpreter, node: Node, x: Item, regions: Item, images: Item) -> Item:
    attrs, sizes = node.attrs, [node.attrs["output_height"], node.attrs["output_width"]]
    is_centred = attrs.get("coordinate_transformation_mode") == "half_pixel"
    corners = regions.widened() * attrs["spatial_scale"] - 0.5 * is_centred
    starts = corners.take([1, 0], 1)
    extents = corners.take([3, 2], 1) - starts
    bins = (extents if is_centred else extents.apply("Max", 1)) / sizes
    samples = np.full(bins.shape, attrs["sampling_ratio"]) if attrs["sampling_ratio"] else bins.apply("Ceil").assumed()
    kinds = np.column_stack([images.assumed(), samples]).astype(int)
    parts, order = [x.widened().like(np.zeros([0, x.shape[1], *sizes]))], []
    for image, *own in np.unique(kinds, axis=0).tolist():
        chosen = np.flatnonzero((kinds == [image, *own]).all(1))
        order += chosen.tolist()
        if min(own) < 1:
            parts.append(parts[0].like(np.zeros([len(chosen), x.shape[1], *sizes])))
        else:
            plane = x.widened().take([image], 0)
            parts.append(pooled_regions(plane, starts.take(chosen, 0), bins.take(chosen, 0), own, attrs))
    return joined(parts, 0).take(np.argsort(order), 0).to(x.dtype)
