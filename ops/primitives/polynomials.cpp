// The classical orthogonal polynomials, by their recurrences.
#include <numbers>

#include "graph/var.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/elementwise.hpp"

namespace opvet {
namespace {

// A higher degree takes too long, and leaves its entry undecided.
constexpr double kHighestDegree = 1 << 16;

// Two products, and a sum or two.
constexpr double kRoundingsOfStep = 2;

// divisor · p[n + 1] = (slope · x + offset) p[n] − back · p[n − 1]
struct Recurrence {
  double slope;
  double offset;
  double back;
  double divisor = 1;
};

struct PolynomialFamily {
  std::string_view name;
  Recurrence (*step)(double n);
};

constexpr std::array<PolynomialFamily, 8> kPolynomialFamilies{{
    {"chebyshev_t",
     [](double n) {
       return Recurrence{n == 0 ? 1.0 : 2.0, 0, 1};
     }},
    {"chebyshev_u",
     [](double) {
       return Recurrence{2, 0, 1};
     }},
    {"chebyshev_v",
     [](double n) {
       return Recurrence{2, n == 0 ? -1.0 : 0.0, 1};
     }},
    {"chebyshev_w",
     [](double n) {
       return Recurrence{2, n == 0 ? 1.0 : 0.0, 1};
     }},
    {"hermite_h",
     [](double n) {
       return Recurrence{2, 0, 2 * n};
     }},
    {"hermite_he",
     [](double n) {
       return Recurrence{1, 0, n};
     }},
    {"laguerre_l",
     [](double n) {
       return Recurrence{-1, 2 * n + 1, n, n + 1};
     }},
    {"legendre_p",
     [](double n) {
       return Recurrence{2 * n + 1, 0, n, n + 1};
     }},
}};

// Each step rounds at the size of its terms, and reaches the result with a weight that the transposed recurrence gives.
template <class Real>
Real error_of_recurrence(const PolynomialFamily& family, Real x, const std::vector<Real>& values) {
  Real error = 0;
  Real weight = 1;
  Real later = 0;
  for (Index n = std::ssize(values) - 2; n >= 0; --n) {
    const Recurrence step = family.step(static_cast<double>(n));
    const Real terms = (std::fabs(step.slope * x) + std::fabs(step.offset)) * std::fabs(values[n]) +
                       (n > 0 ? std::fabs(step.back * values[n - 1]) : 0);
    error = std::hypot(error, weight * terms / step.divisor);
    const Real earlier = weight * (step.slope * x + step.offset) / step.divisor - later;
    later = weight * step.back / step.divisor;
    weight = earlier;
  }
  return error;
}

// Of each degree up to `degree`, from the derivatives of one order less. Those are empty for the polynomials
// themselves.
template <class Real>
std::vector<Real> next_derivatives(const PolynomialFamily& family, Real x, Index degree, Index order,
                                   const std::vector<Real>& below) {
  std::vector<Real> values(degree + 1, order == 0 ? 1 : 0);
  for (Index n = 0; n < degree; ++n) {
    const Recurrence step = family.step(static_cast<double>(n));
    const Real of_slope = order > 0 ? static_cast<double>(order) * step.slope * below[n] : 0;
    const Real back = n > 0 ? step.back * values[n - 1] : 0;
    values[n + 1] = ((step.slope * x + step.offset) * values[n] + of_slope - back) / step.divisor;
  }
  return values;
}

template <class Real>
void polynomial_oracle(OracleCall<Real>& call) {
  const Broadcast x(call, 0);
  const Broadcast n(call, 1);
  const PolynomialFamily& family =
      *std::ranges::find(kPolynomialFamilies, call.attrs().text("family"), &PolynomialFamily::name);
  const auto is_too_high = [&](std::size_t i) { return !(n[i] <= kHighestDegree); };
  const auto of_each_degree = [&](std::size_t i) {
    std::vector<Real> values;
    for (Index order = 0; order <= call.attrs().integer("derivative"); ++order)
      values = next_derivatives(family, x[i], static_cast<Index>(n[i]), order, values);
    return values;
  };
  fill_output(call, [&](std::size_t i) -> Real {
    return is_too_high(i) ? kNaN : n[i] < 0 ? 0 : of_each_degree(i).back();
  });
  round_output(call, [&](std::size_t i) -> Real {
    if (is_too_high(i) || n[i] < 0) return 0;
    const std::vector<Real> values = of_each_degree(i);
    // A kernel may take a cosine of n · arccos x instead. Two degrees give the height of that wave.
    const bool has_angle = family.name.starts_with("chebyshev") && n[i] > 0 && std::fabs(x[i]) <= 1;
    const Real of_angle = has_angle ? std::numbers::pi * n[i] * std::hypot(values.back(), values.end()[-2]) : 0;
    return kRoundingsOfStep * error_of_recurrence(family, x[i], values) + of_angle;
  });
  // A recurrence that overflows goes on to ∞ − ∞, or stops.
  leave_to_convention(call, [&](std::size_t i) {
    return is_too_high(i) || (!std::isnan(x[i]) && !(std::fabs(call.out[0][i]) < call.arithmetic.largest));
  });
}

Op polynomial() {
  Attribute family{"family", AttrKind::choice, std::string("chebyshev_t")};
  for (const PolynomialFamily& one : kPolynomialFamilies) family.choices.emplace_back(one.name);
  Op op = broadcasting({
      .name = "prim.polynomial",
      .summary = "the polynomial of degree n of a family, or a derivative of it; 0 for a negative n",
      .example = R"({"inputs": {"x": [3, 5], "n": [5]}})",
      .inputs = {{.name = "x", .fill = uniform(-1, 1)},
                 {.name = "n", .differentiable = false, .dtype = DType::int64, .fill = {Distribution::integers, 0, 6}}},
      .attrs = {family, integer_attr("derivative", 0)},
      .oracle = oracle_of([](auto& call) { polynomial_oracle(call); }),
      .marks = true,
      .rule = [](const Backward& b) -> Vars {
        Attrs next = b.attrs;
        next.set("derivative", b.attrs.integer("derivative") + 1);
        return {b.d_out[0] * emit("prim.polynomial", b.in, next)};
      },
  });
  op.shapes = [](const Signature& s) {
    if (s.attrs.integer("derivative") < 0)
      reject("/attrs/derivative", fmt::format("takes a derivative from 0 up, not {}", s.attrs.integer("derivative")));
    return broadcast_all(s);
  };
  return op;
}

const RegisterOp kPolynomial(polynomial());

}  // namespace
}  // namespace opvet
