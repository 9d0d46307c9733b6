#pragma once

#include "check/trial/variables.hpp"
#include "check/trial/wide_run.hpp"

namespace opvet {

// The parallel axes of a user's op, which declares none: those along which large moves of some slices leave every bit
// of the other slices' results as it was.
std::vector<ParallelAxis> measure_parallel_axes(const WideRun& run, const Variable& variable, Random random);

}  // namespace opvet
