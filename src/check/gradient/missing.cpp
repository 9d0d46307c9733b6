#include "check/gradient/missing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace opvet {

std::optional<CheckResult> verdict_on_missing_gradient(const Trial& trial, const Tensors& given,
                                                       const std::function<bool()>& reference_has_one) {
  const std::string none = trial.spec.op + "_grad gave no gradient for it";
  const bool may_leave_out = std::ranges::any_of(given, &Tensor::operator bool) &&
                             trial.spec.checks.grad->wrt.empty() && (!trial.has_oracle() || trial.spec.is_traced);
  if (!may_leave_out) return verdict_of(Status::failed, none);
  if (!reference_has_one()) return std::nullopt;
  const char* reference = trial.has_baseline() || trial.spec.is_traced ? "baseline" : "reference file";
  return verdict_of(
      Status::skipped,
      fmt::format(R"({}, though the {} has one; if that is meant, name the other inputs in "wrt")", none, reference));
}

}  // namespace opvet
