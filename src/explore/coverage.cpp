#include "explore/coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "tensor/dtype.hpp"

namespace opvet::explorer {
namespace {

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
      if (check.ulp && result.kind.value_or(FailureKind::accuracy) == FailureKind::accuracy)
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
  if (contract.extra_abs > 0 || contract.extra_rel > 0) parts.emplace_back("errors within its extra allowance");
  return parts;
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

std::vector<std::string> notes_on_subjects(const Subjects& subjects, const std::map<const Subject*, int>& refused) {
  std::vector<std::string> notes;
  std::map<std::string, std::set<std::string>> ops_by_loss;
  for (const auto& subject : subjects) {
    if (const std::vector<std::string> parts = left_out_by(subject->steering.contract); !parts.empty())
      ops_by_loss[fmt::format("{}", fmt::join(parts, ", "))].insert(subject->op);
    std::vector<std::string> remarks = subject->remarks;
    if (const auto found = refused.find(subject.get()); found != refused.end())
      remarks.push_back(
          fmt::format("variants that the baseline refused, and that were drawn again: {}", found->second));
    if (!remarks.empty())
      notes.push_back(fmt::format("{}/{}:\n{}", subject->suite, subject->name, fmt::join(remarks, "\n")));
  }
  for (const auto& [loss, ops] : ops_by_loss)
    notes.push_back(fmt::format("the contract of {} left out: {}", fmt::join(ops, ", "), loss));
  return notes;
}

}  // namespace opvet::explorer
