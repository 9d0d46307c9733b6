#pragma once

#include <array>

#include "store/arrays/dataset.hpp"
#include "store/cases/case_file.hpp"

// The parts of a stored case, which are groups in a file and folders in a folder.
namespace opvet {

struct CasePart {
  const char* name;
  NamedTensors StoredCase::*tensors;
  bool nests;  // its names are paths
};

inline constexpr std::array<CasePart, 6> kCaseParts{{{"inputs", &StoredCase::inputs, false},
                                                     {"outputs", &StoredCase::outputs, false},
                                                     {"cotangents", &StoredCase::cotangents, false},
                                                     {"grads", &StoredCase::grads, false},
                                                     {"hessians", &StoredCase::hessians, true},
                                                     {"products", &StoredCase::products, true}}};

const CasePart* find_part(const std::string& name);
[[noreturn]] void refuse_unknown_part(const std::string& place, const std::string& name);

NamedTensor read_named(std::string name, const Dataset& dataset);

}  // namespace opvet
