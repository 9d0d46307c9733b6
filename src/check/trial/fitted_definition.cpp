#include "check/trial/fitted_definition.hpp"

#include <algorithm>

#include "check/trial/further_vectors.hpp"
#include "check/trial/vector_order.hpp"
#include "check/trial/vector_phases.hpp"
#include "graph/op_error.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

constexpr std::string_view kFreeAngle = "prim.free_angle";
constexpr std::string_view kFreeOrder = "prim.free_order";
constexpr std::string_view kFreeUnitary = "prim.free_unitary";

Tensor value_in(Graph definition, const Tensors& inputs, ValueId value) {
  definition.results = {value};
  return Oracle::create(pruned(std::move(definition)), inputs, {}, Random(0))->values()[0];
}

Tensor fitted_value(Graph definition, std::size_t place, const Tensors& inputs, const Tensors& results) {
  const Node node = definition.nodes[place];
  Tensor own = value_in(definition, inputs, node.outputs[0]);
  if (own.count() == 0) return own;
  if (node.op == kFreeOrder) {
    // The order is sought together with the angles, and must not follow from them.
    definition.nodes[place] = {.kind = NodeKind::constant, .outputs = node.outputs, .constant = own};
    FreeValues fit(definition, inputs, {}, {node.outputs[0], node.inputs[0]}, results);
    return nearest_orders(fit, own);
  }
  FreeValues fit(definition, inputs, {}, node.outputs, results);
  if (node.op == kFreeUnitary) return nearest_unitaries(fit, own);
  const bool has_signs = node.inputs.size() > 1 && node.inputs[1] != kAbsent;
  return nearest_angles(fit,
                        has_signs ? value_in(definition, inputs, node.inputs[1]) : Tensor(DType::float64, own.shape()));
}

}  // namespace

Graph fitted_to_results(Graph definition, const Tensors& inputs, const Tensors& results) {
  try {
    // A phase shows only once its vector is in its place.
    for (const std::string_view op : {kFreeOrder, kFreeUnitary, kFreeAngle}) {
      for (std::size_t place = 0; place < definition.nodes.size(); ++place) {
        Node& node = definition.nodes[place];
        if (node.op != op) continue;
        node = {.kind = NodeKind::constant,
                .outputs = node.outputs,
                .constant = fitted_value(definition, place, inputs, results)};
      }
    }
  } catch (const OpError&) {
    // If the oracle refuses the case itself, the checks say so.
  }
  return definition;
}

}  // namespace opvet
