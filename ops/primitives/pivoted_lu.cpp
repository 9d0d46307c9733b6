// Gaussian elimination, whose choice of pivots is a decision.
#include "support/decisions.hpp"
#include "support/formulas.hpp"
#include "support/linalg.hpp"
#include "support/matrix.hpp"

namespace opvet {
namespace {

// Eliminates one matrix of the input of prim.lu, and writes its outputs.
template <class Real>
class PivotedLu {
 public:
  PivotedLu(OracleCall<Real>& call, Index which)
      : call_(call),
        which_(which),
        factors_(call.in[0], which, call.shape(0).end()[-2], call.shape(0).back()),
        steps_(std::min(factors_.rows, factors_.columns)),
        order_(factors_.rows) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  bool is_finite() const { return factors_.is_finite(); }

  void run() {
    if (call_.pass == Pass::sample) factors_.shake(call_.inner_amplitude, which_, call_.noise);
    for (Index step = 0; step < steps_; ++step) eliminate(step, pivot_row(step));
    for (Index place = steps_; is_matrix_ && place < factors_.rows; ++place) swap_rows(place, further_row(place));
    for (Index step = 0; is_matrix_ && step < factors_.rows; ++step) call_.out[1][in_matrix(order_[step], step)] = 1;
    if (call_.pass == Pass::exact) keep_backward_error();
    if (call_.pass == Pass::sample) note_deviations();
    factors_.store(call_.out[0], which_);
  }

 private:
  Index in_matrix(Index row, Index step) const { return (which_ * factors_.rows + row) * factors_.rows + step; }

  // Whether these pivots, which may be NaN, take the row at this step.
  template <class Pivots>
  bool takes(Pivots pivots, Index step, Index row) const {
    return is_matrix_ ? pivots(in_matrix(order_[row], step)) == 1 : pivots(which_ * steps_ + step) == row + first_row_;
  }

  Index pivot_row(Index step) {
    Decision<Real>& decision = *call_.decision;
    const auto size = [&](Index row) { return std::fabs(factors_(row, step)); };
    const bool is_kept = call_.pass != Pass::outcome && !decision.kept.empty();
    Index best = step;
    for (Index row = step; row < factors_.rows; ++row) {
      if (is_kept && takes([&](Index at) { return decision.kept[at]; }, step, row)) return row;
      best = size(row) > size(best) ? row : best;
    }
    if (call_.pass != Pass::outcome) return best;
    std::vector<Index> open;
    for (Index row = step; row < factors_.rows; ++row) {
      if (size(row) < size(best) * (1 - decision.margin(which_ * steps_ + step))) continue;
      if (takes([&](Index at) { return decision.shown(at); }, step, row)) return row;
      open.push_back(row);
    }
    const auto ways = static_cast<int>(open.size());
    decision.most_ways = std::max(decision.most_ways, ways);
    if (decision.outcome == kNoOutcome) return best;
    return open[std::min(static_cast<int>((decision.uniform() + 1) / 2 * ways), ways - 1)];
  }

  // The rows of a tall matrix that are no pivots may stand in any order.
  Index further_row(Index place) const {
    const Decision<Real>& decision = *call_.decision;
    const auto pivots = [&](Index at) -> Real {
      return call_.pass == Pass::outcome ? decision.shown(at) : decision.kept.empty() ? 0 : decision.kept[at];
    };
    for (Index row = place; row < factors_.rows; ++row) {
      if (takes(pivots, place, row)) return row;
    }
    return place;
  }

  void swap_rows(Index place, Index row) {
    if (row != place) std::ranges::swap_ranges(factors_.row(place), factors_.row(row));
    std::swap(order_[place], order_[row]);
  }

  void eliminate(Index step, Index row) {
    swap_rows(step, row);
    if (!is_matrix_) call_.out[1][which_ * steps_ + step] = static_cast<Real>(row + first_row_);
    for (Index i = step + 1; i < factors_.rows && factors_(step, step) != 0; ++i) {
      factors_(i, step) /= factors_(step, step);
      add_multiple(factors_.row(i).subspan(step + 1), -factors_(i, step), factors_.row(step).subspan(step + 1));
    }
  }

