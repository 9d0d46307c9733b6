#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "judge/verdict/verdict.hpp"
#include "tensor/tensor.hpp"

// Results are plain values, and every report is a pure function of them.
namespace opvet {

// Of a finding, the gravest first. The first two are failures, and the others limits.
enum class FailureKind : std::uint8_t {
  wrong,       // far off, crashing or breaking a guard on ordinary values
  accuracy,    // close, but less accurate than rounding explains
  normwise,    // off only by a few dozen roundings at the rms of the tensor
  refused,     // it raises on a variant
  overwrites,  // its backward reuses the memory of a cotangent or of what it saved, and is right
  range,       // off only on huge or tiny values
  nonfinite,   // off only where a NaN or an infinity goes in
};

inline constexpr std::array<std::string_view, 7> kFailureKindNames{"wrong",      "accuracy", "normwise", "refused",
                                                                   "overwrites", "range",    "nonfinite"};

inline bool is_limit(FailureKind kind) { return kind > FailureKind::accuracy; }

inline std::string_view name_of(FailureKind kind) { return kFailureKindNames.at(static_cast<std::size_t>(kind)); }

// Why a case was skipped, where what follows depends on that.
enum class SkipCause : std::uint8_t {
  other,
  outside_contract,
  refused_variant,  // the op does not take it, so it is no case of the op
  exported,         // it was written for a board, and not run
};

// The choices that make a case of explore, by name.
using StoredChoices = std::map<std::string, Index>;

// One case on one device. For `diff`, a case is a dataset.
struct CaseResult {
  std::string suite;
  std::string id;
  std::string op;
  std::string dtype;
  std::string device;
  Status status = Status::passed;
  double seconds = 0;
  std::string message;                      // why it was skipped, or what an xfail did
  SkipCause skip_cause = SkipCause::other;  // not in reports
  std::vector<CheckResult> checks;
  Index place = 0;                    // in a shard: of its case in the whole run, so that merging restores the order
  bool has_derived_allowance = true;  // no contract, `compute` or tolerance changed it; not in reports
  StoredChoices choices;              // explore: of a case that fails, or that failed in the report of `--known`

  bool is_xfail = false;  // pytest's test was expected to fail

  // Only for a failure, or a limit that is reported.
  std::vector<std::string> rerun;     // the words of the command that reruns it, not yet quoted
  std::string repro;                  // the spec that `--repro` wrote
  std::string smallest;               // explore: the shrunk case, as "x [1, 257] float16, axes=[1]"
  std::vector<std::string> needs;     // explore: as "the last axis of x is over 256"
  std::vector<CheckResult> as_found;  // explore: the checks that failed before shrinking, without their pictures
  std::string duplicate_of;           // explore: the id of the case that shows the same fault
  std::optional<FailureKind> kind;    // explore
  std::string matches;                // explore: the narrower format that explains the error
  std::string promises;               // explore: the keys of a contract that would accept it, as a JSON object
  std::string advice;                 // the same as the Python package takes it, with the keys that are in force
  // explore: the inputs and the integer attributes of the shrunk case; not in reports.
  NamedTensors smallest_inputs;
  std::vector<std::pair<std::string, std::string>> smallest_attrs;

  // Under `--limits report`. It keeps the checks that failed.
  bool is_reported_limit() const { return kind && is_limit(*kind) && !is_failure(status); }
  bool is_explored_failure() const { return rerun.size() > 1 && rerun[1] == "explore"; }
  // As in a report from before `as_found`.
  bool has_only_shrunk_checks() const { return !smallest.empty() && as_found.empty(); }
  const std::vector<CheckResult>& checks_as_found() const { return as_found.empty() ? checks : as_found; }

  // Null where the case did not fail, or only through --strict or xfail.
  const CheckResult* first_failure() const {
    const auto found = std::ranges::find(checks, status, &CheckResult::status);
    return found == checks.end() || !is_failure(status) ? nullptr : &*found;
  }
};

struct DeviceDescription {
  std::string name;
  std::string description;
  bool built_in = false;  // only then does a case with `expect` count as verifying it
};

// Names, each with its value.
using Facts = std::vector<std::pair<std::string, std::string>>;

struct Shard {
  int index = 1;  // from 1
  int count = 1;
  std::string selection;  // a digest of what was split, the same in all shards of one run
};

struct Report {
  std::string command;  // "run", "explore" or "diff"
  std::uint64_t seed = 0;
  Index edition = 0;     // only in reports of release 0.1, and passed on as it is
  bool strict = false;   // its statuses already count skipped and inconclusive as failed
  bool complete = true;  // false after an interrupt
  std::optional<Shard> shard;
  Facts made_with;  // in a shard: the kernels, specs and options, which all shards of one run share
  Facts versions;   // opvet and its libraries
  std::vector<DeviceDescription> devices;
  std::vector<std::string> notes;          // lines for the summary, as what explore covered
  std::vector<std::string> never_reached;  // what no case has, each as "N8 over 260"
  std::vector<std::string> not_traced;     // why a baseline was measured
  std::vector<CaseResult> results;
};

}  // namespace opvet
