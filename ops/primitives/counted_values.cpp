// Singular values or eigenvalues, as a comparison reads them. The error that a kernel's result may have in them is far
// above the usual cutoff of a rank. With that error any rank would pass, though real errors are far below the cutoff.
#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/repeat_input.hpp"
#include "support/spectrum.hpp"

namespace opvet {
namespace {

// In roundings of the largest value, for a matrix whose longer side is n. The usual cutoff is 2n of them. LAPACK errs
// by up to 1.4n in the smallest matrices, and by up to 3√n in those of equal entries.
constexpr double kRoundingsPerEntryOfSide = 1.5;
constexpr double kRoundingsPerRootOfSide = 5;

// No value moves further than this norm. A sample's is already over twice that of real roundings.
template <class Real>
Real change_of_matrix(const OracleCall<Real>& call, std::size_t which, std::size_t entries) {
  long double squares = 0;
  for (std::size_t i = which * entries; i < (which + 1) * entries; ++i)
    squares += std::pow(static_cast<long double>(call.in[1][i] - call.exact_in[1][i]), 2);
  return static_cast<Real>(std::sqrt(squares));
}

template <class Real>
void counted_values_oracle(OracleCall<Real>& call) {
  repeat_input(call);
  if (call.pass != Pass::sample || call.out[0].empty()) return;
  const auto count = static_cast<std::size_t>(call.shape(0).back());
  const std::size_t matrices = call.out[0].size() / count;
  const auto side = static_cast<double>(call.attrs().integer("side"));
  const double roundings = std::min(kRoundingsPerEntryOfSide * side, kRoundingsPerRootOfSide * std::sqrt(side));
  for (std::size_t which = 0; which < matrices; ++which) {
    const std::span<const Real> exact = call.exact_in[0].subspan(which * count, count);
    const Real largest = std::max(std::fabs(exact.front()), std::fabs(exact.back()));
    const Real margin = std::hypot(roundings * call.arithmetic.unit * largest,
                                   change_of_matrix(call, which, call.in[1].size() / matrices));
    for (std::size_t i = 0; i < count; ++i) {
      const Real deviation =
          margin / RoundingModel().deviations + kRoundingsOfDecomposition * call.arithmetic.unit * std::fabs(exact[i]);
      Real& value = call.out[0][which * count + i];
      if (deviation < std::fabs(value - exact[i])) value = exact[i] + std::copysign(deviation, value - exact[i]);
    }
  }
}

const RegisterOp kCountedValues(Op{
    .name = "prim.counted_values",
    .summary = "the sorted values of matrices with this longer side; a comparison must tell the small ones from 0",
    .example = R"({"inputs": {"values": [2, 3], "matrices": [2, 4, 3]}, "attrs": {"side": 4}})",
    .inputs = {{"values"}, {"matrices"}},
    .attrs = {integer_attr("side", 1)},
    .dtypes = {DType::float32, DType::float64},
    .shapes = [](const Signature& s) -> Shapes { return {ranked(s, 0, "values", 1)}; },
    .oracle = oracle_of([](auto& call) { counted_values_oracle(call); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], Var()};
    },
});

}  // namespace
}  // namespace opvet
