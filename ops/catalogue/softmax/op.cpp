#include "support/along_axis.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

Shape softmax_axes(const Attrs& attrs) { return {attrs.integer("axis")}; }

// A row that is fully masked, or that holds +∞, has no agreed answer.
Var softmax_formula(const Forward& f) {
  const Var top = peak(f.in[0], softmax_axes(f.attrs));
  const Var powers = exp(f.in[0] - top);
  return undecided_at_infinity(powers / total(powers, softmax_axes(f.attrs)), top, true);
}

Var log_softmax_formula(const Forward& f) {
  const Var top = peak(f.in[0], softmax_axes(f.attrs));
  const Var shifted = f.in[0] - top;
  return undecided_at_infinity(shifted - log_sum_exp(shifted, softmax_axes(f.attrs)), top, true);
}

const RegisterOp kSoftmax(along_axis({
    .name = "softmax",
    .summary = "eˣ / Σ eˣ along axis",
    .formula = softmax_formula,
    .rule = [](const Backward& b) -> Vars {
      return {b.out[0] * (b.d_out[0] - total(b.out[0] * b.d_out[0], softmax_axes(b.attrs)))};
    },
    .ignores_shift = true,
}));

const RegisterOp kLogSoftmax(along_axis({
    .name = "log_softmax",
    .summary = "x − ln Σ eˣ along axis",
    .formula = log_softmax_formula,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] - exp(b.out[0]) * total(b.d_out[0], softmax_axes(b.attrs))};
    },
    .ignores_shift = true,
}));

}  // namespace
}  // namespace opvet
