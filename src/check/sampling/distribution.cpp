#include "check/sampling/distribution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "tensor/convert.hpp"

namespace opvet {
namespace {

// One or two entries may vary by a last bit for the baseline, and not at all for a kernel that rounds otherwise. So
// many do not.
constexpr Index kLeastVaryingEntries = 8;
// A value that the pilot has so often is among as many wide calls too, but for its rounding.
constexpr Index kLeastRepeats = 4;
// A kernel may err as much as the baseline does, in the other direction.
constexpr double kMarginOfOwnError = 2;
// A message names a count of entries, unless another statistic is so much more surprising.
constexpr double kLeadOverPlainerStatistic = 1.5;

// The random choice is then between two neighbouring numbers, so no rounding error can be allowed beside it.
bool is_stochastic_rounding(const ResultDraws& draws) {
  Index varying = 0;
  for (Index entry = 0; entry < draws.pilot.watched(); ++entry) {
    const auto [low, high] = std::ranges::minmax(draws.pilot.of(entry));
    if (low == high || !is_finite_draw(low) || !is_finite_draw(high)) continue;
    const double middle = round_to(draws.type.dtype, std::midpoint(low, high));
    if (middle != low && middle != high) return false;
    ++varying;
  }
  return varying >= std::max(kLeastVaryingEntries, draws.pilot.watched() / 2);
}

double mean_magnitude(const Draws& draws) {
  double sum = 0;
  for (Index entry = 0; entry < draws.watched(); ++entry) {
    const double value = draws.of(entry)[0];
    sum += is_finite_draw(value) ? std::fabs(value) / static_cast<double>(draws.watched()) : 0;
  }
  return sum;
}

// What a half type costs the baseline in one entry, as where a saved mean is rounded before terms cancel. The wide
// calls may draw other numbers, so each draw is compared with the nearest of theirs, and the rarest are left out.
double own_error(std::span<const double> pilot, std::span<const double> wide) {
  std::vector<double> sorted(wide.begin(), wide.end());
  std::ranges::sort(sorted);
  std::vector<double> distances;
  double of_repeated = 0;
  pilot = pilot.first(wide.size());
  for (const double value : pilot) {
    const auto above = std::ranges::lower_bound(sorted, value);
    const double below = above == sorted.begin() ? *above : above[-1];
    const double distance = std::min(std::fabs(value - below), above == sorted.end() ? kDrawnNan : *above - value);
    distances.push_back(is_finite_draw(value) && is_finite_draw(below) ? distance : 0);
    if (distances.back() > of_repeated && std::ranges::count(pilot, value) >= kLeastRepeats)
      of_repeated = distances.back();
  }
  const auto upper_quartile = distances.begin() + std::ssize(distances) * 3 / 4;
  std::ranges::nth_element(distances, upper_quartile);
  return std::max(*upper_quartile, of_repeated);
}

bool is_same_in(const Draws& draws, Index call, Index other_call) {
  for (Index entry = 0; entry < draws.watched(); ++entry) {
    if (draws.of(entry)[call] != draws.of(entry)[other_call]) return false;
  }
  return true;
}

std::string pooled_text(Pooled statistic, const PairedTest& test, Index entries) {
  const double kernel = test.kernel_mean() / static_cast<double>(entries);
  const double baseline = test.baseline_mean() / static_cast<double>(entries);
  const auto share = [&](std::string_view what) {
    return fmt::format("{:.4g}% of the kernel's entries {}, and {:.4g}% of the baseline's", 100 * kernel, what,
                       100 * baseline);
  };
  switch (statistic) {
    case kUnseen:
      return share("have a value that earlier calls of the baseline never gave there");
    case kNotFinite:
      return share("are not finite");
    case kZero:
      return share("are 0");
    case kLocation:
      return fmt::format("the mean of the entries is off by {:+.2g} of their standard deviation", kernel - baseline);
    case kSpread:
      return fmt::format("the entries spread {:.4g} times as far as the baseline's", std::sqrt(kernel / baseline));
    case kAboveMean:
      return share("are above their mean");
    case kFarOut:
      return share(fmt::format("are over {} standard deviations from their mean", EntryLaw::kDeviationsOfFarOut));
    default:
      return fmt::format(
          "the kernel draws the likely values too {}: its draws have a mean log-probability of {:.4g}, and the "
          "baseline's of {:.4g}",
          kernel > baseline ? "often" : "rarely", kernel, baseline);
  }
}

// Adds the tests to their family. If one of them now leads it, gives the statistic that the message is to name.
std::optional<std::size_t> weigh(std::span<const PairedTest> tests, std::span<const double> slacks, Evidence& family) {
  std::optional<std::size_t> leader;
  for (std::size_t i = 0; i < tests.size(); ++i) {
    if (family.takes(tests[i].surprise(slacks[i]))) leader = i;
  }
  if (!leader) return leader;
  for (const std::size_t plain : {kUnseen, kNotFinite, kZero}) {
    if (kLeadOverPlainerStatistic * tests[plain].surprise(slacks[plain]) >= tests[*leader].surprise(slacks[*leader]))
      return plain;
  }
  return leader;
}

class DistributionComparer {
 public:
  DistributionComparer(const ResultDraws& draws, const DrawRounding& rounding, bool uses_nudges)
      : draws_(draws), rounding_(rounding), uses_nudges_(uses_nudges), sums_(draws.kernel.calls()) {}

