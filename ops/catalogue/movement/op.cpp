// Ops that move entries and compute nothing.
#include <limits>
#include <numeric>

#include "support/conversion.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"
#include "support/tile_axes.hpp"

namespace opvet {
namespace {

Shapes reshape_shapes(const Signature& s) {
  Shape shape = s.attrs.integers("shape");
  if (std::ranges::count(shape, -1) > 1 || std::ranges::any_of(shape, [](Index size) { return size < -1; })) {
    reject("/attrs/shape", fmt::format("takes sizes from 0 and at most one -1, not {}", to_text(shape)));
  }
  const Index count = product_or_unknown(s.shape(0));
  if (count == kUnknown) return {shape};
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    *open = 1;
    const Index others = count_of(shape);
    if (others == 0) reject("/attrs/shape", "cannot infer a -1 beside a size of 0");
    *open = count / others;
  }
  if (count_of(shape) != count) {
    reject("/attrs/shape",
           fmt::format("cannot put the {} entries of x into shape {}", count, to_text(s.attrs.integers("shape"))));
  }
  return {shape};
}

void draw_reshape(Draw& draw) {
  Shape shape = draw.shape("x", 0, 4);
  draw.input("x", shape);
  if (draw.chance("reversed")) std::ranges::reverse(shape);
  if (shape.size() > 1 && draw.chance("merged")) {
    const auto first = shape.begin() + draw.pick("merged.axis", 0, std::ssize(shape) - 2);
    first[0] *= first[1];
    shape.erase(first + 1);
  }
  if (draw.chance("widened")) shape.insert(shape.begin(), 1);
  if (!shape.empty() && count_of(shape) > 0 && draw.chance("inferred")) {
    shape[draw.pick("inferred.axis", 0, std::ssize(shape) - 1)] = -1;
  }
  draw.attrs().set("shape", shape);
}

const RegisterOp kReshape(Op{
    .name = "reshape",
    .summary = "the same entries in another shape; one -1 is inferred",
    .example = R"({"inputs": {"x": [3, 4]}, "attrs": {"shape": [2, -1]}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("shape")},
    .shapes = reshape_shapes,
    .draw = draw_reshape,
    .oracle = oracle_of([](auto& call) { repeat_input(call); }),
    .exact = true,
    .sources = same_entries,
    .rule = [](const Backward& b) -> Vars { return {reshape(b.d_out[0], b.in[0].shape())}; },
    .tile_axes = [](const Signature& s, std::size_t /*input*/,
                    const Shape& output) { return axes_of_view(s.shape(0), output, packed_strides(output), 0); },
});

Shape permutation(const Attrs& attrs, Index rank) {
  Shape perm(rank);
  std::iota(perm.rbegin(), perm.rend(), 0);
  if (!attrs.is_null("perm")) perm = distinct_axes(attrs.integers("perm"), rank, "perm");
  if (std::ssize(perm) != rank)
    reject("/attrs/perm", fmt::format("takes all {} axes of x, not {}", rank, to_text(perm)));
  return perm;
}

Shape permuted(const Shape& by_axis, const Attrs& attrs) {
  Shape result = permutation(attrs, std::ssize(by_axis));
  for (Index& entry : result) entry = by_axis[entry];
  return result;
}

Shape inverse_permutation(const Attrs& attrs, Index rank) {
  const Shape perm = permutation(attrs, rank);
  Shape inverse(rank);
  for (Index axis = 0; axis < rank; ++axis) inverse[perm[axis]] = axis;
  return inverse;
}

void draw_transpose(Draw& draw) {
  const Shape shape = draw.shape("x", 0, 4);
  draw.input("x", shape);
  if (draw.pick("perm", 0, 3) == 0) return;
  const Index rank = std::ssize(shape);
  Shape perm(rank);
  std::iota(perm.begin(), perm.end(), draw.chance("perm.from_end") ? -rank : 0);
  for (Index axis = 1; axis < rank; ++axis)
    std::swap(perm[axis], perm[axis - draw.pick(fmt::format("perm.{}", axis), 0, axis)]);
  draw.attrs().set("perm", perm);
}

const RegisterOp kTranspose(Op{
    .name = "transpose",
    .summary = "the axes in the order perm (null: reversed)",
    .example = R"({"inputs": {"x": [2, 3, 4]}, "attrs": {"perm": [1, 2, 0]}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("perm", AttrValue())},
    .shapes = [](const Signature& s) -> Shapes { return {permuted(s.shape(0), s.attrs)}; },
    .draw = draw_transpose,
    .oracle = oracle_of([](auto& call) { pick_entries(call, permuted(packed_strides(call.shape(0)), call.attrs())); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("transpose", b.d_out, {{"perm", inverse_permutation(b.attrs, b.in[0].rank())}})};
    },
    .parallel_axes =
        [](const Signature& s, std::size_t /*input*/) {
          std::vector<ParallelAxis> axes;
          for (const Index target : inverse_permutation(s.attrs, s.rank(0))) axes.push_back({std::ssize(axes), target});
          return axes;
        },
});

// The block of x that a slice takes.
struct SliceBlock {
  SliceBlock(const Shape& whole, const Attrs& attrs) : starts(whole.size()), shape(whole) {
    const Shape axes = distinct_axes(attrs.integers("axes"), std::ssize(whole), "axes");
    for (const std::string name : {"starts", "ends"}) {
      if (attrs.integers(name).size() == axes.size()) continue;
      reject("/attrs/" + name, fmt::format("takes one of {} for each of its {} axes, not {}", name, axes.size(),
                                           to_text(attrs.integers(name))));
    }
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const Index size = whole[axes[i]];
      if (size == kUnknown) continue;
      const auto clamped = [&](Index at) { return std::clamp<Index>(at < 0 ? at + size : at, 0, size); };
      starts[axes[i]] = clamped(attrs.integers("starts")[i]);
      shape[axes[i]] = std::max<Index>(clamped(attrs.integers("ends")[i]) - starts[axes[i]], 0);
    }
  }

