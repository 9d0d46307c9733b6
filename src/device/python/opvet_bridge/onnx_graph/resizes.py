"""The expansion of Resize. Its coordinates are floats, so a kernel may round them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..building.values import is_float
from .items import Item, with_absent
from .nodes import Node
from .rules import expansion
from .sampling import REACH, is_within, weights_at

if TYPE_CHECKING:
    from .interpreter import Interpreter

# A rounded coordinate may lie this many entries from the exact one, and so reach one more neighbour.
COORDINATE_SLACK = 1e-3


@dataclass
class ResizedAxis:
    axis: int
    length: int
    size: int  # of the result
    scale: float
    start: float = 0  # of the region, in shares of the axis
    end: float = 1

    def mapping(self, mode: str) -> tuple[float, float, float]:
        """The place i of the result has the coordinate (i + shift) · slope + offset."""
        last = self.length - 1
        if mode == "tf_crop_and_resize" and self.size == 1:
            return 0, 0, (self.start + self.end) / 2 * last
        if mode in ("align_corners", "pytorch_half_pixel") and self.size == 1:
            return 0, 0, 0
        if mode in ("align_corners", "tf_crop_and_resize"):
            return 0, (self.end - self.start) * last / (self.size - 1), self.start * last
        centring = self.length / 2 * (1 - self.size / (self.scale * self.length))
        shift, offset = {
            "asymmetric": (0, 0),
            "tf_half_pixel_for_nn": (0.5, 0),
            "half_pixel": (0.5, -0.5),
            "pytorch_half_pixel": (0.5, -0.5),
            "half_pixel_symmetric": (0.5, centring - 0.5),
        }[mode]
        return shift, 1 / self.scale, offset


def resized_axes(attrs: dict[str, Any], x: Item, scales: Any, sizes: Any, region: Any) -> list[ResizedAxis]:
    axes = [axis % len(x.shape) for axis in attrs.get("axes", range(len(x.shape)))]
    lengths = np.array([x.shape[axis] for axis in axes])
    if sizes is None or not sizes.size:
        # In float32 as kernels take it, where 0.7 of 10 is 7.
        sizes = (lengths.astype(np.float32) * scales.astype(np.float32)).astype(int)
    else:
        scales = sizes / lengths
        if choose := {"not_larger": np.min, "not_smaller": np.max}.get(attrs.get("keep_aspect_ratio_policy", "")):
            scales = np.full(len(axes), choose(scales))
            sizes = np.floor(scales * lengths + 0.5).astype(int)
    is_cropped = attrs["coordinate_transformation_mode"] == "tf_crop_and_resize"
    ends = region.astype(float).reshape(2, -1).tolist() if is_cropped else []
    columns = zip(axes, lengths.tolist(), sizes.tolist(), scales.astype(float).tolist(), *ends, strict=True)
    return [ResizedAxis(*own) for own in columns]


def nearest_places(coordinates: Item, mode: str) -> Item:
    if mode in ("floor", "ceil"):
        return coordinates.apply(mode.capitalize())
    return (coordinates - 0.5).apply("Ceil") if mode == "round_prefer_floor" else (coordinates + 0.5).apply("Floor")


def coordinates_of(one: ResizedAxis, attrs: dict[str, Any], like: Item) -> tuple[np.ndarray, Item]:
    """Exactly, and as a kernel works them out in the dtype of `like`."""
    shift, slope, offset = one.mapping(attrs["coordinate_transformation_mode"])
    places = np.arange(one.size) + shift
    return places * slope + offset, like.like(places) * slope + offset


def resized_along(x: Item, one: ResizedAxis, attrs: dict[str, Any], like: Item) -> Item:
    mode, (exact, coordinates) = attrs["mode"], coordinates_of(one, attrs, like)
    if np.array_equal(exact, np.arange(one.length)):
        return x
    if mode == "nearest":
        places = nearest_places(coordinates, attrs["nearest_mode"]).apply("Clip", 0, one.length - 1)
        return x.take(places.to(np.int64), one.axis)
    narrowing = min(one.scale, 1) if attrs.get("antialias") else 1
    reach = REACH[mode] / narrowing + (0 if np.array_equal(coordinates.array, exact) else COORDINATE_SLACK)
    firsts = np.floor(exact - reach).astype(int) + 1
    taps = firsts[:, None] + np.arange(int(np.max(np.ceil(exact + reach) - firsts, initial=1)))
    weights = weights_at((coordinates.reshape([one.size, 1]) - taps) * narrowing, mode, attrs.get("cubic_coeff_a", 0))
    if attrs["exclude_outside"]:
        weights = weights * ((taps >= 0) & (taps < one.length))
    if attrs["exclude_outside"] or narrowing != 1:
        weights = weights / weights.with_integers("ReduceSum", [1])
    weights = weights.reshape([*taps.shape, *[1] * len(x.shape[one.axis + 1 :])])
    return (x.take(taps.clip(0, one.length - 1), one.axis) * weights).reduce("ReduceSum", [one.axis + 1])


@expansion("Resize", "Upsample")
def resize(interpreter: Interpreter, node: Node, x: Item, *others: Item | None) -> Any:
    attrs, arrays = node.attrs, [item and item.assumed() for item in others]
    if node.version < 11:
        scales = arrays[0] if arrays else np.array(attrs["scales"])
        old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "exclude_outside": 0}
        attrs, arrays = attrs | old, [None, scales]
    region, scales, sizes = with_absent(arrays, 3)
    if attrs["mode"] != "nearest" and not is_float(x.dtype):
        return NotImplemented
    out = x if attrs["mode"] == "nearest" else x.widened()
    like = interpreter.constant(0, np.dtype(np.float64 if x.dtype == np.float64 else np.float32))
    axes = resized_axes(attrs, x, scales, sizes, region)
    for one in axes:
        out = resized_along(out, one, attrs, like)
    for one in axes if attrs["coordinate_transformation_mode"] == "tf_crop_and_resize" else ():
        coordinates = coordinates_of(one, attrs, like)[1].reshape([one.size, *[1] * len(x.shape[one.axis + 1 :])])
        out = is_within(coordinates, 0, one.length - 1).where(out, attrs["extrapolation_value"])
    return out.to(x.dtype)
