#include "check/trial/vector_signs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "check/trial/free_values.hpp"
#include "check/trial/signed_sum.hpp"
#include "check/trial/untold_signs.hpp"
#include "graph/freedom.hpp"
#include "graph/reverse.hpp"
#include "graph/rewrite.hpp"
#include "oracle/oracle.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

using Signs = std::map<ValueId, Tensor>;
// By the place of a result. An entry is infinite where it is undecided, and else 0.
using Probes = std::map<std::size_t, Tensor>;

// In multiply-adds, for all matrices. That is about half a second, and enough for 20 signs more than the results tell.
constexpr double kWorkOfSignedSums = 0x1p27;

Tensors values_with_signs(const Graph& graph, const Tensors& inputs, const Signs& signs) {
  return Oracle::create(graph, inputs, {}, Random(0), signs)->values();
}

ValueIds vector_outputs(const Node& node) {
  ValueIds outputs;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (op_of(node)->vectors[i] != Vectors::none) outputs.push_back(node.outputs[i]);
  }
  return outputs;
}

bool reaches_results(const Graph& graph, const Node& node) {
  const std::vector<bool> depends = depends_on(graph, vector_outputs(node));
  return std::ranges::any_of(graph.results, [&](ValueId result) { return depends[result]; });
}

// The signs of one decomposition. A result is taken to be an even part, plus one term for each vector that changes sign
// with it. What a kernel has beyond the even part then points along each term, or against it. Where that
// leaves the results apart, they mix the vectors in another way, and a search goes on from there.
class SignFit {
 public:
  SignFit(const Graph& graph, const Node& node, const Tensors& inputs, const Signs& earlier, const Tensors& actual)
      : graph_(graph),
        node_(node),
        inputs_(inputs),
        earlier_(earlier),
        actual_(actual),
        fit_(graph, inputs, earlier, node.outputs, actual) {
    Graph with_outputs = graph;
    with_outputs.results.insert(with_outputs.results.end(), node.outputs.begin(), node.outputs.end());
    results_ = values_with_signs(with_outputs, inputs, earlier);
    outputs_.assign(results_.begin() + std::ssize(graph.results), results_.end());
    results_.resize(graph.results.size());
    for (const Tensor& output : outputs_) shapes_.push_back(output.shape());
    paired_ = paired_vectors(op_of(node)->vectors, shapes_);
    count_ = paired_ * VectorLayout(op_of(node)->vectors.back(), shapes_.back()).matrices;
    const Tensors opposite = values_with_signs(graph_, inputs_, with_negated(std::vector(count_, true)));
    const auto is_same = [](const Tensor& a, const Tensor& b) { return a.values() == b.values(); };
    is_even_ = std::ranges::equal(results_, opposite, is_same);
    guess_ = is_even_ ? std::vector(count_, false) : by_terms(opposite);
    misses_of_guess_ = fit_.misses(negated(guess_));
  }

  // The earlier signs and these. Just the earlier ones, where no result changes with these.
  Signs nearest() const {
    const std::vector<bool> opposed = searched();
    return is_even_ && std::ranges::count(opposed, true) == 0 ? earlier_ : with_negated(opposed);
  }

  // No sign makes a result infinite or NaN, so such a result is judged as it is.
  Probes untold_entries() const {
    FreeValues fit = fit_;
    if (fit.is_near(norm_of(misses_of_guess_)) || fit.calls_left() < 2 * static_cast<double>(count_)) return {};
    const std::vector<bool> untold = entries_of_untold_signs(
        count_, [&](Index vector) { return change_of_sign(fit, guess_, misses_of_guess_, vector); });
    if (untold.empty()) return {};
    Probes probes;
    auto first = untold.begin();
    for (const std::size_t result : fit.compared_results()) {
      Tensor probe(DType::float64, results_[result].shape());
      std::transform(first, first + probe.count(), probe.entries<double>().begin(),
                     [](bool is_untold) { return is_untold ? kInfinity : 0; });
      first += probe.count();
      if (has_non_finite(probe) && is_float(graph_.type_of(graph_.results[result]).dtype) &&
          !has_non_finite(actual_[result]))
        probes[result] = probe;
    }
    return probes;
  }

