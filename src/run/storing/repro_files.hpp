#pragma once

#include "run/options/options.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

struct ReproCase {
  Case spec;
  std::optional<StoredCase> stored;
};

// Writes a spec into options.repro, beside an HDF5 file with what is stored, and gives the spec's path. The last case
// is the one that failed, and any others run before it. Throws InputError.
std::filesystem::path write_repro_files(const std::vector<ReproCase>& cases, const std::string& device,
                                        const RunOptions& options);

}  // namespace opvet
