#pragma once

#include "check/trial/trial.hpp"
#include "device/device.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

struct TraceSource {
  Device& baseline;
  const Tensors& inputs;
  std::uint64_t seed;
  Watcher watcher;
  SharedEstimate* outputs_estimate = nullptr;  // with the trial of the kernel
};

struct TracedCase {
  // Why a kernel's failure on the trace may be the trace's fault; empty where it stands, or where there is none.
  std::string doubt_about(const Verdicts& verdicts, const TraceSource& source) const;
  // The part of that which needs no baseline. Throws OpError.
  std::string doubt_about_branches(const Tensors& inputs) const;

  std::optional<Case> spec;  // with the trace as its definition
  Graph assumptions;         // its results are all true while the trace holds
  std::string refusal;       // why there is no `spec`; empty where the baseline is none that opvet traces
  bool has_drawn = false;    // random numbers, which are constants of the trace
};

// It takes the trace on trust. Throws OpError.
TracedCase defined_by_trace(const Case& spec, Trace trace);

// Traces the baseline of a user's own op without a definition, and checks the trace against the baseline's own results.
TracedCase trace_case(const Case& spec, const TraceSource& source);

}  // namespace opvet
