// Functions of complex numbers. A complex tensor is one of reals, whose last axis has the real and the imaginary part.
#include <complex>

#include "support/complex_pairs.hpp"
#include "support/decisions.hpp"
#include "support/describe.hpp"
#include "support/formulas.hpp"

namespace opvet {
namespace {

// The sensitivity is a difference along the radius, which crosses no branch cut. It needs only a few digits.
constexpr double kRadialStep = 0x1p-24;
// Libraries build these functions from two or three real ones, and each part takes its errors from the whole modulus.
constexpr double kRoundingsOfModulus = 2;

template <class Real>
bool is_finite(std::complex<Real> z) {
  return std::isfinite(z.real()) && std::isfinite(z.imag());
}

template <class Real, class Function>
void map_pairs(OracleCall<Real>& call, Function function) {
  const auto argument = [&](std::size_t i) { return pair_at(call.in[0], i / 2); };
  const auto value = [&](std::size_t i) { return pair_at<Real>(call.out[0], i / 2); };
  for (std::size_t i = 0; i < call.out[0].size(); i += 2) {
    const std::complex<Real> result = function(argument(i));
    call.out[0][i] = result.real();
    call.out[0][i + 1] = result.imag();
  }
  round_output(call, [&](std::size_t i) {
    const Real carried = std::abs(function(argument(i) * Real(1 - kRadialStep)) - value(i)) / kRadialStep;
    return kRoundingsOfModulus * std::abs(value(i)) + (carried < kInfinity ? carried : 0);
  });
  // Libraries differ in what they make of an infinite argument, and in the part beside an infinite one. They agree
  // that e to the −∞ is zero.
  leave_to_convention(call, [&](std::size_t i) {
    if (argument(i).real() == -kInfinity && std::isfinite(argument(i).imag()) && value(i) == Real(0)) return false;
    return !is_finite(argument(i)) || (!is_finite(value(i)) && !std::isinf(call.out[0][i]));
  });
}

Var of_complex(const std::string& function, Var z) { return emit("prim.complex_" + function, {z}); }
Var inverse(Var z) { return of_complex("reciprocal", z); }
Var root(Var z) { return of_complex("sqrt", z); }
Var squared(Var z) { return complex_product(z, z); }
Var shifted_by(double real, Var z) { return as_pairs(real + real_part(z), imaginary_part(z)); }

// `slope` gives the derivative from the argument and the value.
template <class Function>
RegisterOp complex_function(const std::string& name, const std::string& summary, Function /*function*/,
                            Var (*slope)(Var z, Var out)) {
  return RegisterOp(Op{
      .name = "prim.complex_" + name,
      .summary = summary + ", where the last axis has the real and the imaginary part of z",
      .example = R"({"inputs": {"z": [3, 5, 2]}})",
      .inputs = {{.name = "z", .fill = uniform(0.1, 0.9)}},
      .shapes = shape_of_pairs,
      .oracle = oracle_of([](auto& call) { map_pairs(call, Function()); }),
      .marks = true,
      .rule = [slope](const Backward& b) -> Vars {
        return {complex_product(b.d_out[0], conjugate(slope(b.in[0], b.out[0])))};
      },
      .parallel_axes = [](const Signature& s, std::size_t /*input*/) { return leading_axes(s.rank(0) - 1); },
  });
}

template <class Real>
std::complex<Real> reciprocal_of(std::complex<Real> z) {
  return z == Real(0) ? std::complex<Real>(kNaN, kNaN) : Real(1) / z;
}

// These two keep their digits near zero.
template <class Real>
std::complex<Real> expm1_of(std::complex<Real> z) {
  const Real half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          z.imag() == 0 ? z.imag() : std::exp(z.real()) * std::sin(z.imag())};
}

template <class Real>
std::complex<Real> log1p_of(std::complex<Real> z) {
  if (std::abs(z) > Real(0.5)) return std::log(std::complex<Real>(1 + z.real(), z.imag()));
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::atan2(z.imag(), 1 + z.real())};
}

// clang-format off
[[maybe_unused]] const std::array kComplexFunctions{
    complex_function("reciprocal", "1 / z", [](auto z) { return reciprocal_of(z); }, [](Var, Var out) { return -squared(out); }),
    complex_function("sqrt", "√z", [](auto z) { return std::sqrt(z); }, [](Var, Var out) { return 0.5 * inverse(out); }),
    complex_function("exp", "e to the z", [](auto z) { return std::exp(z); }, [](Var, Var out) { return out; }),
    complex_function("expm1", "e to the z, less 1", [](auto z) { return expm1_of(z); }, [](Var, Var out) { return shifted_by(1, out); }),
    complex_function("log", "ln z", [](auto z) { return std::log(z); }, [](Var z, Var) { return inverse(z); }),
    complex_function("log1p", "ln(1 + z)", [](auto z) { return log1p_of(z); }, [](Var z, Var) { return inverse(shifted_by(1, z)); }),
    complex_function("sin", "sin z", [](auto z) { return std::sin(z); }, [](Var z, Var) { return of_complex("cos", z); }),
    complex_function("cos", "cos z", [](auto z) { return std::cos(z); }, [](Var z, Var) { return -of_complex("sin", z); }),
    complex_function("tan", "tan z", [](auto z) { return std::tan(z); }, [](Var, Var out) { return shifted_by(1, squared(out)); }),
    complex_function("sinh", "sinh z", [](auto z) { return std::sinh(z); }, [](Var z, Var) { return of_complex("cosh", z); }),
    complex_function("cosh", "cosh z", [](auto z) { return std::cosh(z); }, [](Var z, Var) { return of_complex("sinh", z); }),
    complex_function("tanh", "tanh z", [](auto z) { return std::tanh(z); }, [](Var, Var out) { return shifted_by(1, -squared(out)); }),
    complex_function("asin", "arcsin z", [](auto z) { return std::asin(z); }, [](Var z, Var) { return inverse(root(shifted_by(1, -squared(z)))); }),
    complex_function("acos", "arccos z", [](auto z) { return std::acos(z); }, [](Var z, Var) { return -inverse(root(shifted_by(1, -squared(z)))); }),
    complex_function("atan", "arctan z", [](auto z) { return std::atan(z); }, [](Var z, Var) { return inverse(shifted_by(1, squared(z))); }),
    complex_function("asinh", "arsinh z", [](auto z) { return std::asinh(z); }, [](Var z, Var) { return inverse(root(shifted_by(1, squared(z)))); }),
    complex_function("acosh", "arcosh z", [](auto z) { return std::acosh(z); }, [](Var z, Var) { return inverse(complex_product(root(shifted_by(-1, z)), root(shifted_by(1, z)))); }),
    complex_function("atanh", "artanh z", [](auto z) { return std::atanh(z); }, [](Var z, Var) { return inverse(shifted_by(1, -squared(z))); })};
// clang-format on

}  // namespace
}  // namespace opvet
