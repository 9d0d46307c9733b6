// Elementwise functions of one input.
#include <numbers>

#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/quick_exp.hpp"
#include "support/vector_oracle.hpp"

namespace opvet {
namespace {

// The oracle of an op that rounds nothing, from a generic lambda without captures.
template <class Function>
Op::Oracle exact_map(Function /*function*/) {
  return oracle_of([](auto& call) { fill_output(call, [&](std::size_t i) { return Function()(call.in[0][i]); }); });
}

const Operand kWithoutGradient{.name = "x", .differentiable = false};
const Operand kPositive{.name = "x", .fill = uniform(0.1, 4), .domain = {0, kInfinity}};

const RegisterOp kNeg(elementwise({.name = "neg", .summary = "−x", .oracle = exact_map(std::negate()), .exact = true},
                                  [](Var, Var, Var d) { return -d; }));

Var abs_gradient(Var x, Var /*out*/, Var d) {
  const Var zero = constant(x, 0);
  return d * (exceeds(x, zero, 0) - exceeds(zero, x, 0));
}

const RegisterOp kAbs(elementwise(
    {.name = "abs", .summary = "|x|", .oracle = exact_map([](auto x) { return std::fabs(x); }), .exact = true},
    abs_gradient));

// Fills the output with eˣ. A lower bound of the errors may use the quicker, less exact exponential.
template <class Real>
void fill_with_exp(OracleCall<Real>& call, std::span<const Real> x) {
  if constexpr (std::is_same_v<Real, double>) {
    if (call.arithmetic.is_lower_bound) return exp_quickly(x, call.out[0].data());
  }
  fill_output(call, [&](std::size_t i) { return std::exp(x[i]); });
}

const Op::Oracle kExpOracle = vector_oracle_of([](auto& call) {
  fill_with_exp(call, call.in[0]);
  round_as_library(call, std::multiplies());
  reach_from_flat_part(call, Flat::below_zero, [](auto x) { return std::exp(x); });
});
const RegisterOp kExp(
    elementwise({.name = "exp", .summary = "eˣ", .oracle = kExpOracle, .positivity = Positivity::always},
                [](Var, Var out, Var d) { return d * out; }));

const Op::Oracle kLogOracle = oracle_of([](auto& call) {
  map_and_round(
      call, [](auto x) { return std::log(x); }, [](auto, auto) { return 1.0; });
  if (call.pass != Pass::sample) return;
  const Broadcast x(call, 0);
  fill_output(call, [&](std::size_t i) { return x.may_vanish(i) ? kNaN : call.out[0][i]; });
});
const RegisterOp kLog(elementwise({.name = "log", .summary = "ln x", .inputs = {kPositive}, .oracle = kLogOracle},
                                  [](Var x, Var, Var d) { return d / x; }));

const Op::Oracle kSqrtOracle = oracle_of([](auto& call) {
  fill_output(call, [&](std::size_t i) { return std::sqrt(call.in[0][i]); });
  round_output(call, [&](std::size_t i) { return call.out[0][i]; });
});
const RegisterOp kSqrt(elementwise({.name = "sqrt", .summary = "√x", .inputs = {kPositive}, .oracle = kSqrtOracle},
                                   [](Var, Var out, Var d) { return d / (2 * out); }));

const Op::Oracle kTanhOracle = library_map<Flat::on_both_sides>([](auto x) { return std::tanh(x); },
                                                                [](auto x, auto v) { return x * (1 - v * v); });
const RegisterOp kTanh(elementwise({.name = "tanh", .summary = "tanh x", .oracle = kTanhOracle},
                                   [](Var, Var out, Var d) { return d * (1 - out * out); }));

const Op::Oracle kSigmoidOracle = oracle_of([](auto& call) {
  const auto out = call.out[0];
  fill_output(call, [&](std::size_t i) { return -call.in[0][i]; });
  fill_with_exp<RealOf<decltype(call)>>(call, out);
  fill_output(call, [&](std::size_t i) { return 1 / (1 + out[i]); });
  round_as_library(call, [](auto x, auto v) { return x * v * (1 - v); });
  reach_from_flat_part(call, Flat::on_both_sides, [](auto x) { return 1 / (1 + std::exp(-x)); });
});
const RegisterOp kSigmoid(elementwise({.name = "sigmoid", .summary = "1 / (1 + e⁻ˣ)", .oracle = kSigmoidOracle},
                                      [](Var, Var out, Var d) { return d * (out * (1 - out)); }));

Var erfc_gradient(Var x, Var /*out*/, Var d) { return d * (-2 * std::numbers::inv_sqrtpi * exp(-(x * x))); }

const Op::Oracle kErfcOracle = library_map<Flat::on_both_sides>([](auto x) { return std::erfc(x); },
                                                                [](auto x, auto) { return x * std::exp(-x * x); });
const RegisterOp kErfc(elementwise({.name = "_erfc", .oracle = kErfcOracle}, erfc_gradient));

const Op::Oracle kLog1pOracle = library_map([](auto x) { return std::log1p(x); }, [](auto, auto) { return 0.0; });
const RegisterOp kLog1p(elementwise({.name = "_log1p", .oracle = kLog1pOracle},
                                    [](Var x, Var, Var d) { return d / (1 + x); }));

// The largest power of two up to |x|; 1 where there is none. Samples keep the exact one, whose amplitudes they use.
const Op::Oracle kBinadeOracle = oracle_of([](auto& call) {
  fill_output(call, [&](std::size_t i) {
    const auto x = call.exact_in[0][i];
    return std::ldexp(decltype(x){1}, x != 0 && std::isfinite(x) ? std::ilogb(x) : 0);
  });
});
const RegisterOp kBinade(
    elementwise({.name = "_binade", .inputs = {kWithoutGradient}, .oracle = kBinadeOracle, .exact = true}));

// For a shift that cancels, and so needs no gradient.
const Op::Oracle kFinitePartOracle = exact_map([](auto x) { return std::isfinite(x) ? x : 0; });
const RegisterOp kFinitePart(
    elementwise({.name = "_finite_part", .inputs = {kWithoutGradient}, .oracle = kFinitePartOracle, .exact = true}));

}  // namespace
}  // namespace opvet
