#pragma once

#include "spec/case.hpp"
#include "store/cases/case_file.hpp"

namespace opvet {

// A case's group in one file, if it has one.
struct StoredGroup {
  std::optional<StoredCase> stored;
  std::filesystem::path file;

  const StoredCase* get() const { return stored ? &*stored : nullptr; }
  // Those of the device that it was recorded on. Throws InputError.
  MatrixUnits units() const;
};

// What the files hold for one case.
struct CaseData {
  StoredGroup tested;    // where the device is a recording
  StoredGroup baseline;  // likewise
  StoredGroup reference;

  // That of the first file that has one, so that a recording or a repro replays without --seed.
  std::uint64_t seed(std::uint64_t otherwise) const;
  // From the files, which must agree, else from the spec. Throws InputError.
  Tensors inputs(const Case& spec, std::uint64_t seed) const;
};

// From the recipe's fill.
Tensor generated_input(const Case& spec, const InputRecipe& recipe, std::uint64_t seed);

// Why a stored tensor cannot be this input; empty where it can.
std::string misfit_of(const Tensor& stored, const InputRecipe& recipe);

}  // namespace opvet
