#include "support/windows.hpp"

#include <cmath>

#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

Index reach(const Windows& windows, std::size_t axis) {
  return (windows.kernel[axis] - 1) * windows.dilation[axis] + 1;
}

}  // namespace

Shape Windows::places(const Shape& image) const {
  Shape counts(kernel.size(), kUnknown);
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    if (!is_known({image[2 + axis], kernel[axis]})) continue;
    const Index padded = image[2 + axis] + 2 * padding[axis] + (rounds_up ? stride[axis] - 1 : 0);
    if (kernel[axis] < 1 || reach(*this, axis) > padded) {
      reject("/inputs/x",
             fmt::format("needs a window of 1 to {} entries on axis {}, not {}", padded, 2 + axis, reach(*this, axis)));
    }
    counts[axis] = (padded - reach(*this, axis)) / stride[axis] + 1;
    if (rounds_up && (counts[axis] - 1) * stride[axis] >= image[2 + axis] + padding[axis]) --counts[axis];
  }
  return counts;
}

Tensor Windows::offsets(const Shape& extent, const Shape& places) const {
  Tensor index(DType::int64, {count_of(kernel), count_of(places)});
  const Index outside = count_of(extent);
  auto next = index.entries<Index>().begin();
  for (Index tap = 0; tap < index.shape()[0]; ++tap) {
    const Shape taps = unravel(tap, kernel);
    std::vector<Index> offsets{0};
    for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
      std::vector<Index> longer;
      for (const Index offset : offsets) {
        for (Index place = 0; place < places[axis]; ++place) {
          const Index at = place * stride[axis] + taps[axis] * dilation[axis] - padding[axis];
          longer.push_back(offset < 0 || at < 0 || at >= extent[axis] ? -1 : offset * extent[axis] + at);
        }
      }
      offsets = std::move(longer);
    }
    next = std::ranges::replace_copy(offsets, next, -1, outside).out;
  }
  return index;
}

Var Windows::unfold(Var image, double padded_with) const {
  const Shape shape = image.shape();
  const Shape extent(shape.begin() + 2, shape.end());
  const Var flat = reshape(image, {shape[0], shape[1], count_of(extent)});
  const Var pad = filled(image, {shape[0], shape[1], 1}, padded_with);
  return gather(emit("concat", {flat, pad}, {{"axis", Index{2}}}), constant(image, offsets(extent, places(shape))), 2);
}

// One product for each group, of its filters with the entries under each window.
Var Windows::convolve(const Forward& f) const {
  const Var weight = f.in[1];
  const Index groups = f.attrs.integer("groups");
  const Index taps = weight.size(1) * count_of(kernel);
  const Var windows =
      emit("_parts_of_gradient", {unfold(f.in[0], 0)}, {{"terms", f.shape[1] / groups * count_of(kernel)}});
  const Var columns = reshape(windows, {f.shape[0], groups, taps, windows.size(-1)});
  const Var sums = reshape(matmul(reshape(weight, {groups, f.shape[1] / groups, taps}), columns), f.shape);
  return with_bias(sums, f.in[2], taps);
}

// A kernel may start each sum from the bias.
Var with_bias(Var sums, Var bias, Index terms) {
  if (!bias) return sums;
  const Var by_channel = reshape(bias, joined({sums.size(1)}, Shape(sums.rank() - 2, 1)));
  return jittered(stored(sums), by_channel, std::sqrt(static_cast<double>(terms)) / 2) + by_channel;
}

Shape Windows::draw_extent(Draw& draw) const {
  const Index height = draw.size("height", 1);
  Shape extent{height, draw.pick("square", 0, 2) == 2 ? height : draw.size("width", 1)};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const Index left_over = draw.pick(fmt::format("left_over.{}", axis), 0, stride[axis] - 1);
    extent[axis] =
        std::max<Index>(reach(*this, axis) - 2 * padding[axis], 1) + (extent[axis] - 1) * stride[axis] + left_over;
  }
  return extent;
}

Shape draw_pair(Draw& draw, const std::string& name, Index low, const Shape& high) {
  const Index first = draw.pick(name + ".0", low, high[0]);
  return {first, draw.chance(name + ".uneven") ? draw.pick(name + ".1", low, high[1]) : std::min(first, high[1])};
}

Shape draw_window(Draw& draw) {
  // Kernels have fast paths for the smallest squares.
  const Index side = draw.pick("kernel", 1, 5);
  return side <= 3 ? Shape{side, side} : draw_pair(draw, "kernel", 1, side == 4 ? Shape{4, 4} : Shape{7, 7});
}

}  // namespace opvet
