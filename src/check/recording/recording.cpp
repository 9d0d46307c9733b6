#include "check/recording/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "check/hessian/derivatives.hpp"
#include "check/jvp/jvp.hpp"
#include "check/trial/cotangents.hpp"

namespace opvet {
namespace {

// By the order of the derivative, and then forward mode.
constexpr std::array<std::string_view, 5> kStages{"output", "grad", "hessian", "third_order", "jvp"};
constexpr std::size_t kJvpStage = 4;

std::size_t stage_of(const Graph& graph) {
  if (graph.nodes.back().kind == NodeKind::tangent) return kJvpStage;
  return std::ranges::count(graph.nodes, NodeKind::gradient, &Node::kind);
}

constexpr std::array<std::string_view, 6> kFaultNames{"unsupported", "exception", "crash",
                                                      "timeout",     "malformed", "guard"};

DeviceFailure failure_of(const StoredFailure& stored) {
  const auto* const found = std::ranges::find(kFaultNames, stored.fault);
  return {found == kFaultNames.end() ? Fault::exception : static_cast<Fault>(found - kFaultNames.begin()),
          stored.message};
}

// Below products/: STAGE/NUMBER/given/PLACE/NAME for each cotangent, and STAGE/NUMBER/values/NAME for each result.
std::string given_path(std::string_view stage, int number, std::size_t place, const std::string& name) {
  return fmt::format("{}/{}/given/{}/{}", stage, number, place, name);
}

std::string value_path(std::string_view stage, int number, const std::string& name) {
  return fmt::format("{}/{}/values/{}", stage, number, name);
}

// A file may hold wider values than the case's.
bool is_same_given(const Tensor& stored, const Tensor& asked) {
  return stored && same_shape(stored.shape(), asked.shape()) && (is_float(stored.dtype()) == is_float(asked.dtype())) &&
         std::ranges::equal(stored.cast(asked.dtype()).bytes(), asked.bytes());
}

class Recorder {
 public:
  explicit Recorder(Trial& trial) : trial_(trial) {
    stored_.seed = trial.setting.seed;
    for (std::size_t i = 0; i < trial.inputs().size(); ++i) {
      stored_.inputs.push_back({trial.spec.inputs[i].name, trial.inputs()[i]});
    }
  }

  StoredCase record() {
    const Checks& checks = trial_.spec.checks;
    if (!attempt(0, [&] { add_outputs(); })) return stored_;
    if (checks.grad) attempt(1, [&] { add_gradients(); });
    if (checks.jvp) attempt(kJvpStage, [&] { add_tangents(); });
    if (checks.hessian) attempt(2, [&] { add_plan(hessian_plan(trial_)); });
    if (checks.third_order) attempt(3, [&] { add_plan(third_order_plan(trial_)); });
    return stored_;
  }

 private:
  bool attempt(std::size_t stage, const std::function<void()>& add) {
    try {
      add();
      return true;
    } catch (const DeviceFailure& failure) {
      stored_.failures.push_back({std::string(kStages.at(stage)),
                                  std::string(kFaultNames.at(static_cast<std::size_t>(failure.fault))),
                                  failure.what()});
      return false;
    }
  }

  void add_outputs() {
    const Graph& graph = trial_.forward().graph;
    for (std::size_t i = 0; i < graph.results.size(); ++i) {
      stored_.outputs.push_back({trial_.forward().result_name(i), trial_.outputs()[i]});
    }
    if (trial_.spec.definition) return;  // its signs follow from the results
    for (const auto& [value, tensor] : trial_.signs()) {
      if (std::ranges::count(graph.results, value) > 0) continue;
      stored_.products.push_back({value_path(kStages[0], 0, graph.name_of(value)), tensor});
    }
  }

  void add_gradients() {
    const Places wrt = gradient_inputs(trial_.spec);
    const Tensors cotangents = main_cotangents(trial_);
    if (wrt.empty() || std::ranges::none_of(cotangents, &Tensor::operator bool)) return;
    const Tensors gradients = trial_.run(differentiated(trial_.forward(), cotangents, wrt));
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (cotangents[i]) stored_.cotangents.push_back({trial_.forward().result_name(i), cotangents[i]});
    }
    for (std::size_t i = 0; i < wrt.size(); ++i) {
      if (gradients[i]) stored_.grads.push_back({trial_.spec.inputs[wrt[i]].name, gradients[i]});
    }
    const bool has_mean = trial_.spec.checks.grad->max_relative_error.has_value();
    for (const Tensors& other :
         {stored_cotangents(trial_, trial_.setting.reference), has_mean ? mean_cotangents(trial_) : Tensors()}) {
      if (other.empty() || std::ranges::equal(other, cotangents, &Tensor::same_bits)) continue;
      const Computation computation = differentiated(trial_.forward(), other, wrt);
      add_product(computation, trial_.run(computation));
    }
  }

  void add_tangents() {
    for (const JvpProduct& product : jvp_products(trial_))
      add_product(product.computation, trial_.run(product.computation));
  }

