#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(Output, OneWrongEntryIsNamedAtAnyScale) {
  for (const int seed : {0, 1, 2, 3, 4, 5, 6, 7}) {
    const double scale = std::pow(10.0, 3 * seed - 15);
    const Index entry = Random(seed).integer(0, 34);
    const std::string call = fmt::format(R"("op": "matmul", "checks": {{"output": {{}}}},
        "inputs": {{"x": {{"shape": [5, 9], "uniform": [0, {}]}}, "y": {{"shape": [9, 7], "uniform": [0, 1]}}}})",
                                         scale);
    EXPECT_THAT(not_passed(judged(call, kNoFault, seed)), IsEmpty());
    const Verdicts verdicts = judged(call, wrong_result(0, 0, [&](auto& values) { values[entry] *= 1.0001; }), seed);
    EXPECT_EQ(worst_index(verdicts), unravel(entry, {5, 7})) << scale;
  }
}

TEST(Output, AnExplicitToleranceReplacesTheDerivedOne) {
  const std::string call = R"("op": "exp", "inputs": {"x": [4]}, "checks": {"output": {}}, "tolerance": )";
  const Plant off = wrong_result(0, 0, [](auto& values) { values[2] *= 1.001; });
  EXPECT_THAT(not_passed(judged(call + R"({"rtol": 0.002})", off)), IsEmpty());
  EXPECT_EQ(worst_index(judged(call + R"({"rtol": 0.0005})", off)), Shape{2});
  EXPECT_EQ(worst_index(judged(call + R"({"rtol": 1, "devices": {"planted": {"rtol": 0.0005}}})", off)), Shape{2});
}

TEST(Output, IsInconclusiveWhereZerosWouldPass) {
  const std::string call = R"("op": "sum", "inputs": {"x": {"values": [1e8, 1, -1e8]}}, "checks": {"output": {}})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), UnorderedElementsAre("output out (inconclusive)"));
}

const std::string kSvd = R"("op": "svd", "inputs": {"x": [4, 3]})";

void negate_first_column(std::vector<double>& u) {
  for (std::size_t row = 0; row < 4; ++row) u[row * 3] *= -1;
}

TEST(Freedom, VectorsMayChangeSignOnlyTogether) {
  const Plant both = [](int, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    results[0] = edited(results[0], negate_first_column);
    results[2] = edited(results[2], [](auto& vh) { std::for_each_n(vh.begin(), 3, [](double& v) { v = -v; }); });
    return results;
  };
  const std::string call = kSvd + R"(, "checks": {"output": {}, "properties": {}})";
  EXPECT_THAT(not_passed(judged(call, both)), IsEmpty());
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 0, negate_first_column))), Contains("output vh"));
}

TEST(Properties, EachIdentityHasAFaultThatBreaksIt) {
  const std::string call = kSvd + R"(, "checks": {"properties": {}})";
  const Verdicts all = judged(call, kNoFault);
  EXPECT_THAT(not_passed(all), IsEmpty());
  const auto stretch = [](auto& values) { values[0] *= 1.001; };
  std::vector<std::string> broken;
  for (const Plant& plant : {wrong_result(0, 0, stretch), wrong_result(0, 2, stretch),
                             wrong_result(0, 1, [](auto& s) { std::swap(s[0], s[1]); }),
                             wrong_result(0, 1, [](auto& s) { s[2] = -s[2]; })}) {
    std::ranges::copy(not_passed(judged(call, plant)), std::back_inserter(broken));
  }
  for (const CheckResult& identity : all) EXPECT_THAT(broken, Contains("properties " + identity.tensor));
}

TEST(Guards, AnUnrepeatableResultIsNamed) {
  int calls = 0;
  const Plant racing = wrong_result(0, 0, [&](auto& values) { values[1] += calls++ == 1 ? 0.5 : 0; });
  const CheckResult failure = first_failure(judged(R"("op": "exp", "inputs": {"x": [4]})", racing));
  EXPECT_EQ(failure.check, "guard");
  EXPECT_THAT(failure.message, HasSubstr("unrepeatable"));
}

TEST(Guards, AStaleResultIsNamed) {
  Tensors first;
  const Plant caching = [&](int, const Graph& graph, const Tensors& inputs) {
    return first.empty() ? first = right(graph, inputs) : first;
  };
  const Verdicts verdicts = judged(R"("op": "exp", "inputs": {"x": [4]}, "checks": {"output": {}})", caching);
  EXPECT_THAT(first_failure(verdicts).message, HasSubstr("stale"));
}

// Computes sigmoid where a graph asks for tanh, from this order on.
Plant sigmoid_for_tanh(int from_order) {
  return [=](int order, Graph graph, const Tensors& inputs) {
    for (Node& node : graph.nodes) {
      if (node.op == "tanh" && order >= from_order) node.op = "sigmoid";
    }
    return right(graph, inputs);
  };
}

TEST(Graphs, TheFirstWrongNodeIsNamedAtEachOrder) {
  const std::string call = R"("inputs": {"x": [3]}, "graph": [
      {"op": "exp", "inputs": ["x"], "outputs": ["a"]}, {"op": "tanh", "inputs": ["a"], "outputs": ["b"]},
      {"op": "tanh", "inputs": ["b"], "outputs": ["c"]}, {"op": "sum", "inputs": ["c"], "outputs": ["f"]}],
      "checks": {"output": {}, "grad": {}, "hessian": {}, "third_order": {}})";
  int order = 0;
  for (const char* check : {"output", "grad", "hessian", "third_order"}) {
    const CheckResult failure = first_failure(judged(call, sigmoid_for_tanh(order++)));
    EXPECT_EQ(failure.check, check);
    EXPECT_EQ(failure.node, "b = tanh");
  }
}

}  // namespace
}  // namespace opvet::planted
