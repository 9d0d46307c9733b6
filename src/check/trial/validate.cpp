#include "check/trial/validate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/trial/wide_run.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

constexpr const char* kHessianPlace = "/checks/hessian";

Places used_inputs(const Case& spec, const std::vector<std::string>& names, bool allow_unused) {
  const Graph& graph = spec.graph_with_rules();
  Places places = differentiable_inputs(spec, names);
  if (places.empty()) throw OpError(ErrorKind::no_gradient, "/checks", "no input has a gradient");
  std::erase_if(places, [&](std::size_t place) {
    if (reaches(graph, place, graph.results)) return false;
    if (allow_unused) return true;
    throw OpError(ErrorKind::unused_input, "/checks",
                  fmt::format(R"(the result does not use input {}; leave it out of "wrt", or give the hessian check )"
                              R"("allow_unused": true)",
                              graph.name_of(graph.inputs[place])));
  });
  return places;
}

void validate_hessian_shapes(const Case& spec, const Graph& graph) {
  const HessianOptions& options = *spec.checks.hessian;
  const auto refuse = [](const std::string& message) { throw OpError(ErrorKind::value, kHessianPlace, message); };
  if (options.weighted && options.batch) refuse(R"(a Hessian is either "weighted" or "batch")");
  if (options.weighted) return;
  if (graph.results.size() != 1) {
    refuse(fmt::format(R"(a Hessian needs one result, not {}; reduce them to one, or set "weighted": true)",
                       fmt::join(graph.names_of(graph.results), " and ")));
  }
  const Value& result = graph.values[graph.results[0]];
  if (!result.type || !is_known(result.type->shape)) return;
  const Shape& shape = result.type->shape;
  const std::string found = fmt::format("{} = {} has shape {}", result.name, graph.nodes.back().op, to_text(shape));
  if (!options.batch) {
    if (count_of(shape) == 1) return;
    refuse(fmt::format(R"(a Hessian needs a result of one element, and {}; sum it, or set "weighted": true)", found));
  }
  if (shape.size() != 2 || shape[1] != 1) refuse("a batch Hessian needs a result of shape [B, 1], and " + found);
  for (const std::size_t place : hessian_inputs(spec)) {
    const Shape& own = graph.type_of(graph.inputs[place]).shape;
    if (own.size() == 2 && own[0] == shape[0]) continue;
    refuse(fmt::format(R"(a batch Hessian needs inputs of shape [{}, N], and {} has shape {}; name those in "wrt")",
                       shape[0], graph.name_of(graph.inputs[place]), to_text(own)));
  }
}

Graph with_all_values(Graph graph) {
  graph.results.resize(graph.values.size());
  std::iota(graph.results.begin(), graph.results.end(), 0);
  return graph;
}

// Tells which values change when some samples of one input move.
class SampleMover {
 public:
  SampleMover(Device& device, const Graph& graph, const Tensors& inputs, std::size_t place)
      : device_(device), graph_(with_all_values(graph)), inputs_(inputs), place_(place), base_(run(inputs)) {}

  // By value and entry, where the samples move whose number has this bit, or lacks it.
  std::vector<std::vector<bool>> changes(Index bit, bool is_set) const {
    const Tensor& input = inputs_[place_];
    std::vector<double> values = input.values();
    constexpr double kMoveShare = 1.0 / 8;  // far above any rounding, and towards zero, which stays in most domains
    Random random(0);
    for (Index i = 0; i < input.count(); ++i) {
      const double share = std::fabs(random.away_from_zero()) * kMoveShare;
      if (((i / input.shape()[1] & bit) != 0) == is_set) values[i] = values[i] == 0 ? share : values[i] * (1 - share);
    }
    Tensors moved = inputs_;
    moved[place_] = Tensor::from_values(input.dtype(), input.shape(), values);
    const Tensors after = run(moved);
    std::vector<std::vector<bool>> changed;
    for (std::size_t value = 0; value < after.size(); ++value) {
      // A shared maximum that cancels, as in a softmax, changes the last bits.
      const double noise = std::sqrt(unit_roundoff(input.dtype())) * root_mean_square(base_[value]);
      std::vector<bool>& flags = changed.emplace_back(after[value].count());
      for (std::size_t i = 0; i < flags.size(); ++i) {
        flags[i] = std::fabs(after[value].entries<double>()[i] - base_[value].entries<double>()[i]) > noise;
      }
    }
    return changed;
  }

  // As "; node m = mean mixes them"; empty where samples only change places.
  std::string mixing_node(Index bit) const {
    const auto first = changes(bit, true);
    const auto second = changes(bit, false);
    for (const Node& node : graph_.nodes) {
      for (const ValueId output : node.outputs) {
        if (std::ranges::equal(first[output], second[output], [](bool a, bool b) { return !(a && b); })) continue;
        return fmt::format("; node {} = {} mixes them", graph_.name_of(output), node.op);
      }
    }
    return {};
  }