  DistributionComparison run() {
    found_.scores.resize(draws_.pilot.watched());
    commonness_.resize(is_code_ ? draws_.pilot.watched() : 0);
    for (Index entry = 0; entry < draws_.pilot.watched(); ++entry) compare_entry(entry);
    compare_sums();
    test_constancy();
    test_dependence_within(found_.scores, draws_.type.shape, found_.dependence);
    if (is_code_) test_dependence_within(commonness_, draws_.type.shape, found_.dependence);
    return std::move(found_);
  }

 private:
  struct CallSums {
    std::array<Enclosure, kPooledCount> kernel{};
    std::array<double, kPooledCount> baseline{};
  };

  void compare_entry(Index entry) {
    DrawRounding rounding = rounding_;
    if (uses_nudges_ && !is_code_ && draws_.wide.calls() > 0)
      rounding.absolute += kMarginOfOwnError * own_error(draws_.pilot.of(entry), draws_.wide.of(entry));
    const EntryLaw law(draws_.pilot.of(entry), uses_nudges_ ? draws_.nudged.of(entry) : std::span<const double>(),
                       rounding, is_code_);
    if (!law.is_judged()) return;
    ++found_.judged;
    found_.varying += law.varies() ? 1 : 0;
    std::array<PairedTest, EntryLaw::kMostStatistics> tests;
    EntryLaw::Statistics kernel;
    EntryLaw::Statistics baseline;
    for (std::size_t call = 0; call < sums_.size(); ++call) {
      law.measure_rounded(draws_.kernel.of(entry)[call], kernel);
      law.measure_exact(draws_.baseline.of(entry)[call], baseline);
      for (std::size_t i = 0; i < law.statistic_count(); ++i) tests[i].add(kernel[i], baseline[i].low);
      for (std::size_t i = 0; i < kPooledCount; ++i) {
        sums_[call].kernel[i] += kernel[i];
        sums_[call].baseline[i] += baseline[i].low;
      }
      if (!law.varies()) continue;
      add_score(found_.scores[entry], kernel[kLocation], baseline[kLocation].low, 0, law.slacks()[kLocation]);
      if (is_code_) {
        add_score(commonness_[entry], kernel[kCommonness], baseline[kCommonness].low, law.mean_commonness(),
                  law.slacks()[kCommonness]);
      }
    }
    for (std::size_t i = 0; i < kPooledCount; ++i) slacks_[i] += law.slacks()[i];
    const std::optional<std::size_t> named =
        weigh(std::span(tests).first(law.statistic_count()), law.slacks(), found_.entries);
    if (!named) return;
    const Shape& shape = draws_.type.shape;
    found_.entries.text =
        fmt::format("{} {}", shape.empty() ? "it" : "entry " + to_text(index_of_watched(entry, shape)),
                    law.describe(*named, tests[*named], draws_.kernel.of(entry)));
  }

  static void add_score(EntryScores& scores, const Enclosure& of_kernel, double of_baseline, double centre,
                        double slack) {
    scores.kernel.push_back(static_cast<float>(of_kernel.middle() - centre));
    scores.baseline.push_back(static_cast<float>(of_baseline - centre));
    scores.error = std::max(scores.error, (of_kernel.high - of_kernel.low) / 2 + slack);
  }

  void compare_sums() {
    if (found_.judged < 2) return;
    std::array<PairedTest, kPooledCount> tests;
    for (const CallSums& sums : sums_) {
      for (std::size_t i = 0; i < kPooledCount; ++i) tests[i].add(sums.kernel[i], sums.baseline[i]);
    }
    if (const std::optional<std::size_t> named = weigh(tests, slacks_, found_.pooled))
      found_.pooled.text = pooled_text(static_cast<Pooled>(*named), tests[*named], found_.judged);
  }

  // For a kernel whose calls all agree. The baseline's first call then stands for the value that it repeats.
  void test_constancy() {
    Index changes = 0;
    for (Index call = 1; call < draws_.kernel.calls(); ++call) {
      if (!is_same_in(draws_.kernel, call, 0)) return;
      changes += is_same_in(draws_.baseline, call, 0) ? 0 : 1;
    }
    if (found_.varying < kLeastVaryingEntries || !found_.constancy.takes(static_cast<double>(changes) / 2)) return;
    found_.constancy.text =
        "the kernel gives the same result in every call, and the baseline does not; if it takes a seed, draw that anew "
        "in each call";
  }

  const ResultDraws& draws_;
  DrawRounding rounding_;
  bool uses_nudges_;
  bool is_code_ = !is_float(draws_.type.dtype);
  std::vector<CallSums> sums_;  // by call
  std::array<double, kPooledCount> slacks_{};
  Scores commonness_;
  DistributionComparison found_;
};

}  // namespace

double DistributionComparison::weight() const {
  return std::max({constancy.weight(), entries.weight(), pooled.weight(), dependence.weight()});
}

std::string DistributionComparison::text_beyond(double weight) const {
  if (constancy.weight() > weight) return constancy.text;
  std::vector<std::string> lines;
  for (const Evidence* family : {&pooled, &entries}) {
    if (family->weight() > weight) lines.push_back(family->text);
  }
  // Entries that are wrong by themselves change the products of their scores too.
  return lines.empty() ? dependence.text : fmt::format("{}", fmt::join(lines, "\n"));
}

DistributionComparison compare_distributions(const ResultDraws& draws, DrawRounding rounding) {
  const bool has_nudges = draws.nudged.calls() > 0;
  if (!is_float(draws.type.dtype)) return DistributionComparer(draws, {}, has_nudges).run();
  if (is_stochastic_rounding(draws)) return DistributionComparer(draws, {}, false).run();
  rounding.absolute_jump = rounding.relative_jump * mean_magnitude(draws.pilot);
  return DistributionComparer(draws, rounding, has_nudges).run();
}

}  // namespace opvet
