#pragma once

#include "check/trial/trial.hpp"

// What the gradient check can afford. Costs are counts of multiply-adds and never times, so the
// same choices are made on every machine.
namespace opvet {

// Whether this many forward calls are few enough to difference every entry by itself.
bool can_afford_every_entry(Trial& trial, double calls, bool is_in_float64);

// The forward calls that each budget allows.
struct CallBudget {
  double beside_baseline;
  double alone;
};

CallBudget affordable_calls(Trial& trial);

// Beside a trace, differences would only test opvet's own rules, so there a spec must ask for them.
bool needs_differences_only_at_kinks(const Trial& trial);

// Whether the oracle is so costly that finite differences should go first. In float64 they are sharp by themselves, so
// the oracle is then needed only if they find a fault or a kink.
bool should_defer_oracle(const Trial& trial);

// How many entries that differ from their expected values can be examined for kinks.
double affordable_kink_entries(Trial& trial);

}  // namespace opvet
