// prim.topk, and the two internal ops of its derivatives.
#include <numeric>

#include "graph/var.hpp"
#include "support/describe.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

// The offsets of one line of x along the axis, best first. NaN is larger than any number, and of equal entries the
// earlier one is better.
template <class Real>
std::vector<Index> ranked_offsets(std::span<const Real> x, const AroundAxis& around, Index line, bool largest) {
  std::vector<Index> offsets(around.length);
  for (Index i = 0; i < around.length; ++i) offsets[i] = around.offset(line, i);
  const auto exceeds = [&](Index a, Index b) { return x[a] > x[b] || (std::isnan(x[a]) && !std::isnan(x[b])); };
  std::ranges::stable_sort(offsets, [&](Index a, Index b) { return largest ? exceeds(a, b) : exceeds(b, a); });
  return offsets;
}

// One line of the op's input x, in order of rank.
struct RankedLine {
  std::vector<Index> offsets;
  // By rank: a right kernel may give this entry another rank, and one of the two is below k. In a sample that is
  // because rounding may swap it with another. In the other passes it is because the two are equal.
  std::vector<bool> is_open;
};

template <class Real>
RankedLine rank_line(const OracleCall<Real>& call, std::size_t input, const AroundAxis& around, Index line) {
  const bool largest = call.attrs().flag("largest");
  const bool is_sample = call.pass == Pass::sample;
  const std::span<const Real> centres = is_sample ? call.exact_in[input] : call.in[input];
  RankedLine ranked{ranked_offsets(centres, around, line, largest), std::vector<bool>(around.length)};

  // Each entry lies between a worst and a best score.
  std::vector<Real> worst(around.length);
  std::vector<Real> best(around.length);
  for (Index rank = 0; rank < around.length; ++rank) {
    const Real centre = centres[ranked.offsets[rank]];
    const Real now = call.in[input][ranked.offsets[rank]];
    const Real score = (std::isnan(centre) ? Real(kInfinity) : centre) * (largest ? 1 : -1);
    const Real margin = now == centre || std::isnan(centre) ? 0 : call.arithmetic.deviations * std::fabs(now - centre);
    worst[rank] = std::isfinite(margin) ? score - margin : -kInfinity;
    best[rank] = std::isfinite(margin) ? score + margin : kInfinity;
  }
  std::vector<Real> worst_so_far(around.length);
  std::vector<Real> best_from_here(around.length);
  std::partial_sum(worst.begin(), worst.end(), worst_so_far.begin(), [](Real a, Real b) { return std::min(a, b); });
  std::partial_sum(best.rbegin(), best.rend(), best_from_here.rbegin(), [](Real a, Real b) { return std::max(a, b); });

  const Index k = call.attrs().integer("k");
  const auto reaches = [&](Real later, Real earlier) { return is_sample ? later > earlier : later >= earlier; };
  for (Index rank = 0; rank < around.length && k > 0; ++rank) {
    const bool may_rise = rank > 0 && reaches(best[rank], worst_so_far[std::min(rank, k) - 1]);
    const bool may_fall = rank < k && rank + 1 < around.length && reaches(best_from_here[rank + 1], worst[rank]);
    ranked.is_open[rank] = may_rise || may_fall;
  }
  return ranked;
}

Shape top_shape(const Signature& s, std::size_t input) {
  Shape shape = s.shape(input);
  Index& length = shape[axis_index(s.attrs.integer("axis"), s.rank(input))];
  const Index k = s.attrs.integer("k");
  if (k < 0 || (k > length && length != kUnknown)) {
    reject("/attrs/k", fmt::format("takes a k from 0 to the length of the axis, {}, not {}", length, k));
  }
  length = k;
  return shape;
}

