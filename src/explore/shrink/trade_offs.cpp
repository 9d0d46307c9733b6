#include "explore/shrink/trade_offs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "device/device.hpp"
#include "spec/read/read_contract.hpp"
#include "tensor/convert.hpp"
#include "tensor/statistics.hpp"

namespace opvet::explorer {
namespace {

constexpr int kTf32Digits = 11;
// A kernel that makes a trade-off typically uses 0.014 to 0.2 of its allowance. A smaller error has another cause.
constexpr double kLeastRatioOfFit = 1.0 / 128;
// Fewer errors may have any size by chance.
constexpr std::size_t kLeastEntriesOfFit = 16;
// This factor changes how each input rounds, also in bfloat16, but hardly the error of a wrong formula.
constexpr double kNudge = 1.0219;
// Errors of truncation are in part the same in both runs, so only nearly equal errors count as those of a formula.
constexpr double kCorrelationOfSameErrors = 0.95;
// The numbers of partial sums that are offered. A kernel with more adds each term in the half type.
constexpr std::array<Index, 4> kPartialSums{4, 16, 64, 256};

double with_tf32_digits(double value, double (*to_whole)(double)) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::isfinite(value) ? std::ldexp(to_whole(std::ldexp(fraction, kTf32Digits)), exponent - kTf32Digits) : value;
}

struct Format {
  const char* name;
  double (*narrow)(double);
  std::optional<Compute> compute;
};

// The coarsest first, since its values are also those of the finer ones. TF32 has the digits of float16.
const std::array<Format, 6> kFormats{{
    {"bfloat16", [](double x) { return round_to(DType::bfloat16, x); }, Compute::bfloat16},
    {"TF32, truncated", [](double x) { return with_tf32_digits(x, std::trunc); }, Compute::tf32},
    {"TF32, rounded", [](double x) { return with_tf32_digits(x, std::round); }, Compute::tf32},
    {"TF32, rounded", [](double x) { return with_tf32_digits(x, std::nearbyint); }, Compute::tf32},
    {"float16", [](double x) { return round_to(DType::float16, x); }, Compute::float16},
    {"float32", [](double x) { return round_to(DType::float32, x); }, std::nullopt},
}};

Tensors narrowed(Tensors tensors, const Format& format) {
  for (Tensor& tensor : tensors) {
    if (!tensor || !is_float(tensor.dtype())) continue;
    std::vector<double> values = tensor.values();
    std::ranges::transform(values, values.begin(), format.narrow);
    tensor = Tensor::from_values(tensor.dtype(), tensor.shape(), values).with_layout(tensor.layout());
  }
  return tensors;
}

// Each format that leaves a trace, with where it does.
std::vector<std::pair<const Format*, const char*>> matching_formats(const Case& spec, Device& device) {
  const Tensors inputs = input_values(spec);
  const Tensors results = device.run(spec.graph, inputs);
  std::vector<std::pair<const Format*, const char*>> found;
  for (const Format& format : kFormats) {
    const Tensors rounded = narrowed(inputs, format);
    if (have_same_bits(rounded, inputs)) continue;
    if (have_same_bits(device.run(spec.graph, rounded), results)) {
      found.emplace_back(&format, "the kernel reads no more of its inputs");
    } else if (have_same_bits(narrowed(results, format), results) && format.compute != Compute::tf32) {
      found.emplace_back(&format, "its results have no more digits");
    }
  }
  return found;
}

double correlation_of(std::span<const float> a, std::span<const float> b) {
  const auto product = [](std::span<const float> x, std::span<const float> y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  return a.size() == b.size() ? product(a, b) / std::sqrt(product(a, a) * product(b, b)) : 0;
}

std::vector<float> without_mean(std::vector<float> values) {
  const auto mean =
      static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()));
  for (float& value : values) value -= mean;
  return values;
}

// The median of those that are not zero.
double typical_size(std::vector<float> ratios) {
  std::erase(ratios, 0.0F);
  for (float& ratio : ratios) ratio = std::fabs(ratio);
  return ratios.empty() ? 0 : quantile(std::move(ratios), 0.5);
}

CaseResult judge_under(const std::string& promises, Case spec, const DeviceRunner& runner) {
  spec.contract = overlaid(spec.contract, parse_contract(promises));
  return runner.case_runner.judge(spec, runner.device);
}

class TradeOffSearch {
 public:
  TradeOffSearch(const Case& failing, const DeviceRunner& runner)
      : failing_(failing), runner_(runner), failure_(judge(failing)) {}

