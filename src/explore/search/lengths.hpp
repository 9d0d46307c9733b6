#pragma once

#include <vector>

#include "base/random.hpp"
#include "tensor/shape.hpp"

// The lengths that the search gives an axis or an integer.
namespace opvet::explorer {

// Whether a number of the code could be one.
bool is_length(double number);

// The length itself, a neighbour, or a multiple with a remainder.
Index length_near(Index length, Random& random);

struct LengthSources {
  Index own;       // in the user's case
  Index other;     // of another axis
  double of_code;  // any number of the code
  bool may_be_zero;
};

Index drawn_length(const LengthSources& sources, Random& random);

// Up to about `most`, and as a rule over an eighth of it. `numbers` are those of the code, by line.
Index long_length(Index most, const std::vector<std::vector<double>>& numbers, Random& random);

}  // namespace opvet::explorer
