// Convolutions and pools over the one to three last axes of x [N, C, ...].
#include "support/windows.hpp"

#include <utility>

#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

constexpr Index kMostWindowAxes = 3;

// One integer for each axis of the image; `least` for each where the attribute is null.
Shape by_axis(const Attrs& attrs, const std::string& name, std::size_t axes, Index least) {
  constexpr Index kMost = Index{1} << 30;  // so that products of two fit
  if (attrs.find(name) == nullptr || attrs.is_null(name)) return Shape(axes, least);
  const Shape& values = attrs.integers(name);
  if (values.size() != axes || std::ranges::min(values) < least || std::ranges::max(values) > kMost)
    reject("/attrs/" + name,
           fmt::format("takes {} integers from {} to {}, not {}", axes, least, kMost, to_text(values)));
  return values;
}

Shape extent_of(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

const Shape& image_shape(const Signature& s) {
  if (s.rank(0) < 3 || s.rank(0) > 2 + kMostWindowAxes)
    reject("/inputs/x", fmt::format("takes x of rank 3 to {}, not shape {}", 2 + kMostWindowAxes, to_text(s.shape(0))));
  if (!std::ranges::all_of(s.inputs, [](const auto& input) { return !input || is_known(input->shape); }))
    reject("/inputs", "needs every size");
  return s.shape(0);
}

Windows windows_of(const Shape& kernel, const Attrs& attrs) {
  const std::size_t axes = kernel.size();
  return {kernel, by_axis(attrs, "stride", axes, 1), by_axis(attrs, "padding", axes, 0),
          by_axis(attrs, "dilation", axes, 1), attrs.find("ceil_mode") != nullptr && attrs.flag("ceil_mode")};
}

Attribute optional_integers(std::string name) { return integers_attr(std::move(name), AttrValue()); }

Shapes convolution_shapes(const Signature& s, bool is_transposed) {
  const Shape& x = image_shape(s);
  const Shape& weight = ranked(s, 1, "weight", s.rank(0), s.rank(0));
  const Index groups = s.attrs.integer("groups");
  if (groups < 1 || x[1] % groups != 0 || weight[0] % groups != 0 || groups > std::max<Index>(weight[0], 1))
    reject("/attrs/groups", fmt::format("takes a positive number of groups that divides the channels, not {}", groups));
  merged(is_transposed ? x[1] : x[1] / groups, weight[is_transposed ? 0 : 1], "channels in x and weight");
  const Index filters = is_transposed ? weight[1] * groups : weight[0];
  if (s.has(2)) merged(filters, ranked(s, 2, "bias", 1, 1)[0], "filters in weight and bias");
  const Windows windows = windows_of(extent_of(weight), s.attrs);
  if (!is_transposed) return {joined({x[0], filters}, windows.places(x))};
  Shape extent = by_axis(s.attrs, "output_padding", windows.kernel.size(), 0);
  for (std::size_t axis = 0; axis < extent.size(); ++axis) {
    extent[axis] += (x[2 + axis] - 1) * windows.stride[axis] - 2 * windows.padding[axis] +
                    (windows.kernel[axis] - 1) * windows.dilation[axis] + 1;
    if (extent[axis] < 1) reject("/attrs/padding", fmt::format("leaves no entry on axis {}", 2 + axis));
  }
  return {joined({x[0], filters}, extent)};
}

// The adjoint of a convolution: one product for each group, and then each tap's column is added to its place.
Var transposed_convolution(const Forward& f) {
  const Var x = f.in[0];
  const Var weight = f.in[1];
  const Windows windows = windows_of(extent_of(weight.shape()), f.attrs);
  const Index groups = f.attrs.integer("groups");
  const Index channels = x.size(1) / groups;
  const Index taps = count_of(windows.kernel);
  const Index places = count_of(extent_of(x.shape()));
  const Var columns = matmul(reshape(weight, {groups, channels, weight.size(1) * taps}),
                             reshape(x, {x.size(0), groups, channels, places}), true);
  const Index size = count_of(extent_of(f.shape));
  const Var offsets = constant(x, windows.offsets(extent_of(f.shape), extent_of(x.shape())));
  // One more entry takes what falls on the padding.
  const Var parts = as_parts_of_one_sum(reshape(columns, {f.shape[0], f.shape[1], taps, places}), channels * taps);
  const Var sums = emit("_scatter_add", {stored(parts), offsets}, {{"axis", Index{2}}, {"size", size + 1}});
  return with_bias(reshape(sliced(sums, 2, 0, size), f.shape), f.in[2], channels * taps);
}

const std::vector<Operand> kConvolutionInputs{
    {"x"}, {.name = "weight", .specials = Specials::none}, {.name = "bias", .optional = true}};

const RegisterOp kConv(Op{
    .name = "prim.conv",
    .summary = "as conv2d, in one to three dimensions: weight is [O, C/groups, ...]",
    .example = R"({"inputs": {"x": [2, 4, 5, 4, 3], "weight": [6, 2, 2, 3, 1], "bias": [6]},
                   "attrs": {"stride": [2, 1, 1], "padding": [1, 1, 0], "dilation": [1, 2, 1], "groups": 2}})",
    .inputs = kConvolutionInputs,
    .attrs = {optional_integers("stride"), optional_integers("padding"), optional_integers("dilation"),
              integer_attr("groups", 1)},
    .shapes = [](const Signature& s) { return convolution_shapes(s, false); },
    .formula = [](const Forward& f) { return windows_of(extent_of(f.in[1].shape()), f.attrs).convolve(f); },
    .factors = 2,
});

