#pragma once

#include "run/options/options.hpp"

namespace opvet {

struct RecordOptions {
  std::filesystem::path output;  // empty for each spec's own reference file
  bool force = false;
  bool only_inputs = false;                  // into a folder, where no device is named
  std::vector<std::filesystem::path> specs;  // as typed
};

// Stores the inputs and results of one device. A recorded case counts as passed, and a kernel's failure is stored and
// reported. The report's notes name the files. An interrupted run changes no file. Throws InputError.
Report record_cases(const std::vector<Case>& cases, const RunOptions& run, const RecordOptions& options,
                    Observer& observer);

}  // namespace opvet
