#pragma once

#include "run/data/case_data.hpp"
#include "store/cases/manifest.hpp"

// A case for a program that opvet cannot call: what it is given, and what it must give back.
namespace opvet {

class Device;

// The message of a case that was written and not run.
inline constexpr std::string_view kExported = "exported, and not judged";

struct ExportedCall {
  StoredCase given;  // inputs and cotangents
  StoredCall call;
};

// Only the results of a user's own op without a definition need the baseline or the reference file, for their shapes.
// Without either, it asks for no gradient. Throws InputError, and DeviceFailure where the baseline refuses the case.
ExportedCall export_call(const Case& spec, const CaseData& data, std::uint64_t seed, Device* baseline);

// The call whose results a recording holds.
StoredCall call_of_recording(const Case& spec, const StoredCase& stored);

// Makes a folder's results for a case whole: each that is missing becomes a failure, and gradients that come without
// their cotangents get those that `export_call` gives.
void complete_results(CaseData& data, const Case& spec, const Tensors& inputs, std::uint64_t seed);

}  // namespace opvet
