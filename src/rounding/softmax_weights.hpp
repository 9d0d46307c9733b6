#pragma once

#include "graph/graph.hpp"

// Finds attention in a graph, however it is written.
namespace opvet {

// A sum of values whose weights come from a softmax.
struct WeightedSum {
  ValueId product;      // of the matmul or the mul that reads the weights
  std::size_t operand;  // which of its two they are
  ValueId result;       // the same, or the sum that follows the mul
  Shape summed;         // the axes of the weights along which the sum runs
  // The node whose first input are the scores: a softmax, or else the exp or the shift of one that is written out.
  Node reader;
  std::vector<Node> scalings;  // from the exponential back to a shift
  std::vector<Node> moves;     // that bring its entries to their places among the weights, in order
  ValueId product_of_scores;   // the last on the way to them, or kAbsent
};

std::vector<WeightedSum> weighted_sums(const Graph& graph);

}  // namespace opvet
