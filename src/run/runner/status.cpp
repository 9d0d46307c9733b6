#include "run/runner/status.hpp"

#include <algorithm>

namespace opvet {
namespace {

const CheckResult* first_with(const CaseResult& result, Status status) {
  const auto found = std::ranges::find(result.checks, status, &CheckResult::status);
  return found == result.checks.end() ? nullptr : &*found;
}

Status gravest_status(const CaseResult& result) {
  for (const Status status : {Status::error, Status::failed, Status::inconclusive, Status::passed}) {
    if (first_with(result, status) != nullptr) return status;
  }
  return Status::skipped;
}

void apply_xfail(CaseResult& result, const std::string& reason) {
  if (result.status == Status::failed) {
    result.status = Status::skipped;
    result.message = "failed as expected: " + reason;
  } else if (result.status == Status::passed) {
    result.status = Status::failed;
    result.message = "passed, though xfail expects it to fail: " + reason;
  } else if (result.status == Status::error) {
    result.message = "xfail expects a wrong result, and not an error: " + reason;
  }
}

}  // namespace

void conclude(CaseResult& result, const std::optional<std::string>& xfail, bool strict) {
  result.status = gravest_status(result);
  const CheckResult* skipped = first_with(result, Status::skipped);
  if (result.status == Status::skipped && skipped != nullptr) result.message = skipped->message;
  if (xfail) apply_xfail(result, *xfail);
  if (!strict || is_failure(result.status) || (result.status == Status::passed && skipped == nullptr)) return;
  const std::string what =
      result.status == Status::passed ? "a skipped check" : "a case that is " + std::string(name_of(result.status));
  result.message = "--strict counts " + what + " as a failure" + (result.message.empty() ? "" : ": " + result.message);
  result.status = Status::failed;
}

}  // namespace opvet
