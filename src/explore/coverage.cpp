#include "explore/coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "explore/subjects/explored_case.hpp"
#include "tensor/dtype.hpp"

namespace opvet::explorer {
namespace {

// A kernel takes almost nothing if it refuses so many variants for each that it takes. So does one that refuses several
// for their sizes, and takes only a few shapes.
constexpr int kRefusalsPerTakenOfAlmostAll = 4;
constexpr int kLeastRefusalsOfAlmostAll = 5;
constexpr std::size_t kMostSizesOfAlmostNothing = 2;

struct OpCoverage {
  struct Share {
    int judged = 0;
    int made = 0;
  };

  std::map<std::string, Share> dtypes;
  int skipped = 0;
  int inconclusive = 0;
  std::map<std::string, int> derivatives;   // the cases with a verdict from each check
  std::map<std::string, double> worst_ulp;  // by dtype, in cases that are not far off

  void add(const CaseResult& result) {
    ++dtypes[result.dtype].made;
    dtypes[result.dtype].judged += result.status < Status::skipped ? 1 : 0;
    skipped += result.status == Status::skipped ? 1 : 0;
    inconclusive += result.status == Status::inconclusive ? 1 : 0;
    for (const CheckResult& check : result.checks_as_found()) {
      if (check.ulp && (!result.kind || result.kind == FailureKind::accuracy || result.kind == FailureKind::normwise))
        worst_ulp[result.dtype] = std::max(worst_ulp[result.dtype], *check.ulp);
    }
    for (const char* name : {"grad", "jvp", "hessian"}) {
      bool is_judged = false;
      for (const CheckResult& check : result.checks) is_judged |= check.check == name && check.status < Status::skipped;
      derivatives[name] += is_judged ? 1 : 0;
    }
  }

