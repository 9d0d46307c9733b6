#pragma once

#include "check/trial/trial.hpp"

namespace opvet {

// How one call was judged.
enum class Judged : std::uint8_t { by_trace, by_trace_with_draws, by_measure };

// Nothing where the call draws a random number, or where the device lacks it.
std::optional<Tensors> run_without_draws(Device& device, const Graph& graph, const Tensors& inputs);

// The verdicts of one call stand, unless the baseline draws random numbers and that call cannot tell. Then the
// distribution of many calls decides.
Verdicts allowing_for_random_numbers(Trial& trial, Verdicts of_one_call, Judged judged);

}  // namespace opvet