 private:
  std::vector<bool> by_terms(const Tensors& opposite) const {
    Graph gradient = graph_;
    Tensors inputs = inputs_;
    ValueIds of;
    ValueIds cotangents;
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      const TensorType& type = graph_.type_of(graph_.results[i]);
      if (!is_float(type.dtype) || actual_[i].count() != results_[i].count()) continue;
      of.push_back(graph_.results[i]);
      cotangents.push_back(gradient.add_input("odd part", type));
      inputs.push_back(Tensor::from_values(type.dtype, type.shape, odd_part(actual_[i], results_[i], opposite[i])));
    }
    gradient.results = gradient.add_gradient(of, cotangents, vector_outputs(node_));
    return opposed_to(values_with_signs(gradient, inputs, earlier_));
  }

  // `misses` are those of `signs`.
  std::vector<double> change_of_sign(FreeValues& fit, std::vector<bool> signs, const std::vector<double>& misses,
                                     Index vector) const {
    signs[vector].flip();
    std::vector<double> change = fit.misses(negated(signs));
    std::ranges::transform(change, misses, change.begin(), std::minus());
    return change;
  }

  // Where the results are linear in the vectors, negating one shows its term. Gives the distance that is left.
  double solve_linear(FreeValues& fit, std::vector<bool>& best) const {
    std::vector<double> misses = misses_of_guess_;
    for (Index first = 0; first < count_; first += paired_) {
      if (fit.is_near(norm_of(misses)) || fit.calls_left() < static_cast<double>(paired_)) break;
      std::vector<std::vector<double>> terms;
      std::vector<double> target(misses.size());
      std::ranges::transform(misses, target.begin(), std::negate());
      for (Index vector = first; vector < first + paired_; ++vector) {
        std::vector<double>& term = terms.emplace_back(change_of_sign(fit, best, misses, vector));
        for (std::size_t i = 0; i < term.size(); ++i) target[i] += term[i] /= -2;
      }
      const double work = kWorkOfSignedSums * static_cast<double>(paired_) / static_cast<double>(count_);
      const std::optional<std::vector<bool>> flips = nearest_signed_sum(std::move(terms), std::move(target), work);
      if (!flips) break;
      std::vector<bool> tried = best;
      for (Index vector = 0; vector < paired_; ++vector)
        tried[first + vector] = best[first + vector] != (*flips)[vector];
      if (std::vector<double> left = fit.misses(negated(tried));
          norm_of(left) < (1 - kLeastShareOfSign) * norm_of(misses)) {
        best = tried;
        misses = std::move(left);
      }
    }
    return norm_of(misses);
  }

  // It tries all signs of a few neighbouring vectors at a time, and takes more of them while no change helps.
  std::vector<bool> searched() const {
    std::vector<bool> best = guess_;
    FreeValues fit = fit_;
    FreeValues with_own_budget = fit;
    double nearest = solve_linear(with_own_budget, best);
    const auto goes_on = [&] { return !fit.is_near(nearest) && fit.calls_left() > 0; };
    bool has_say = false;
    for (Index width = 1; width <= paired_ && goes_on();) {
      const double before = nearest;
      for (Index first = 0; first < count_ && goes_on(); first += std::min(width, paired_ - first % paired_)) {
        std::vector<bool> tried = best;
        const std::uint64_t ways = std::uint64_t{1} << std::min(width, paired_ - first % paired_);
        for (std::uint64_t way = 1; way < ways && goes_on(); ++way) {
          tried[first + std::countr_zero(way)].flip();  // Gray's code
          const double distance = norm_of(fit.misses(negated(tried)));
          if (std::fabs(distance - nearest) <= kLeastShareOfSign * nearest) continue;
          has_say = true;
          if (distance < nearest) std::tie(nearest, best) = std::pair(distance, tried);
        }
      }
      if (nearest < before) continue;
      if (!has_say || width == paired_) break;
      width = std::min(2 * width, paired_);
    }
    return best;
  }

  static std::vector<double> odd_part(const Tensor& actual, const Tensor& own, const Tensor& opposite) {
    std::vector<double> odd = actual.values();
    for (std::size_t i = 0; i < odd.size(); ++i) {
      odd[i] -= own.entries<double>()[i] / 2 + opposite.entries<double>()[i] / 2;
      if (!std::isfinite(odd[i])) odd[i] = 0;
    }
    return odd;
  }

  // One gradient for each output that has vectors.
  std::vector<bool> opposed_to(const Tensors& gradients) const {
    std::vector<double> along(count_);
    auto gradient = gradients.begin();
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (op_of(node_)->vectors[i] == Vectors::none) continue;
      const VectorLayout layout(op_of(node_)->vectors[i], shapes_[i]);
      for (Index vector = 0; vector < count_; ++vector) {
        for (Index entry = 0; entry < layout.length; ++entry) {
          const Index at = layout.at(vector / paired_, vector % paired_, entry);
          along[vector] += outputs_[i].entries<double>()[at] * gradient->entries<double>()[at];
        }
      }
      ++gradient;
    }
    std::vector<bool> opposed(count_);
    std::transform(along.begin(), along.end(), opposed.begin(), [](double product) { return product < 0; });
    return opposed;
  }

  Tensors negated(const std::vector<bool>& opposed) const {
    Tensors outputs(outputs_.size());
    std::vector<std::span<double>> entries(outputs_.size());
    for (std::size_t i = 0; i < outputs_.size(); ++i) entries[i] = (outputs[i] = outputs_[i].clone()).entries<double>();
    negate_vectors(op_of(node_)->vectors, shapes_, entries, opposed);
    return outputs;
  }

  Signs with_negated(const std::vector<bool>& opposed) const {
    Signs signs = earlier_;
    const Tensors outputs = negated(opposed);
    for (std::size_t i = 0; i < outputs.size(); ++i) signs[node_.outputs[i]] = outputs[i];
    return signs;
  }

  const Graph& graph_;
  const Node& node_;
  const Tensors& inputs_;
  const Signs& earlier_;
  const Tensors& actual_;
  FreeValues fit_;
  Tensors results_;  // of the graph, with the oracle's own signs
  Tensors outputs_;  // of the node, likewise
  std::vector<Shape> shapes_;
  Index paired_ = 0;
  Index count_ = 0;  // of paired vectors in all matrices
  bool is_even_ = false;
  std::vector<bool> guess_;  // which vectors to negate, by their terms alone
  std::vector<double> misses_of_guess_;
};

