// prim.topk, prim.sort, prim.argmax and prim.running_argmax. Their indices are decisions.
#include <numeric>
#include <set>
#include <utility>

#include "graph/var.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/tile_axes.hpp"

namespace opvet {
namespace {

// What an op asks of each line along its axis.
struct Ranking {
  Index count;  // of the best entries
  bool largest;
  bool stable = false;  // of equal entries, the earlier one must come first
  bool sorted = true;   // they must come in order
  bool runs = false;    // each place gets the best entry so far, and not the entry of that rank
};

// The entries of one line. Each has a score, which rounding may move by its margin.
template <class Real>
class ScoredLine {
 public:
  ScoredLine(const OracleCall<Real>& call, const AroundAxis& all, Index line, const Ranking& ranking)
      : ranking_(ranking), scores_(all.length), margins_(all.length), order_(all.length) {
    constexpr Real kLargest = std::numeric_limits<Real>::max();
    for (Index i = 0; i < all.length; ++i) {
      Real x = call.in[0][all.offset(line, i)];
      // The oracle's own subnormal numbers are too coarse to carry noise, and a narrower dtype has 0 for them.
      if (std::fabs(x) < std::numeric_limits<double>::min() && call.signature.inputs[0]->dtype != DType::float64) x = 0;
      // NaN is larger than any number.
      scores_[i] = (std::isnan(x) ? Real(kInfinity) : std::clamp(x, -kLargest, kLargest)) * (ranking.largest ? 1 : -1);
      if (call.pass == Pass::outcome) margins_[i] = call.decision->margin(all.offset(line, i));
    }
    std::iota(order_.begin(), order_.end(), 0);
    if (ranking.runs) return;
    if (call.pass == Pass::outcome || ranking.count == all.length) {
      std::ranges::stable_sort(order_, std::greater(), [&](Index i) { return scores_[i]; });
    } else {
      std::ranges::partial_sort(order_, order_.begin() + ranking.count, std::greater(),
                                [&](Index i) { return std::pair(scores_[i], -i); });
    }
  }

  // Best first. Only an outcome has more than the ranking's count in order.
  const Shape& order() const { return order_; }

  // How many entries may have this rank of the exact order, counted up to just over kMostTriedWays.
  int ways_of(Index rank) const {
    const Index own = order_[rank];
    int ways = 1;
    for (const Index step : {-1, 1}) {
      for (Index other = rank + step; other >= 0 && other < std::ssize(order_) && ways <= kMostTriedWays;
           other += step) {
        const Real reach = margins_[own] + margins_[order_[other]];
        const Real gap = scores_[own] == scores_[order_[other]] ? 0 : std::fabs(scores_[own] - scores_[order_[other]]);
        if (gap > reach || (ranking_.stable && reach == 0)) break;
        ++ways;
      }
    }
    return ways;
  }

  // An order that the margins allow. In outcome 0, the last of equal entries wins.
  Shape drawn_order(Decision<Real>& decision) const {
    if (decision.outcome == kNoOutcome) return order_;
    const auto keys = drawn_keys(decision);
    Shape order = order_;
    std::ranges::sort(order, std::greater(), [&](Index i) { return keys[i]; });
    return order;
  }

  // For each rank, the index that the kernel shows if that is possible, and else the first free one of `otherwise`.
  Shape follow(const std::vector<Real>& shown, const Shape& otherwise) const {
    if (ranking_.sorted || !std::ranges::all_of(shown, [&](Real index) { return is_index(index); }))
      return follow_in_order(shown, otherwise);
    std::vector<Real> best_first = shown;
    std::ranges::sort(best_first, std::greater(), [&](Real index) { return scores_[static_cast<Index>(index)]; });
    const Shape chosen = follow_in_order(best_first, otherwise);
    return std::ranges::equal(chosen, best_first, [](Index a, Real b) { return a == b; })
               ? Shape(shown.begin(), shown.end())
               : chosen;
  }

  // The best entry up to each place: the kernel's if that is possible, and else one that the margins allow.
  Shape running_best(Decision<Real>& decision, const std::vector<Real>& shown, bool draws) const {
    const auto keys = draws && decision.outcome != kNoOutcome ? drawn_keys(decision) : Keys();
    Shape chosen;
    Index best = 0;
    Real least_best = -kInfinity;
    for (Index i = 0; i < std::ssize(scores_); ++i) {
      if (keys.empty() ? scores_[i] > scores_[best] : keys[i] > keys[best]) best = i;
      least_best = std::max(least_best, lowest(i));
      const bool follows =
          !shown.empty() && is_index(shown[i]) && shown[i] <= i && highest(static_cast<Index>(shown[i])) >= least_best;
      chosen.push_back(follows ? static_cast<Index>(shown[i]) : best);
    }
    return chosen;
  }

