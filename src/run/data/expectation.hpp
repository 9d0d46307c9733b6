#pragma once

#include "check/trial/trial.hpp"
#include "judge/verdict/verdict.hpp"
#include "run/data/case_data.hpp"

// What a case's op and checks refuse: a spec error, unless the case expects it.
namespace opvet {

// The inputs of a case that nothing refuses. Throws InputError.
Tensors accepted_inputs(const Case& spec, const CaseData& data, std::uint64_t seed);

// The verdict on a case with `expect`. Throws InputError for a bad file.
CheckResult check_expectation(const Case& spec, const CaseData& data, std::uint64_t seed);

// The verdict on the expected shapes, where these results have them.
CheckResult check_shapes(const Expectation& expectation, const Graph& graph);

// Whether a device has anything to do for the case.
bool needs_device(const Case& spec);

}  // namespace opvet
