#pragma once

#include "explore/shrink/prober.hpp"

// The kind of a failure, and the contract that would accept it.
namespace opvet::explorer {

// One loss of accuracy varies by about this factor with the length of a sum and with the values.
inline constexpr double kSpanOfOneInaccuracy = 300;

struct Limit {
  FailureKind kind;
  std::string promises;
};

struct Diagnosis {
  FailureKind kind = FailureKind::wrong;
  std::string promises;  // the keys of a contract that accepts a limit, as JSON
  // For a failure on extreme values that stays without them: the case on ordinary ones, and its result.
  std::optional<std::pair<ExploredCase, CaseResult>> ordinary;
  // Where that is only inaccurate, and the extreme values bring a far larger error of their own.
  std::optional<Limit> limit;
};

// Where the result and the values of its case tell it. Nothing where that takes a further run.
std::optional<Diagnosis> plain_diagnosis(const ExploredCase& explored, const CaseResult& result, std::uint64_t seed);

// Runs the case again without its huge, tiny and special values, to see whether the failure needs them.
Diagnosis diagnose(const ExploredCase& explored, const CaseResult& result, const DeviceRunner& runner);

// Whether a few roundings of 1 explain it, as they do the tail of ln(1 + eˣ).
bool is_tiny_error(const CaseResult& result);

// For a kernel that has the limit `normwise` in other cases: whether a failure whose rms comes from entries of another
// scale is of that kind too.
bool passes_as_normwise(const ExploredCase& explored, const CaseResult& result, const DeviceRunner& runner);

// What one failure of kind `accuracy` needs of a contract.
struct Inaccuracy {
  Excess excess;
  std::optional<double> ulp;  // of an output
};

Inaccuracy inaccuracy_of(const CaseResult& result);

// The keys of a contract that accepts them all, beside the contract in force. Empty where that would hide real faults.
std::string promises_for_accuracy(const std::vector<Inaccuracy>& inaccuracies, const Contract& in_force);

}  // namespace opvet::explorer
