#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// The checks of a kernel whose baseline draws random numbers, by the distribution of their results. Nothing where
// neither's results ever change, so that the usual checks apply.
std::optional<Verdicts> run_sampled_checks(Trial& trial);

// Whether one of them is on a distribution. Such a case has taken about so many times the calls of another.
bool is_sampled(const Verdicts& verdicts);
inline constexpr Index kCostOfSampling = 16;

}  // namespace opvet
