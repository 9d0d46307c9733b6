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

Attrs promised_attrs(const Contract& contract, const std::vector<std::string>& names, Chooser& chooser) {
  Attrs attrs;
  for (const auto& [name, values] : contract.attrs) {
    if (std::ranges::count(names, name) > 0)
      attrs.set(name, values[chooser.between(ChoiceKind::attribute, name, 0, std::ssize(values) - 1)]);
  }
  return attrs;
}

}  // namespace opvet::explorer
