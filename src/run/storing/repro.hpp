#pragma once

#include "run/runner/case_runner.hpp"

namespace opvet {

// Writes a spec and an HDF5 file that replay the case into the folder of --repro, and sets result.repro.
void write_repro(const CaseRunner& runner, const Case& spec, std::size_t device, CaseResult& result);

}  // namespace opvet
