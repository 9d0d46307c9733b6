#include "judge/tiles/row_errors.hpp"

#include <algorithm>

#include "graph/reverse.hpp"
#include "graph/rewrite.hpp"

namespace opvet {

Graph with_shared_errors_of_rows(const Graph& lowered) {
  return rewritten(lowered, [](Graph& graph, const Node& node) {
    if (node.op != "_errors_of_row") return keep(graph, node);
    const auto comparison =
        std::ranges::find(graph.nodes, node.inputs[1], [](const Node& one) { return one.outputs[0]; });
    if (comparison == graph.nodes.end() || comparison->op != "_exceeds") return keep(graph, node);
    const Vars compared = vars_of(graph, comparison->inputs);
    const Var x(graph, node.inputs[0]);
    const auto size_of_row = [&](Var terms) {
      return emit("sum", {emit("abs", {terms})}, {{"axes", Shape{node.attrs.integer("axis")}}, {"keepdims", true}});
    };
    const Var errors = size_of_row(emit("_deviation", {x}));
    return Vars{emit("_errors_at_peak", {x, compared[0], compared[1], errors, size_of_row(x)})};
  });
}

}  // namespace opvet
