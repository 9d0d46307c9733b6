// Comparisons, and roundings to whole numbers and codes. All are decisions.
#include "support/conversion.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"
#include "support/open_roundings.hpp"

namespace opvet {
namespace {

// `Holds` compares x − y with zero.
template <class Holds, class Real>
void compare_operands(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  const auto difference = [&](std::size_t i, bool is_exact) -> Real {
    const Real left = is_exact ? x.exact(i) : x[i];
    const Real right = is_exact ? y.exact(i) : y[i];
    return left == right ? 0 : left - right;
  };
  const auto decide = [](Real gap) -> Real { return Holds()(gap, 0) ? 1 : 0; };
  decide_entries(call, difference, decide);
  keep_to_one_side(
      call, [&](std::size_t i) { return difference(i, false); }, static_cast<Real>(kInfinity),
      [&](std::size_t, int side) { return decide(side); });
  // where(x > 0, x, x / 100) has a kink at 0. A threshold for each row is as a rule one of the row's entries, and no
  // kink.
  const bool is_ordering = Holds()(1, 0) != Holds()(-1, 0);
  const auto is_whole_or_single = [&](std::span<const Real> input) {
    return input.size() == 1 || input.size() == call.out[0].size();
  };
  if (call.pass != Pass::ties || !is_ordering || !is_float(call.signature.inputs[0]->dtype) ||
      !std::ranges::all_of(call.in, is_whole_or_single))
    return;
  fill_output(call, [&](std::size_t i) { return difference(i, true) == 0 ? 1 - call.out[0][i] : call.out[0][i]; });
}

template <class Holds>
RegisterOp comparison(const std::string& name, const std::string& sign) {
  return RegisterOp(broadcasting({
      .name = "prim." + name,
      .summary = "whether x " + sign + " y, as bool",
      .inputs = {{.name = "x", .any_dtype = true}, {.name = "y", .any_dtype = true}},
      .types = [](const Signature& s) -> std::vector<TensorType> {
        return {{DType::boolean, broadcast_all(s)[0]}};
      },
      .oracle = oracle_of([](auto& call) { compare_operands<Holds>(call); }),
      .exact = true,
      .marks = true,
      .decides = always,
      .takes_undecided = true,
  }));
}

[[maybe_unused]] const std::array kComparisons{
    comparison<std::less<>>("less", "<"),       comparison<std::less_equal<>>("less_equal", "≤"),
    comparison<std::greater<>>("greater", ">"), comparison<std::greater_equal<>>("greater_equal", "≥"),
    comparison<std::equal_to<>>("equal", "="),  comparison<std::not_equal_to<>>("not_equal", "≠")};

const RegisterOp kIsNan(elementwise({
    .name = "prim.is_nan",
    .summary = "whether x is NaN, as bool",
    .types = [](const Signature& s) -> std::vector<TensorType> {
      return {{DType::boolean, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      // An entry that only a sample makes NaN is undecided.
      fill_output(call, [&](std::size_t i) {
        if (!std::isnan(call.in[0][i])) return 0.0;
        return std::isnan(call.exact_in[0][i]) || call.pass == Pass::outcome ? 1.0 : kNaN;
      });
    }),
    .exact = true,
}));

// The gradient of a step function is zero.
template <class Round>
RegisterOp rounding(const std::string& name, const std::string& summary, Round /*round*/) {
  return RegisterOp(elementwise({.name = "prim." + name,
                                 .summary = summary,
                                 .oracle = oracle_of([](auto& call) { round_input_to_whole(call, Round()); }),
                                 .exact = true,
                                 .decides = always,
                                 .sources = same_entries},
                                [](Var, Var, Var) { return Var(); }));
}

[[maybe_unused]] const std::array kRoundings{
    rounding("round", "the nearest whole number, ties to even", [](auto x) { return std::nearbyint(x); }),
    rounding("floor", "the largest whole number up to x", [](auto x) { return std::floor(x); }),
    rounding("ceil", "the least whole number from x on", [](auto x) { return std::ceil(x); }),
    rounding("trunc", "x without its fraction", [](auto x) { return std::trunc(x); })};

const RegisterOp kConvert(conversion({
    .name = "prim.convert",
    .summary = "as cast, between any two dtypes; an integer keeps the bits that fit",
    .example = R"({"inputs": {"x": {"shape": [3, 5], "normal": [0, 30]}}, "attrs": {"to": "int32"}})",
}));

}  // namespace
}  // namespace opvet
