#include "support/describe.hpp"
#include "support/formulas.hpp"
#include "support/loss.hpp"

namespace opvet {
namespace {

Var at_least(Var x, double floor) { return emit("_at_least", {x}, {{"floor", floor}}); }

Var bce_loss_formula(const Forward& f) {
  const Var x = f.in[0];
  const Var label = f.in[1];
  // A kernel may round 1 − x before it takes the logarithm.
  const Var log_complement = jittered(emit("_log1p", {-x}), constant(x, 1), 1);
  const Var terms = -(stored(label * at_least(log(x), -100)) + stored((1 - label) * at_least(log_complement, -100)));
  return reduced_loss(f.in[2] ? f.in[2] * terms : terms, f.attrs);
}

Vars bce_loss_rule(const Backward& b) {
  const Var x = b.in[0];
  const Var slope = (x - b.in[1]) / at_least(x * (1 - x), 1e-12);
  return {loss_cotangent(b) * (b.in[2] ? b.in[2] * slope : slope)};
}

const RegisterOp kBceLoss(entrywise_loss({
    .name = "bce_loss",
    .summary = "−weight·(label·ln x + (1−label)·ln(1−x)), each ln floored at −100; the gradient's x(1−x) at 1e-12",
    .inputs = {{.name = "x", .fill = uniform(0.02, 0.98), .domain = kProbability, .specials = Specials::none},
               {.name = "weight",
                .optional = true,
                .differentiable = false,
                .fill = uniform(0.25, 2),
                .specials = Specials::none}},
    .formula = bce_loss_formula,
    .rule = bce_loss_rule,
}));

}  // namespace
}  // namespace opvet
