#include "check/trial/vector_phases.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace opvet {
namespace {

// A sweep that leaves more than this share of the distance is the last.
constexpr double kShareOfLastSweep = 0.98;
// Below this share of their size, the terms of an angle show only its cosine or only its sine.
constexpr double kLeastIndependence = 1e-12;

// By what an angle should turn, from the misses at each further quarter of a turn. They are taken to be an even part,
// plus one term times the cosine and another times the sine.
double nearest_turn_of(const std::array<std::vector<double>, 4>& quarters) {
  double cc = 0;
  double cs = 0;
  double ss = 0;
  double along_cosine = 0;
  double along_sine = 0;
  for (std::size_t i = 0; i < quarters[0].size(); ++i) {
    const double even = (quarters[0][i] + quarters[1][i] + quarters[2][i] + quarters[3][i]) / 4;
    const double cosine = (quarters[0][i] - quarters[2][i]) / 2;
    const double sine = (quarters[1][i] - quarters[3][i]) / 2;
    cc += cosine * cosine;
    cs += cosine * sine;
    ss += sine * sine;
    along_cosine -= even * cosine;
    along_sine -= even * sine;
  }
  if (cc * ss - cs * cs > kLeastIndependence * (cc + ss) * (cc + ss))
    return std::atan2(cc * along_sine - cs * along_cosine, ss * along_cosine - cs * along_sine);
  // The two terms are parallel, so the results follow one wave of the angle.
  const double peak = std::atan2(2 * cs, cc - ss) / 2;
  const double height = (along_cosine * std::cos(peak) + along_sine * std::sin(peak)) / (cc + ss);
  return cc + ss > 0 ? peak + std::acos(std::clamp(height, -1.0, 1.0)) : 0;
}

// Where each vector has its own complex entries in the results, their agreement with a kernel's is the cosine of the
// angle that is left. Its slopes at two angles then give all at once.
Tensor angles_by_slopes(const FreeValues& fit, const Shape& shape) {
  const Tensor sines = fit.slopes_of_agreement({Tensor(DType::float64, shape)});
  const Tensor cosines = fit.slopes_of_agreement({Tensor::filled(DType::float64, shape, -std::numbers::pi / 2)});
  Tensor angles(DType::float64, shape);
  std::ranges::transform(
      sines.entries<double>(), cosines.entries<double>(), angles.entries<double>().begin(),
      [](double sine, double cosine) { return std::isfinite(sine + cosine) ? std::atan2(sine, cosine) : 0; });
  return angles;
}

double allowed_angle(double angle, double is_sign) {
  return is_sign != 0 ? std::numbers::pi * std::round(angle / std::numbers::pi) : angle;
}

}  // namespace

// Where the slopes leave the results apart, it turns one angle at a time.
Tensor nearest_angles(FreeValues& fit, const Tensor& is_sign) {
  const std::span are_signs = is_sign.entries<double>();
  Tensor angles(DType::float64, is_sign.shape());
  std::vector<double> misses = fit.misses({angles});
  Tensor guess = angles_by_slopes(fit, is_sign.shape());
  std::ranges::transform(guess.entries<double>(), are_signs, guess.entries<double>().begin(), allowed_angle);
  if (std::vector<double> guessed = fit.misses({guess}); norm_of(guessed) < norm_of(misses)) {
    angles = guess.clone();
    misses = std::move(guessed);
  }
  for (bool goes_on = !fit.is_near(norm_of(misses)); goes_on;) {
    const double before = norm_of(misses);
    for (Index i = 0; i < angles.count() && fit.calls_left() > 0; ++i) {
      double& angle = angles.entries<double>()[i];
      const double first = angle;
      std::array<std::vector<double>, 4> quarters{misses};
      for (std::size_t quarter = 1; quarter < quarters.size(); ++quarter) {
        angle += std::numbers::pi / 2;
        quarters.at(quarter) = fit.misses({angles});
      }
      angle = allowed_angle(std::remainder(first + nearest_turn_of(quarters), 2 * std::numbers::pi), are_signs[i]);
      if (std::vector<double> turned = fit.misses({angles}); norm_of(turned) < norm_of(misses)) {
        misses = std::move(turned);
      } else {
        angle = first;
      }
    }
    goes_on = norm_of(misses) < kShareOfLastSweep * before;
  }
  return angles;
}

}  // namespace opvet