  Shape starts;
  Shape shape;
};

void draw_slice(Draw& draw) {
  const Shape shape = draw.shape("x", 1, 4);
  draw.input("x", shape);
  const Index rank = std::ssize(shape);
  Shape axes{draw.axis("axis", rank)};
  if (rank > 1 && draw.chance("two_axes")) axes.push_back((axes[0] + rank + 1) % rank);
  if (rank > 2 && draw.rare("all_axes", 1) == 1) {
    while (std::ssize(axes) < rank) axes.push_back((axes.back() + rank + 1) % rank);
  }
  Shape starts;
  Shape ends;
  for (const Index axis : axes) {
    // In eighths of the axis; the ninth lies beyond it.
    const Index size = shape[(axis + rank) % rank];
    const std::string name = fmt::format("range.{}", starts.size());
    const Index start = draw.pick(name + ".start", 0, 5) * size / 8;
    const Index end = (9 - draw.pick(name + ".end", 0, 6)) * (size + 7) / 8;
    starts.push_back(draw.chance(name + ".start.from_end") ? start - size - (start == 0 ? 2 : 0) : start);
    ends.push_back(end < size && draw.chance(name + ".end.from_end") ? end - size : end);
  }
  // Exporters write an open end as the largest integer. The other two leave nothing.
  const Index beyond = draw.rare("beyond", 3);
  const Index first_size = shape[(axes[0] + rank) % rank];
  if (beyond == 1) ends[0] = std::numeric_limits<Index>::max();
  if (beyond == 2) ends[0] = -first_size - 2;
  if (beyond == 3) starts[0] = first_size + 2;
  draw.attrs() = {{"axes", axes}, {"starts", starts}, {"ends", ends}};
}

Vars slice_rule(const Backward& b) {
  const SliceBlock block(b.in[0].shape(), b.attrs);
  Var gradient = b.d_out[0];
  for (Index axis = 0; axis < gradient.rank(); ++axis) {
    if (block.shape[axis] == b.in[0].size(axis)) continue;
    gradient = emit("_scatter_add", {gradient, index_range(gradient, block.starts[axis], block.shape[axis])},
                    {{"axis", axis}, {"size", b.in[0].size(axis)}});
  }
  return {gradient};
}

const RegisterOp kSlice(Op{
    .name = "slice",
    .summary = "x[start:end] on each of axes, by Python's rules",
    .example = R"({"inputs": {"x": [4, 5]}, "attrs": {"axes": [1], "starts": [1], "ends": [-1]}})",
    .inputs = {{"x"}},
    .attrs = {integers_attr("axes"), integers_attr("starts"), integers_attr("ends")},
    .shapes = [](const Signature& s) -> Shapes { return {SliceBlock(s.shape(0), s.attrs).shape}; },
    .draw = draw_slice,
    .oracle = oracle_of([](auto& call) {
      const Shape strides = packed_strides(call.shape(0));
      const Shape starts = SliceBlock(call.shape(0), call.attrs()).starts;
      pick_entries(call, strides, std::inner_product(starts.begin(), starts.end(), strides.begin(), Index{0}));
    }),
    .exact = true,
    .rule = slice_rule,
    .tile_axes = [](const Signature& s, std::size_t /*input*/,
                    const Shape& output) { return shared_axes(s.shape(0), output); },
});

Shapes concat_shapes(const Signature& s) {
  Shape shape = s.shape(0);
  const Index axis = axis_index(s.attrs.integer("axis"), s.rank(0));
  const Shape& other = ranked(s, 1, "y", s.rank(0), s.rank(0));
  for (Index i = 0; i < s.rank(0); ++i) {
    if (i != axis) shape[i] = merged(shape[i], other[i], fmt::format("sizes on axis {}", i));
  }
  shape[axis] = is_known({shape[axis], other[axis]}) ? shape[axis] + other[axis] : kUnknown;
  return {shape};
}

