#pragma once

#include <chrono>

#include "explore/subjects/explored_case.hpp"
#include "run/runner/case_runner.hpp"

namespace opvet::explorer {

// How a case fails: by its first check that does.
struct Symptom {
  Status status = Status::passed;
  std::string check;
  std::string tensor;
  bool hangs = false;
  std::optional<FailureKind> limit;  // that the result itself shows

  bool operator==(const Symptom&) const = default;
};

Symptom symptom_of(const CaseResult& result, double timeout);

enum class Manner : std::uint8_t {
  usual,
  in_new_worker,
  // Without the guards that repeat calls. Near a fault's threshold their smaller inputs fail, which costs a new worker.
  without_repeats,
};

inline Manner manner_of_probes(const Symptom& symptom) {
  return symptom.check == "guard" ? Manner::usual : Manner::without_repeats;
}

// Runs cases on one device.
struct DeviceRunner {
  const CaseRunner& case_runner;
  const RunOptions& options;
  const Observer& observer;
  std::size_t device;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // of --time
  bool is_brief = false;                                          // as ExploreOptions::is_brief

  bool should_stop() const {
    return observer.interrupted() || (deadline && std::chrono::steady_clock::now() > *deadline);
  }
  // A hang need not be waited for in full again.
  double timeout_of_probes(const Symptom& symptom) const;

  // A case that its op refuses is skipped. One that fails by a limit that shows in its result has that kind.
  CaseResult judge(const ExploredCase& explored, const std::string& id, double timeout,
                   Manner manner = Manner::usual) const;
  CaseResult skip(const ExploredCase& explored, const std::string& id, std::string reason,
                  SkipCause cause = SkipCause::other) const;
  // Of a variant that is no case of the op.
  CaseResult refused(const ExploredCase& explored, const std::string& id, const std::string& refusal) const {
    return skip(explored, id, "the op does not seem to take this variant: " + refusal, SkipCause::refused_variant);
  }
};

enum class Probe : std::uint8_t {
  same,     // it fails in the same way
  faint,    // it fails in the same way, but by too little to make a convincing example
  closer,   // it fails in the same check, but is close where the failure is far off
  absent,   // it passes
  unknown,  // it is not valid, fails otherwise, or was not run
};

// Tries variants of one failure, each once, within a budget that counts work and not time.
class Prober {
 public:
  Prober(const DeviceRunner& runner, CaseResult failure, FailureKind kind);

  Probe probe(const std::optional<ExploredCase>& explored);
  // The result of a case that was probed, and else the failure itself.
  const CaseResult& result_of(const ExploredCase& explored) const {
    const auto found = results_.find(explored.identity());
    return found == results_.end() ? failure_ : found->second;
  }
  // Grants a new budget.
  void renew();
  // Whether the case fails again in the same way, with the run's whole time-out.
  bool confirm(const ExploredCase& explored, bool in_new_worker);
  const Symptom& symptom() const { return symptom_; }

 private:
  const DeviceRunner& runner_;
  CaseResult failure_;
  Symptom symptom_;
  bool is_close_;
  double timeout_;
  Index budget_;
  std::map<ExploredCase::Identity, CaseResult> results_;
  Index work_left_ = 0;
  int errors_left_ = 0;
};

}  // namespace opvet::explorer