const RegisterOp kConvTranspose(Op{
    .name = "prim.conv_transpose",
    .summary = "the adjoint of prim.conv, plus bias: weight is [C, O/groups, ...]",
    .example = R"({"inputs": {"x": [2, 4, 3, 4], "weight": [4, 3, 3, 2], "bias": [6]},
                   "attrs": {"stride": [2, 1], "padding": [1, 0], "output_padding": [1, 0], "dilation": [1, 2], "groups": 2}})",
    .inputs = kConvolutionInputs,
    .attrs = {optional_integers("stride"), optional_integers("padding"), optional_integers("output_padding"),
              optional_integers("dilation"), integer_attr("groups", 1)},
    .shapes = [](const Signature& s) { return convolution_shapes(s, true); },
    .formula = transposed_convolution,
    .factors = 2,
});

Windows pooling_windows(const Shape& x, const Attrs& attrs) {
  Windows windows = windows_of(by_axis(attrs, "kernel", x.size() - 2, 1), attrs);
  if (attrs.is_null("stride")) windows.stride = windows.kernel;
  return windows;
}

Shapes pooled_shapes(const Signature& s) {
  const Shape& x = image_shape(s);
  return {joined({x[0], x[1]}, pooling_windows(x, s.attrs).places(x))};
}

Var reduce_windows(const Forward& f, const char* reduction, double padded_with) {
  const Var windows = pooling_windows(f.in[0].shape(), f.attrs).unfold(f.in[0], padded_with);
  return reshape(emit(reduction, {windows}, {{"axes", Shape{2}}}), f.shape);
}

// Each window's sum, over the number of its entries that lie in the image, or in the image and its padding.
Var average_formula(const Forward& f) {
  Windows windows = pooling_windows(f.in[0].shape(), f.attrs);
  Shape extent = extent_of(f.in[0].shape());
  for (std::size_t axis = 0; f.attrs.flag("count_padding") && axis < extent.size(); ++axis)
    extent[axis] += 2 * std::exchange(windows.padding[axis], 0);
  const Tensor offsets = windows.offsets(extent, extent_of(f.shape));
  Tensor counts(DType::float64, extent_of(f.shape));
  const Index outside = count_of(extent);
  for (Index i = 0; i < offsets.count(); ++i)
    counts.entries<double>()[i % counts.count()] += offsets.entries<Index>()[i] < outside ? 1 : 0;
  return reduce_windows(f, "sum", 0) / constant(f.in[0], counts);
}

const RegisterOp kMaxPool(Op{
    .name = "prim.max_pool",
    .summary = "the largest entry of each window, in one to three dimensions",
    .example = R"({"inputs": {"x": [2, 3, 8, 5]},
                   "attrs": {"kernel": [2, 3], "stride": [2, 2], "padding": [1, 0], "dilation": [2, 1], "ceil_mode": true}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("kernel"), optional_integers("stride"), optional_integers("padding"),
              optional_integers("dilation"), flag_attr("ceil_mode")},
    .shapes = pooled_shapes,
    .formula = [](const Forward& f) { return reduce_windows(f, "max", -kInfinity); },
    .exact = true,
});

const RegisterOp kAvgPool(Op{
    .name = "prim.avg_pool",
    .summary = "the mean of each window, in one to three dimensions",
    .example =
        R"({"inputs": {"x": [2, 3, 8]}, "attrs": {"kernel": [3], "stride": [2], "padding": [1], "ceil_mode": true}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("kernel"),
              optional_integers("stride"),
              optional_integers("padding"),
              flag_attr("ceil_mode"),
              {"count_padding", AttrKind::flag, true}},
    .shapes = pooled_shapes,
    .formula = average_formula,
});

}  // namespace
}  // namespace opvet
