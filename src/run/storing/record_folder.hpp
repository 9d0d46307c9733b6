#pragma once

#include "run/storing/record.hpp"

namespace opvet {

// As `record_cases`, into a folder of .npy files. With `options.only_inputs`, no device runs, and the cases count as
// skipped.
Report record_in_folder(const std::vector<Case>& cases, const RunOptions& run, const RecordOptions& options,
                        Observer& observer);

// The note that ends an export, with the command that judges the results.
std::string export_note(std::size_t cases, const std::filesystem::path& folder,
                        const std::vector<std::filesystem::path>& specs, const RunOptions& run);

}  // namespace opvet