 private:
  Tensors run(const Tensors& inputs) const { return as_doubles(device_.run(graph_, inputs)); }

  Device& device_;
  Graph graph_;
  const Tensors& inputs_;
  std::size_t place_;
  Tensors base_;
};

// Any two samples differ in some bit of their numbers, so a few runs move each without the other.
void require_independent_samples(const Case& spec, const Computation& computation, Device& device) {
  const Graph& graph = computation.graph;
  for (const std::size_t place : hessian_inputs(spec)) {
    const SampleMover mover(device, graph, computation.inputs, place);
    const Index samples = computation.inputs[place].shape()[0];
    for (Index run = 0; (Index{1} << (run / 2)) < samples; ++run) {
      const Index bit = Index{1} << (run / 2);
      const std::vector<bool> changed = mover.changes(bit, run % 2 == 1)[graph.results[0]];
      for (Index sample = 0; sample < samples; ++sample) {
        if (!changed[sample] || ((sample & bit) != 0) == (run % 2 == 1)) continue;
        throw OpError(ErrorKind::value, kHessianPlace,
                      fmt::format("a batch Hessian needs independent samples, and sample {} of {} depends on other "
                                  "samples of input {}{}",
                                  sample, graph.name_of(graph.results[0]), graph.name_of(graph.inputs[place]),
                                  mover.mixing_node(bit)));
      }
    }
  }
}

// Whether only the op's oracle can tell that it refuses a matrix.
bool may_break_down(const Graph& graph, const Node& node) {
  const Signature signature = signature_of(graph, node);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!signature.has(i)) continue;
    const Needs needs = op_of(node)->needs_of(signature, i);
    if (needs.invertible || needs.read == Structure::spd) return true;
  }
  return false;
}

void validate_domains(const Graph& graph, const Tensors& inputs) {
  constexpr double kCheapWork = 1e6;  // beyond it, the check of the output finds a breakdown
  Tensors values(graph.values.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    if (op == nullptr || !op->check_values) continue;
    Graph before = graph;
    before.results.clear();
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && !values[input]) before.results.push_back(input);
    }
    const Tensors computed = before.results.empty() ? Tensors() : evaluate_exactly(pruned(before), inputs);
    for (std::size_t i = 0; i < computed.size(); ++i) values[before.results[i]] = computed[i];
    Tensors operands;
    for (const ValueId input : node.inputs) operands.push_back(input == kAbsent ? Tensor() : values[input]);
    try {
      op->check_values(signature_of(graph, node), operands);
    } catch (const OpError& error) {
      if (graph.nodes.size() == 1) throw;
      throw OpError(error.kind, "", fmt::format("node {}: {}", graph.name_of(node.outputs[0]), error.what()));
    }
  }
  const auto is_doubtful = [&](const Node& node) { return op_of(node) != nullptr && may_break_down(graph, node); };
  if (std::ranges::any_of(graph.nodes, is_doubtful) && work_of(graph) < kCheapWork) evaluate_exactly(graph, inputs);
}

}  // namespace

Places hessian_inputs(const Case& spec) {
  return used_inputs(spec, spec.checks.hessian->wrt, spec.checks.hessian->allow_unused);
}

Places third_order_inputs(const Case& spec) {
  const std::vector<std::string>& names = spec.checks.third_order->wrt;
  return used_inputs(spec, names, names.empty() || (spec.checks.hessian && spec.checks.hessian->allow_unused));
}

void validate_checks(const Case& spec) {
  const Checks& checks = spec.checks;
  if (checks.grad) differentiable_inputs(spec, checks.grad->wrt);
  if (checks.jvp) differentiable_inputs(spec, checks.jvp->wrt);
  if (checks.hessian) {
    hessian_inputs(spec);
    validate_hessian_shapes(spec, spec.graph_with_rules());
  }
  if (!checks.third_order) return;
  if (checks.hessian && !checks.hessian->create_graph) {
    throw OpError(ErrorKind::no_gradient, "/checks/third_order",
                  R"(a Hessian with "create_graph": false has no gradient; set it to true, or leave third_order out)");
  }
  third_order_inputs(spec);
}

void validate_values(const Case& spec, const Tensors& inputs) {
  const Graph& graph = spec.graph_with_rules();
  validate_domains(graph, inputs);
  if (!spec.checks.hessian || !spec.checks.hessian->batch || (spec.is_user_op && !spec.definition)) return;
  OracleDevice oracle;
  try {
    require_independent_samples(spec, in_dtype({.graph = graph, .inputs = inputs}, DType::float64), oracle);
  } catch (const DeviceFailure&) {
    return;  // the moved inputs left the domain, which says nothing of the case's own
  }
}

void validate_hessian_of_kernel(const Case& spec, const Computation& forward, Device& device) {
  validate_hessian_shapes(spec, forward.graph);
  try {
    if (spec.checks.hessian->batch) require_independent_samples(spec, forward, device);
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::unsupported) throw;
  }
}

}  // namespace opvet
