#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tensor/tensor.hpp"

namespace opvet::explorer {

using TensorTypes = std::vector<TensorType>;

// Guesses the types of a reference's results from those of its inputs, by what has held in all its calls so far. A
// right guess saves the call that would only tell the shapes of the cotangents.
class ResultForecast {
 public:
  void learn(const TensorTypes& inputs, const TensorTypes& results);
  std::optional<TensorTypes> guess(const TensorTypes& inputs) const;

 private:
  // A dtype or a length of the results: the places among those of the inputs that it has always equalled.
  struct Rule {
    std::vector<std::size_t> sources;
    std::optional<Index> constant;
  };

  using Ranks = std::vector<std::size_t>;
  struct Pattern {
    Ranks result_ranks;  // of the first call; others teach nothing
    std::vector<Rule> rules;
  };

  std::map<Ranks, Pattern> patterns_;  // by the ranks of the inputs
};

}  // namespace opvet::explorer
