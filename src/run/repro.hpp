#pragma once

#include "run/options.hpp"
#include "store/case_file.hpp"

namespace opvet {

// Writes a spec of this one case into options.repro, beside an HDF5 file with `stored`, and gives the spec's path.
// Throws InputError.
std::filesystem::path write_repro_files(const Case& spec, const std::string& device,
                                        const std::optional<StoredCase>& stored, const RunOptions& options);

}  // namespace opvet
