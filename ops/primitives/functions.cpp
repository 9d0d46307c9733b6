// Library functions that the catalogue lacks.
#include <numbers>

#include "oracle/exact_steps.hpp"
#include "support/describe.hpp"
#include "support/edge_functions.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/oracles.hpp"

namespace opvet {
namespace {

const Operand kAnyReal{"x"};
const Operand kWithinOne{.name = "x", .fill = uniform(-0.9, 0.9), .domain = {-1, 1}};

RegisterOp function_of(const std::string& name, const std::string& summary, const Operand& x, Op::Oracle oracle,
                       const std::function<Var(Var x, Var out, Var d)>& gradient) {
  return RegisterOp(
      elementwise({.name = "prim." + name, .summary = summary, .inputs = {x}, .oracle = oracle}, gradient));
}

// `value` and `slope` are generic lambdas of x, and `gradient` is the same slope in ops.
template <Flat kFlat = Flat::nowhere, class Value, class Slope>
RegisterOp library_function(const std::string& name, const std::string& summary, const Operand& x, Value value,
                            Slope /*slope*/, const std::function<Var(Var x, Var out, Var d)>& gradient) {
  const auto sensitivity = [](auto entry, auto /*value*/) { return entry * Slope()(entry); };
  return function_of(name, summary, x, library_map<kFlat>(value, sensitivity), gradient);
}

// Likewise, where the domain ends at 1 or −1.
template <class Value, class Slope>
RegisterOp function_with_edge(const std::string& name, const std::string& summary, const Operand& x, Value /*value*/,
                              Slope /*slope*/, const std::function<Var(Var x, Var out, Var d)>& gradient) {
  const Op::Oracle oracle = oracle_of([](auto& call) {
    map_and_round(call, Value(), [unit = call.arithmetic.unit](auto entry, auto /*value*/) {
      return sensitivity_beside_one(entry, entry * Slope()(entry), unit);
    });
  });
  return function_of(name, summary, x, oracle, gradient);
}

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

[[maybe_unused]] const std::array kLibraryFunctions{
    function_with_edge(
        "log1p", "ln(1 + x)", {.name = "x", .fill = uniform(-0.9, 3), .domain = {-1, kInfinity}},
        [](auto x) { return std::log1p(x); }, [](auto x) { return 1 / (1 + x); },
        [](Var x, Var, Var d) { return d / (1 + x); }),
    library_function<Flat::below_zero>(
        "expm1", "eˣ − 1", kAnyReal, [](auto x) { return std::expm1(x); }, [](auto x) { return std::exp(x); },
        [](Var, Var out, Var d) { return d * (1 + out); }),
    library_function<Flat::on_both_sides>(
        "erf", "the error function", kAnyReal, [](auto x) { return std::erf(x); },
        [](auto x) { return kErfSlope * std::exp(-x * x); },
        [](Var x, Var, Var d) { return d * (kErfSlope * exp(-(x * x))); }),
    library_function<Flat::on_both_sides>(
        "erfc", "1 − erf x", kAnyReal, [](auto x) { return std::erfc(x); },
        [](auto x) { return kErfSlope * std::exp(-x * x); },
        [](Var x, Var, Var d) { return d * (-kErfSlope * exp(-(x * x))); }),
    library_function(
        "sin", "sin x", kAnyReal, [](auto x) { return std::sin(x); }, [](auto x) { return std::cos(x); },
        [](Var x, Var, Var d) { return d * emit("prim.cos", {x}); }),
    library_function(
        "cos", "cos x", kAnyReal, [](auto x) { return std::cos(x); }, [](auto x) { return std::sin(x); },
        [](Var x, Var, Var d) { return -(d * emit("prim.sin", {x})); }),
    library_function(
        "tan", "tan x", {.name = "x", .fill = uniform(-1.3, 1.3)}, [](auto x) { return std::tan(x); },
        [](auto x) { return 1 + std::tan(x) * std::tan(x); }, [](Var, Var out, Var d) { return d * (1 + out * out); }),
    function_with_edge(
        "asin", "arcsin x", kWithinOne, [](auto x) { return std::asin(x); },
        [](auto x) { return 1 / std::sqrt(1 - x * x); }, [](Var x, Var, Var d) { return d / sqrt(1 - x * x); }),
    function_with_edge(
        "acos", "arccos x", kWithinOne, [](auto x) { return std::acos(x); },
        [](auto x) { return 1 / std::sqrt(1 - x * x); }, [](Var x, Var, Var d) { return -(d / sqrt(1 - x * x)); }),
    library_function(
        "atan", "arctan x", kAnyReal, [](auto x) { return std::atan(x); }, [](auto x) { return 1 / (1 + x * x); },
        [](Var x, Var, Var d) { return d / (1 + x * x); }),
    library_function(
        "sinh", "sinh x", kAnyReal, [](auto x) { return std::sinh(x); }, [](auto x) { return std::cosh(x); },
        [](Var x, Var, Var d) { return d * emit("prim.cosh", {x}); }),
    library_function(
        "cosh", "cosh x", kAnyReal, [](auto x) { return std::cosh(x); }, [](auto x) { return std::sinh(x); },
        [](Var x, Var, Var d) { return d * emit("prim.sinh", {x}); }),
    library_function(
        "asinh", "arsinh x", kAnyReal, [](auto x) { return std::asinh(x); },
        [](auto x) { return 1 / std::sqrt(1 + x * x); }, [](Var x, Var, Var d) { return d / sqrt(1 + x * x); }),
    function_with_edge(
        "acosh", "arcosh x", {.name = "x", .fill = uniform(1.1, 4), .domain = {1, kInfinity}},
        [](auto x) { return std::acosh(x); }, [](auto x) { return 1 / std::sqrt(x * x - 1); },
        [](Var x, Var, Var d) { return d / sqrt(-1 + x * x); }),
    function_with_edge(
        "atanh", "artanh x", kWithinOne, [](auto x) { return std::atanh(x); }, [](auto x) { return 1 / (1 - x * x); },
        [](Var x, Var, Var d) { return d / (1 - x * x); })};

// A kernel may take it as ln x / ln 2, which rounds twice more. The scale of a block format needs it exact at a power
// of two.
template <class Real>
void log2_oracle(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  fill_output(call,
              [&](std::size_t i) { return call.pass == Pass::sample && x.may_vanish(i) ? kNaN : std::log2(x[i]); });
  round_output(call, [&](std::size_t i) { return 3 * std::fabs(call.out[0][i]) + std::numbers::log2e; });
  keep_exact_steps(call, [&](std::size_t i) { return is_power_of_two(x[i]); });
}

const RegisterOp kLog2(elementwise({.name = "prim.log2",
                                    .summary = "the logarithm of x to base 2",
                                    .inputs = {{.name = "x", .fill = uniform(0.1, 4), .domain = {0, kInfinity}}},
                                    .oracle = oracle_of([](auto& call) { log2_oracle(call); }),
                                    .has_exact_steps = true},
                                   [](Var x, Var, Var d) { return d / (std::numbers::ln2 * x); }));

// A kernel may take it as exp(y · ln x), which rounds the logarithm and the product.
template <class Real>
void power_oracle(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  // A negative x has a power only for a whole y, which noise would spoil.
  fill_output(call,
              [&](std::size_t i) { return std::pow(x[i], x[i] < 0 && call.pass == Pass::sample ? y.exact(i) : y[i]); });
  round_output(call, [&](std::size_t i) {
    return x[i] == 0 ? 0 : call.out[0][i] * (2 + std::fabs(y[i]) * (1 + std::fabs(std::log(std::fabs(x[i])))));
  });
  keep_exact_steps(call, [&](std::size_t i) { return x[i] == 2 && is_whole(y[i]); });
}

// x⁰ is constant in x, and 0ʸ in y. Their slopes are zero, where the formulas would give NaN.
Vars power_rule(const Backward& b) {
  const auto unless_zero = [](Var probe, Var value, double otherwise) {
    return emit("where", {emit("prim.equal", {probe, constant(probe, 0)}), constant(value, otherwise), value});
  };
  const Var x = b.in[0];
  const Var y = b.in[1];
  return {b.d_out[0] * (y * emit("prim.pow", {x, unless_zero(y, -1 + y, 0)})),
          b.d_out[0] * (b.out[0] * log(unless_zero(x, x, 1)))};
}

const RegisterOp kPow(broadcasting({
    .name = "prim.pow",
    .summary = "x to the power y",
    .inputs = {{.name = "x", .fill = uniform(0.1, 4)}, {"y"}},
    .oracle = oracle_of([](auto& call) { power_oracle(call); }),
    .rule = power_rule,
    .has_exact_steps = true,
}));

const RegisterOp kAtan2(broadcasting({
    .name = "prim.atan2",
    .summary = "the angle of the point with the coordinates y and x, in that order",
    .oracle = oracle_of([](auto& call) {
      const Broadcast x(call, 0);
      const Broadcast y(call, 1);
      fill_output(call, [&](std::size_t i) { return std::atan2(x[i], y[i]); });
      // The quotient, the arctangent and the turn to its quadrant each round.
      round_output(call, [&](std::size_t i) { return 3 * call.out[0][i]; });
    }),
    .rule = [](const Backward& b) -> Vars {
      const Var share = b.d_out[0] / (b.in[0] * b.in[0] + b.in[1] * b.in[1]);
      return {share * b.in[1], -(share * b.in[0])};
    },
}));

// The next number of the dtype after x, which is one, towards a target that differs from it.
double next_towards(DType dtype, double x, double target) {
  if (dtype == DType::float64) return std::nextafter(x, target);
  if (std::isinf(x)) return std::copysign(largest_finite(dtype), x);
  // Below a power of two, numbers lie twice as close.
  const double near = std::nextafter(x, target);
  const double spacing =
      std::ldexp(2 * unit_roundoff(dtype), std::ilogb(std::max(std::fabs(near), least_normal(dtype))));
  return std::copysign(round_to(dtype, x + (target > x ? spacing : -spacing)), near);
}

// An x with an error keeps it, and takes the step of the exact one.
template <class Real>
void next_after_oracle(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast y(call, 1);
  const DType dtype = call.signature.float_dtype();
  fill_output(call, [&](std::size_t i) -> Real {
    const double from = round_to(dtype, static_cast<double>(x.exact(i)));
    const double target = round_to(dtype, static_cast<double>(y[i]));
    if (std::isnan(from) || std::isnan(target)) return kNaN;
    return (from == target ? target : next_towards(dtype, from, target)) + x.deviation(i);
  });
}

const RegisterOp kNextAfter(broadcasting({
    .name = "prim.nextafter",
    .summary = "the number of the dtype that comes after x, in the direction of y",
    .oracle = oracle_of([](auto& call) { next_after_oracle(call); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      return {b.d_out[0] * (exceeds(b.in[0], b.in[1], 0) + exceeds(b.in[1], b.in[0], 0))};
    },
}));

const RegisterOp kMinimum(broadcasting({
    .name = "prim.minimum",
    .summary = "the smaller of x and y; NaN if either is",
    .formula =
        [](const Forward& f) {
          return -emit("maximum", {-f.in[0], -f.in[1]});
        },
    .exact = true,
    .sources = broadcast_entries,
}));

}  // namespace
}  // namespace opvet
