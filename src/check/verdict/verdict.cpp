#include "check/verdict/verdict.hpp"

#include <algorithm>

namespace opvet {

CheckResult verdict_of(Status status, std::string message) { return {.status = status, .message = std::move(message)}; }

CheckResult merged_verdict(CheckResult first, const CheckResult& second) {
  if (first.source.empty() && first.status == Status::passed) return second;
  if (is_failure(first.status)) return first;
  if (is_failure(second.status)) return second;
  if (first.status != Status::passed) return first;
  if (second.status != Status::passed) return second;
  if (first.source.find(second.source) == std::string::npos)
    first.source += (first.source.empty() ? "" : "; ") + second.source;
  if (second.ratio) first.ratio = std::max(first.ratio.value_or(0), *second.ratio);
  if (!first.resolution) first.resolution = second.resolution;
  return first;
}

}  // namespace opvet
