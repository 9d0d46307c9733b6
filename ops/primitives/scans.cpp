// Running products, maxima and logsumexps along an axis, in time and memory linear in its length.
#include <cmath>

#include "graph/lower.hpp"
#include "support/along_axis.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

using Join = Var (*)(Var earlier, Var later);

// As a parallel scan takes it. The scan of the joined pairs gives the odd places, and each of those the next even one.
Var scan_by_pairs(Var x, Index axis, Join join) {
  const Index length = x.size(axis);
  if (length < 2) return x;
  const Index pairs = length / 2;
  const Index later_evens = (length - 1) / 2;
  const auto every_other = [&](Index first, Index count) { return gather(x, index_range(x, first, count, 2), axis); };
  const Var odd = scan_by_pairs(join(every_other(0, pairs), every_other(1, pairs)), axis, join);
  const Var even = join(sliced(odd, axis, 0, later_evens), every_other(2, later_evens));
  const auto concat = [&](Var first, Var second) { return emit("concat", {first, second}, {{"axis", axis}}); };
  Tensor places(DType::int64, {length});
  for (Index i = 0; i < length; ++i) places.entries<Index>()[i] = i / 2 + (i % 2) * (1 + later_evens);
  return gather(concat(concat(sliced(x, axis, 0, 1), even), odd), constant(x, places), axis);
}

Index scanned_axis(const Forward& f) { return axis_index(f.attrs.integer("axis"), f.in[0].rank()); }

// It has as many roundings as a loop, and its gradient never divides by x.
Var cumprod_formula(const Forward& f) {
  const Var products = scan_by_pairs(f.in[0], scanned_axis(f), [](Var earlier, Var later) { return earlier * later; });
  return emit("prim.may_reorder", {products, f.in[0]}, {{"axis", scanned_axis(f)}});
}

const RegisterOp kCumprod(
    along_axis({.name = "prim.cumprod", .summary = "running products along axis", .formula = cumprod_formula}));

Var cummax_formula(const Forward& f) {
  return scan_by_pairs(f.in[0], scanned_axis(f), [](Var earlier, Var later) {
    return emit("maximum", {earlier, later});
  });
}

const RegisterOp kCummax(along_axis({.name = "prim.cummax",
                                     .summary = "the largest entry so far along axis; NaN if any is",
                                     .formula = cummax_formula,
                                     .exact = true}));

// ln(eˣ + eʸ). Where both are −∞, their gradient is 0.
Var log_of_added_powers(Var x, Var y) {
  const Var is_empty = emit("prim.equal", {emit("maximum", {x, y}), constant(x, -kInfinity)});
  const auto unless_empty = [&](Var value, double other) {
    return emit("where", {is_empty, constant(x, other), value});
  };
  const auto as_term = [&](Var value) { return reshape(unless_empty(value, 0), joined(x.shape(), {1})); };
  const Var terms = emit("concat", {as_term(x), as_term(y)}, {{"axis", x.rank()}});
  return unless_empty(emit("logsumexp", {terms}, {{"axes", Shape{-1}}}), -kInfinity);
}

// The scale of its rounding errors: that of its argument, and its own.
Var size_of_logarithm(Var logarithm) { return 1 + emit("abs", {emit("_finite_part", {logarithm})}); }

// A loop rounds its running result at each step, and so the entry at place n has √n times the error of the first.
Var logcumsumexp_formula(const Forward& f) {
  const Index axis = scanned_axis(f);
  const Var out = scan_by_pairs(f.in[0], axis, log_of_added_powers);
  Shape along(f.shape.size(), 1);
  along[axis] = f.shape[axis];
  Tensor roots(DType::float64, along);
  for (Index i = 0; i < roots.count(); ++i) roots.entries<double>()[i] = std::sqrt(static_cast<double>(i));
  return jittered(out, size_of_logarithm(out) * constant(out, roots), 0.5);
}

// Frameworks add up the positive and the negative cotangents apart, each as a running logsumexp. So the gradient has
// the errors of logarithms, at the scale that it would have if no cotangents cancelled.
Vars logcumsumexp_rule(const Backward& b) {
  Graph& graph = b.in[0].graph();
  const Var x = emit("reshape", {b.in[0]}, {{"shape", b.in[0].shape()}});  // a value that only the scan reads
  const std::size_t first_node = graph.nodes.size();
  const Var out = scan_by_pairs(x, axis_index(b.attrs.integer("axis"), x.rank()), log_of_added_powers);
  const auto pulled_back = [&](Var d) {
    return reverse(graph, {{out.id()}, {d.id()}, {x.id()}}, rules_as_written(graph), first_node)[0];
  };
  const Var scale = pulled_back(emit("abs", {b.d_out[0]}));
  return {jittered(pulled_back(b.d_out[0]), scale * (size_of_logarithm(out) + size_of_logarithm(log(scale))), 0.5)};
}

const RegisterOp kLogcumsumexp(along_axis({.name = "prim.logcumsumexp",
                                           .summary = "ln Σ eˣ of the entries so far along axis",
                                           .formula = logcumsumexp_formula,
                                           .rule = logcumsumexp_rule}));

}  // namespace
}  // namespace opvet
