#pragma once

#include <vector>

#include "check/sampling/evidence.hpp"
#include "tensor/shape.hpp"

// Whether entries vary together as the baseline's do. Each entry alone is right where a mask is repeated across rows.
namespace opvet {

// A centred statistic of one entry in each call. Both lists are empty for an entry that is not judged.
struct EntryScores {
  std::vector<float> kernel;
  std::vector<float> baseline;
  double error = 0;  // of the kernel's, from rounding
};

using Scores = std::vector<EntryScores>;  // by watched entry

// Of neighbours along each axis, and of entries that are a power of two apart, as blocks are.
void test_dependence_within(const Scores& scores, const Shape& shape, Evidence& evidence);

// Of the entries at the same place in two results of one shape. `pair` names those, as "it and out".
void test_dependence_between(const Scores& first, const Scores& second, const Shape& shape, const std::string& pair,
                             Evidence& evidence);

}  // namespace opvet
