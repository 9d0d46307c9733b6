#include <numbers>

#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

const RegisterOp kRelu(elementwise({.name = "relu",
                                    .summary = "max(x, 0)",
                                    .formula =
                                        [](const Forward& f) {
                                          return emit("maximum", {f.in[0], constant(f.in[0], 0)});
                                        },
                                    .exact = true},
                                   [](Var x, Var, Var d) { return d * exceeds(x, constant(x, 0), 0); }));

const RegisterOp kSilu(elementwise(
    {.name = "silu",
     .summary = "x·sigmoid(x)",
     .formula = [](const Forward& f) { return undecided_at_infinity(f.in[0] * sigmoid(f.in[0]), f.in[0], false); }},
    [](Var x, Var, Var d) {
      const Var gate = sigmoid(x);
      return (d * gate) * (1 + x * (1 - gate));  // the order that underflows first
    }));

const RegisterOp kSoftplus(elementwise(
    {.name = "softplus",
     .summary = "ln(1 + eˣ)",
     .formula = [](const Forward& f) { return emit("relu", f.in) + emit("_log1p", {exp(-emit("abs", f.in))}); }},
    [](Var x, Var, Var d) { return d * sigmoid(x); }));

constexpr double kTanhScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;  // 2√(2/π)
constexpr double kTanhCubic = 0.044715;

// gelu(x) / x. Its value keeps the tail; a kernel's 1 + erf or 1 + tanh may lose it.
Var gelu_gate(Var x, const Attrs& attrs) {
  const Var gate = attrs.text("approximate") == "tanh" ? sigmoid(kTanhScale * (x * (1 + kTanhCubic * (x * x))))
                                                       : 0.5 * emit("_erfc", {-std::numbers::sqrt2 / 2 * x});
  return jittered(gate, constant(x, 1), 2);
}

Vars gelu_rule(const Backward& b) {
  const Var x = b.in[0];
  const Var gate = gelu_gate(x, b.attrs);
  if (b.attrs.text("approximate") != "tanh") return {b.d_out[0] * (gate + x * (kTanhScale / 4 * exp(-0.5 * (x * x))))};
  const Var vanishing = gate * (1 - gate) * x;  // first, so that it is 0 before x³ overflows
  return {b.d_out[0] * (gate + kTanhScale * (vanishing + 3 * kTanhCubic * (vanishing * x * x)))};
}

const RegisterOp kGelu(elementwise({
    .name = "gelu",
    .summary = "x·Φ(x), or its tanh form",
    .attrs = {{"approximate", AttrKind::choice, std::string("none"), {"none", "tanh"}}},
    .formula =
        [](const Forward& f) { return undecided_at_infinity(f.in[0] * gelu_gate(f.in[0], f.attrs), f.in[0], false); },
    .rule = gelu_rule,
}));

}  // namespace
}  // namespace opvet
