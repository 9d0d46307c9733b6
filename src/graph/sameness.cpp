#include "graph/sameness.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace opvet {
namespace {

bool does_same(const Node& a, const Node& b) {
  return a.kind == b.kind && a.op == b.op && a.outputs.size() == b.outputs.size() &&
         a.attrs.items() == b.attrs.items() && (a.kind != NodeKind::constant || a.constant.same_bits(b.constant));
}

bool is_same_step(const Node& a, const Node& b) {
  return a.inputs == b.inputs && a.outputs == b.outputs && does_same(a, b);
}

}  // namespace

bool is_same_function(const Graph& a, const Graph& b) {
  return a.inputs == b.inputs && a.results == b.results && std::ranges::equal(a.nodes, b.nodes, is_same_step) &&
         std::ranges::equal(a.values, b.values, {}, &Value::type, &Value::type);
}

ValueIds first_twins(const Graph& graph) {
  ValueIds twins(graph.values.size());
  std::iota(twins.begin(), twins.end(), 0);
  std::map<ValueIds, std::vector<const Node*>> readers_of;
  for (const Node& node : graph.nodes) {
    ValueIds inputs = node.inputs;
    for (ValueId& input : inputs) input = input == kAbsent ? kAbsent : twins[input];
    std::vector<const Node*>& readers = readers_of[inputs];
    const auto first = std::ranges::find_if(readers, [&](const Node* other) { return does_same(*other, node); });
    if (first == readers.end()) {
      readers.push_back(&node);
      continue;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kAbsent && (*first)->outputs[i] != kAbsent) twins[node.outputs[i]] = (*first)->outputs[i];
    }
  }
  return twins;
}

}  // namespace opvet
