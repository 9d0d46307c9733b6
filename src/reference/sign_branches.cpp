#include "reference/sign_branches.hpp"

#include <algorithm>
#include <map>
#include <numbers>

#include "graph/op.hpp"
#include "oracle/oracle.hpp"

namespace opvet {
namespace {

// A branch on one sign is the same in all of them once in 32,768 times.
constexpr int kDrawsOfSigns = 16;

bool has_free_signs(const Node& node) {
  return has_free_vectors(node) || node.op == "prim.complete_basis" || node.op == "prim.free_angle";
}

// The oracle gives its vectors the signs of those that it is shown.
Tensors values_with_random_signs(Graph graph, const Tensors& inputs, Random random) {
  std::map<ValueId, Tensor> shown;
  for (Node& node : graph.nodes) {
    if (!has_free_signs(node)) continue;
    for (const ValueId output : node.outputs) {
      Tensor& drawn = shown[output] = Tensor(DType::float64, graph.type_of(output).shape);
      for (double& entry : drawn.entries<double>()) entry = random.away_from_zero();
    }
    if (node.op != "prim.free_angle") continue;
    Tensor angles = shown.extract(node.outputs[0]).mapped();
    for (double& angle : angles.entries<double>()) angle = angle < 0 ? std::numbers::pi : 0;
    node = {.kind = NodeKind::constant, .outputs = node.outputs, .constant = angles};
  }
  return Oracle::create(graph, inputs, {}, Random(0), shown)->values();
}

}  // namespace

bool branches_on_signs(const Graph& assumptions, const Tensors& inputs) {
  if (std::ranges::none_of(assumptions.nodes, has_free_signs)) return false;
  const Tensors first = values_with_random_signs(assumptions, inputs, Random(0));
  for (int draw = 1; draw < kDrawsOfSigns; ++draw) {
    const Tensors other = values_with_random_signs(assumptions, inputs, Random(draw));
    if (!std::ranges::equal(first, other, {}, &Tensor::values, &Tensor::values)) return true;
  }
  return false;
}

}  // namespace opvet