Tensor with_zeros_at(const Tensor& result, const Tensor& probe) {
  std::vector<double> entries = result.values();
  std::ranges::transform(entries, probe.entries<double>(), entries.begin(),
                         [](double entry, double flag) { return flag == 0 ? entry : 0; });
  return Tensor::from_values(result.dtype(), result.shape(), entries);
}

}  // namespace

Signs signs_behind_results(Graph& definition, const Tensors& inputs, Tensors results) {
  if (std::ranges::none_of(definition.nodes, has_free_vectors)) return {};
  Signs signs;
  if (definition.results == definition.nodes.back().outputs && has_free_vectors(definition.nodes.back()) &&
      std::ranges::count_if(definition.nodes, has_free_vectors) == 1) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].shape() != definition.type_of(definition.results[i]).shape) return {};
      signs[definition.results[i]] = results[i];
    }
    return signs;
  }
  // A sign passes where a gradient is stopped.
  Graph graph = rewritten(definition, [](Graph& target, const Node& node) {
    return op_of(node) != nullptr && op_of(node)->hides_slope ? Vars{Var(target, node.inputs[0])} : keep(target, node);
  });
  try {
    std::vector<Node> decompositions;
    std::ranges::copy_if(graph.nodes, std::back_inserter(decompositions),
                         [&](const Node& node) { return has_free_vectors(node) && reaches_results(graph, node); });
    for (const Node& node : decompositions) {
      const SignFit fit(graph, node, inputs, signs, results);
      const Probes untold = fit.untold_entries();
      for (const auto& [result, probe] : untold) {
        leave_result_undecided(definition, result, probe);
        leave_result_undecided(graph, result, probe);
        results[result] = with_zeros_at(results[result], probe);
      }
      signs = untold.empty() ? fit.nearest() : SignFit(graph, node, inputs, signs, results).nearest();
    }
  } catch (const OpError&) {
    // The oracle keeps its own signs. If it refuses the case itself, the checks say so.
  }
  return signs;
}

}  // namespace opvet
