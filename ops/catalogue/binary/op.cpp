// Elementwise ops of several inputs that broadcast.
#include "oracle/exact_steps.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"
#include "support/vector_oracle.hpp"

namespace opvet {
namespace {

template <class Real, class Combine>
void combine_and_round(OracleCall<Real>& call, Combine combine) {
  combine_into(call, call.out[0], combine);
  round_output(call, [&](std::size_t i) { return call.out[0][i]; });
}

// The oracle's own sum may have lost the smaller term, which the differences show.
template <class Real>
void add_and_round(OracleCall<Real>& call, Real sign) {
  combine_and_round(call, [sign](Real x, Real y) { return x + sign * y; });
  if (call.pass != Pass::exactness) return;
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  keep_exact_steps(call, [&](std::size_t i) {
    return call.out[0][i] - x[i] == sign * y[i] && call.out[0][i] - sign * y[i] == x[i];
  });
}

// Only a scale that is a power of two is exact in all kernels. One may take x · (127 / top) as x / (top / 127), also
// where the product happens to fit.
template <class Real>
void multiply_and_round(OracleCall<Real>& call) {
  combine_and_round(call, std::multiplies());
  if (call.pass != Pass::exactness) return;
  const auto holds_for_all = [&](std::size_t input, bool (*holds)(Real)) {
    return std::ranges::all_of(call.exact_in[input], [&](Real entry) { return entry == 0 || holds(entry); });
  };
  const auto is_scale = [&](std::size_t input) {
    return call.in[input].size() < call.in[1 - input].size() || holds_for_all(input, is_power_of_two);
  };
  const bool are_whole = holds_for_all(0, is_whole) && holds_for_all(1, is_whole);
  const std::array are_scales{is_scale(0), is_scale(1)};
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  keep_exact_steps(call, [&](std::size_t i) {
    return call.out[0][i] == 0 || (are_whole && std::fabs(call.out[0][i]) <= call.arithmetic.largest_exact_sum()) ||
           (are_scales[0] && is_power_of_two(x[i])) || (are_scales[1] && is_power_of_two(y[i]));
  });
}

const RegisterOp kAdd(broadcasting({
    .name = "add",
    .summary = "x + y",
    .oracle = vector_oracle_of([](auto& call) { add_and_round(call, RealOf<decltype(call)>{1}); }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], b.d_out[0]};
    },
    .has_exact_steps = true,
}));

const RegisterOp kSub(broadcasting({
    .name = "sub",
    .summary = "x − y",
    .oracle = vector_oracle_of([](auto& call) { add_and_round(call, RealOf<decltype(call)>{-1}); }),
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0], -b.d_out[0]};
    },
    .has_exact_steps = true,
}));

const RegisterOp kMul(broadcasting({
    .name = "mul",
    .summary = "x · y",
    .oracle = vector_oracle_of([](auto& call) { multiply_and_round(call); }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] * b.in[1], b.d_out[0] * b.in[0]};
    },
    .has_exact_steps = true,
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
    .oracle = vector_oracle_of([](auto& call) {
      combine_and_round(call, std::divides());
      if (call.pass != Pass::exactness && (call.pass != Pass::sample || !any_may_vanish(call, 1))) return;
      const Broadcast y(call, 1);
      // A kernel may multiply by the reciprocal.
      keep_exact_steps(call, [&](std::size_t i) { return call.out[0][i] == 0 || is_power_of_two(y[i]); });
      fill_output(call, [&](std::size_t i) { return y.may_vanish(i) ? kNaN : call.out[0][i]; });
    }),
    .positivity = Positivity::with_inputs,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] / b.in[1], -(b.d_out[0] * (b.out[0] / b.in[1]))};
    },
    .has_exact_steps = true,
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
    .oracle = vector_oracle_of([](auto& call) { select_entries(call); }),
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
