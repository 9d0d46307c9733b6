#include "reference/random_baseline.hpp"

#include <algorithm>
#include <cmath>

#include "check/trial/wide_run.hpp"
#include "graph/op.hpp"

namespace opvet {
namespace {

constexpr int kOtherSeeds = 3;
// A kernel with numbers of its own is as far from the baseline under one seed as under another. One that shares them is
// nearer under the shared seed, even with a fault such as a missing 1 / (1 − p). These bound the ratios of squared
// distances that count as alike.
constexpr double kNearerUnderSharedSeed = 0.5;
constexpr double kFurtherThanAnotherSeed = 4;

double squared_distance(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.count() != b.count()) return kInfinity;
  const std::vector<double> left = a.values();
  const std::vector<double> right = b.values();
  double sum = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (std::isfinite(left[i] - right[i])) sum += (left[i] - right[i]) * (left[i] - right[i]);
  }
  return sum;
}

// Under seed 0, and then under others. Empty unless the first of those changes a result.
std::vector<Tensors> results_by_seed(Trial& trial) {
  Device& baseline = *trial.setting.baseline.device;
  std::vector<Tensors> all;
  for (int seed = 0; seed <= kOtherSeeds; ++seed) {
    baseline.reseed(seed);
    all.push_back(trial.run_baseline(trial.forward()));
    if (seed == 1 && std::ranges::equal(all[0], all[1], &Tensor::same_bits)) return {};
  }
  return all;
}

bool has_own_numbers(const Tensor& actual, const std::vector<Tensors>& by_seed, std::size_t result) {
  const double under_shared = squared_distance(actual, by_seed[0][result]);
  double under_other = kInfinity;
  double between_seeds = 0;
  for (const Tensors& other : std::span(by_seed).subspan(1)) {
    under_other = std::min(under_other, squared_distance(actual, other[result]));
    between_seeds = std::max(between_seeds, squared_distance(by_seed[0][result], other[result]));
  }
  return between_seeds > 0 && under_shared >= kNearerUnderSharedSeed * under_other &&
         under_shared <= kFurtherThanAnotherSeed * between_seeds;
}

}  // namespace

std::optional<CheckResult> skip_for_random_numbers(Trial& trial, const Verdicts& verdicts, bool is_measured) {
  const auto has_wrong_entries = [](const CheckResult& check) {
    return check.check == "output" && check.mismatches > 0;
  };
  if (!trial.spec.is_user_op || trial.spec.definition || std::ranges::none_of(verdicts, has_wrong_entries))
    return std::nullopt;
  try {
    const std::vector<Tensors> by_seed = results_by_seed(trial);
    if (by_seed.empty()) return std::nullopt;
    // A measured baseline gives its values in a wider dtype and packed, where it may draw other numbers.
    trial.setting.baseline.device->reseed(0);
    const std::optional<WideRun> wide =
        is_measured ? run_widest(*trial.setting.baseline.device, trial.forward(), trial.spec.dtype) : std::nullopt;
    for (std::size_t i = 0; i < trial.outputs().size(); ++i) {
      const auto is_its_failure = [&](const CheckResult& check) {
        return check.check == "output" && check.tensor == trial.forward().result_name(i) && is_failure(check.status);
      };
      if (std::ranges::none_of(verdicts, is_its_failure) || has_own_numbers(trial.outputs()[i], by_seed, i)) continue;
      if (!wide || !has_own_numbers(wide->results[i], by_seed, i)) return std::nullopt;
    }
  } catch (const DeviceFailure&) {
    return std::nullopt;
  }
  return CheckResult{.check = "output",
                     .status = Status::skipped,
                     .message =
                         "the baseline draws random numbers, and the kernel does not draw the same; pass the mask "
                         "or the noise as an input"};
}

}  // namespace opvet
