#include "explore/shrink/limits.hpp"

#include <fmt/format.h>

#include "explore/shrink/closeness.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet::explorer {
namespace {

// An FFT errs by a few roundings of the rms for each doubling of its length, and a chunked scan by as many.
constexpr double kRoundingsOfNormwise = 64;

struct Excuse {
  FailureKind kind;
  Contract tried;
  Contract offered;
};

Contract with_extra_rms(double share) { return parse_contract(fmt::format(R"({{"extra_rms": {}}})", share)); }

double normwise_share(const CaseResult& result) {
  return kRoundingsOfNormwise * unit_roundoff(native_compute_type(float_dtype_of(result)));
}

std::optional<Excuse> excuse_for(const CaseResult& result, const Contract& in_force, const Contract& offered) {
  if (result.first_failure() == nullptr || result.status != Status::failed) return std::nullopt;
  if (!in_force.overwrites && std::ranges::count(result.checks, Guard::changed_input, &CheckResult::guard) > 0) {
    const Contract overwrites = parse_contract(R"({"overwrites": true})");
    return Excuse{FailureKind::overwrites, overwrites, overwrites};
  }
  const double share = normwise_share(result);
  if (offered.extra_rms > 0 || !(excess_of(result).share_of_rms <= share)) return std::nullopt;
  return Excuse{FailureKind::normwise, allowing_normwise(result, in_force),
                with_extra_rms(rounded_up_to_step(in_force.extra_rms + kMarginOfExtra * share))};
}

}  // namespace

Contract allowing_normwise(const CaseResult& result, const Contract& in_force) {
  return with_extra_rms(in_force.extra_rms + normwise_share(result));
}

CaseResult past_limits(const Case& judged, CaseResult found, const CaseRunner& runner, std::size_t device,
                       std::optional<double> timeout) {
  if (found.status != Status::failed) return found;
  Case spec = judged;
  std::optional<FailureKind> kind;
  Contract offered;
  CaseResult result = found;
  while (const std::optional<Excuse> excuse = excuse_for(result, runner.contracts(device).of(spec), offered)) {
    kind = kind.value_or(excuse->kind);
    offered = overlaid(offered, excuse->offered);
    spec.contract = overlaid(spec.contract, excuse->tried);
    result = runner.judge(spec, device, timeout);
    result.has_derived_allowance = found.has_derived_allowance;
  }
  if (!kind || is_failure(result.status)) return result;
  found.kind = kind;
  found.promises = offered.text();
  const std::vector<CheckResult> first = found.checks;
  for (CheckResult& check : result.checks) {
    if (std::ranges::count(first, check.subject(), &CheckResult::subject) == 0)
      found.checks.push_back(std::move(check));
  }
  return found;
}

bool is_refusal(const CaseResult& result) {
  // A kernel that raises only in a guard has taken the same call before.
  const auto refuses = [&](const CheckResult& check) {
    return check.is_refusal && check.status == result.status && check.check != "guard";
  };
  return std::ranges::any_of(result.checks, refuses) &&
         std::ranges::count(result.checks, Status::failed, &CheckResult::status) == 0;
}

void report_limits(std::vector<CaseResult>& results) {
  for (CaseResult& result : results) {
    if (!result.kind || !is_limit(*result.kind)) continue;
    result.status = is_otherwise_right(*result.kind) ? Status::passed : Status::skipped;
  }
}

}  // namespace opvet::explorer
