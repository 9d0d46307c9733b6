#include "explore/coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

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
  std::map<std::string, int> derivatives;  // the cases with a verdict from each check

  void add(const CaseResult& result) {
    ++dtypes[result.dtype].made;
    dtypes[result.dtype].judged += result.status < Status::skipped ? 1 : 0;
    skipped += result.status == Status::skipped ? 1 : 0;
    inconclusive += result.status == Status::inconclusive ? 1 : 0;
    for (const char* name : {"grad", "hessian"}) {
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
    if (skipped > 0) text += fmt::format("; {} skipped", skipped);
    if (inconclusive > 0) text += fmt::format("; {} inconclusive", inconclusive);
    return text;
  }
};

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

}  // namespace opvet::explorer
