#pragma once

#include <string>

#include "graph/op.hpp"

// The catalogue as text for a terminal. Each text ends with a newline.
namespace opvet {

// Every op's signature and summary.
std::string describe_tier(OpTier tier);

// The op's signature, inputs, dtypes and attributes, and an example spec.
std::string describe_op(const Op& op);

// The catalogue op or primitive of this name. Throws InputError, which suggests the nearest name.
const Op& op_named(std::string_view name);

}  // namespace opvet