  // A kernel may multiply by the reciprocal of a pivot. This is the first step in which that overflows, if any.
  Index first_overflow() const {
    for (Index step = 0; step < steps_; ++step) {
      const Real pivot = std::fabs(factors_(step, step));
      if (pivot != 0 && pivot * call_.arithmetic.largest < 1) return step;
    }
    return factors_.rows;
  }

  // A kernel factors its matrix plus noise of (2 + √k) c ‖l_i ∘ u_j‖₂, and of what underflows in those products.
  void keep_backward_error() {
    call_.inner_amplitude.resize(call_.in[0].size());
    Matrix<Real> amplitudes(factors_.rows, factors_.columns);
    const Index overflow = first_overflow();
    for (Index i = 0; i < factors_.rows; ++i) {
      for (Index j = 0; j < factors_.columns; ++j) {
        Real squares = 0;
        for (Index k = 0; k <= std::min(i, j); ++k)
          squares += std::pow((k == i ? 1 : factors_(i, k)) * factors_(k, j), 2);
        const Real size = std::sqrt(squares);
        amplitudes(order_[i], j) = elimination_roundings(steps_) * call_.arithmetic.unit * size +
                                   std::min<Real>(size, call_.arithmetic.tiny) / 2;
        if (i > overflow && j >= overflow) amplitudes(order_[i], j) = kNaN;
      }
    }
    amplitudes.store(call_.inner_amplitude, which_);
  }

  // Another row may be the pivot where its multiplier may reach 1. One that may do so from 0 has no bound.
  void note_deviations() {
    const Matrix<Real> exact(call_.exact_out[0], which_, factors_.rows, factors_.columns);
    const Index count = matrix_count(call_.shape(0)) * steps_;
    for (Index step = 0; step < steps_; ++step) {
      Real deviation = 0;
      for (Index i = step + 1; i < factors_.rows; ++i)
        deviation = std::max(deviation, std::fmin(std::fabs(factors_(i, step) - exact(i, step)), Real{1}));
      call_.decision->add_deviation(which_ * steps_ + step, count, deviation);
    }
  }

