#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/oracle_call.hpp"

// Steps that round nothing in any kernel.
namespace opvet {

// A sum of whole numbers that fits keeps only so much noise. That covers a kernel that takes another way to it, as a
// running mean does, and hides no error of 1.
inline constexpr double kMostNoiseOfWholeSum = 1.0 / 64;

template <class Real>
bool is_whole(Real value) {
  return value == std::trunc(value);
}

template <class Real>
bool is_power_of_two(Real value) {
  int exponent = 0;
  return std::fabs(std::frexp(value, &exponent)) == 0.5;
}

template <class Real>
bool fits_compute_type(Real value, const Arithmetic& arithmetic) {
  int exponent = 0;
  const Real size = std::fabs(value);
  return size == 0 || (size >= arithmetic.tiny && size <= arithmetic.largest &&
                       is_whole(std::frexp(size, &exponent) / arithmetic.unit));
}

// For an op with has_exact_steps, once it has filled its output.
template <class Real, class IsExact>
void keep_exact_steps(OracleCall<Real>& call, IsExact is_exact) {
  for (std::size_t i = 0; call.pass == Pass::exactness && i < call.out[0].size(); ++i) {
    if (!is_exact(i) || !fits_compute_type(call.out[0][i], call.arithmetic)) call.out[0][i] = kNaN;
  }
}

template <class Real>
void run_oracle(const Op& op, OracleCall<Real>& call) {
  if constexpr (std::is_same_v<Real, double>) {
    op.oracle.in_double(call);
  } else {
    op.oracle.in_long_double(call);
  }
}

// For an op with is_sum: which entries are sums of whole numbers that fit. Empty unless all known inputs are whole.
template <class Real>
std::vector<bool> exact_whole_sums(const Op& op, OracleCall<Real> call) {
  const auto is_whole_or_unknown = [](Real entry) { return is_whole(entry) || std::isnan(entry); };
  const auto has_fraction = [&](std::span<const Real> input) {
    return !std::ranges::all_of(input, is_whole_or_unknown);
  };
  if (std::ranges::any_of(call.in, has_fraction)) return {};
  std::vector<std::vector<Real>> magnitudes(call.in.size());
  for (std::size_t i = 0; i < call.in.size(); ++i) {
    if (!call.signature.has(i) || !is_float(call.signature.inputs[i]->dtype)) continue;
    for (const Real entry : call.in[i]) magnitudes[i].push_back(std::fabs(entry));
    call.in[i] = magnitudes[i];
  }
  std::vector<Real> sums(call.out[0].size());
  call.out[0] = sums;
  call.pass = Pass::value;
  run_oracle(op, call);
  std::vector<bool> fits(sums.size());
  const double largest = call.arithmetic.largest_exact_sum();
  for (std::size_t i = 0; i < sums.size(); ++i) fits[i] = sums[i] <= largest;
  return fits;
}

// Comes after the oracle of an op with is_sum.
template <class Real>
void settle_whole_sums(const Op& op, OracleCall<Real>& call) {
  const auto is_loud = [](Real amplitude) { return amplitude > kMostNoiseOfWholeSum; };
  if (call.pass == Pass::exactness) {
    const std::vector<bool> is_exact = exact_whole_sums(op, call);
    keep_exact_steps(call, [&](std::size_t i) { return !is_exact.empty() && is_exact[i]; });
  } else if (call.pass == Pass::exact && std::ranges::any_of(call.amplitude(), is_loud)) {
    const std::vector<bool> is_exact = exact_whole_sums(op, call);
    for (std::size_t i = 0; i < is_exact.size(); ++i) {
      if (is_exact[i] && is_loud(call.amplitude()[i])) call.amplitude()[i] = kMostNoiseOfWholeSum;
      if (is_exact[i] && !call.bias->empty()) (*call.bias)[i] = 0;
    }
  }
}

}  // namespace opvet
