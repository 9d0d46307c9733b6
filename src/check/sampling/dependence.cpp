#include "check/sampling/dependence.hpp"

#include <fmt/format.h>

#include <set>

#include "check/sampling/draws.hpp"
#include "check/sampling/paired_test.hpp"
#include "tensor/layout.hpp"

namespace opvet {
namespace {

// The first of so many parts of the calls shows whether a pair goes together or opposite. The others test that.
constexpr std::size_t kPartsOfCalls = 4;

// The product of two entries' scores in one call.
struct ScoreProduct {
  Enclosure kernel;
  double baseline = 0;
};

ScoreProduct product_in(std::size_t call, const EntryScores& a, const EntryScores& b, double sign) {
  const double product = sign * a.kernel[call] * b.kernel[call];
  const double error = a.error * std::fabs(b.kernel[call]) + b.error * std::fabs(a.kernel[call]) + a.error * b.error;
  return {{product - error, product + error}, sign * a.baseline[call] * b.baseline[call]};
}

// Tests the sum over all pairs of an entry of `first` and the one `lag` later in `second`.
double surprise_at_lag(const Scores& first, const Scores& second, std::size_t lag, double& difference) {
  std::vector<ScoreProduct> sums;
  double pairs = 0;
  for (std::size_t entry = 0; entry + lag < first.size(); ++entry) {
    const EntryScores& a = first[entry];
    const EntryScores& b = second[entry + lag];
    if (a.kernel.empty() || b.kernel.empty()) continue;
    const std::size_t learning = a.kernel.size() / kPartsOfCalls;
    double lead = 0;
    for (std::size_t call = 0; call < learning; ++call)
      lead += a.kernel[call] * b.kernel[call] - a.baseline[call] * b.baseline[call];
    sums.resize(a.kernel.size() - learning);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const ScoreProduct product = product_in(learning + i, a, b, lead < 0 ? -1 : 1);
      sums[i].kernel += product.kernel;
      sums[i].baseline += product.baseline;
    }
    ++pairs;
  }
  if (sums.empty()) return 0;
  PairedTest test;
  for (const ScoreProduct& sum : sums) test.add(sum.kernel, sum.baseline);
  difference = std::fabs(test.kernel_mean() - test.baseline_mean()) / pairs;
  return test.surprise(0);
}

}  // namespace

void test_dependence_within(const Scores& scores, const Shape& shape, Evidence& evidence) {
  const Shape strides = packed_strides(shape);
  std::set<Index> lags(strides.begin(), strides.end());
  for (Index lag = 1; lag < std::ssize(scores); lag *= 2) lags.insert(lag);
  for (const Index lag : lags) {
    double difference = 0;
    if (!evidence.takes(surprise_at_lag(scores, scores, lag, difference))) continue;
    std::string which = fmt::format("entries that are {} apart", lag);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (strides[axis] == lag && shape[axis] > 1) which = fmt::format("neighbours along axis {}", axis);
    }
    evidence.text = fmt::format(
        "the correlation of {} is off by {:.2g}, as where only one of kernel and baseline gives them the same random "
        "number",
        which, difference);
  }
}

void test_dependence_between(const Scores& first, const Scores& second, const Shape& shape, const std::string& pair,
                             Evidence& evidence) {
  const auto text = [&](const std::string& where, double difference) {
    return fmt::format("the correlation of {} is off by {:.2g}{}, as where they come from different masks", pair,
                       difference, where);
  };
  double difference = 0;
  if (evidence.takes(surprise_at_lag(first, second, 0, difference))) evidence.text = text("", difference);
  for (std::size_t entry = 0; entry < first.size(); ++entry) {
    if (first[entry].kernel.empty() || second[entry].kernel.empty()) continue;
    PairedTest test;
    for (std::size_t call = 0; call < first[entry].kernel.size(); ++call) {
      const ScoreProduct product = product_in(call, first[entry], second[entry], 1);
      test.add(product.kernel, product.baseline);
    }
    if (!evidence.takes(test.surprise(0))) continue;
    const std::string where = shape.empty() ? "" : " at " + to_text(index_of_watched(static_cast<Index>(entry), shape));
    evidence.text = text(where, std::fabs(test.kernel_mean() - test.baseline_mean()));
  }
}

}  // namespace opvet
