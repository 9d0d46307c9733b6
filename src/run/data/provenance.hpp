#pragma once

#include "spec/case.hpp"
#include "store/cases/case_file.hpp"

// What a recording was made from, and whether that is still what its spec says.
namespace opvet {

// Expected values hold for any layout of the inputs. A device's results are those of the layout that it was given.
enum class FileUse : std::uint8_t { expected_values, device };

// Sets stored.made_from. `given` is what a file supplied for the case, if anything.
void add_provenance(StoredCase& stored, const Case& spec, const StoredCase* given);

// Throws InputError for a recording of something else than the case. A file that does not say what it was made from
// is taken as it is.
void require_current(const StoredCase& stored, const Case& spec, FileUse use, const std::filesystem::path& file);

// The inputs and cotangents that a case keeps when it is recorded anew: those that the user stored, and that still fit.
StoredCase kept_when_replaced(const StoredCase& earlier, const Case& spec);

}  // namespace opvet
