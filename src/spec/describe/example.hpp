#pragma once

#include <string>

#include "graph/op.hpp"

// The text of small specs, laid out to be edited. With a `schema`, they refer to it.
namespace opvet {

std::string example_spec(const Op& op, const std::string& schema = {});

// For an op outside the catalogue, defined as tanh(x)·y.
std::string own_op_example_spec(const std::string& name, const std::string& schema);

}  // namespace opvet
