#pragma once

#include <gtest/gtest.h>

#include "graph/op.hpp"

namespace opvet {

// A small case that an op drew itself, as a graph of one node whose results are the op's outputs.
struct DrawnCase {
  // Bit i of `present` keeps the op's i-th optional input.
  DrawnCase(const Op& op, unsigned present, std::uint64_t seed);
  // Its example, in float64.
  DrawnCase(const Op& op, std::uint64_t seed);

  Signature signature() const { return signature_of(graph, graph.nodes[0]); }
  std::string describe() const;

  Graph graph;
  Tensors inputs;
  std::vector<std::size_t> operands;  // for each input, its place among the op's
};

// Of the op's optional inputs.
unsigned subset_count(const Op& op);

Tensor signed_values(const Shape& shape, Random random);

// A test of every op in the catalogue, so that a new op needs no line here.
class EveryOp : public testing::TestWithParam<std::string> {
 protected:
  // For every subset of the optional inputs, on this many seeds.
  std::vector<DrawnCase> cases(std::uint64_t seeds) const;

  const Op& op = *find_op(GetParam());
};

}  // namespace opvet