  // How many entries may be the best up to each place, counted up to just over kMostTriedWays.
  std::vector<int> running_ways() const {
    std::vector<int> ways;
    std::multiset<Real> rivals;  // each at its highest
    Real least_best = -kInfinity;
    for (Index i = 0; i < std::ssize(scores_); ++i) {
      least_best = std::max(least_best, lowest(i));
      rivals.insert(highest(i));
      while (*rivals.begin() < least_best || rivals.size() > kMostTriedWays + 1) rivals.erase(rivals.begin());
      ways.push_back(static_cast<int>(rivals.size()));
    }
    return ways;
  }

 private:
  using Keys = std::vector<std::pair<Real, double>>;  // a score, and what breaks a tie

  Keys drawn_keys(Decision<Real>& decision) const {
    Keys keys;
    for (std::size_t i = 0; i < scores_.size(); ++i) {
      const auto place = static_cast<double>(i);
      if (decision.outcome == 0) {
        keys.emplace_back(scores_[i], ranking_.stable ? -place : place);
      } else {
        const Real moved = scores_[i] + margins_[i] * decision.uniform();
        keys.emplace_back(moved, ranking_.stable ? -place : decision.uniform());
      }
    }
    return keys;
  }

  bool is_index(Real index) const { return index >= 0 && index < std::ssize(order_) && index == std::floor(index); }
  Real lowest(Index i) const { return scores_[i] - margins_[i]; }
  Real highest(Index i) const { return scores_[i] + margins_[i]; }

  // An entry may come next if it can be as good as all that are left, and no better than those before it.
  Shape follow_in_order(const std::vector<Real>& shown, const Shape& otherwise) const {
    Shape by_lowest = order_;
    std::ranges::stable_sort(by_lowest, std::greater(), [&](Index i) { return lowest(i); });
    std::vector<bool> is_taken(order_.size());
    auto rival = by_lowest.begin();
    auto fallback = otherwise.begin();
    Real ceiling = kInfinity;
    Shape chosen;
    for (const Real index : shown) {
      while (is_taken[*rival]) ++rival;
      while (is_taken[*fallback]) ++fallback;
      const auto may_come_next = [&](Index i) {
        if (ranking_.stable && margins_[i] == 0 && margins_[*rival] == 0) return i == *rival;
        return !is_taken[i] && std::min(ceiling, highest(i)) >= lowest(*rival);
      };
      const Index next =
          is_index(index) && may_come_next(static_cast<Index>(index)) ? static_cast<Index>(index) : *fallback;
      is_taken[chosen.emplace_back(next)] = true;
      ceiling = std::min(ceiling, highest(next));
    }
    return chosen;
  }

