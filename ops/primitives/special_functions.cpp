// The functions of gamma's and of erf's family, and those of Bessel and Airy.
#include <numbers>

#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/edge_functions.hpp"
#include "support/elementwise.hpp"
#include "support/formulas.hpp"
#include "support/special_values.hpp"

namespace opvet {
namespace {

using special::Wide;

// A library sums a series of some dozen terms, and scales it by a power or an exponential.
constexpr double kRoundingsOfSeries = 4;
// Lanczos's formula, which XLA has for ln Γ and ψ, subtracts terms of about this size where those are near zero.
constexpr double kTermsOfLanczos = 4;
// Libraries stop far below it, and its factorial still fits a double.
constexpr Index kHighestOrder = 160;

constexpr double kRootOfPi = 1 / std::numbers::inv_sqrtpi;
constexpr double kRootOfTwoPi = std::numbers::sqrt2 * kRootOfPi;

int order_of(const Attrs& attrs) { return static_cast<int>(attrs.integer("order")); }

Attrs of_order(Attrs attrs, Index order) {
  attrs.set("order", order);
  return attrs;
}

// The part of an error beyond the roundings of the series, in roundings. It is at least |x f′(x)|, for that of x.
using FurtherError = std::function<Wide(const Attrs&, Wide x, Wide value)>;
using SpecialValue = Wide (*)(const Attrs&, Wide x);

template <class Real>
void special_oracle(OracleCall<Real>& call, SpecialValue value, const FurtherError& further) {
  fill_output(call, [&](std::size_t i) { return static_cast<Real>(value(call.attrs(), call.in[0][i])); });
  round_output(call, [&](std::size_t i) {
    const auto error = static_cast<Real>(std::fabs(further(call.attrs(), call.in[0][i], call.out[0][i])));
    return kRoundingsOfSeries * std::fabs(call.out[0][i]) + (error < kInfinity ? error : 0);
  });
}

// From two lambdas without captures.
template <class Value, class Further>
Op::Oracle special_map(Value /*value*/, Further /*further*/) {
  return oracle_of([](auto& call) { special_oracle(call, Value(), Further()); });
}

// For a function with the attribute `order`, or others that its derivative needs.
Op with_attributes(Op op, const std::function<Var(Var x, Var out, const Attrs&)>& slope) {
  op = elementwise(std::move(op));
  op.rule = [slope](const Backward& b) -> Vars { return {b.d_out[0] * slope(b.in[0], b.out[0], b.attrs)}; };
  op.shapes = [](const Signature& s) {
    if (s.attrs.find("order") != nullptr && (s.attrs.integer("order") < 0 || s.attrs.integer("order") > kHighestOrder))
      reject("/attrs/order",
             fmt::format("takes an order from 0 to {}, not {}", kHighestOrder, s.attrs.integer("order")));
    return shape_of_first(s);
  };
  return op;
}

const Operand kAboveZero{.name = "x", .fill = uniform(0.5, 6)};

const RegisterOp kLogGamma(
    elementwise({.name = "prim.lgamma",
                 .summary = "ln |Γ(x)|",
                 .inputs = {kAboveZero},
                 .oracle = special_map([](const Attrs&, Wide x) { return special::log_gamma(x); },
                                       [](const Attrs&, Wide x, Wide) {
                                         return kTermsOfLanczos + std::fabs(x * special::polygamma(0, x));
                                       })},
                [](Var x, Var, Var d) { return d * emit("prim.polygamma", {x}); }));

template <class Real>
void polygamma_oracle(OracleCall<Real>& call) {
  special_oracle(
      call, [](const Attrs& attrs, Wide x) { return special::polygamma(order_of(attrs), x); },
      [](const Attrs& attrs, Wide x, Wide) {
        return (order_of(attrs) == 0 ? kTermsOfLanczos : 0) + std::fabs(x * special::polygamma(order_of(attrs) + 1, x));
      });
  // At a pole, libraries give either infinity, NaN or a huge number.
  leave_to_convention(call, [&](std::size_t i) { return call.in[0][i] <= 0 && std::isnan(call.out[0][i]); });
}

const RegisterOp kPolygamma(with_attributes({.name = "prim.polygamma",
                                             .summary = "the derivative of ln |Γ(x)| of order `order` + 1",
                                             .example = R"({"inputs": {"x": [3, 5]}, "attrs": {"order": 2}})",
                                             .inputs = {kAboveZero},
                                             .attrs = {integer_attr("order", 0)},
                                             .oracle = oracle_of([](auto& call) { polygamma_oracle(call); }),
                                             .marks = true},
                                            [](Var x, Var, const Attrs& attrs) {
                                              return emit("prim.polygamma", {x}, of_order(attrs, order_of(attrs) + 1));
                                            }));

// Stands for a derivative that has no formula here. It throws only if some gradient needs it.
const RegisterOp kUnknownSlope(Op{
    .name = "_unknown_slope",
    .inputs = {{"x"}},
    .attrs = {{"of", AttrKind::choice, std::nullopt, {"prim.zeta by s", "prim.igamma by a"}}},
    .shapes = shape_of_first,
    .formula = [](const Forward& f) -> Var {
      throw OpError(ErrorKind::no_gradient, "", "there is no derivative of " + f.attrs.text("of"));
    },
    .rule = [](const Backward& b) -> Vars { return {emit("_unknown_slope", b.d_out, b.attrs)}; },
});

Var unknown_slope(Var d, const std::string& of) { return emit("_unknown_slope", {d}, {{"of", of}}); }

template <class Real>
void zeta_oracle(OracleCall<Real>& call) {
  const Broadcast s(call, 0);
  const Broadcast q(call, 1);
  // A negative q needs a whole s, which noise would spoil.
  fill_output(call, [&](std::size_t i) {
    return static_cast<Real>(special::hurwitz_zeta(q[i] < 0 && call.pass == Pass::sample ? s.exact(i) : s[i], q[i]));
  });
  round_output(call, [&](std::size_t i) {
    const Real by_s = call.out[0][i] * (kRoundingsOfSeries + s[i] * std::fabs(std::log(std::fabs(q[i]))));
    return std::fabs(by_s) + std::fabs(s[i] * q[i] * static_cast<Real>(special::hurwitz_zeta(s[i] + 1, q[i])));
  });
}

const RegisterOp kZeta(broadcasting({
    .name = "prim.zeta",
    .summary = "Hurwitz's ζ(s, q), the sum of (q + n)⁻ˢ; it has no derivative by s",
    .example = R"({"inputs": {"s": {"shape": [3, 5], "differentiable": false}, "q": [5]}})",
    .inputs = {{.name = "s", .fill = uniform(1.5, 5)}, {.name = "q", .fill = uniform(0.5, 4)}},
    .oracle = oracle_of([](auto& call) { zeta_oracle(call); }),
    .rule = [](const Backward& b) -> Vars {
      return {unknown_slope(b.d_out[0], "prim.zeta by s"),
              -(b.d_out[0] * (b.in[0] * emit("prim.zeta", {1 + b.in[0], b.in[1]})))};
    },
}));

// Libraries work out the lower share where x is below 1 or a, and else the upper one, and subtract it from 1 for the
// other. It has the factor exp(a ln x − x − ln Γ(a)), whose exponent rounds at the size of its terms.
template <class Real>
void gamma_share_oracle(OracleCall<Real>& call) {
  const Broadcast a(call, 0);
  const Broadcast x(call, 1);
  const bool is_upper = call.attrs().flag("upper");
  fill_output(call, [&](std::size_t i) { return static_cast<Real>(special::gamma_share(a[i], x[i], is_upper)); });
  round_output(call, [&](std::size_t i) {
    const Real share = call.out[0][i];
    const Real direct = is_upper == (x[i] > 1 && x[i] > a[i]) ? share : 1 - share;
    const Real terms = std::fabs(a[i] * std::log(x[i])) + x[i] + static_cast<Real>(std::fabs(special::log_gamma(a[i])));
    return kRoundingsOfSeries * share + (terms < kInfinity ? direct * (kTermsOfLanczos + terms) : 0);
  });
}

Vars gamma_share_rule(const Backward& b) {
  const Var a = b.in[0];
  const Var x = b.in[1];
  const Var slope = b.d_out[0] * exp((-1 + a) * log(x) - x - emit("prim.lgamma", {a}));
  return {unknown_slope(b.d_out[0], "prim.igamma by a"), b.attrs.flag("upper") ? -slope : slope};
}

const RegisterOp kGammaShare(broadcasting({
    .name = "prim.igamma",
    .summary = "the regularised incomplete gamma function, lower unless `upper`; it has no derivative by a",
    .example = R"({"inputs": {"a": {"shape": [3, 5], "differentiable": false}, "x": [5]}})",
    .inputs = {{.name = "a", .fill = uniform(0.5, 5)},
               {.name = "x", .fill = uniform(0.5, 5), .domain = {0, kInfinity}}},
    .attrs = {flag_attr("upper")},
    .oracle = oracle_of([](auto& call) { gamma_share_oracle(call); }),
    .rule = gamma_share_rule,
}));

const RegisterOp kInverseErf(elementwise({.name = "prim.erfinv",
                                          .summary = "the inverse of erf",
                                          .inputs = {{.name = "x", .fill = uniform(-0.9, 0.9), .domain = {-1, 1}}},
                                          .oracle = oracle_of([](auto& call) {
                                            special_oracle(
                                                call, [](const Attrs&, Wide x) { return special::inverse_erf(x); },
                                                [unit = call.arithmetic.unit](const Attrs&, Wide x, Wide v) {
                                                  return sensitivity_beside_one<Wide>(
                                                      x, x * kRootOfPi / 2 * std::exp(v * v), unit);
                                                });
                                          })},
                                         [](Var, Var out, Var d) { return d * (kRootOfPi / 2 * exp(out * out)); }));

const RegisterOp kNormalQuantile(elementwise(
    {.name = "prim.ndtri",
     .summary = "the quantile x of the standard normal distribution",
     .inputs = {{.name = "x", .fill = uniform(0.1, 0.9), .domain = {0, 1}}},
     .oracle = special_map([](const Attrs&, Wide x) { return special::normal_quantile(x); },
                           [](const Attrs&, Wide x, Wide v) { return x * kRootOfTwoPi * std::exp(v * v / 2); })},
    [](Var, Var out, Var d) { return d * (kRootOfTwoPi * exp(0.5 * (out * out))); }));

// Up to here a kernel may multiply exp(x²) by erfc x, which underflows in float32 just beyond.
constexpr Wide kLargestProductOfErfc = 9.2;

const RegisterOp kScaledErfc(elementwise(
    {.name = "prim.erfcx",
     .summary = "exp(x²) · erfc x",
     .oracle = special_map([](const Attrs&, Wide x) { return special::scaled_erfc(x); },
                           [](const Attrs&, Wide x, Wide v) { return x < kLargestProductOfErfc ? 2 * x * x * v : v; })},
    [](Var x, Var out, Var d) { return d * (-2 / kRootOfPi + 2 * (x * out)); }));

const RegisterOp kLogNormalCdf(elementwise(
    {.name = "prim.log_ndtr",
     .summary = "the logarithm of the standard normal distribution function",
     .oracle = special_map([](const Attrs&, Wide x) { return special::log_normal_cdf(x); },
                           [](const Attrs&, Wide x, Wide) {
                             return 2 * x / (kRootOfTwoPi * special::scaled_erfc(-x / std::numbers::sqrt2_v<Wide>));
                           })},
    [](Var x, Var out, Var d) { return d * (exp(-(out + 0.5 * (x * x))) / kRootOfTwoPi); }));

// Each kind has the derivative (lower · f[n − 1] + upper · f[n + 1]) / 2.
struct BesselKind {
  std::string_view name;
  Wide (*value)(int order, Wide x);
  double lower;
  double upper;
  bool is_scaled = false;
};

constexpr std::array<BesselKind, 6> kBesselKinds{{{"j", special::bessel_j, 1, -1},
                                                  {"y", special::bessel_y, 1, -1},
                                                  {"i", special::bessel_i, 1, 1},
                                                  {"k", special::bessel_k, -1, -1},
                                                  {"scaled_i", special::scaled_bessel_i, 1, 1, true},
                                                  {"scaled_k", special::scaled_bessel_k, -1, -1, true}}};

const BesselKind& bessel_kind(const Attrs& attrs) {
  return *std::ranges::find(kBesselKinds, attrs.text("kind"), &BesselKind::name);
}

Attribute bessel_kind_attr() {
  Attribute kind{"kind", AttrKind::choice, std::string("j")};
  for (const BesselKind& one : kBesselKinds) kind.choices.emplace_back(one.name);
  return kind;
}

// Two neighbouring orders give the height of a wave, also where one has a zero.
Wide further_error_of_bessel(const Attrs& attrs, Wide x, Wide value) {
  const BesselKind& kind = bessel_kind(attrs);
  const int order = order_of(attrs);
  return (order + 1) * std::fabs(value) +
         (kind.is_scaled ? 0 : std::fabs(x) * std::hypot(value, kind.value(order + 1, x)));
}

Var bessel_slope(Var x, Var out, const Attrs& attrs) {
  const BesselKind& kind = bessel_kind(attrs);
  const auto neighbour = [&](int step) { return emit("prim.bessel", {x}, of_order(attrs, order_of(attrs) + step)); };
  const Var slope =
      order_of(attrs) == 0 ? kind.upper * neighbour(1) : kind.lower / 2 * neighbour(-1) + kind.upper / 2 * neighbour(1);
  if (!kind.is_scaled) return slope;
  const Var zero = constant(x, 0);
  return slope - kind.upper * ((exceeds(x, zero, 0) - exceeds(zero, x, 0)) * out);
}

const RegisterOp kBessel(with_attributes(
    {.name = "prim.bessel",
     .summary = "the Bessel function J, Y, I or K of a whole order; scaled, exp(−|x|) I or exp(x) K",
     .example = R"({"inputs": {"x": [3, 5]}, "attrs": {"kind": "i"}})",
     .inputs = {kAboveZero},
     .attrs = {bessel_kind_attr(), integer_attr("order", 0)},
     .oracle = special_map([](const Attrs& attrs, Wide x) { return bessel_kind(attrs).value(order_of(attrs), x); },
                           [](const Attrs& attrs, Wide x, Wide v) { return further_error_of_bessel(attrs, x, v); })},
    bessel_slope));

// Up to here, libraries subtract two power series, which have about the size of Bi.
constexpr Wide kEndOfAirySeries = 2.1;

Wide further_error_of_airy(const Attrs& attrs, Wide x) {
  const Wide root = std::sqrt(std::fabs(x));
  const Wide height = std::hypot(root * special::airy_ai(x), special::airy_ai_slope(x));
  const Wide of_series = std::fabs(x) < kEndOfAirySeries ? std::exp(2 * root * root * root / 3) / 2 : 0;
  return (std::fabs(x) * height + of_series) * (attrs.flag("derivative") ? 1 + root : 1);
}

const RegisterOp kAiry(
    with_attributes({.name = "prim.airy_ai",
                     .summary = "Airy's function Ai, or its derivative",
                     .attrs = {flag_attr("derivative")},
                     .oracle = special_map(
                         [](const Attrs& attrs, Wide x) {
                           return attrs.flag("derivative") ? special::airy_ai_slope(x) : special::airy_ai(x);
                         },
                         [](const Attrs& attrs, Wide x, Wide) { return further_error_of_airy(attrs, x); })},
                    [](Var x, Var, const Attrs& attrs) {
                      const Var other = emit("prim.airy_ai", {x}, {{"derivative", !attrs.flag("derivative")}});
                      return attrs.flag("derivative") ? x * other : other;
                    }));

}  // namespace
}  // namespace opvet