const RegisterOp kConcat(Op{
    .name = "concat",
    .summary = "x, then y, along axis",
    .example = R"({"inputs": {"x": [2, 5], "y": [3, 5]}})",
    .inputs = {{"x"}, {"y"}},
    .attrs = {integer_attr("axis", 0)},
    .shapes = concat_shapes,
    .draw =
        [](Draw& draw) {
          Shape shape = draw.shape("x", 1, 4);
          draw.input("x", shape);
          const Index axis = draw.axis("axis", std::ssize(shape));
          draw.attrs().set("axis", axis);
          shape[axis_index(axis, std::ssize(shape))] = draw.size("y", 0);
          draw.input("y", shape);
        },
    .oracle = oracle_of([](auto& call) {
      concatenate_inputs(call, AroundAxis(call.shape(0), call.attrs().integer("axis")).outer);
    }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      const Index axis = b.attrs.integer("axis");
      const Index split = b.in[0].size(axis);
      return {sliced(b.d_out[0], axis, 0, split), sliced(b.d_out[0], axis, split, b.d_out[0].size(axis))};
    },
    .tile_axes = all_but_axis,
});

// Halfway between two neighbours in each narrower dtype, of which the lower or the upper one is even.
Needs cast_needs(const Signature& /*signature*/, std::size_t /*input*/) {
  Needs needs{Operand().fill};
  for (const double half : {0x1p-8, 0x1p-11, 0x1p-24})
    needs.landmarks.insert(needs.landmarks.end(), {1 + half, -1 - half, 1 + 3 * half});
  return needs;
}

Op cast_op() {
  Op op =
      conversion(elementwise({.name = "cast",
                              .summary = "x in the dtype `to`: ties to even in a float, and towards zero in an integer",
                              .example = R"({"inputs": {"x": [3, 5]}, "attrs": {"to": "float16"}})",
                              .needs = cast_needs}));
  op.types = [types = op.types](const Signature& s) {
    constexpr std::string_view kTaken = "a float, or an integer of 8 or 16 bits";
    const auto is_taken = [](DType dtype) { return is_float(dtype) || is_narrow_code(dtype); };
    if (const DType from = s.inputs[0]->dtype; !is_taken(from))
      throw OpError(ErrorKind::type, "/inputs/x", fmt::format("takes x in {}, not {}", kTaken, name_of(from)));
    if (!is_taken(s.attrs.dtype("to")))
      reject("/attrs/to", fmt::format("takes {}, not {:?}", kTaken, s.attrs.text("to")));
    return types(s);
  };
  return op;
}

const RegisterOp kCast(cast_op());

const RegisterOp kDiagEmbed(Op{
    .name = "diag_embed",
    .summary = "[..., n] to diagonal matrices [..., n, n]",
    .example = R"({"inputs": {"x": [2, 3]}})",
    .inputs = {{"x"}},
    .shapes = [](const Signature& s) -> Shapes { return {joined(s.shape(0), {ranked(s, 0, "x", 1).back()})}; },
    .draw = [](Draw& draw) { draw.input("x", draw.shape("x", 1, 3)); },
    .oracle = oracle_of([](auto& call) {
      const std::size_t n = call.shape(0).back();
      for (std::size_t i = 0; i < call.in[0].size(); ++i) call.out[0][i * n + i % n] = call.in[0][i];
    }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      const Index n = b.in[0].size(-1);
      const Var flat = reshape(b.d_out[0], joined(without_last(b.in[0].shape(), 1), {n * n}));
      return {gather(flat, index_range(flat, 0, n, n + 1), -1)};
    },
    .parallel_axes = [](const Signature& s, std::size_t /*input*/) { return leading_axes(s.rank(0)); },
    .tile_axes = [](const Signature& s, std::size_t /*input*/,
                    const Shape& /*output*/) { return leading_axes(s.rank(0) - 1); },
});

const RegisterOp kBroadcastTo(Op{
    .name = "_broadcast_to",
    .inputs = {{"x"}},
    .attrs = {integers_attr("shape")},
    .shapes = [](const Signature& s) -> Shapes {
      require_broadcasts_to(s.shape(0), s.attrs.integers("shape"), "x");
      return {s.attrs.integers("shape")};
    },
    .oracle = oracle_of([](auto& call) { pick_entries(call, broadcast_strides(call.shape(0), call.shapes[0])); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars { return {sum_to(b.d_out[0], b.in[0].shape())}; },
    .tile_axes =
        [](const Signature& s, std::size_t /*input*/, const Shape& output) {
          return axes_of_view(s.shape(0), output, broadcast_strides(s.shape(0), output), 0);
        },
});

}  // namespace
}  // namespace opvet
