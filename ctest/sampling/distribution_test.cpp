#include "check/sampling/distribution.hpp"

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace opvet {
namespace {

constexpr Index kEntries = 16;
constexpr Index kCalls = 128;

// One entry, from a number of its own and one that all entries of the call share.
using Law = double (*)(double own, double shared);

double weight_of(Law of_kernel, Law of_baseline, DType dtype, Random random) {
  const auto call = [&](Law law) {
    const double shared = random.uniform();
    std::vector<double> values(kEntries);
    for (double& value : values) value = law(random.uniform(), shared);
    return Tensor::from_values(dtype, {4, 4}, values);
  };
  ResultDraws draws{.type = {dtype, {4, 4}}};
  for (Index i = 0; i < kCalls; ++i) {
    draws.kernel.add(call(of_kernel));
    draws.baseline.add(call(of_baseline));
    if (i % 2 == 0) draws.pilot.add(call(of_baseline));
  }
  return compare_distributions(draws, {}).weight();
}

double mask(double own, double /*shared*/) { return own < 0.1 ? 0 : 1; }
double shared_mask(double /*own*/, double shared) { return mask(shared, 0); }
double heavy_tail(double own, double shared) { return std::tan(3.14 * (own - 0.5)) / (shared + 1e-3); }
double token(double own, double /*shared*/) { return std::floor(-5 * std::log1p(-own)); }
double own_number(double own, double /*shared*/) { return own; }
double shared_number(double /*own*/, double shared) { return shared; }

TEST(Distribution, EqualLawsStayWithinTheBoundOfFalseAlarms) {
  constexpr int kRounds = 250;
  constexpr double kWeight = 4;
  for (const Law law : {mask, shared_mask, heavy_tail, token}) {
    int alarms = 0;
    for (int round = 0; round < kRounds; ++round)
      alarms += weight_of(law, law, law == token ? DType::int64 : DType::float32, Random(round)) > kWeight ? 1 : 0;
    EXPECT_LE(alarms, kRounds * DistributionComparison::kFamilies * std::exp(-kWeight));
  }
}

TEST(Distribution, AnotherLawIsFarBeyondIt) {
  EXPECT_GT(weight_of(shared_number, own_number, DType::float32, Random(0)), 10);
  EXPECT_GT(weight_of(mask, token, DType::int64, Random(0)), 30);
}

}  // namespace
}  // namespace opvet