  TradeOff find(bool starts_at_a_length) const {
    if (failure_.first_failure() == nullptr) return {};
    TradeOff shown = shown_by_bits();
    if (!shown.promises.empty() || !changes_like_rounding()) return shown;
    for (const TradeOff& known : candidates(starts_at_a_length)) {
      const std::optional<double> ratio = ratio_under(known.promises);
      if (ratio) return *ratio >= kLeastRatioOfFit ? known : shown;
    }
    return shown;
  }

 private:
  CaseResult judge(const Case& spec) const { return runner_.case_runner.judge(spec, runner_.device); }

  // Nothing where the case does not pass. Else the typical error, as a share of what is then allowed.
  std::optional<double> ratio_under(const std::string& promises) const {
    const CaseResult result = judge_under(promises, failing_, runner_);
    if (result.status != Status::passed) return std::nullopt;
    const CheckResult* before = failure_.first_failure();
    const auto after = std::ranges::find(result.checks, before->subject(), &CheckResult::subject);
    if (after == result.checks.end() || !after->resolution || !before->resolution) return 0;
    return typical_size(before->signed_ratios) * *before->resolution / *after->resolution;
  }

  TradeOff shown_by_bits() const {
    std::vector<std::pair<const Format*, const char*>> formats;
    try {
      if (const std::unique_ptr<Device> device = runner_.case_runner.lend(runner_.device))
        formats = matching_formats(failing_, *device);
    } catch (const DeviceFailure&) {
      // The rounded inputs are not the case's, so the kernel may refuse them.
    }
    for (const auto& [format, evidence] : formats) {
      const std::string promises = format->compute ? contract_of_compute(name_of(*format->compute)).text() : "";
      const bool explains = format->compute && ratio_under(promises);
      // Only products may take TF32, so where that does not explain it, the digits are float16's.
      if (explains || format->compute != Compute::tf32)
        return {fmt::format("{}: {}", format->name, evidence), explains ? promises : ""};
    }
    return {};
  }

  // The error of a wrong constant or a missing term stays much the same when the inputs change a little.
  bool changes_like_rounding() const {
    const CheckResult* before = failure_.first_failure();
    if (before->signed_ratios.size() < kLeastEntriesOfFit || before->trend.value_or(Trend::rms) != Trend::rms)
      return false;
    Case nudged = failing_;
    for (InputRecipe& input : nudged.inputs) input.values = scaled(input.values, 1 / kNudge);
    const CaseResult again = judge(nudged);
    const CheckResult* after = again.first_failure();
    if (after == nullptr) return true;
    // TF32 that truncates positive operands has a steady error too. In a half type, only the last rounding would be
    // left.
    const double correlation =
        failing_.dtype == DType::float32
            ? correlation_of(without_mean(before->signed_ratios), without_mean(after->signed_ratios))
            : correlation_of(before->signed_ratios, after->signed_ratios);
    return !(correlation > kCorrelationOfSameErrors);
  }

  // Those that excuse least come first.
  std::vector<TradeOff> candidates(bool starts_at_a_length) const {
    const auto computing_in = [](Compute compute) { return contract_of_compute(name_of(compute)).text(); };
    std::vector<TradeOff> all;
    if (failing_.dtype == DType::float32)
      all.push_back({"TF32: products in it would explain it", computing_in(Compute::tf32)});
    for (const Index parts : kPartialSums) {
      if (failing_.dtype == DType::float64) continue;
      all.push_back({"half partial sums: parts of a sum that are stored in the result's type would explain it",
                     fmt::format(R"({{"partial_sums": {}}})", parts)});
    }
    // Long sums may be split or go to matrix units, but an error of every step does not start at one length.
    if (starts_at_a_length) return all;
    for (const Compute compute : {Compute::float16, Compute::bfloat16}) {
      if (!is_half(failing_.dtype) || failing_.dtype == half_type_of(compute))
        all.push_back(
            {fmt::format("half steps: working in {} would explain it", name_of(compute)), computing_in(compute)});
    }
    return all;
  }

  const Case& failing_;
  const DeviceRunner& runner_;
  CaseResult failure_;
};

}  // namespace

TradeOff trade_off_behind(const Case& failing, bool starts_at_a_length, const DeviceRunner& runner) {
  return TradeOffSearch(failing, runner).find(starts_at_a_length);
}

bool is_explained_by(const TradeOff& trade_off, const Case& failing, const DeviceRunner& runner) {
  return !is_failure(judge_under(trade_off.promises, failing, runner).status);
}

}  // namespace opvet::explorer
