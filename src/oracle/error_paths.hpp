#pragma once

#include "graph/op.hpp"

// The paths along which rounding errors reach a result and cannot cancel, so that their variances add up. None leads
// through a value that two steps read.
namespace opvet {

// How the variance of one input becomes that of the output.
enum class Carry : std::uint8_t {
  none,
  same,     // the output is this input, with any errors of its own
  term,     // the op of the variance, with zeros for its other float inputs
  factor,   // the op of the variance, with the squares of its other float inputs
  divisor,  // times (output / input)²
  power,    // times output²
};

Carry carry_of(const Graph& lowered, const Node& node, std::size_t input);
bool repeats_input(const Graph& lowered, const Node& node);

// By value: whether its errors lie on such a path.
std::vector<bool> values_on_error_paths(const Graph& lowered);

}  // namespace opvet
