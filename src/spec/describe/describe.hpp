#pragma once

#include <string>

#include "graph/op.hpp"

// The catalogue as text for a terminal. Each text ends with a newline.
namespace opvet {

// Every op's signature and summary.
std::string describe_catalogue();

// The op's signature, inputs, dtypes and attributes, and an example spec.
std::string describe_op(const Op& op);

// The catalogue op of this name. Throws InputError, which suggests the nearest name.
const Op& op_named(std::string_view name);

}  // namespace opvet
