#pragma once

#include "check/trial/trial.hpp"
#include "reference/baseline_device.hpp"
#include "reference/trace_notes.hpp"

// The checks of a case in a run that has a baseline.
namespace opvet {

// By the baseline's trace where it has one that holds, and else by its results. Without `notes`, it is not traced.
Verdicts run_checks_with_baseline(Trial& trial, const BaselineDevice& baseline, TraceNotes* notes);

// Where the baseline has no result for the case, the outputs are judged as they would be without one.
Verdicts run_checks_without_baseline(const Trial& trial, const std::string& reason);

}  // namespace opvet
