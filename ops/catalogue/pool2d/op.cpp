#include <array>

#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/windows.hpp"

namespace opvet {
namespace {

Windows pool_windows(const Attrs& attrs) {
  const Shape kernel = pair_attr(attrs, "kernel", 1);
  const Shape padding = pair_attr(attrs, "padding", 0);
  if (padding[0] >= kernel[0] || padding[1] >= kernel[1]) {
    reject("/attrs/padding",
           fmt::format("takes padding below the kernel's {}, not {}", to_text(kernel), to_text(padding)));
  }
  return {kernel, attrs.is_null("stride") ? kernel : pair_attr(attrs, "stride", 1), padding};
}

Shapes pool_shapes(const Signature& s) {
  const Shape& x = ranked(s, 0, "x", 4, 4);
  if (x[2] == 0 || x[3] == 0)
    reject("/inputs/x", fmt::format("needs an entry in each image, and x has shape {}", to_text(x)));
  return {joined({x[0], x[1]}, pool_windows(s.attrs).places(x))};
}

// Layers of well-known networks, for which kernels have paths of their own. Windows of over 128 and 256 entries
// outgrow a byte's index.
const std::array<Windows, 5> kPoolingLayers{{
    {{2, 2}, {2, 2}, {0, 0}},
    {{3, 3}, {2, 2}, {1, 1}},
    {{3, 3}, {1, 1}, {1, 1}},
    {{13, 13}, {1, 1}, {6, 6}},
    {{17, 17}, {17, 17}, {0, 0}},
}};

void draw_pool(Draw& draw) {
  Windows windows{draw_window(draw)};
  bool has_stride = draw.pick("stride", 0, 2) > 0;
  windows.stride = has_stride ? draw_pair(draw, "stride", 1, {3, 3}) : windows.kernel;
  // Many frameworks stop at half the kernel, so most cases do.
  const Index divisor = draw.pick("padding.wide", 0, 3) == 3 ? 1 : 2;
  windows.padding = draw_pair(
      draw, "padding", 0, {(windows.kernel[0] + divisor - 2) / divisor, (windows.kernel[1] + divisor - 2) / divisor});
  // The one after the last is global pooling.
  const Index layer = draw.rare("layer", std::ssize(kPoolingLayers) + 1);
  const bool is_global = layer > std::ssize(kPoolingLayers);
  if (layer > 0) {
    windows = is_global ? Windows{{7, 7}, {1, 1}, {0, 0}} : kPoolingLayers.at(layer - 1);
    has_stride = has_stride || (!is_global && windows.stride != windows.kernel);
  }
  if (const Index large = draw.of_family(kLargeWindows, std::ssize(kLargeOverlappingWindows))) {
    windows = kLargeOverlappingWindows.at(large - 1);
    has_stride = true;
  }
  const Shape extent = is_global ? windows.kernel : windows.draw_extent(draw);
  draw.input("x", joined({draw.size("batch", 0), draw.size("channels", 1)}, extent));
  draw.attrs() = {
      {"kernel", windows.kernel}, {"stride", has_stride ? windows.stride : AttrValue()}, {"padding", windows.padding}};
}

Op pooling(std::string name, std::string summary, const std::string& reduction, double padded_with) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .example = R"({"inputs": {"x": [2, 3, 6, 5]}, "attrs": {"kernel": [2, 2]}})",
      .inputs = {{"x"}},
      .attrs = {integers_attr("kernel"), integers_attr("stride", AttrValue()), integers_attr("padding", Shape{0, 0})},
      .shapes = pool_shapes,
      .draw = draw_pool,
      .work = [](const Signature& s,
                 const Shapes& out) { return 16.0 * count_of(out[0]) * count_of(s.attrs.integers("kernel")); },
      .formula =
          [=](const Forward& f) {
            return reshape(emit(reduction, {pool_windows(f.attrs).unfold(f.in[0], padded_with)}, {{"axes", Shape{2}}}),
                           f.shape);
          },
      .exact = reduction == "max",
      .parallel_axes = [](const Signature&, std::size_t /*input*/) { return leading_axes(2); }};
}

const RegisterOp kMaxPool2d(pooling("max_pool2d", "the largest entry of each window of x [N, C, H, W]", "max",
                                    -kInfinity));
const RegisterOp kAvgPool2d(pooling("avg_pool2d", "the mean of each window of x [N, C, H, W], padding counted", "mean",
                                    0));

}  // namespace
}  // namespace opvet
