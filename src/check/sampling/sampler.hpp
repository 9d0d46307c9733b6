#pragma once

#include "check/sampling/draws.hpp"
#include "check/trial/trial.hpp"

namespace opvet {

// The share by which a nudge moves an input of this dtype at most.
double nudge_of(DType dtype, const RoundingModel& model);

// Calls the kernel and the baseline of a trial under many seeds. Its calls throw DeviceFailure.
class Sampler {
 public:
  // The computation gives the trial's outputs, and then its gradients by the inputs `wrt`. Its further inputs are
  // the cotangents of the outputs that `cotangents` has.
  Sampler(Trial& trial, Computation computation, Tensors cotangents, Places wrt);
  Sampler(const Sampler&) = delete;
  ~Sampler();

  // Until each has been called so often, and the pilot has half as many draws.
  void draw(Index calls);
  // Repeats the calls of the pilot on nudged inputs, and on wider ones.
  void draw_for_rounding();

  // By result.
  const std::vector<ResultDraws>& results() const { return results_; }
  // By result, each with one entry: the sum of all outputs times their cotangents, or of a gradient times its input.
  // They are equal in each call of a linear op whose backward has the mask of its forward.
  const std::vector<ResultDraws>& inner_products() const { return inner_products_; }

 private:
  int seed_of(std::string_view stream, Index call) const;
  Tensors run(Device& device, int seed, const Graph& graph, const Tensors& inputs) const;
  void draw_nudged(Index calls);
  void draw_wide(Index calls);
  void keep(const Tensors& results, Draws ResultDraws::*list);
  Tensors nudged_inputs(Index call) const;

  Trial& trial_;
  Device& baseline_;
  Computation computation_;
  Tensors cotangents_;
  Places wrt_;
  std::vector<ResultDraws> results_;
  std::vector<ResultDraws> inner_products_;
};

}  // namespace opvet
