#pragma once

#include <cmath>

#include "graph/var.hpp"

// Short names for the ops that formulas and rules use most.
namespace opvet {

inline Var exp(Var x) { return emit("exp", {x}); }
inline Var log(Var x) { return emit("log", {x}); }
inline Var sqrt(Var x) { return emit("sqrt", {x}); }
inline Var sigmoid(Var x) { return emit("sigmoid", {x}); }
inline Var gather(Var x, Var index, Index axis) { return emit("gather", {x, index}, {{"axis", axis}}); }

// 1 where x > y, 0 where x < y, and `tie` between.
inline Var exceeds(Var x, Var y, double tie) { return emit("_exceeds", {x, y}, {{"tie", tie}}); }
// x where `keep` is true, and `other` elsewhere, whatever x holds there.
Var masked(Var x, const Tensor& keep, double other = 0);
// The int64 constant first, first + step, ... of this length.
Var index_range(Var like, Index first, Index length, Index step = 1);
Var sliced(Var x, Index axis, Index start, Index end);

// These keep the reduced axes. The peak of nothing is −∞.
Var total(Var x, const Shape& axes);
Var peak(Var x, const Shape& axes);
// For formulas: ln Σ eˣ of rows whose peak is 0.
Var log_sum_exp(Var shifted, const Shape& axes);
// The cotangent of each of the `count` terms of a mean. With no term it must stay finite, to differentiate again.
inline Var share_of(Var d, Index count) { return count == 0 ? d : d / static_cast<double>(count); }
// The `reduction` attribute of a loss, and the factor that it gives each term's gradient.
Var reduced_loss(Var terms, const Attrs& attrs);
Var loss_cotangent(const Backward& backward);

// Stacks of matrices.
Var swapped(Var x);
Var matmul(Var x, Var y, bool transpose_x = false, bool transpose_y = false);
Var identity_like(Var like, Index size);
// The entries [i, j] with j − i ≤ last, or with j − i ≥ first.
Tensor lower_mask(Index rows, Index columns, Index last = 0);
Tensor upper_mask(Index rows, Index columns, Index first = 0);
Var triangle(Var x, bool upper);
Var triangular_solve(Var a, Var b, bool upper);
// [..., n] as [..., 1, n] and as [..., n, 1].
Var as_row(Var x);
Var as_column(Var x);
// [..., n] as [..., n, n]: x[j] − x[i] at [i, j], and 1 on the diagonal.
Var gaps(Var x);

// These only shape the tolerance; a device sees x.
// A kernel may keep this value in the half type of its inputs.
inline Var stored(Var x) { return is_half(x.dtype()) ? emit("_stored", {x}) : x; }
// Likewise, but not where it would overflow, as a sum over a long row does though the op's result fits.
inline Var stored_if_it_fits(Var x) { return is_half(x.dtype()) ? emit("_stored", {x}, {{"if_it_fits", true}}) : x; }
// Welford's method rounds a running mean at each step. Without this, PyTorch's layer_norm fails at an offset of 1000.
inline constexpr double kRoundingsOfRunningMean = 4;
// x may be off by this many roundings of `scale`.
inline Var jittered(Var x, Var scale, double roundings) {
  return emit("_jitter", {x, scale}, {{"roundings", roundings}});
}
// For sums that are added up further. A kernel may take all their terms, so many for each total, in one run.
inline Var as_parts_of_one_sum(Var sums, Index terms) {
  return jittered(sums, sums, std::sqrt(static_cast<double>(terms)) / 2);
}
// sum_to of products with so many terms each, which a kernel may likewise add in one run.
Var sum_products_to(Var products, Index terms, const Shape& shape);
// As `jittered`, where a kernel may keep `scale` in the half type of its inputs.
inline Var jittered_by_stored(Var x, Var scale, double roundings) {
  return emit("_jitter", {x, scale}, {{"roundings", roundings}, {"stored", true}});
}
// No answer fails where `probe` is −∞, or with `either_sign` +∞ too.
inline Var undecided_at_infinity(Var x, Var probe, bool either_sign) {
  return emit("_undecided", {x, probe}, {{"either_sign", either_sign}});
}
inline Var undecided(Var x) { return undecided_at_infinity(x, constant(x, kInfinity), true); }

}  // namespace opvet
