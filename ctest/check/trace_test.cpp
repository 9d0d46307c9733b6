#include <gmock/gmock.h>

#include "graph/var.hpp"
#include "reference/traced_case.hpp"
#include "spec/read/load.hpp"

namespace opvet {
namespace {

Trace trace_of_first_of(int inputs) {
  Graph graph;
  for (int i = 0; i < inputs; ++i) graph.add_input("x" + std::to_string(i), {DType::float32, {3}});
  graph.results = {(-Var(graph, graph.inputs[0])).id()};
  return {.graph = std::move(graph)};
}

TEST(Trace, NeedsTheInputsOfItsCase) {
  const Case spec =
      parse_spec(R"({"cases": [{"name": "c", "op": "own", "inputs": {"x": [3], "y": [3]}, "outputs": ["out"]}]})",
                 "s.json")
          .at(0);
  EXPECT_TRUE(defined_by_trace(spec, trace_of_first_of(2)).spec);
  for (const int inputs : {1, 3}) {
    const TracedCase traced = defined_by_trace(spec, trace_of_first_of(inputs));
    EXPECT_FALSE(traced.spec);
    EXPECT_THAT(traced.refusal, testing::HasSubstr("other inputs or outputs"));
  }
}

}  // namespace
}  // namespace opvet
