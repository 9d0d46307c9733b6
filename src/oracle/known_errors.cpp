#include "oracle/known_errors.hpp"

#include <cmath>
#include <utility>

#include "base/vector_code.hpp"
#include "oracle/oracle_rules.hpp"

namespace opvet {
namespace {

// Errors that add up are about normal. The rms of 16 such samples is below this share of σ for one entry in 2,000.
constexpr double kLeastRmsOfSummedErrors = 0.5;

// Replaces each entry by change(entry, the other's).
template <class Change>
void change_each(std::span<double> entries, std::span<const double> others, Change change) {
  in_vector_code([=] {
    for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = change(entries[i], others[i]);
  });
}

template <class Change>
void change_each(std::span<double> entries, Change change) {
  in_vector_code([=] {
    for (double& entry : entries) entry = change(entry);
  });
}

inline double infinite_if_undecided(double deviation) { return std::isnan(deviation) ? kInfinity : deviation; }

}  // namespace

void KnownErrors::add_rounding(std::vector<double> amplitudes) {
  if (amplitudes.empty()) return;
  variances_ = take_variance();
  amplitudes_ = std::move(amplitudes);
}

void KnownErrors::add_variance(std::vector<double> variances) {
  if (!variances_.empty())
    return change_each(variances_, variances, [](double sum, double more) { return sum + std::fabs(more); });
  variances_ = std::move(variances);
  change_each(variances_, [](double variance) { return std::fabs(variance); });
}

std::vector<double> KnownErrors::take_variance() {
  std::vector<double> latest = std::exchange(amplitudes_, {});
  if (variances_.empty()) {
    change_each(latest, [](double amplitude) { return amplitude * amplitude; });
    return latest;
  }
  if (!latest.empty())
    change_each(variances_, latest, [](double variance, double amplitude) { return variance + amplitude * amplitude; });
  return std::exchange(variances_, {});
}

Tensor KnownErrors::take_least_deviation(const Shape& shape) {
  if (amplitudes_.empty() && variances_.empty()) return {DType::float64, shape};
  if (variances_.empty()) {
    change_each(amplitudes_, [](double amplitude) { return infinite_if_undecided(kLeastRmsOfNoise * amplitude); });
  } else {
    amplitudes_.resize(variances_.size());
    change_each(amplitudes_, std::exchange(variances_, {}), [](double amplitude, double variance) {
      const double of_all = kLeastRmsOfSummedErrors * std::sqrt(variance + amplitude * amplitude);
      return infinite_if_undecided(kLeastRmsOfNoise * amplitude > of_all ? kLeastRmsOfNoise * amplitude : of_all);
    });
  }
  const auto least = std::make_shared<std::vector<double>>(std::exchange(amplitudes_, {}));
  return {{DType::float64, shape}, {least, reinterpret_cast<std::byte*>(least->data())}};
}

std::vector<double> squares_of(std::span<const double> values) {
  std::vector<double> squares(values.begin(), values.end());
  change_each(squares, [](double value) { return value * value; });
  return squares;
}

void divide_by_squares(std::span<double> variances, std::span<const double> divisors) {
  change_each(variances, divisors, [](double variance, double divisor) { return variance / (divisor * divisor); });
}

}  // namespace opvet
