#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace opvet {
namespace {

bool is_verdict(Status status) { return status == Status::passed || is_failure(status); }

bool verifies(const CaseResult& result, bool built_in, bool strict) {
  if (!is_verdict(result.status)) return false;
  if (result.checks.empty()) return !(strict && result.status == Status::failed);  // under --strict, a skipped case
  return std::ranges::any_of(result.checks, [&](const CheckResult& check) {
    return is_verdict(check.status) && (built_in || check.check != "expect");
  });
}

std::vector<const CaseResult*> distinct_with_kind(const Report& report, bool are_reported_limits) {
  std::vector<const CaseResult*> found;
  for (const CaseResult& result : report.results) {
    const bool is_wanted = are_reported_limits ? result.is_reported_limit() : result.kind && is_failure(result.status);
    if (is_wanted && result.duplicate_of.empty()) found.push_back(&result);
  }
  std::ranges::stable_sort(found, {}, &CaseResult::kind);
  return found;
}

}  // namespace

Counts::Counts(const std::vector<CaseResult>& results) {
  for (const CaseResult& result : results) add(result.status);
}

std::string Counts::line() const {
  return fmt::format("{} passed, {} failed, {} skipped", of(Status::passed), failures(), undecided());
}

ResultKey key_of(const CaseResult& result) {
  return {valid_utf8(result.suite), valid_utf8(result.id), valid_utf8(result.device)};
}

std::vector<std::string> device_names(const Report& report) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const DeviceDescription& device : report.devices) add(device.name);
  for (const CaseResult& result : report.results) add(result.device);
  return names;
}

std::vector<const CaseResult*> findings_of(const Report& report) { return distinct_with_kind(report, false); }

std::vector<const CaseResult*> limits_of(const Report& report) { return distinct_with_kind(report, true); }

std::map<std::string, Index> skipped_checks(const Report& report) {
  std::map<std::string, Index> counts;
  for (const CaseResult& result : report.results) {
    std::set<std::string> skipped;
    for (const CheckResult& check : result.checks) {
      if (result.status == Status::passed && check.status == Status::skipped) skipped.insert(check.check);
    }
    for (const std::string& check : skipped) ++counts[check];
  }
  return counts;
}

std::vector<std::string> unverified_devices(const Report& report) {
  std::set<std::string> built_in;
  for (const DeviceDescription& device : report.devices) {
    if (device.built_in) built_in.insert(device.name);
  }
  std::set<std::string> unverified;
  for (const CaseResult& result : report.results) unverified.insert(result.device);
  for (const CaseResult& result : report.results) {
    if (verifies(result, built_in.contains(result.device), report.strict)) unverified.erase(result.device);
  }
  return {unverified.begin(), unverified.end()};
}

}  // namespace opvet
