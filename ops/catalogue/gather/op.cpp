// gather and its adjoint.
#include "oracle/sum_model.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

const Operand kIndex{.name = "index", .differentiable = false, .dtype = DType::int64};

// `shape` with `count` axes from `axis` on replaced.
Shape spliced(const Shape& shape, Index axis, Index count, const Shape& replacement) {
  return joined(joined(Shape(shape.begin(), shape.begin() + axis), replacement),
                Shape(shape.begin() + axis + count, shape.end()));
}

Index gathered_axis(const Signature& s) { return axis_index(s.attrs.integer("axis"), s.rank(0)); }
Interval index_bounds(const Signature& s) { return {0, static_cast<double>(s.shape(0)[gathered_axis(s)] - 1)}; }

// All axes of x but the one in whose place the output has the axes of the index.
std::vector<ParallelAxis> axes_beside(Index gathered, Index rank, Index index_rank) {
  std::vector<ParallelAxis> axes = leading_axes(gathered);
  for (Index axis = gathered + 1; axis < rank; ++axis) axes.push_back({axis, axis + index_rank - 1});
  return axes;
}

template <class Real>
std::vector<Index> checked_indices(const OracleCall<Real>& call, const AroundAxis& around) {
  std::vector<Index> indices(around.outer > 0 ? call.in[1].size() : 0);
  for (std::size_t k = 0; k < indices.size(); ++k) {
    const Real index = call.in[1][k];
    if (!(index >= 0 && index < around.length)) reject("/inputs/index", "gather got an index outside its axis");
    indices[k] = static_cast<Index>(index);
  }
  return indices;
}

template <class Real>
void gather_oracle(OracleCall<Real>& call) {
  const AroundAxis around(call.shape(0), gathered_axis(call.signature));
  const std::vector<Index> indices = checked_indices(call, around);
  Real* next = call.out[0].data();
  for (Index outer = 0; outer < around.outer; ++outer) {
    const Real* slices = call.in[0].data() + outer * around.length * around.inner;
    if (around.inner == 1) {
      for (const Index index : indices) *next++ = slices[index];
    } else {
      for (const Index index : indices) next = std::copy_n(slices + index * around.inner, around.inner, next);
    }
  }
}

const RegisterOp kGather(Op{
    .name = "gather",
    .summary = "NumPy's take: the slices of x along axis that index names, which may repeat",
    .example = R"({"inputs": {"x": [4, 3], "index": [6]}})",
    .inputs = {{"x"}, kIndex},
    .attrs = {integer_attr("axis", 0)},
    .shapes = [](const Signature& s) -> Shapes { return {spliced(s.shape(0), gathered_axis(s), 1, s.shape(1))}; },
    .check_values = [](const Signature& s,
                       const Tensors& in) { require_within(in[1], index_bounds(s), "gather", "index"); },
    .needs = [](const Signature& s, std::size_t input) -> Needs {
      const double last = std::max(index_bounds(s).high, 0.0);
      return input == 0 ? Needs{Operand().fill}
                        : Needs{.fill = {Distribution::integers, 0, last}, .landmarks = {0, last}};
    },
    .draw =
        [](Draw& draw) {
          Shape shape = draw.shape("x", 1, 3);
          const Index axis = draw.axis("axis", std::ssize(shape));
          Index& length = shape[axis_index(axis, std::ssize(shape))];
          length = std::max<Index>(length, 1);
          draw.input("x", shape);
          draw.input("index", draw.shape("index", 0, 2));
          draw.attrs().set("axis", axis);
        },
    .oracle = oracle_of([](auto& call) { gather_oracle(call); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      const Index axis = axis_index(b.attrs.integer("axis"), b.in[0].rank());
      return {emit("_scatter_add", {b.d_out[0], b.in[1]}, {{"axis", axis}, {"size", b.in[0].size(axis)}})};
    },
    .parallel_axes = [](const Signature& s,
                        std::size_t /*input*/) { return axes_beside(gathered_axis(s), s.rank(0), s.rank(1)); },
    .tile_axes =
        [](const Signature& s, std::size_t input, const Shape& /*output*/) {
          if (input == 0) return axes_beside(gathered_axis(s), s.rank(0), s.rank(1));
          std::vector<ParallelAxis> axes = leading_axes(s.rank(1));
          for (ParallelAxis& axis : axes) axis.output_axis += gathered_axis(s);
          return axes;
        },
});

template <class Real>
void add_in_order(OracleCall<Real>& call, const AroundAxis& around, const std::vector<Index>& indices) {
  const Real* term = call.in[0].data();
  for (Index outer = 0; outer < around.outer; ++outer) {
    Real* sums = call.out[0].data() + outer * around.length * around.inner;
    if (around.inner == 1) {
      for (const Index index : indices) sums[index] += *term++;
      continue;
    }
    for (const Index index : indices) {
      for (Index i = 0; i < around.inner; ++i) sums[index * around.inner + i] += *term++;
    }
  }
}

template <class Real>
void scatter_add_oracle(OracleCall<Real>& call) {
  const AroundAxis around(call.shapes[0], call.attrs().integer("axis"));
  const std::vector<Index> indices = checked_indices(call, around);
  if (call.pass != Pass::exact || call.arithmetic.is_lower_bound) {
    add_in_order(call, around, indices);
    // A lower bound has only the last rounding of each sum.
    if (call.arithmetic.is_lower_bound) round_output(call, [&](std::size_t i) { return call.out[0][i]; });
    return;
  }
  const Index count = std::ssize(indices);
  std::vector<std::vector<Index>> sources(around.length);
  for (Index k = 0; k < count; ++k) sources[indices[k]].push_back(k);
  for (Index entry = 0; entry < std::ssize(call.out[0]); ++entry) {
    const Index slice = entry / around.inner;
    OutputSum sum(call);
    for (const Index k : sources[slice % around.length]) {
      sum.add(call.in[0][(slice / around.length * count + k) * around.inner + entry % around.inner]);
    }
    sum.store(entry);
  }
}

const RegisterOp kScatterAdd(Op{
    .name = "_scatter_add",
    .inputs = {{"values"}, kIndex},
    .attrs = {integer_attr("axis", 0), integer_attr("size", 0)},
    .shapes = [](const Signature& s) -> Shapes {
      return {spliced(s.shape(0), s.attrs.integer("axis"), s.rank(1), {s.attrs.integer("size")})};
    },
    .oracle = oracle_of([](auto& call) { scatter_add_oracle(call); }),
    .rule = [](const Backward& b) -> Vars { return {gather(b.d_out[0], b.in[1], b.attrs.integer("axis"))}; },
    .tile_axes =
        [](const Signature& s, std::size_t input, const Shape& output) {
          std::vector<ParallelAxis> axes;
          if (input == 0) axes = axes_beside(s.attrs.integer("axis"), std::ssize(output), s.rank(1));
          for (ParallelAxis& axis : axes) std::swap(axis.input_axis, axis.output_axis);
          return axes;
        },
    .is_sum = true,
});

}  // namespace
}  // namespace opvet
