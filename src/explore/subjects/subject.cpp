#include "explore/subjects/subject.hpp"

#include <algorithm>

namespace opvet::explorer {

Checks all_checks(const Graph& graph) {
  Checks checks{.output = OutputOptions()};
  const Op* op = graph.nodes.size() == 1 ? op_of(graph.nodes[0]) : nullptr;
  if (op != nullptr && op->identities) checks.properties.emplace();
  if (std::ranges::any_of(graph.inputs, [&](ValueId input) { return is_float(graph.type_of(input).dtype); })) {
    // A probe costs a few dozen runs at any size.
    checks.grad = {.method = Method::probe};
    checks.hessian = {.weighted = true, .allow_unused = true};
  }
  return checks;
}

}  // namespace opvet::explorer
