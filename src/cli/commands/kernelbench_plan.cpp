#include "cli/commands/kernelbench_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace opvet {
namespace {

// A case of fixed sizes gets one variant for so many of --cases. A costly one takes seconds, and gets fewer.
constexpr int kCasesPerCheapVariant = 10;
constexpr int kCasesPerCostlyVariant = 100;

bool has_verdict(const CaseResult& result) { return result.status < Status::skipped; }

// Its checks have run, and the candidate has raised NotImplementedError or the like.
bool is_declined(const CaseResult& result) { return result.status == Status::skipped && !result.checks.empty(); }

// explore numbers them, as "own-2".
std::vector<CaseResult> variants_of(const std::string& name, const Report& report) {
  std::vector<CaseResult> variants;
  std::ranges::copy_if(report.results, std::back_inserter(variants),
                       [&](const CaseResult& result) { return result.id.starts_with(name + "-"); });
  return variants;
}

std::string reason_of(const CaseResult& result) {
  const auto check = std::ranges::find(result.checks, result.status, &CheckResult::status);
  const std::string& reason = check == result.checks.end() ? result.message : check->message;
  return fmt::format("{} was {}: {}", result.id, result.status == Status::skipped ? "skipped" : "inconclusive", reason);
}

bool is_partial(const Report& report) { return report.shard && report.shard->count > 1; }

}  // namespace

KernelBenchPlan::KernelBenchPlan(const std::filesystem::path& file) {
  const auto plan = nlohmann::ordered_json::parse(std::ifstream(file));
  plan.at("notes").get_to(notes_);
  for (const auto& [name, size] : plan.at("own_sizes").items()) own_sizes_.emplace_back(name, size.get<std::string>());
  for (const auto& one : plan.at("fixed")) {
    fixed_.push_back({one.at("name").get<std::string>(), one.at("sizes").get<std::string>(),
                      one.at("changed").get<std::vector<std::string>>(), one.at("cheap").get<bool>()});
  }
}

std::map<std::string, int> KernelBenchPlan::variant_counts(int cases) const {
  std::map<std::string, int> counts;
  for (const FixedCase& one : fixed_)
    counts[one.name] = (cases - 1) / (one.is_cheap ? kCasesPerCheapVariant : kCasesPerCostlyVariant) + 1;
  return counts;
}

std::vector<std::string> KernelBenchPlan::notes(const Report& report) const {
  std::vector<std::string> lines;
  Facts unmet = own_sizes_;
  bool has_own_shape = false;
  for (const FixedCase& one : fixed_) {
    if (std::ranges::none_of(variants_of(one.name, report), has_verdict)) continue;
    lines.push_back(fmt::format("{}: {}", one.name, one.sizes.empty() ? "the problem's own shape" : one.sizes));
    std::erase_if(unmet, [&](const auto& size) { return std::ranges::count(one.changed, size.first) == 0; });
    has_own_shape |= one.changed.empty();
  }
  std::vector<std::string> notes;
  if (!lines.empty()) notes.push_back(fmt::format("fixed sizes with a verdict:\n{}", fmt::join(lines, "\n")));
  if (!has_own_shape) {
    const auto text = [](const Facts& sizes) {
      std::string joined;
      for (const auto& [name, size] : sizes) joined += fmt::format("{}{}={}", joined.empty() ? "" : ", ", name, size);
      return joined;
    };
    std::string note =
        fmt::format("never reached: the problem's own shape{}", is_partial(report) ? " in this shard" : "");
    if (!own_sizes_.empty()) note += fmt::format(" ({})", text(own_sizes_));
    if (!unmet.empty() && unmet != own_sizes_) note += fmt::format(", nor any with {}", text(unmet));
    notes.push_back(note + "; --full-size runs it");
  }
  notes.insert(notes.end(), notes_.begin(), notes_.end());
  return notes;
}

std::string KernelBenchPlan::shortfall(const Report& report, const ExploreOptions& options) const {
  bool has_fixed_verdict = false;
  for (const FixedCase& one : fixed_) {
    const std::vector<CaseResult> variants = variants_of(one.name, report);
    const bool is_judged = std::ranges::any_of(variants, has_verdict);
    has_fixed_verdict |= is_judged;
    // Without a time limit, a case has no variants only where the user's contract or another shard has taken them.
    if (is_judged || (variants.empty() && (!options.seconds || is_partial(report)))) continue;
    return fmt::format("no pass: there is no verdict at {}; {}",
                       one.sizes.empty() ? "the problem's own shape" : one.sizes,
                       variants.empty() ? "no such case ran within --time" : reason_of(variants[0]));
  }
  if (!has_fixed_verdict && !is_partial(report))
    return "no pass: the contract and --max-entries leave no case at the problem's own sizes, or at aligned ones";
  // explore draws again for values that have no answer. So those count only where that has not made up for them.
  const auto judged = std::ranges::count_if(report.results, has_verdict);
  const auto declined = std::ranges::count_if(report.results, is_declined);
  const auto lacking = std::min<Index>(std::ssize(report.results), options.cases) - judged;
  if (std::max<Index>(declined, lacking) <= judged) return "";
  const auto example = declined > 0 ? std::ranges::find_if(report.results, is_declined)
                                    : std::ranges::find_if_not(report.results, has_verdict);
  return fmt::format("no pass: only {} of {} cases have a verdict; {}", judged, report.results.size(),
                     reason_of(*example));
}

}  // namespace opvet
