#include "check/trial/trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/trial/fitted_definition.hpp"
#include "check/trial/vector_signs.hpp"
#include "graph/freedom.hpp"
#include "graph/var.hpp"

namespace opvet {
namespace {

VectorFreedom freedom_of(const Graph& graph) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!has_free_vectors(*node)) continue;
    const std::vector<Vectors>& by_output = op_of(*node)->vectors;
    VectorFreedom freedom{.whole = graph.results == node->outputs ? &*node : nullptr};
    for (const ValueId result : graph.results) {
      const auto output = std::ranges::find(node->outputs, result);
      freedom.vectors.push_back(output == node->outputs.end() ? Vectors::none
                                                              : by_output[output - node->outputs.begin()]);
    }
    std::vector<Shape> shapes;
    for (const ValueId output : node->outputs) shapes.push_back(graph.type_of(output).shape);
    freedom.paired = paired_vectors(by_output, shapes);
    if (std::ranges::count(freedom.vectors, Vectors::none) < std::ssize(freedom.vectors)) return freedom;
  }
  return {};
}

// Other results of a definition may hang on the same signs, so only a whole decomposition is aligned by itself.
VectorFreedom freedom_of(const Case& spec) {
  const VectorFreedom freedom = freedom_of(spec.graph_with_rules());
  return spec.definition && freedom.whole == nullptr ? VectorFreedom() : freedom;
}

}  // namespace

Trial::Trial(const Case& spec, Tensors inputs, TrialSetting setting)
    : spec(spec),
      setting(std::move(setting)),
      freedom(freedom_of(spec)),
      random(Random(this->setting.seed).fork(spec.name).fork("checks")),
      forward_{spec.graph, spec.definition, spec.is_user_op, std::move(inputs)} {}

std::optional<Bound> Trial::bound(const Tolerance& of_check) const {
  if (setting.bound) return setting.bound;
  const std::optional<Bound> own = of_check.on(setting.tested.name);
  return own ? own : spec.tolerance.on(setting.tested.name);
}

bool Trial::is_float32_loss(const Tensor& result, DType expected) const {
  const auto has_more_axes = [&](const Tensor& input) { return input.shape().size() > result.shape().size(); };
  return result.dtype() == DType::float32 && is_half(expected) &&
         (result.count() == 1 || std::ranges::any_of(inputs(), has_more_axes));
}

void Trial::require_dtype_of_baseline(const Tensor& result, std::size_t place, DType of_baseline) const {
  if (result.dtype() == of_baseline || is_float32_loss(result, of_baseline) ||
      (result.dtype() == spec.dtype && is_float(spec.dtype) && is_float(of_baseline)))
    return;
  throw DeviceFailure(Fault::malformed,
                      fmt::format("{} gave {} as {}, and the baseline as {}", spec.op, forward_.result_name(place),
                                  name_of(result.dtype()), name_of(of_baseline)));
}

void Trial::fit_trace_to(const Tensor& result, std::size_t place) {
  Graph& trace = forward_.definition.value();
  const Var traced(trace, trace.results[place]);
  require_dtype_of_baseline(result, place, traced.dtype());
  if (is_float(traced.dtype()) && same_shape(traced.shape(), result.shape()))
    trace.results[place] = reshape(cast(traced, result.dtype()), result.shape()).id();
}

void Trial::run_forward() {
  Graph graph = forward_.graph;
  ValueIds free_values;
  for (const Node& node : pruned(graph).nodes) {
    if (has_free_vectors(node)) free_values.insert(free_values.end(), node.outputs.begin(), node.outputs.end());
  }
  for (const ValueId value : free_values) {
    if (std::ranges::count(graph.results, value) == 0) graph.results.push_back(value);
  }
  Tensors values = device().run(graph, forward_.inputs);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] && std::ranges::count(free_values, graph.results[i]) > 0) signs_[graph.results[i]] = values[i];
  }
  values.resize(forward_.graph.results.size());
  if (forward_.is_user_op) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::optional<TensorType>& type = forward_.graph.values[graph.results[i]].type;
      if (!values[i])
        throw DeviceFailure(Fault::malformed, fmt::format("{} gave no {}", spec.op, forward_.result_name(i)));
      if (type && is_float32_loss(values[i], type->dtype)) values[i] = values[i].cast(type->dtype);
      if (type && (type->dtype != values[i].dtype() || !same_shape(type->shape, values[i].shape()))) {
        throw DeviceFailure(Fault::malformed,
                            fmt::format("{} gave {} as {} {}, and its definition as {} {}", spec.op,
                                        forward_.result_name(i), name_of(values[i].dtype()), to_text(values[i].shape()),
                                        name_of(type->dtype), to_text(type->shape)));
      }
      if (type) values[i] = values[i].reshaped(type->shape);
      type = values[i].type();
      if (spec.is_traced) fit_trace_to(values[i], i);
    }
  }
  if (std::optional<Graph>& definition = forward_.definition) {
    definition = fitted_to_results(std::move(*definition), forward_.inputs, values);
    signs_ = signs_behind_results(*definition, forward_.inputs, values);
  }
  outputs_ = std::move(values);
}

const Tensors& Trial::outputs() {
  if (!outputs_ && !failure_) {
    try {
      run_forward();
    } catch (const DeviceFailure& failure) {
      failure_ = failure;
    }
  }
  if (failure_) throw DeviceFailure(*failure_);
  return *outputs_;
}

const Computation& Trial::forward() {
  outputs();
  return forward_;
}

const std::map<ValueId, Tensor>& Trial::signs() {
  outputs();
  return signs_;
}

Tensors Trial::aligned(Tensors expected, const Tensors& actual) const {
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return a && b && a.shape() == b.shape(); };
  if (!freedom || !std::ranges::equal(expected, actual, is_alike)) return expected;
  for (Tensor& tensor : expected) tensor = tensor.clone();
  align_signs(freedom.vectors, expected, actual);
  if (freedom.whole != nullptr && op_of(*freedom.whole)->align_subspaces) {
    op_of(*freedom.whole)->align_subspaces(signature_of(spec.graph_with_rules(), *freedom.whole), expected, actual);
  }
  return expected;
}

CheckResult verdict_of(const DeviceFailure& failure, const std::string& check) {
  Status status = Status::error;
  if (failure.fault == Fault::unsupported) status = Status::skipped;
  if (failure.fault == Fault::beyond_opvet) status = Status::inconclusive;
  if (failure.fault == Fault::malformed || failure.fault == Fault::guard) status = Status::failed;
  return {.check = failure.fault == Fault::guard ? "guard" : check,
          .status = status,
          .message = failure.what(),
          .guard = failure.guard,
          .origin = failure.is_of_baseline ? Origin::baseline : Origin::none,
          .is_beyond_opvet = failure.fault == Fault::beyond_opvet,
          .is_refusal =
              !failure.is_of_baseline && (failure.fault == Fault::exception || failure.fault == Fault::unsupported)};
}

}  // namespace opvet