  OracleCall<Real>& call_;
  Index which_;
  Matrix<Real> factors_;
  Index steps_;
  std::vector<Index> order_;  // the row of the input that stands at each place
  bool is_matrix_ = call_.attrs().flag("as_matrix");
  Index first_row_ = call_.attrs().integer("first_row");
};

template <class Real>
void pivoted_lu_oracle(OracleCall<Real>& call) {
  for (Index which = 0; which < matrix_count(call.shape(0)); ++which) {
    if (PivotedLu<Real> lu(call, which); lu.is_finite()) {
      lu.run();
    } else {
      refuse_matrix(call, which, "prim.lu got a matrix that is not finite");
    }
  }
}

// For square factors, l⁻ᵀ (tril(lᵀ dl, −1) + triu(du uᵀ)) u⁻ᵀ. The rest of a wide matrix is l times the rest of u, and
// likewise for a tall one.
Var gradient_of_ordered_rows(Var factors, Var d) {
  const Index m = factors.size(-2);
  const Index n = factors.size(-1);
  const Index k = std::min(m, n);
  const auto square = [&](Var x) { return sliced(sliced(x, -2, 0, k), -1, 0, k); };
  const auto below = [&](Var x) { return masked(x, lower_mask(k, k, -1)); };
  const Var l = below(square(factors)) + identity_like(factors, k);
  const Var u = triangle(square(factors), true);
  const auto through_l = [&](Var x) { return triangular_solve(swapped(l), x, true); };
  const auto through_u = [&](Var x) { return swapped(triangular_solve(u, swapped(x), true)); };
  const Index axis = n > k ? -1 : -2;
  const auto rest = [&](Var x) { return sliced(x, axis, k, std::max(m, n)); };
  Var d_l = square(d);
  Var d_u = d_l;
  const Var d_rest = n > k ? through_l(rest(d)) : m > k ? through_u(rest(d)) : Var();
  if (n > k) d_l = d_l - matmul(d_rest, rest(factors), false, true);
  if (m > k) d_u = d_u - matmul(rest(factors), d_rest, true);
  const Var inner = below(matmul(l, below(d_l), true)) + triangle(matmul(triangle(d_u, true), u, false, true), true);
  const Var d_square = through_u(through_l(inner));
  return d_rest ? emit("concat", {d_square, d_rest}, {{"axis", axis}}) : d_square;
}

Vars pivoted_lu_rule(const Backward& b) {
  const Attrs of_swaps{{"rows", b.in[0].size(-2)}, {"first_row", b.attrs.integer("first_row")}};
  const Var p = b.attrs.flag("as_matrix") ? b.out[1] : emit("prim.permutation", {b.out[1]}, of_swaps);
  const Var as_floats = emit("where", {p, constant(b.in[0], 1), constant(b.in[0], 0)});
  return {matmul(as_floats, gradient_of_ordered_rows(b.out[0], b.d_out[0]))};
}

std::vector<TensorType> pivoted_lu_types(const Signature& s) {
  const Shape& x = ranked(s, 0, "x", 2);
  const Index m = x.end()[-2];
  if (s.attrs.flag("as_matrix")) return {{s.float_dtype(), x}, {DType::boolean, joined(without_last(x, 1), {m})}};
  return {{s.float_dtype(), x}, {DType::int32, joined(without_last(x, 2), {shorter_side(m, x.back())})}};
}

const RegisterOp kPivotedLu(Op{
    .name = "prim.lu",
    .summary = "l and u of x = p l u in one matrix, and the row that each step swaps in, or p itself",
    .example = R"({"inputs": {"x": [2, 4, 3]}})",
    .inputs = {{.name = "x", .specials = Specials::none}},
    .outputs = {"factors", "pivots"},
    .attrs = {flag_attr("as_matrix"), integer_attr("first_row", 0)},
    .dtypes = {DType::float32, DType::float64},
    .types = pivoted_lu_types,
    .work = [](const Signature& s, const Shapes&) { return 1.0 * count_of(s.shape(0)) * s.shape(0).back(); },
    .oracle = oracle_of([](auto& call) { pivoted_lu_oracle(call); }),
    .decides = always,
    .rule = pivoted_lu_rule,
});

template <class Real>
void permutation_oracle(OracleCall<Real>& call) {
  const Index rows = call.shapes[0].back();
  const Index steps = call.shape(0).back();
  std::vector<Index> order(rows);
  for (Index which = 0; which < matrix_count(call.shapes[0]); ++which) {
    std::iota(order.begin(), order.end(), 0);
    for (Index step = 0; step < steps; ++step) {
      const Real row = call.in[0][which * steps + step] - call.attrs().integer("first_row");
      if (!(row >= 0 && row < rows))
        reject("/inputs/pivots", fmt::format("prim.permutation got a pivot beyond its {} rows", rows));
      std::swap(order[step], order[static_cast<Index>(row)]);
    }
    for (Index place = 0; place < rows; ++place) call.out[0][(which * rows + order[place]) * rows + place] = 1;
  }
}

const RegisterOp kPermutation(Op{
    .name = "prim.permutation",
    .summary = "the matrix p of prim.lu, from the row that each step swaps in",
    .example = R"({"inputs": {"pivots": [2]}, "attrs": {"rows": 3}})",
    .inputs =
        {{.name = "pivots", .differentiable = false, .dtype = DType::int32, .fill = {Distribution::integers, 0, 0}}},
    .attrs = {{"rows", AttrKind::integer}, integer_attr("first_row", 0)},
    .types = [](const Signature& s) -> std::vector<TensorType> {
      const Shape& pivots = ranked(s, 0, "pivots", 1);
      const Index rows = s.attrs.integer("rows");
      if (rows < std::max<Index>(pivots.back(), 0))
        reject("/attrs/rows", fmt::format("takes a row for each pivot, not {} for shape {}", rows, to_text(pivots)));
      return {{DType::boolean, joined(without_last(pivots, 1), {rows, rows})}};
    },
    .oracle = oracle_of([](auto& call) { permutation_oracle(call); }),
    .exact = true,
});

}  // namespace
}  // namespace opvet
