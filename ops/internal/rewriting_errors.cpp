// Markers for the errors of a kernel that takes another way to a value than its formula does. In exact arithmetic they
// change nothing.
#include "graph/var.hpp"
#include "support/describe.hpp"
#include "support/oracles.hpp"
#include "support/repeat_input.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

const Operand kBeside{.name = "y", .differentiable = false, .any_dtype = true};

std::vector<TensorType> type_of_first(const Signature& s) { return {s.inputs[0].value()}; }

bool has_errors(Pass pass) { return pass == Pass::sample || pass == Pass::rounded; }

// How far rounding has taken x from its exact value.
const RegisterOp kDeviation(Op{
    .name = "_deviation",
    .inputs = {{.name = "x", .differentiable = false}},
    .shapes = shape_of_first,
    .oracle = oracle_of([](auto& call) {
      if (has_errors(call.pass)) fill_output(call, [&](std::size_t i) { return call.in[0][i] - call.exact_in[0][i]; });
    }),
    .exact = true,
    .is_entrywise = true,
});

// x + y, for such an error y of the same shape. One that is not finite decides nothing.
const RegisterOp kWithError(Op{
    .name = "_with_error",
    .inputs = {{"x"}, kBeside},
    .types = type_of_first,
    .oracle = oracle_of([](auto& call) {
      fill_output(call, [&](std::size_t i) {
        return call.in[0][i] + (has_errors(call.pass) && std::isfinite(call.in[1][i]) ? call.in[1][i] : 0);
      });
    }),
    .exact = true,
    .rule = [](const Backward& b) { return b.d_out; },
    .is_entrywise = true,
});

// Scores that are computed again differ by their errors in the compute type, which reach about so many roundings.
constexpr double kMostRoundingsOfScore = 64;
// The logsumexp of larger scores has lost the sum, as in a row that is all masked by −10⁹. That is no rounding error.
constexpr double kLargestScoreOfLogSumExp = 1024;

// Weights in a half type are rounded to it, beside which a smaller error is not worth its exponential.
constexpr double kNegligibleShareOfHalfRounding = 1.0 / 16;

// A score that has cancelled has terms of the size of the others. The lower quartile leaves a mask's entries out.
template <class Real>
Real usual_size(std::span<const Real> scores) {
  constexpr Index kMostSampled = 256;
  std::vector<Real> sizes;
  for (Index i = 0; i < std::ssize(scores); i += sampling_stride(std::ssize(scores), kMostSampled)) {
    if (std::isfinite(scores[i])) sizes.push_back(std::fabs(scores[i]));
  }
  return sizes.empty() ? 1 : 1 + quantile(std::move(sizes), 0.25);
}

template <class Real>
void recompute_weights(OracleCall<Real>& call) {
  repeat_input(call);
  if (call.pass == Pass::exact) call.inner_amplitude = {usual_size(call.in[1])};
  if (call.pass != Pass::sample) return;
  const bool is_logarithm = call.attrs().flag("logarithm");
  const double deviations = call.arithmetic.deviations;
  const DType dtype = call.signature.float_dtype();
  const double negligible = is_half(dtype) ? kNegligibleShareOfHalfRounding * unit_roundoff(dtype) : 0;
  const Broadcast scores(call, 1);
  for (std::size_t i = 0; i < call.out[0].size(); ++i) {
    const Real size = std::fabs(scores.exact(i));
    const Real of_score = std::min<Real>(std::fabs(scores.deviation(i)), kMostRoundingsOfScore * call.arithmetic.unit *
                                                                             (call.inner_amplitude.at(0) + size));
    const Real of_total = call.arithmetic.unit * std::min<Real>(size, kLargestScoreOfLogSumExp);
    if (of_score + of_total < negligible) continue;
    const Real error = (of_score + of_total) * call.noise();
    if (!std::isfinite(error) || (!is_logarithm && call.out[0][i] == 0)) continue;
    // The exponential of a score that is off by all that is allowed may be far from linear in that.
    const Real share =
        std::copysign(Real{std::expm1(deviations * std::fabs(static_cast<double>(error))) / deviations}, error);
    call.out[0][i] += is_logarithm ? error : share * call.out[0][i];
  }
}

// The weights x of a softmax, or their logarithms, as exp(score − logsumexp) gives them from the scores y.
const RegisterOp kRecomputed(Op{
    .name = "_recomputed",
    .inputs = {{"x"}, kBeside},
    .attrs = {flag_attr("logarithm")},
    .types = type_of_first,
    .oracle = oracle_of([](auto& call) { recompute_weights(call); }),
    .formula = [](const Forward& f) { return f.in[0]; },
    .exact = true,
    .rule = [](const Backward& b) { return b.d_out; },
    .is_entrywise = true,
});

}  // namespace
}  // namespace opvet