template <class Real>
void topk_oracle(OracleCall<Real>& call) {
  const AroundAxis all(call.shape(0), call.attrs().integer("axis"));
  const AroundAxis top(call.shapes[0], call.attrs().integer("axis"));
  for (Index line = 0; line < all.lines(); ++line) {
    const RankedLine ranked = rank_line(call, 0, all, line);
    // The values are those of the noisy entries, in their own order.
    const std::vector<Index> chosen = call.pass == Pass::sample
                                          ? ranked_offsets(call.in[0], all, line, call.attrs().flag("largest"))
                                          : ranked.offsets;
    for (Index rank = 0; rank < top.length; ++rank) {
      const Index at = top.offset(line, rank);
      call.out[0][at] = call.in[0][chosen[rank]];
      call.out[1][at] = ranked.offsets[rank] / all.inner % all.length;
      if (!ranked.is_open[rank]) continue;
      if (call.pass == Pass::sample || call.pass == Pass::conventions || call.pass == Pass::choices)
        call.out[1][at] = kNaN;
      if (call.pass != Pass::exact) continue;
      call.amplitude(1).resize(call.out[1].size());
      call.amplitude(1)[at] = kNaN;
    }
  }
}

const std::vector<Attribute> kTopkAttrs{
    {"k", AttrKind::integer}, integer_attr("axis", -1), {"largest", AttrKind::flag, true}};

const RegisterOp kTopk(Op{
    .name = "prim.topk",
    .summary = "the k largest entries along axis, the largest first, and their indices; or the smallest",
    .example = R"({"inputs": {"x": [4, 9]}, "attrs": {"k": 3}})",
    .inputs = {{"x"}},
    .outputs = {"values", "indices"},
    .attrs = kTopkAttrs,
    .types = [](const Signature& s) -> std::vector<TensorType> {
      return {{s.float_dtype(), top_shape(s, 0)}, {DType::int64, top_shape(s, 0)}};
    },
    .oracle = oracle_of([](auto& call) { topk_oracle(call); }),
    .exact = true,
    .marks = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("_prim.from_top", {b.d_out[0], b.in[0]}, b.attrs)};
    },
});

// Moves entries between the k ranks and the places in x that hold them. The two directions are each other's adjoint.
// They rank x themselves, since the indices do not tell which entries outside the top k are tied with it.
template <class Real>
void move_by_rank(OracleCall<Real>& call, bool to_top) {
  const AroundAxis all(call.shape(1), call.attrs().integer("axis"));
  const AroundAxis top(top_shape(call.signature, 1), call.attrs().integer("axis"));
  // Of three tied entries, one that moves up becomes the first and one that moves down the last. A right kernel may
  // give it the cotangent of the middle rank, which no slope shows.
  const bool marks_open_ranks = call.pass == Pass::sample || call.pass == Pass::ties || call.pass == Pass::no_slopes;
  for (Index line = 0; line < all.lines(); ++line) {
    const RankedLine ranked = rank_line(call, 1, all, line);
    for (Index rank = 0; rank < (to_top ? top.length : all.length); ++rank) {
      Real& entry = call.out[0][to_top ? top.offset(line, rank) : ranked.offsets[rank]];
      if (rank < top.length) entry = call.in[0][to_top ? ranked.offsets[rank] : top.offset(line, rank)];
      if (ranked.is_open[rank] && marks_open_ranks) entry = kNaN;
    }
  }
}

const RegisterOp kFromTop(Op{
    .name = "_prim.from_top",
    .inputs = {{"values"}, {.name = "x", .differentiable = false}},
    .attrs = kTopkAttrs,
    .shapes = [](const Signature& s) -> Shapes { return {s.shape(1)}; },
    .oracle = oracle_of([](auto& call) { move_by_rank(call, false); }),
    .exact = true,
    .marks = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("_prim.to_top", {b.d_out[0], b.in[1]}, b.attrs)};
    },
});

const RegisterOp kToTop(Op{
    .name = "_prim.to_top",
    .inputs = {{"values"}, {.name = "x", .differentiable = false}},
    .attrs = kTopkAttrs,
    .shapes = [](const Signature& s) -> Shapes { return {top_shape(s, 1)}; },
    .oracle = oracle_of([](auto& call) { move_by_rank(call, true); }),
    .exact = true,
    .marks = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("_prim.from_top", {b.d_out[0], b.in[1]}, b.attrs)};
    },
});

}  // namespace
}  // namespace opvet