  std::string text() const {
    std::vector<std::string> shares;
    for (const DTypeTraits& traits : kDTypes) {
      const DType dtype = traits.dtype;
      const auto found = dtypes.find(std::string(name_of(dtype)));
      if (found == dtypes.end()) continue;
      shares.push_back(fmt::format("{} {}/{}", found->first, found->second.judged, found->second.made));
    }
    std::string text = fmt::format("{}; {} with gradients, {} with second derivatives", fmt::join(shares, ", "),
                                   derivatives.at("grad"), derivatives.at("hessian"));
    if (derivatives.at("jvp") > 0) text += fmt::format(", {} in forward mode", derivatives.at("jvp"));
    if (skipped > 0) text += fmt::format("; {} skipped", skipped);
    if (inconclusive > 0) text += fmt::format("; {} inconclusive", inconclusive);
    std::vector<std::string> errors;
    for (const DTypeTraits& traits : kDTypes) {
      const auto found = worst_ulp.find(std::string(name_of(traits.dtype)));
      if (found != worst_ulp.end()) errors.push_back(fmt::format("{:.3g} ulp in {}", found->second, found->first));
    }
    return errors.empty() ? text : fmt::format("{}; worst error {}", text, fmt::join(errors, ", "));
  }
};

// What no case has, because of the contract.
std::vector<std::string> left_out_by(const Contract& contract) {
  std::vector<std::string> parts;
  if (contract.finite) parts.emplace_back("NaN and infinities");
  if (contract.max_abs < kInfinity) parts.push_back(fmt::format("values over {:g}", contract.max_abs));
  if (contract.min_abs > 0) parts.push_back(fmt::format("values below {:g}", contract.min_abs));
  if (!contract.layouts.empty()) parts.emplace_back("other layouts");
  for (const auto& attr : contract.attrs) parts.push_back("other values of " + attr.first);
  for (const auto& ranks : contract.ranks) parts.push_back("other ranks of " + ranks.first);
  for (const SizePromise& size : contract.sizes)
    parts.push_back(fmt::format("other sizes of {}.{}", size.input, size.axis));
  if (contract.order < 3)
    parts.emplace_back(
        std::array{"all derivatives", "second and third derivatives", "third derivatives"}.at(contract.order));
  if (contract.extra_abs > 0 || contract.extra_rel > 0 || contract.extra_rms > 0)
    parts.emplace_back("errors within its extra allowance");
  return parts;
}

std::string refused_text(const ChoiceKey& key) {
  if (key.kind == ChoiceKind::layout) return "layouts of " + (key.name == kCotangentName ? "the cotangent" : key.name);
  if (key.kind == ChoiceKind::cotangent || key.kind == ChoiceKind::focus) return "cotangents";
  if (key.name.starts_with('/')) return "ranks";
  return (key.kind == ChoiceKind::size ? "lengths " : "values of ") + key.name;
}

std::vector<std::string> unreached_by(const Refusals& refusals) {
  std::vector<std::string> phrases;
  const bool has_few_sizes = refusals.by_kernel >= kLeastRefusalsOfAlmostAll &&
                             refusals.taken_sizes.size() <= kMostSizesOfAlmostNothing &&
                             std::ranges::count(refusals.choices, ChoiceKind::size, &ChoiceKey::kind) > 0;
  if (has_few_sizes || refusals.by_kernel > kRefusalsPerTakenOfAlmostAll * refusals.taken) {
    phrases.push_back(
        fmt::format("most variants, since the kernel takes almost nothing (it refused {}, and took {} of {} {})",
                    refusals.by_kernel, refusals.taken, refusals.taken_sizes.size(),
                    refusals.taken_sizes.size() == 1 ? "shape" : "shapes"));
  }
  std::set<std::string> refused;
  for (const ChoiceKey& key : refusals.choices) refused.insert(refused_text(key));
  if (!refused.empty())
    phrases.push_back(fmt::format("what the kernel refuses: some {}", fmt::join(refused, ", some ")));
  for (const std::string& reason : refusals.beyond_opvet) phrases.push_back("variants where " + reason);
  return phrases;
}

}  // namespace

std::vector<std::string> coverage_notes(const Report& report, const std::optional<Shard>& shard) {
  std::vector<std::string> notes;
  for (const DeviceDescription& device : report.devices) {
    std::map<std::string, OpCoverage> ops;
    for (const CaseResult& result : report.results) {
      if (result.device == device.name) ops[result.op].add(result);
    }
    if (ops.empty()) continue;
    std::string note = fmt::format("cases with a verdict on {}{}:", device.name,
                                   shard ? fmt::format(", shard {}/{}", shard->index, shard->count) : "");
    for (const auto& [op, coverage] : ops) note += fmt::format("\n{}: {}", op, coverage.text());
    notes.push_back(std::move(note));
  }
  return notes;
}

void Refusals::add_taken(const Settings& settings) {
  Settings sizes = settings;
  std::erase_if(sizes, [](const auto& setting) { return setting.first.kind != ChoiceKind::size; });
  taken_sizes.insert(std::move(sizes));
  ++taken;
}

void add_notes_on_subjects(const Subjects& subjects, const std::map<const Subject*, Refusals>& refusals,
                           Report& report) {
  std::vector<std::string>& notes = report.notes;
  std::map<std::string, std::set<std::string>> ops_by_loss;
  for (const auto& subject : subjects) {
    if (const std::vector<std::string> parts = left_out_by(subject->steering.contract); !parts.empty())
      ops_by_loss[fmt::format("{}", fmt::join(parts, ", "))].insert(subject->op);
    std::vector<std::string> remarks = subject->remarks;
    const Refusals refused = refusals.contains(subject.get()) ? refusals.at(subject.get()) : Refusals();
    if (refused.by_baseline > 0)
      remarks.push_back(
          fmt::format("variants that the baseline refused, and that were drawn again: {}", refused.by_baseline));
    std::vector<std::string> unreached = unreached_by(refused);
    std::ranges::copy(subject->unreached, std::back_inserter(unreached));
    if (!unreached.empty()) remarks.push_back(fmt::format("never reached: {}", fmt::join(unreached, "; ")));
    std::ranges::move(unreached, std::back_inserter(report.never_reached));
    if (!remarks.empty())
      notes.push_back(fmt::format("{}/{}:\n{}", subject->suite, subject->name, fmt::join(remarks, "\n")));
  }
  for (const auto& [loss, ops] : ops_by_loss)
    notes.push_back(fmt::format("the contract of {} left out: {}", fmt::join(ops, ", "), loss));
}

}  // namespace opvet::explorer
