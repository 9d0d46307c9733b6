// Elementwise functions of one input.
#include <numbers>

#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

template <class Real, class Function>
void map_entries(OracleCall<Real>& call, Function function) {
  fill_output(call, [&](std::size_t i) { return function(call.in[0][i]); });
}

// A library function rounds its argument once, which `sensitivity` = |x f′(x)| carries over, and its result twice.
template <class Real, class Function, class Sensitivity>
void map_and_round(OracleCall<Real>& call, Function function, Sensitivity sensitivity) {
  map_entries(call, function);
  round_output(call, [&](std::size_t i) {
    const Real carried = std::fabs(sensitivity(call.in[0][i], call.out[0][i]));
    return 2 * std::fabs(call.out[0][i]) + (std::isfinite(carried) ? carried : 0);
  });
}

const Operand kPositive{.name = "x", .fill = uniform(0.1, 4), .domain = {0, kInfinity}};

const RegisterOp kNeg(elementwise({.name = "neg",
                                   .summary = "−x",
                                   .oracle = oracle_of([](auto& call) { map_entries(call, std::negate()); }),
                                   .exact = true},
                                  [](Var, Var, Var d) { return -d; }));

const RegisterOp kAbs(elementwise({.name = "abs",
                                   .summary = "|x|",
                                   .oracle = oracle_of([](auto& call) {
                                     map_entries(call, [](auto x) { return std::fabs(x); });
                                   }),
                                   .exact = true},
                                  [](Var x, Var, Var d) {
                                    const Var zero = constant(x, 0);
                                    return d * (exceeds(x, zero, 0) - exceeds(zero, x, 0));
                                  }));

const RegisterOp kExp(elementwise({.name = "exp", .summary = "eˣ", .oracle = oracle_of([](auto& call) {
                                                                     map_and_round(
                                                                         call, [](auto x) { return std::exp(x); },
                                                                         std::multiplies());
                                                                   })},
                                  [](Var, Var out, Var d) { return d * out; }));

const RegisterOp kLog(elementwise(
    {.name = "log", .summary = "ln x", .inputs = {kPositive}, .oracle = oracle_of([](auto& call) {
                                                                map_and_round(
                                                                    call, [](auto x) { return std::log(x); },
                                                                    [](auto, auto) { return 1.0; });
                                                                if (call.pass != Pass::sample) return;
                                                                const Broadcast x(call, 0);
                                                                fill_output(call, [&](std::size_t i) {
                                                                  return x.may_vanish(i) ? kNaN : call.out[0][i];
                                                                });
                                                              })},
    [](Var x, Var, Var d) { return d / x; }));

const RegisterOp kSqrt(elementwise(
    {.name = "sqrt", .summary = "√x", .inputs = {kPositive}, .oracle = oracle_of([](auto& call) {
                                                               map_entries(call, [](auto x) { return std::sqrt(x); });
                                                               round_output(
                                                                   call, [&](std::size_t i) { return call.out[0][i]; });
                                                             })},
    [](Var, Var out, Var d) { return d / (2 * out); }));

const RegisterOp kTanh(elementwise({.name = "tanh", .summary = "tanh x", .oracle = oracle_of([](auto& call) {
                                                                           map_and_round(
                                                                               call,
                                                                               [](auto x) { return std::tanh(x); },
                                                                               [](auto x, auto v) {
                                                                                 return x * (1 - v * v);
                                                                               });
                                                                         })},
                                   [](Var, Var out, Var d) { return d * (1 - out * out); }));

const RegisterOp kSigmoid(elementwise(
    {.name = "sigmoid", .summary = "1 / (1 + e⁻ˣ)", .oracle = oracle_of([](auto& call) {
                                                      map_and_round(
                                                          call, [](auto x) { return 1 / (1 + std::exp(-x)); },
                                                          [](auto x, auto v) { return x * v * (1 - v); });
                                                    })},
    [](Var, Var out, Var d) { return d * (out * (1 - out)); }));

const RegisterOp kErfc(elementwise({.name = "_erfc", .oracle = oracle_of([](auto& call) {
                                                       map_and_round(
                                                           call, [](auto x) { return std::erfc(x); },
                                                           [](auto x, auto) { return x * std::exp(-x * x); });
                                                     })},
                                   [](Var x, Var, Var d) {
                                     return d * (-2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
                                   }));

const RegisterOp kLog1p(elementwise({.name = "_log1p", .oracle = oracle_of([](auto& call) {
                                                         map_and_round(
                                                             call, [](auto x) { return std::log1p(x); },
                                                             [](auto, auto) { return 0.0; });
                                                       })},
                                    [](Var x, Var, Var d) { return d / (1 + x); }));

// The largest power of two up to |x|; 1 where there is none. Samples keep the exact one, whose amplitudes they use.
const RegisterOp kBinade(elementwise({.name = "_binade",
                                      .inputs = {{.name = "x", .differentiable = false}},
                                      .oracle = oracle_of([](auto& call) {
                                        fill_output(call, [&](std::size_t i) {
                                          const auto x = call.exact_in[0][i];
                                          return std::ldexp(decltype(x){1},
                                                            x != 0 && std::isfinite(x) ? std::ilogb(x) : 0);
                                        });
                                      }),
                                      .exact = true}));

// x, or 0 where that is not finite. Only formulas use it.
const RegisterOp kFinitePart(elementwise({.name = "_finite_part",
                                          .oracle = oracle_of([](auto& call) {
                                            map_entries(call, [](auto x) { return std::isfinite(x) ? x : 0; });
                                          }),
                                          .exact = true}));

}  // namespace
}  // namespace opvet
