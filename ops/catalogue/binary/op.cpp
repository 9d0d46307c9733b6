// Elementwise ops of several inputs that broadcast.
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

template <class Real, class Combine>
void combine_and_round(OracleCall<Real>& call, Combine combine) {
  combine_into(call, call.out[0], combine);
  round_output(call, [&](std::size_t i) { return call.out[0][i]; });
}

const RegisterOp kAdd(broadcasting({
    .name = "add",
    .summary = "x + y",
    .oracle = oracle_of([](auto& call) { combine_and_round(call, std::plus()); }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], b.d_out[0]};
    },
}));

const RegisterOp kSub(broadcasting({
    .name = "sub",
    .summary = "x − y",
    .oracle = oracle_of([](auto& call) { combine_and_round(call, std::minus()); }),
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], -b.d_out[0]};
    },
}));

const RegisterOp kMul(broadcasting({
    .name = "mul",
    .summary = "x · y",
    .oracle = oracle_of([](auto& call) { combine_and_round(call, std::multiplies()); }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] * b.in[1], b.d_out[0] * b.in[0]};
    },
}));

template <class Real>
bool any_may_vanish(const OracleCall<Real>& call, std::size_t input) {
  const auto stays = [&](Real now, Real exact) {
    return !(call.arithmetic.deviations * std::fabs(now - exact) > std::fabs(exact));
  };
  return !std::ranges::equal(call.in[input], call.exact_in[input], stays);
}

const RegisterOp kDiv(broadcasting({
    .name = "div",
    .summary = "x / y",
    .inputs = {{"x"}, {.name = "y", .fill = uniform(0.5, 2)}},
    .oracle = oracle_of([](auto& call) {
      combine_and_round(call, std::divides());
      if (call.pass != Pass::sample || !any_may_vanish(call, 1)) return;
      const Broadcast y(call, 1);
      fill_output(call, [&](std::size_t i) { return y.may_vanish(i) ? kNaN : call.out[0][i]; });
    }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] / b.in[1], -(b.d_out[0] * (b.out[0] / b.in[1]))};
    },
}));

const RegisterOp kMaximum(broadcasting({
    .name = "maximum",
    .summary = "the larger of x and y; NaN if either is",
    .oracle = oracle_of([](auto& call) {
      combine_into(call, call.out[0], [](auto x, auto y) { return larger(x, y); });
    }),
    .exact = true,
    .sources = broadcast_entries,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] * exceeds(b.in[0], b.in[1], 0.5), b.d_out[0] * exceeds(b.in[1], b.in[0], 0.5)};
    },
}));

const RegisterOp kWhere(broadcasting({
    .name = "where",
    .summary = "x where condition holds, and y elsewhere",
    .example = R"({"inputs": {"condition": [3, 5], "x": [3, 5], "y": [5]}})",
    .inputs = {{.name = "condition",
                .differentiable = false,
                .dtype = DType::boolean,
                .fill = {Distribution::integers, 0, 1}},
               {"x"},
               {"y"}},
    .oracle = oracle_of([](auto& call) { select_entries(call); }),
    .exact = true,
    .positivity = Positivity::with_inputs,
    .takes_undecided = true,
    .rule = [](const Backward& b) -> Vars {
      const Var zero = constant(b.d_out[0], 0);
      return {Var(), emit("where", {b.in[0], b.d_out[0], zero}), emit("where", {b.in[0], zero, b.d_out[0]})};
    },
}));

template <class Real>
void compare_entries(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  const double tie = call.attrs().real("tie");
  // A step has no slope to scale noise by, so a sample moves its operands by the whole 8σ that is allowed.
  const auto moved = [&](const Broadcast<Real>& operand, std::size_t i) {
    return call.pass == Pass::sample ? operand.exact(i) + 8 * operand.deviation(i) : operand[i];
  };
  fill_output(call, [&](std::size_t i) -> Real {
    const Real left = moved(x, i);
    const Real right = moved(y, i);
    if (left == right) return call.pass == Pass::ties ? 0.5 + call.noise() / 4 : tie;
    if (std::isunordered(left, right)) return kNaN;
    return left > right ? 1 : 0;
  });
}

const RegisterOp kExceeds(Op{
    .name = "_exceeds",
    .inputs = {{.name = "x", .differentiable = false}, {.name = "y", .differentiable = false}},
    .attrs = {{"tie", AttrKind::real}},
    .shapes = broadcast_all,
    .oracle = oracle_of([](auto& call) { compare_entries(call); }),
    .exact = true,
    .marks = true,
    .compares = true,
    .is_entrywise = true,
});

}  // namespace
}  // namespace opvet