  void add_plan(const ProductPlan& plan) {
    const Derivatives& derivatives = plan.derivatives;
    NamedTensors blocks;
    for (const ProductRows& row_set : plan.row_sets) {
      const Products products = derivatives.run(row_set);
      for (std::size_t row = 0; row < products.size() && !plan.is_whole; ++row) {
        add_product(derivatives.computation(row_set.directions(row)), products[row]);
      }
      for (std::size_t i = 0; i < derivatives.variables.size() && plan.is_whole; ++i) {
        const Tensor block = derivatives.block(products, i).cast(derivatives.variables[i].dtype);
        blocks.push_back({derivatives.block_name(row_set, i), block});
      }
    }
    if (plan.is_whole) stored_.hessians = std::move(blocks);
  }

  void add_product(const Computation& computation, const Tensors& values) {
    const std::string_view stage = kStages.at(stage_of(computation.graph));
    const int number = product_counts_.at(stage_of(computation.graph))++;
    for (std::size_t i = trial_.inputs().size(); i < computation.inputs.size(); ++i) {
      const std::string& name = computation.graph.name_of(computation.graph.inputs[i]);
      stored_.products.push_back({given_path(stage, number, i - trial_.inputs().size(), name), computation.inputs[i]});
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i]) stored_.products.push_back({value_path(stage, number, computation.result_name(i)), values[i]});
    }
  }

  Trial& trial_;
  StoredCase stored_;
  std::array<int, kStages.size()> product_counts_{};
};

// As a worker's results are checked.
void require_declared_types(const Graph& graph, Tensors& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& [name, type] = graph.values[graph.results[i]];
    if (!values[i] || !type) continue;
    if (values[i].dtype() != type->dtype || !same_shape(values[i].shape(), type->shape)) {
      throw DeviceFailure(Fault::malformed, fmt::format("the recording has {} as {} {}, and it should be {} {}", name,
                                                        name_of(values[i].dtype()), to_text(values[i].shape()),
                                                        name_of(type->dtype), to_text(type->shape)));
    }
    values[i] = values[i].reshaped(type->shape);
  }
}

bool calls_own_op(const Graph& graph) {
  return graph.nodes[0].kind == NodeKind::op && op_of(graph.nodes[0]) == nullptr;
}

}  // namespace

StoredCase record_trial(Trial& trial) { return Recorder(trial).record(); }

CheckResult verdict_of(const StoredFailure& failure) { return verdict_of(failure_of(failure), failure.stage); }

Tensors RecordedDevice::outputs(const Graph& graph) const {
  Tensors values;
  for (const std::string& name : graph.names_of(graph.results)) {
    const Tensor output = find_tensor(stored_.outputs, name);
    values.push_back(output ? output : find_tensor(stored_.products, value_path(kStages[0], 0, name)));
  }
  return std::ranges::all_of(values, &Tensor::operator bool) ? values : Tensors();
}

Tensors RecordedDevice::gradients(const Graph& graph, const Tensors& inputs) const {
  if (stored_.grads.empty() || inputs.size() - inputs_.size() != stored_.cotangents.size()) return {};
  for (std::size_t i = inputs_.size(); i < inputs.size(); ++i) {
    if (!is_same_given(find_tensor(stored_.cotangents, graph.name_of(graph.inputs[i])), inputs[i])) return {};
  }
  Tensors values;
  for (const std::string& name : graph.names_of(GradientStep(graph.nodes.back()).wrt)) {
    values.push_back(find_tensor(stored_.grads, name));
  }
  // Only a user's own op may leave a gradient out.
  return calls_own_op(graph) || std::ranges::all_of(values, &Tensor::operator bool) ? values : Tensors();
}

Tensors RecordedDevice::product(const std::string& stage, const Graph& graph, const Tensors& inputs) const {
  for (int number = 0; number < std::ssize(stored_.products); ++number) {
    bool is_asked = true;
    for (std::size_t i = inputs_.size(); i < inputs.size() && is_asked; ++i) {
      const std::string path = given_path(stage, number, i - inputs_.size(), graph.name_of(graph.inputs[i]));
      is_asked = is_same_given(find_tensor(stored_.products, path), inputs[i]);
    }
    if (!is_asked) continue;
    Tensors values;
    for (const std::string& name : graph.names_of(graph.results)) {
      values.push_back(find_tensor(stored_.products, value_path(stage, number, name)));
    }
    if (calls_own_op(graph) || std::ranges::all_of(values, &Tensor::operator bool)) return values;
  }
  return {};
}

Tensors RecordedDevice::run(const Graph& graph, const Tensors& inputs) {
  if (!std::ranges::equal(inputs_, std::span(inputs).first(inputs_.size()), &Tensor::same_bits)) {
    throw DeviceFailure(Fault::unsupported, "a recording runs no other inputs");
  }
  const auto order = stage_of(graph);
  const std::string stage(kStages.at(order));
  Tensors values = order == 0 ? outputs(graph) : (order == 1 ? gradients(graph, inputs) : Tensors());
  if (values.empty() && order > 0) values = product(stage, graph, inputs);
  if (values.empty()) {
    const auto failure = std::ranges::find(stored_.failures, stage, &StoredFailure::stage);
    if (failure != stored_.failures.end()) throw failure_of(*failure);
    throw DeviceFailure(Fault::unsupported, fmt::format("the recording lacks what the {} check needs", stage));
  }
  require_declared_types(graph, values);
  return values;
}

}  // namespace opvet
