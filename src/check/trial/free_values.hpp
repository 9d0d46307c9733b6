#pragma once

#include <map>

#include "graph/graph.hpp"

namespace opvet {

// How far a definition is from a kernel's results, as a function of some of its values that a kernel is free to choose.
// The steps that do not depend on those run only once.
class FreeValues {
 public:
  // `shown` is as for the oracle. Throws OpError, as `misses` does.
  FreeValues(const Graph& definition, const Tensors& inputs, const std::map<ValueId, Tensor>& shown,
             const ValueIds& free, const Tensors& actual);

  // The definition's entries less the kernel's, each as a share of the norm of its result.
  std::vector<double> misses(const Tensors& free);
  // The places among the definition's results of those whose entries `misses` lists.
  const std::vector<std::size_t>& compared_results() const { return compared_; }
  // By the first free value, the gradient of the sum of the definition's entries times the kernel's, as such shares.
  Tensor slopes_of_agreement(const Tensors& free) const;
  // Whether misses of this norm may be rounding errors.
  bool is_near(double distance) const { return distance <= near_; }
  // How many more calls of `misses` a search may make.
  double calls_left() const { return calls_left_; }

 private:
  Graph rest_;  // its inputs are the free values, and then those in `fixed_`
  Tensors fixed_;
  std::map<ValueId, Tensor> shown_;
  std::vector<std::vector<double>> actual_;  // by result of `rest_`
  std::vector<std::size_t> compared_;
  double near_ = 0;
  double calls_left_ = 0;
};

double norm_of(const std::vector<double>& entries);

}  // namespace opvet
