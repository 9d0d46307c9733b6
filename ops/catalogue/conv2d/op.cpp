#include <array>

#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/windows.hpp"

namespace opvet {
namespace {

Windows conv_windows(const Shape& weight, const Attrs& attrs) {
  return {{weight[2], weight[3]},
          pair_attr(attrs, "stride", 1),
          pair_attr(attrs, "padding", 0),
          pair_attr(attrs, "dilation", 1)};
}

Shapes conv2d_shapes(const Signature& s) {
  const Shape& x = ranked(s, 0, "x", 4, 4);
  const Shape& weight = ranked(s, 1, "weight", 4, 4);
  const Index groups = s.attrs.integer("groups");
  const Index filters =
      s.has(2) ? merged(weight[0], ranked(s, 2, "bias", 1, 1)[0], "filters in weight and bias") : weight[0];
  for (const Index channels : {x[1], filters}) {
    if (groups >= 1 && (channels == kUnknown || channels % groups == 0)) continue;
    reject("/attrs/groups",
           fmt::format("takes a positive number of groups that divides {} channels, not {}", channels, groups));
  }
  if (x[1] != kUnknown) merged(x[1] / groups, weight[1], "channels a group in x and weight");
  return {joined({x[0], filters}, conv_windows(weight, s.attrs).places(x))};
}

// Layers of well-known networks, for which kernels have paths of their own.
const std::array<Windows, 10> kConvolutionLayers{{
    {{1, 1}, {1, 1}, {0, 0}},
    {{1, 1}, {2, 2}, {0, 0}},
    {{3, 3}, {1, 1}, {1, 1}},
    {{3, 3}, {2, 2}, {1, 1}},
    {{3, 3}, {1, 1}, {4, 4}, {4, 4}},
    {{4, 4}, {4, 4}, {0, 0}},
    {{5, 5}, {1, 1}, {2, 2}},
    {{1, 9}, {1, 1}, {0, 4}},
    {{7, 7}, {2, 2}, {3, 3}},
    {{11, 11}, {4, 4}, {2, 2}},
}};

void draw_conv2d(Draw& draw) {
  const auto steps = [&](const std::string& name) {
    return draw.chance(name) ? draw_pair(draw, name, 1, {3, 3}) : Shape{1, 1};
  };
  Windows windows{draw_window(draw), steps("stride"), draw_pair(draw, "padding", 0, {3, 3}), steps("dilation")};
  if (const Index layer = draw.rare("layer", std::ssize(kConvolutionLayers)))
    windows = kConvolutionLayers.at(layer - 1);
  if (const Index large = draw.of_family(kLargeWindows, std::ssize(kLargeOverlappingWindows)))
    windows = kLargeOverlappingWindows.at(large - 1);
  // One group, a few, or one for each channel.
  const Index grouping = draw.pick("grouping", 0, 3);
  const Index groups = grouping < 2 ? 1 : grouping == 2 ? draw.pick("groups", 2, 3) : draw.size("depth", 1);
  const Index channels = grouping == 3 ? 1 : draw.size("channels", 1);
  const Index filters = groups * draw.size("filters", 1);
  const Shape extent = windows.draw_extent(draw);
  draw.input("x", joined({draw.size("batch", 0), groups * channels}, extent));
  draw.input("weight", joined({filters, channels}, windows.kernel));
  draw.input("bias", {filters});
  draw.attrs() = {
      {"stride", windows.stride}, {"padding", windows.padding}, {"dilation", windows.dilation}, {"groups", groups}};
}

const RegisterOp kConv2d(Op{
    .name = "conv2d",
    .summary = "the cross-correlation of x [N, C, H, W] with weight [O, C/groups, KH, KW], plus bias",
    .example = R"({"inputs": {"x": [2, 3, 6, 5], "weight": [4, 3, 3, 2], "bias": [4]}, "attrs": {"padding": [1, 0]}})",
    .inputs = {{"x"}, {.name = "weight", .specials = Specials::none}, {.name = "bias", .optional = true}},
    .attrs = {integers_attr("stride", Shape{1, 1}), integers_attr("padding", Shape{0, 0}),
              integers_attr("dilation", Shape{1, 1}), integer_attr("groups", 1)},
    .shapes = conv2d_shapes,
    .draw = draw_conv2d,
    .work =
        [](const Signature& s, const Shapes& out) {
          // Each filter's products, and the windows that they share.
          const Shape& weight = s.shape(1);
          return static_cast<double>(count_of({out[0][0], out[0][2], out[0][3]})) *
                 static_cast<double>(weight[2] * weight[3]) *
                 static_cast<double>(weight[0] * weight[1] + 16 * s.shape(0)[1]);
        },
    .formula = [](const Forward& f) { return conv_windows(f.in[1].shape(), f.attrs).convolve(f); },
    .parallel_axes = [](const Signature&, std::size_t input) -> std::vector<ParallelAxis> {
      return {{0, input == 0 ? 0 : 1}};
    },
    .factors = 2,
});

}  // namespace
}  // namespace opvet
