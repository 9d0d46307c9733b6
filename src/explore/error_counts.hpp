#pragma once

#include <fmt/format.h>

#include "explore/shrink/prober.hpp"

namespace opvet::explorer {

// The hangs and errors of one op on one device.
class ErrorCounts {
 public:
  void add(const CaseResult& result, double timeout) {
    hangs_ += symptom_of(result, timeout).hangs ? 1 : 0;
    errors_[result.dtype] += result.status == Status::error ? 1 : 0;
  }

  // Empty for a case that should run.
  std::string reason_to_skip(const std::string& dtype) {
    if (hangs_ >= kMostHangs) return fmt::format("not run after {} time-outs of this op", kMostHangs);
    return errors_[dtype] < kMostErrors ? ""
                                        : fmt::format("not run after {} errors of this op in {}", kMostErrors, dtype);
  }

 private:
  // After this many, the other cases of the op, or of the op in one dtype, are skipped.
  static constexpr int kMostHangs = 2;
  static constexpr int kMostErrors = 12;

  int hangs_ = 0;
  std::map<std::string, int> errors_;  // by dtype
};

}  // namespace opvet::explorer
