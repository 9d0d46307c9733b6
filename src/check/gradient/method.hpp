#pragma once

#include "check/differences/differencer.hpp"
#include "check/trial/variables.hpp"

// How finite differences go through the entries of a gradient.
namespace opvet {

// Finds the parallel axes of a user's op that declares none. Slices save calls, and keep the rounding of all the other
// results out of an entry's difference.
void add_measured_axes(Trial& trial, const Differencer& differencer, std::vector<Variable>& variables);

// Of one input, whatever its size.
std::vector<ParallelAxis> measured_axes_of(Trial& trial, const Differencer& differencer, const Variable& variable);

// The spec's method, else `full` where that is affordable, else `probe`.
Method chosen_method(Trial& trial, const std::vector<Variable>& variables, const Differencer& differencer);

// Whether finite differences follow the comparison with expected values. They cannot follow the kernel's decisions.
bool uses_differences(Trial& trial, const Differencer& differencer);

}  // namespace opvet
