#pragma once

#include "check/trial/trial.hpp"

// The inputs that a derivative is taken by, and how they may be moved.
namespace opvet {

// The places of the named inputs, or of all that have a gradient. Throws OpError for one that has none.
Places differentiable_inputs(const Case& spec, const std::vector<std::string>& names);

// Whether any of these results depends on the input.
bool reaches(const Graph& graph, std::size_t input, const ValueIds& results);

// A share of about 1 in 64ths, which every dtype holds. Its product with a step that is a power of two is exact.
double in_few_bits(double share);

// One input of a case.
class Variable {
 public:
  Variable(const Trial& trial, std::size_t place);

  std::size_t place;
  std::string name;
  Tensor values;  // float64
  DType dtype;
  std::vector<ParallelAxis> measured_axes;  // of a user's op

  // The entry that moves with this one: its mirror image in a symmetric input, else itself.
  Index mirror(Index entry) const;
  // (G + Gᵀ)/2 for a symmetric input, for float64 entries in the input's order.
  Tensor symmetrized(const Tensor& gradient) const;
  // A power of two below relative·max(|x|, rms), and well short of zero and of the domain's edge; 0 if it cannot move.
  double step(Index entry, double relative) const;
  // That step, or `delta` where the spec sets one and the domain allows it.
  double step(Index entry, double relative, std::optional<double> delta) const;
  // Moves the entry and its mirror.
  void add_move(std::vector<Move>& moves, Index entry, double step) const;
  // In the input's dtype: signed, symmetric where the input is, and 0 for the entries that cannot move.
  Tensor random_direction(const Random& stream) const;

 private:
  double room(Index entry) const;

  bool is_symmetric_ = false;
  Interval domain_;
  double scale_;
};

std::vector<Variable> variables_of(const Trial& trial, const Places& places);
Places places_of(const std::vector<Variable>& variables);

}  // namespace opvet
