#include "support/formulas.hpp"
#include "support/loss.hpp"

namespace opvet {
namespace {

// As (1 − label)·x + softplus(−x), or as softplus(x) − label·x: either cancels terms of the size of x.
Var bce_with_logits_formula(const Forward& f) {
  const Var x = f.in[0];
  const Var terms =
      stored(f.in[1] * stored(emit("softplus", {-x}))) + stored((1 - f.in[1]) * stored(emit("softplus", {x})));
  return reduced_loss(jittered(jittered_by_stored(terms, x, 2), constant(x, 1), 1), f.attrs);
}

const RegisterOp kBceWithLogits(entrywise_loss({
    .name = "bce_with_logits",
    .summary = "the binary cross entropy of sigmoid(x) against label",
    .inputs = {{.name = "x", .specials = Specials::none}},
    .formula = bce_with_logits_formula,
    .rule = [](const Backward& b) -> Vars { return {loss_cotangent(b) * (sigmoid(b.in[0]) - b.in[1])}; },
}));

}  // namespace
}  // namespace opvet
