// sum, mean, max and logsumexp over any set of axes.
#include <numeric>

#include "oracle/sum_model.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/vector_oracle.hpp"

namespace opvet {
namespace {

// The two parts of a reduction's input.
struct Reduction {
  Reduction(const Shape& shape, const Attrs& attrs) : with_ones(shape) {
    axes.resize(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (!attrs.is_null("axes")) axes = distinct_axes(attrs.integers("axes"), std::ssize(shape), "axes");
    Shape reduced(shape.size(), 1);
    for (const Index axis : axes) std::swap(with_ones[axis], reduced[axis]);
    row = reduced;
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      const bool is_reduced = std::ranges::count(axes, axis) > 0;
      if (!is_reduced) kept.push_back({axis, std::ssize(output)});
      if (!is_reduced || attrs.flag("keepdims")) output.push_back(with_ones[axis]);
    }
  }

  Shape axes;
  Shape with_ones;  // the input's shape with 1 on the reduced axes
  Shape row;        // and with 1 on the others
  Shape output;
  std::vector<ParallelAxis> kept;
};

// Calls reduce(entry of the output, start of its row, offsets within a row).
template <class Real, class Reduce>
void for_each_row(OracleCall<Real>& call, Reduce reduce) {
  const Reduction reduction(call.shape(0), call.attrs());
  const Shape strides = packed_strides(call.shape(0));
  const std::vector<Index> starts = offsets_of(reduction.with_ones, strides);
  const std::vector<Index> row = offsets_of(reduction.row, strides);
  for (std::size_t entry = 0; entry < starts.size(); ++entry) reduce(entry, starts[entry], row);
}

void draw_reduction(Draw& draw, Index least_size) {
  const Shape shape = draw.shape("x", 0, 4, least_size);
  draw.input("x", shape);
  if (draw.pick("axes", 0, 3) == 0) return;
  Shape axes;
  const Index rank = std::ssize(shape);
  for (Index back = 1; back <= rank; ++back) {
    const std::string name = fmt::format("axes.-{}", back);
    if (draw.pick(name, 0, 4) < (back == 1 ? 3 : 2))
      axes.push_back(draw.chance(name + ".from_start") ? rank - back : -back);
  }
  if (!draw.chance("axes.descending")) std::ranges::reverse(axes);
  draw.attrs().set("axes", axes);
}

// Completes a reduction. `gradient` gets the output and its cotangent with the reduced axes kept.
Op reducing(Op op, const std::function<Var(const Reduction&, Var x, Var out, Var d_out)>& gradient) {
  op.example = R"({"inputs": {"x": [3, 5]}, "attrs": {"axes": [-1]}})";
  op.inputs = {{"x"}};
  op.attrs = {integers_attr("axes", AttrValue()), flag_attr("keepdims")};
  if (!op.shapes) op.shapes = [](const Signature& s) -> Shapes { return {Reduction(s.shape(0), s.attrs).output}; };
  if (!op.draw) op.draw = [](Draw& draw) { draw_reduction(draw, 0); };
  op.rule = [gradient](const Backward& b) -> Vars {
    const Reduction reduction(b.in[0].shape(), b.attrs);
    const Var out = reshape(b.out[0], reduction.with_ones);
    return {broadcast_to(gradient(reduction, b.in[0], out, reshape(b.d_out[0], reduction.with_ones)), b.in[0].shape())};
  };
  op.parallel_axes = [](const Signature& s, std::size_t /*input*/) { return Reduction(s.shape(0), s.attrs).kept; };
  return op;
}

// Where the reduced axes lie next to each other: the input as [outer, length, inner].
std::optional<Shape> as_three_axes(const Shape& shape, const Attrs& attrs) {
  const Shape row = Reduction(shape, attrs).row;
  Shape three{1, 1, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (row[axis] != 1 && three[2] != 1) return std::nullopt;
    three[row[axis] != 1 ? 1 : three[1] != 1 ? 2 : 0] *= shape[axis];
  }
  return three;
}

// In another order than the entries', which lets it vectorise. Each of `results` starts at `start`.
template <class Real, class Term, class Combine>
void fold_quickly(const Real* x, const Shape& three, std::span<Real> results, Real start, Term term, Combine combine) {
  constexpr Index kLanes = 8;
  const Index length = three[1];
  const Index inner = three[2];
  std::ranges::fill(results, start);
  for (Real* result = results.data(); result != results.data() + results.size(); result += inner) {
    Index done = 0;
    if (inner == 1) {
      std::array<Real, kLanes> lanes;
      lanes.fill(start);
      for (; done + kLanes <= length; done += kLanes, x += kLanes) {
#pragma GCC unroll 8
        for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(x[lane]));
      }
      *result = std::accumulate(lanes.begin(), lanes.end(), start, combine);
    }
    for (; done < length; ++done, x += inner) {
      for (Index i = 0; i < inner; ++i) result[i] = combine(result[i], term(x[i]));
    }
  }
}

template <class Real>
void sum_with_lower_bound(OracleCall<Real>& call, const Shape& three) {
  fold_quickly<Real>(call.in[0].data(), three, call.out[0], 0, std::identity(), std::plus());
  if (!call.wants_errors()) return;
  std::vector<Real> squares(call.out[0].size());
  fold_quickly<Real>(
      call.in[0].data(), three, squares, 0, [](Real x) { return x * x; }, std::plus());
  const double of_terms = least_roundings_of_terms(call.arithmetic, three[1]);
  const double of_sum = 1 + least_roundings_of_peak(call.arithmetic, three[1]);  // it is the last partial sum
  round_output(call,
               [&](std::size_t i) { return of_sum * std::fabs(call.out[0][i]) + of_terms * std::sqrt(squares[i]); });
}

const Op::Oracle kSumOracle = vector_oracle_of([](auto& call) {
  if (call.arithmetic.is_lower_bound) {
    if (const auto three = as_three_axes(call.shape(0), call.attrs())) return sum_with_lower_bound(call, *three);
  }
  for_each_row(call, [&](std::size_t entry, Index start, const std::vector<Index>& row) {
    OutputSum sum(call);
    for (const Index offset : row) sum.add(call.in[0][start + offset]);
    sum.store(entry);
  });
});

const RegisterOp kSum(reducing({.name = "sum",
                                .summary = "the sum over axes (null: all)",
                                .oracle = kSumOracle,
                                .positivity = Positivity::with_inputs,
                                .is_sum = true},
                               [](const Reduction&, Var, Var, Var d) { return d; }));

Var mean_formula(const Forward& f) {
  const Index count = count_of(Reduction(f.in[0].shape(), f.attrs).row);
  const Var sum = emit("sum", f.in, f.attrs);
  return count == 0 ? undecided(sum) : sum / static_cast<double>(count);
}

const RegisterOp kMean(reducing({.name = "mean", .summary = "the mean over axes (null: all)", .formula = mean_formula},
                                [](const Reduction& r, Var, Var, Var d) { return share_of(d, count_of(r.row)); }));

Shapes max_shapes(const Signature& s) {
  const Reduction reduction(s.shape(0), s.attrs);
  if (product_or_unknown(reduction.row) == 0 && product_or_unknown(reduction.output) != 0) {
    reject("/inputs/x", fmt::format("needs an entry on each reduced axis, and x has shape {}", to_text(s.shape(0))));
  }
  return {reduction.output};
}

const Op::Oracle kMaxOracle = vector_oracle_of([](auto& call) {
  using Real = RealOf<decltype(call)>;
  if (const auto three = call.arithmetic.is_lower_bound ? as_three_axes(call.shape(0), call.attrs()) : std::nullopt) {
    return fold_quickly<Real>(call.in[0].data(), *three, call.out[0], -kInfinity, std::identity(),
                              [](Real a, Real b) { return larger(a, b); });
  }
  for_each_row(call, [&](std::size_t entry, Index start, const std::vector<Index>& row) {
    Real largest = -kInfinity;
    for (const Index offset : row) largest = larger(largest, call.in[0][start + offset]);
    call.out[0][entry] = largest;
  });
});

// Tied entries share the cotangent evenly.
Var max_gradient(const Reduction& reduction, Var x, Var out, Var d) {
  const Var winners = exceeds(x, out, 1);
  // There is always a winner, so their count cannot vanish, however much a sample changes it.
  return emit("_rescale", {winners, total(winners, reduction.axes)}) * d;
}

const RegisterOp kMax(reducing({.name = "max",
                                .summary = "the largest entry over axes (null: all); NaN if any is",
                                .shapes = max_shapes,
                                .draw = [](Draw& draw) { draw_reduction(draw, 1); },
                                .oracle = kMaxOracle,
                                .exact = true},
                               max_gradient));

// ln sum, where sum is Σ eˣ of rows whose largest x is 0. Near 1 the sum has lost the other terms, so they are added
// again without it; the sum still brings its rounding error.
template <class Real>
void log_of_sum_oracle(OracleCall<Real>& call) {
  const Broadcast sum(call, 1);
  for_each_row(call, [&](std::size_t entry, Index start, const std::vector<Index>& row) {
    call.out[0][entry] = std::log(sum[entry]);
    if (!(sum.exact(entry) >= 1 && sum.exact(entry) < 1.001)) return;
    Real others = sum.deviation(entry);
    for (const Index offset : row) {
      const Real x = call.exact_in[0][start + offset];
      others += x == 0 ? 0 : std::exp(x);
    }
    call.out[0][entry] = std::log1p(others);
  });
  round_output(call, [&](std::size_t i) { return 1 + 2 * std::fabs(call.out[0][i]); });
}

// Only formulas use it.
const RegisterOp kLogOfSum(Op{
    .name = "_log_of_sum",
    .inputs = {{"x"}, {"sum"}},
    .attrs = {integers_attr("axes"), flag_attr("keepdims")},
    .shapes = [](const Signature& s) -> Shapes { return {s.shape(1)}; },
    .oracle = oracle_of([](auto& call) { log_of_sum_oracle(call); }),
    .tile_axes =
        [](const Signature& s, std::size_t input, const Shape& output) {
          if (input == 1) return leading_axes(std::ssize(output));
          Attrs attrs = s.attrs;
          attrs.set("keepdims", true);
          return Reduction(s.shape(0), attrs).kept;
        },
});

Var logsumexp_formula(const Forward& f) {
  const Shape axes = Reduction(f.in[0].shape(), f.attrs).axes;
  const Var shift = emit("_finite_part", {peak(f.in[0], axes)});
  return reshape(log_sum_exp(f.in[0] - shift, axes), f.shape) + reshape(shift, f.shape);
}

// d·exp(x − out), without the rounding of out, which a kernel may have all the same.
Var logsumexp_gradient(const Reduction& reduction, Var x, Var out, Var d) {
  const Var shifted = x - emit("_finite_part", {peak(x, reduction.axes)});
  return d * exp(jittered_by_stored(shifted - log(total(exp(shifted), reduction.axes)), out, 2));
}

const RegisterOp kLogsumexp(
    reducing({.name = "logsumexp", .summary = "ln Σ eˣ over axes (null: all)", .formula = logsumexp_formula},
             logsumexp_gradient));

}  // namespace
}  // namespace opvet
