#include "support/formulas.hpp"

#include <algorithm>
#include <numeric>

#include "support/describe.hpp"

namespace opvet {
namespace {

Tensor band_mask(Index rows, Index columns, Index first, Index last) {
  Tensor mask(DType::boolean, {rows, columns});
  const std::span entries = mask.entries<bool>();
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) entries[i * columns + j] = j - i >= first && j - i <= last;
  }
  return mask;
}

}  // namespace

Var masked(Var x, const Tensor& keep, double other) {
  return emit("where", {constant(x, keep), x, constant(x, other)});
}

Var index_range(Var like, Index first, Index length, Index step) {
  Tensor range(DType::int64, {length});
  for (Index i = 0; i < length; ++i) range.entries<Index>()[i] = first + i * step;
  return constant(like, range);
}

Var sliced(Var x, Index axis, Index start, Index end) {
  if (start == 0 && end == x.size(axis)) return x;
  return emit("slice", {x}, {{"axes", Shape{axis}}, {"starts", Shape{start}}, {"ends", Shape{end}}});
}

Var total(Var x, const Shape& axes) { return emit("sum", {x}, {{"axes", axes}, {"keepdims", true}}); }

Var peak(Var x, const Shape& axes) {
  if (x.count() == 0) return filled(x, total(x, axes).shape(), -kInfinity);
  return emit("max", {x}, {{"axes", axes}, {"keepdims", true}});
}

Var log_sum_exp(Var shifted, const Shape& axes) {
  return stored(emit("_log_of_sum", {shifted, stored_if_it_fits(total(exp(shifted), axes))}, {{"axes", axes}}));
}

// The parts stand for the size of the terms, and the total for that of the partial sums.
Var sum_products_to(Var products, Index terms, const Shape& shape) {
  const Index parts = products.count() / std::max<Index>(count_of(shape), 1);
  if (parts < 2 || terms < 2) return sum_to(products, shape);
  return as_parts_of_one_sum(sum_to(as_parts_of_one_sum(products, parts * terms), shape), parts * terms);
}

Var reduced_loss(Var terms, const Attrs& attrs) {
  const std::string& reduction = attrs.text("reduction");
  return reduction == "none" ? terms : emit(reduction, {stored(terms)});
}

Var loss_cotangent(const Backward& backward) {
  const bool is_mean = backward.attrs.text("reduction") == "mean";
  return is_mean ? share_of(backward.d_out[0], backward.in[0].count()) : backward.d_out[0];
}

Var swapped(Var x) {
  Shape perm(x.rank());
  std::iota(perm.begin(), perm.end(), 0);
  std::iter_swap(perm.end() - 2, perm.end() - 1);
  return emit("transpose", {x}, {{"perm", perm}});
}

Var matmul(Var x, Var y, bool transpose_x, bool transpose_y) {
  return emit("matmul", {x, y}, {{"transpose_x", transpose_x}, {"transpose_y", transpose_y}});
}

Var identity_like(Var like, Index size) { return constant(like, band_mask(size, size, 0, 0).cast(DType::float64)); }

Tensor lower_mask(Index rows, Index columns, Index last) { return band_mask(rows, columns, -rows, last); }
Tensor upper_mask(Index rows, Index columns, Index first) { return band_mask(rows, columns, first, columns); }

Var triangle(Var x, bool upper) {
  return masked(x, upper ? upper_mask(x.size(-2), x.size(-1)) : lower_mask(x.size(-2), x.size(-1)));
}

Var triangular_solve(Var a, Var b, bool upper) { return emit("triangular_solve", {a, b}, {{"upper", upper}}); }

Var as_row(Var x) { return reshape(x, joined(without_last(x.shape(), 1), {1, x.size(-1)})); }
Var as_column(Var x) { return reshape(x, joined(x.shape(), {1})); }

Var gaps(Var x) { return as_row(x) - as_column(x) + identity_like(x, x.size(-1)); }

}  // namespace opvet
