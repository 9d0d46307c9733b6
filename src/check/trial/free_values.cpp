#include "check/trial/free_values.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/op.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

// In multiply-adds. A search for a wrong kernel takes all of it, which is about half a second.
constexpr double kWorkOfSearch = 0x1p26;
constexpr double kWorkOfSearchedNode = 1000;
// The vectors of a well-conditioned matrix are within so many roundings. For others, a search only finds nothing
// better.
constexpr double kRoundingsOfNear = 64;
// In a half type, that many would hide the part of one vector among thousands.
constexpr double kFarthestNear = 0x1p-6;

}  // namespace

FreeValues::FreeValues(const Graph& definition, const Tensors& inputs, const std::map<ValueId, Tensor>& shown,
                       const ValueIds& free, const Tensors& actual)
    : rest_{.values = definition.values, .inputs = free}, shown_(shown) {
  std::vector<bool> follows(definition.values.size());
  for (const ValueId value : free) follows[value] = true;
  const auto is_moved = [&](ValueId value) { return value != kAbsent && follows[value]; };
  Graph before = definition;
  before.results.clear();
  for (const Node& node : definition.nodes) {
    if (std::ranges::none_of(node.inputs, is_moved)) continue;
    rest_.nodes.push_back(node);
    for (const ValueId output : node.outputs) follows[output] = true;
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && !follows[input] && std::ranges::count(before.results, input) == 0)
        before.results.push_back(input);
    }
  }
  rest_.inputs.insert(rest_.inputs.end(), before.results.begin(), before.results.end());
  fixed_ = Oracle::create(before, inputs, {}, Random(0), shown)->values();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const ValueId result = definition.results[i];
    if (!follows[result] || actual[i].count() != count_of(definition.type_of(result).shape)) continue;
    rest_.results.push_back(result);
    compared_.push_back(i);
    actual_.push_back(actual[i].values());
    if (is_float(actual[i].dtype()))
      near_ = std::clamp(kRoundingsOfNear * unit_roundoff(actual[i].dtype()), near_, kFarthestNear);
  }
  const auto nodes = static_cast<double>(rest_.nodes.size() + 1);
  calls_left_ = kWorkOfSearch / (work_of(rest_) + kWorkOfSearchedNode * nodes);
}

std::vector<double> FreeValues::misses(const Tensors& free) {
  --calls_left_;
  Tensors inputs = free;
  inputs.insert(inputs.end(), fixed_.begin(), fixed_.end());
  const Tensors results = Oracle::create(rest_, inputs, {}, Random(0), shown_)->values();
  std::vector<double> misses;
  for (std::size_t result = 0; result < results.size(); ++result) {
    const double norm = norm_of(actual_[result]);
    for (std::size_t i = 0; i < actual_[result].size(); ++i) {
      const double miss = (results[result].entries<double>()[i] - actual_[result][i]) / (norm > 0 ? norm : 1);
      misses.push_back(std::isfinite(miss) ? miss : 0);
    }
  }
  return misses;
}

Tensor FreeValues::slopes_of_agreement(const Tensors& free) const {
  Graph gradient = rest_;
  Tensors inputs = free;
  inputs.insert(inputs.end(), fixed_.begin(), fixed_.end());
  ValueIds of;
  ValueIds cotangents;
  for (std::size_t result = 0; result < actual_.size(); ++result) {
    const TensorType& type = rest_.type_of(rest_.results[result]);
    if (!is_float(type.dtype)) continue;
    of.push_back(rest_.results[result]);
    cotangents.push_back(gradient.add_input("entries of the kernel", type));
    std::vector<double> weights = actual_[result];
    const double norm = norm_of(weights);
    for (double& weight : weights) weight = norm > 0 ? weight / norm / norm : 0;
    inputs.push_back(Tensor::from_values(type.dtype, type.shape, weights));
  }
  gradient.results = gradient.add_gradient(of, cotangents, {rest_.inputs[0]});
  return Oracle::create(gradient, inputs, {}, Random(0), shown_)->values()[0];
}

double norm_of(const std::vector<double>& entries) {
  const auto add_square = [](double sum, double entry) { return std::isfinite(entry) ? sum + entry * entry : sum; };
  return std::sqrt(std::accumulate(entries.begin(), entries.end(), 0.0, add_square));
}

}  // namespace opvet
