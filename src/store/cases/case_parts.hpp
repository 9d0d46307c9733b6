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
// Unsigned integers may stand for the signed type that holds them, as indices do. No bit of a 64-bit integer is lost,
// as it would be in a cast. Any other tensor stays as it is.
Tensor as_declared_integers(const Tensor& tensor, DType declared);
void add_tensor(StoredCase& stored, const CasePart& part, const std::string& name, Dataset& dataset,
                const DeclaredTypes& declared);

}  // namespace opvet
