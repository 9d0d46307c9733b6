#include "support/windows.hpp"

#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

Index reach(const Windows& windows, std::size_t axis) {
  return (windows.kernel[axis] - 1) * windows.dilation[axis] + 1;
}

}  // namespace

Shape Windows::places(const Shape& image) const {
  Shape counts(2, kUnknown);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    if (!is_known({image[2 + axis], kernel[axis]})) continue;
    const Index padded = image[2 + axis] + 2 * padding[axis];
    if (kernel[axis] < 1 || reach(*this, axis) > padded) {
      reject("/inputs/x",
             fmt::format("needs a window of 1 to {} entries on axis {}, not {}", padded, 2 + axis, reach(*this, axis)));
    }
    counts[axis] = (padded - reach(*this, axis)) / stride[axis] + 1;
  }
  return counts;
}

Var Windows::unfold(Var image, double padded_with) const {
  const Shape counts = places(image.shape());
  const Index height = image.size(2);
  const Index width = image.size(3);
  Tensor index(DType::int64, {count_of(kernel), count_of(counts)});
  auto next = index.entries<Index>().begin();
  for (Index tap = 0; tap < count_of(kernel); ++tap) {
    for (Index place = 0; place < index.shape()[1]; ++place) {
      const Index row = place / counts[1] * stride[0] + tap / kernel[1] * dilation[0] - padding[0];
      const Index column = place % counts[1] * stride[1] + tap % kernel[1] * dilation[1] - padding[1];
      const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
      *next++ = is_inside ? row * width + column : height * width;  // one more entry holds the padding
    }
  }
  const Var flat = reshape(image, {image.size(0), image.size(1), height * width});
  const Var pad = filled(image, {image.size(0), image.size(1), 1}, padded_with);
  return gather(emit("concat", {flat, pad}, {{"axis", Index{2}}}), constant(image, index), 2);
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
