#include "explore/subjects/subject.hpp"

#include <algorithm>

#include "spec/read/load.hpp"

namespace opvet::explorer {

SpecJson all_checks(const Graph& graph) {
  SpecJson checks{{"output", SpecJson::object()}};
  const Op* op = graph.nodes.size() == 1 ? op_of(graph.nodes[0]) : nullptr;
  if (op != nullptr && op->identities) checks["properties"] = SpecJson::object();
  if (std::ranges::any_of(graph.inputs, [&](ValueId input) { return is_float(graph.type_of(input).dtype); })) {
    // A probe costs a few dozen runs at any size.
    checks["grad"] = {{"method", "probe"}};
    checks["hessian"] = {{"weighted", true}, {"allow_unused", true}};
  }
  return checks;
}

Case case_from_keys(const SpecJson& keys) {
  const SpecJson spec{{"cases", SpecJson::array({keys})}};
  return std::move(parse_spec(spec.dump(), "explore.json").at(0));
}

}  // namespace opvet::explorer
