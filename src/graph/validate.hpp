#pragma once

#include "graph/op.hpp"

// Validation happens once, here, ahead of every device. All of it throws OpError.
namespace opvet {

// In the op's order, of the declared kinds, with defaults filled in.
Attrs complete_attrs(const Op& op, const Attrs& given);

std::vector<TensorType> infer_outputs(const Op& op, const Signature& signature);

// As `"a", "b" or "c"`.
std::string quoted_choices(const std::vector<std::string>& choices);
// As "a list of integers or null".
std::string allowed_values(const Attribute& attribute);

}  // namespace opvet