  Ranking ranking_;
  std::vector<Real> scores_;
  std::vector<Real> margins_;
  Shape order_;
};

template <class Real>
void choose_indices(OracleCall<Real>& call, const AroundAxis& all, const AroundAxis& top, Index line,
                    const Ranking& ranking) {
  Decision<Real>& decision = *call.decision;
  const ScoredLine scored(call, all, line, ranking);
  const bool is_outcome = call.pass == Pass::outcome;
  std::vector<Real> shown;
  for (Index rank = 0; is_outcome && rank < top.length; ++rank) shown.push_back(decision.shown(top.offset(line, rank)));
  // An impossible index of the kernel's is wrong in every outcome, so its rank has only the oracle's own.
  const bool is_hidden = std::ranges::any_of(shown, [](Real index) { return std::isnan(index); });
  Shape chosen = ranking.runs ? scored.running_best(decision, shown, is_hidden) : scored.order();
  if (is_outcome && !ranking.runs) chosen = scored.follow(shown, is_hidden ? scored.drawn_order(decision) : chosen);
  const std::vector<int> running_ways = ranking.runs && is_hidden ? scored.running_ways() : std::vector<int>();
  for (Index rank = 0; rank < top.length; ++rank) {
    call.out.back()[top.offset(line, rank)] = chosen[rank];
    if (!is_outcome || !std::isnan(shown[rank])) continue;
    const int ways = ranking.runs ? running_ways[rank] : scored.ways_of(rank);
    decision.most_ways = std::max(decision.most_ways, ways);
    if (ways <= kMostTriedWays) continue;
    decision.is_untried.resize(call.out.back().size());
    decision.is_untried[top.offset(line, rank)] = true;
  }
}

// A line with an undecided entry has undecided indices.
template <class Real>
void keep_indices(OracleCall<Real>& call, const AroundAxis& all, const AroundAxis& top, Index line) {
  bool is_decided = true;
  for (Index i = 0; i < all.length; ++i) {
    const Index at = all.offset(line, i);
    const Real now = call.in[0][at];
    const Real exact = call.exact_in[0][at];
    if (now == exact && call.pass == Pass::exactness) call.decision->note_exact(at, call.in[0].size());
    if (now == exact || (std::isnan(now) && std::isnan(exact))) continue;
    is_decided &= std::isfinite(now - exact);
    if (is_decided && call.pass == Pass::sample) call.decision->add_deviation(at, call.in[0].size(), now - exact);
  }
  for (Index rank = 0; rank < top.length; ++rank) {
    const Index at = top.offset(line, rank);
    call.out.back()[at] = is_decided ? call.decision->kept[at] : kNaN;
  }
}

template <class Real>
void rank_lines(OracleCall<Real>& call, const Ranking& ranking) {
  const AroundAxis all(call.shape(0), call.attrs().integer("axis"));
  AroundAxis top = all;
  top.length = ranking.count;
  const std::span<Real> indices = call.out.back();
  for (Index line = 0; line < all.lines(); ++line) {
    if (call.pass == Pass::outcome || call.decision->kept.empty()) {
      choose_indices(call, all, top, line, ranking);
    } else {
      keep_indices(call, all, top, line);
    }
    for (Index rank = 0; call.out.size() > 1 && rank < top.length; ++rank) {
      const Real index = indices[top.offset(line, rank)];
      call.out[0][top.offset(line, rank)] =
          std::isnan(index) ? index : call.in[0][all.offset(line, static_cast<Index>(index))];
    }
  }
  for (std::size_t i = 0; call.pass == Pass::choices && i < call.decision->is_untried.size(); ++i) {
    if (call.decision->is_untried[i]) indices[i] = kNaN;
  }
}

std::vector<TensorType> values_and_indices(const Signature& s, const Shape& shape) {
  return {{s.inputs[0]->dtype, shape}, {DType::int64, shape}};
}

template <class Real>
void unrank_lines(OracleCall<Real>& call) {
  const AroundAxis all(call.shapes[0], call.attrs().integer("axis"));
  const AroundAxis top(call.shape(0), call.attrs().integer("axis"));
  for (Index line = 0; line < top.lines(); ++line) {
    for (Index rank = 0; rank < top.length; ++rank) {
      const Index at = top.offset(line, rank);
      call.out[0][all.offset(line, static_cast<Index>(call.in[1][at]))] += call.in[0][at];
    }
  }
}

Var unrank_formula(const Forward& f) {
  const Var values = f.in[0];
  Shape strides = packed_strides(f.shape);
  const Index step = std::exchange(strides[axis_index(f.attrs.integer("axis"), values.rank())], 0);
  Tensor starts(DType::int64, values.shape());
  std::ranges::copy(offsets_of(starts.shape(), strides), starts.entries<Index>().begin());
  const Var steps =
      emit("prim.int_mul", {f.in[1], constant(values, Tensor::filled(DType::int64, {}, static_cast<double>(step)))});
  const Var offsets = emit("prim.int_add", {steps, constant(values, starts)});
  return emit("prim.put_add", {filled(values, f.shape, 0), offsets, values});
}

// Lines of `length` zeros, with each value at its index. Unlike its formula, it can be cut along any other axis.
const RegisterOp kUnrank(Op{
    .name = "_prim.unrank",
    .inputs = {{"values"}, {.name = "indices", .differentiable = false, .dtype = DType::int64}},
    .attrs = {integer_attr("axis", -1), integer_attr("length", 0)},
    .shapes = [](const Signature& s) -> Shapes {
      Shape shape = s.shape(0);
      shape[axis_index(s.attrs.integer("axis"), s.rank(0))] = s.attrs.integer("length");
      return {shape};
    },
    .oracle = oracle_of([](auto& call) { unrank_lines(call); }),
    .formula = unrank_formula,
    .exact = true,
    .tile_axes = all_but_axis,
});

// Each cotangent goes to the entry that its index names.
Vars ranking_rule(const Backward& b) {
  const Index axis = b.attrs.integer("axis");
  return {emit("_prim.unrank", {b.d_out[0], b.out[1]}, {{"axis", axis}, {"length", b.in[0].size(axis)}})};
}

Op ranking_op(Op op) {
  op.inputs = {{.name = "x", .any_dtype = true}};
  op.attrs.insert(op.attrs.begin() + (op.attrs[0].name == "k" ? 1 : 0), integer_attr("axis", -1));
  op.exact = true;
  op.marks = true;
  op.decides = always;
  op.takes_undecided = true;
  if (op.outputs.size() > 1) {
    op.rule = ranking_rule;
    op.tile_axes = all_but_axis;
  }
  return op;
}

std::vector<TensorType> topk_types(const Signature& s) {
  Shape shape = s.shape(0);
  Index& length = shape[axis_index(s.attrs.integer("axis"), s.rank(0))];
  const Index k = s.attrs.integer("k");
  if (k < 0 || (k > length && length != kUnknown)) {
    reject("/attrs/k", fmt::format("takes a k from 0 to the length of the axis, {}, not {}", length, k));
  }
  length = k;
  return values_and_indices(s, shape);
}

const RegisterOp kTopk(ranking_op({
    .name = "prim.topk",
    .summary = "the k largest entries along axis, the largest first, and their indices; or the smallest",
    .example = R"({"inputs": {"x": [4, 9]}, "attrs": {"k": 3}})",
    .outputs = {"values", "indices"},
    .attrs = {{"k", AttrKind::integer}, {"largest", AttrKind::flag, true}, {"sorted", AttrKind::flag, true}},
    .types = topk_types,
    .oracle = oracle_of([](auto& call) {
      const Attrs& attrs = call.attrs();
      rank_lines(call, {.count = attrs.integer("k"), .largest = attrs.flag("largest"), .sorted = attrs.flag("sorted")});
    }),
}));

const RegisterOp kSort(ranking_op({
    .name = "prim.sort",
    .summary = "the entries along axis in order, and their indices; stable keeps equal entries in their own order",
    .example = R"({"inputs": {"x": [4, 9]}, "attrs": {"descending": true}})",
    .outputs = {"values", "indices"},
    .attrs = {flag_attr("descending"), flag_attr("stable")},
    .types =
        [](const Signature& s) {
          axis_index(s.attrs.integer("axis"), s.rank(0));
          return values_and_indices(s, s.shape(0));
        },
    .oracle = oracle_of([](auto& call) {
      const Attrs& attrs = call.attrs();
      rank_lines(call, {AroundAxis(call.shape(0), attrs.integer("axis")).length, attrs.flag("descending"),
                        attrs.flag("stable")});
    }),
}));

const RegisterOp kArgmax(ranking_op({
    .name = "prim.argmax",
    .summary = "the index of the largest entry along axis, or of the smallest",
    .example = R"({"inputs": {"x": [4, 9]}})",
    .attrs = {{"largest", AttrKind::flag, true}},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      Shape shape = s.shape(0);
      const auto axis = shape.begin() + axis_index(s.attrs.integer("axis"), s.rank(0));
      if (*axis == 0) reject("/inputs/x", "needs an entry on its axis");
      shape.erase(axis);
      return {{DType::int64, shape}};
    },
    .oracle = oracle_of([](auto& call) {
      rank_lines(call, {1, call.attrs().flag("largest")});
    }),
}));

const RegisterOp kRunningArgmax(ranking_op({
    .name = "prim.running_argmax",
    .summary = "the index of the largest entry so far along axis, or of the smallest",
    .example = R"({"inputs": {"x": [4, 9]}})",
    .attrs = {{"largest", AttrKind::flag, true}},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      axis_index(s.attrs.integer("axis"), s.rank(0));
      return {{DType::int64, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      const Index length = AroundAxis(call.shape(0), call.attrs().integer("axis")).length;
      rank_lines(call, {.count = length, .largest = call.attrs().flag("largest"), .runs = true});
    }),
    .tile_axes = all_but_axis,
}));

}  // namespace
}  // namespace opvet
