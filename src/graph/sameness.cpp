#include "graph/sameness.hpp"

#include <algorithm>

namespace opvet {
namespace {

bool is_same_step(const Node& a, const Node& b) {
  return a.kind == b.kind && a.op == b.op && a.inputs == b.inputs && a.outputs == b.outputs &&
         a.attrs.items() == b.attrs.items() && (a.kind != NodeKind::constant || a.constant.same_bits(b.constant));
}

}  // namespace

bool is_same_function(const Graph& a, const Graph& b) {
  return a.inputs == b.inputs && a.results == b.results && std::ranges::equal(a.nodes, b.nodes, is_same_step) &&
         std::ranges::equal(a.values, b.values, {}, &Value::type, &Value::type);
}

}  // namespace opvet
