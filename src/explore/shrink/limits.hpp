#pragma once

#include "run/runner/case_runner.hpp"

// The limits that show in a result itself, whatever the values of its case are.
namespace opvet::explorer {

// A case that fails by `normwise` or `overwrites` is judged again with that allowed, so that the limit hides no
// failure. It gives that failure if there is one, and else `found`, with the limit as its kind.
CaseResult past_limits(const Case& judged, CaseResult found, const CaseRunner& runner, std::size_t device,
                       std::optional<double> timeout = std::nullopt);

// The key that allows just the errors of the limit `normwise`.
Contract allowing_normwise(const CaseResult& result, const Contract& in_force);

// Whether the kernel has raised, or has said that it lacks the case.
bool is_refusal(const CaseResult& result);

// Before findings are made: whether it has failed, and by no such limit.
inline bool fails_beyond_limits(const CaseResult& result) { return is_failure(result.status) && !result.kind; }

// Whether a case with this limit has passed all its checks but for that.
inline bool is_otherwise_right(FailureKind kind) {
  return kind == FailureKind::normwise || kind == FailureKind::overwrites;
}

// A limit no longer fails. It passes if it is otherwise right, and else it is skipped.
void report_limits(std::vector<CaseResult>& results);

}  // namespace opvet::explorer
