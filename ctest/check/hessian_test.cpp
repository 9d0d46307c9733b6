#include "base/error.hpp"
#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// f = Σ tanh(x y), whose mixed block is not symmetric.
std::string two_inputs(const std::string& shape, const std::string& dtype, const std::string& checks) {
  return fmt::format(
      R"("inputs": {{"x": {{"shape": {0}, "normal": [0, 0.4]}}, "y": {{"shape": {0}, "normal": [0, 0.4]}}}},
      "dtype": "{1}", "checks": {{{2}}}, "graph": [{{"op": "matmul", "inputs": ["x", "y"], "outputs": ["p"]}},
      {{"op": "tanh", "inputs": ["p"], "outputs": ["t"]}}, {{"op": "sum", "inputs": ["t"], "outputs": ["f"]}}])",
      shape, dtype, checks);
}

// Whether the direction that lies `from_last` inputs before the last is along x.
bool is_along_x(const Graph& graph, std::size_t from_last = 0) {
  return graph.name_of(graph.inputs[graph.inputs.size() - 1 - from_last]) == "d_x";
}

// Whole blocks and random directions, in each dtype, with and without an oracle.
class PlantedHessian : public testing::TestWithParam<std::tuple<bool, const char*, bool>> {
 protected:
  static Index side() { return std::get<0>(GetParam()) ? 3 : 12; }
  static Verdicts on(const Plant& plant, const std::string& checks = R"("hessian": {})") {
    return judged(two_inputs(fmt::format("[{0}, {0}]", side()), std::get<1>(GetParam()), checks), plant, 0,
                  std::get<2>(GetParam()));
  }
};

TEST_P(PlantedHessian, ARightDevicePasses) {
  const Verdicts verdicts = on(kNoFault, R"("hessian": {}, "third_order": {})");
  EXPECT_THAT(not_passed(verdicts), IsEmpty());
  ASSERT_EQ(verdicts.size(), 4 + 8);
  EXPECT_EQ(verdicts[0].method, std::get<0>(GetParam()) ? "full" : "probe");
  EXPECT_THAT(verdicts[0].source, HasSubstr("finite differences"));
}

TEST_P(PlantedHessian, ADroppedMixedBlockFails) {
  const Plant dropped = [](int order, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    if (order == 2 && is_along_x(graph)) results[1] = Tensor(results[1].dtype(), results[1].shape());
    return results;
  };
  EXPECT_THAT(not_passed(on(dropped)), ElementsAre("hessian x/y"));
}

TEST_P(PlantedHessian, SwappedMixedBlocksFail) {
  const Plant swapped = [](int order, Graph graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    if (order != 2) return results;
    const std::size_t own = is_along_x(graph) ? 0 : 1;
    graph.nodes.back().inputs[0] = graph.nodes.end()[-2].outputs[1 - own];
    results[1 - own] = right(graph, inputs)[own];
    return results;
  };
  EXPECT_THAT(not_passed(on(swapped)), ElementsAre("hessian x/y", "hessian y/x"));
}

TEST_P(PlantedHessian, OneWrongEntryIsNamed) {
  Random random(side());
  const Shape entry{random.integer(0, side() * side() - 1), random.integer(0, side() * side() - 1)};
  const Plant one = [&](int order, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    if (order != 2 || !is_along_x(graph)) return results;
    results[1] = edited(results[1], [&](auto& values) { values[entry[1]] += 0.01 * inputs.back().values()[entry[0]]; });
    return results;
  };
  const Verdicts verdicts = on(one);
  EXPECT_THAT(not_passed(verdicts), ElementsAre("hessian x/y"));
  EXPECT_EQ(worst_index(verdicts), entry);
}

TEST_P(PlantedHessian, OneWrongThirdDerivativeIsNamed) {
  const Shape entry{7, 2, 5};
  const Plant one = [&](int order, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    if (order != 3 || !is_along_x(graph, 1) || is_along_x(graph)) return results;
    const double share = inputs.end()[-2].values()[entry[0]] * inputs.back().values()[entry[1]];
    results[0] = edited(results[0], [&](auto& values) { values[entry[2]] += 0.1 * share; });
    return results;
  };
  const Verdicts verdicts = on(one, R"("hessian": {}, "third_order": {})");
  EXPECT_THAT(not_passed(verdicts), ElementsAre("third_order x/y/x"));
  EXPECT_EQ(worst_index(verdicts), entry);
}

TEST_P(PlantedHessian, IsNeverComparedOnlyWithItsOwnGradient) {
  const Plant doubled = [](int order, const Graph& graph, const Tensors& inputs) {
    Tensors results = right(graph, inputs);
    for (Tensor& result : results) {
      result = edited(result, [&](auto& values) {
        for (double& value : values) value *= order == 0 ? 1 : 2;
      });
    }
    return results;
  };
  for (const char* check : {R"("hessian": {})", R"("third_order": {})"}) {
    EXPECT_EQ(first_failure(on(doubled, check)).status, Status::failed) << check;
  }
}

INSTANTIATE_TEST_SUITE_P(Sizes, PlantedHessian,
                         testing::Combine(testing::Bool(), testing::Values("float32", "float64"), testing::Bool()));

TEST(Hessians, KinksAndTiesFailNoRightDevice) {
  for (const char* op : {"relu", "abs", "max"}) {
    const std::string call = fmt::format(R"("inputs": {{"x": {{"values": [0, 2, -1, 2, 0]}}}}, "graph": [
        {{"op": "{}", "inputs": ["x"], "outputs": ["k"]}}, {{"op": "tanh", "inputs": ["k"], "outputs": ["t"]}},
        {{"op": "sum", "inputs": ["t"], "outputs": ["f"]}}], "checks": {{"hessian": {{}}, "third_order": {{}}}})",
                                         op);
    for (const int seed : {0, 1, 2, 3}) EXPECT_THAT(not_passed(judged(call, kNoFault, seed)), IsEmpty()) << op;
  }
}

std::string refusal_of(const std::string& call) {
  try {
    judged(call, kNoFault);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Hessians, BadCasesNameTheNodeOrInput) {
  EXPECT_THAT(refusal_of(R"("op": "exp", "inputs": {"x": [3]}, "checks": {"hessian": {}})"),
              AllOf(HasSubstr("/cases/0/checks/hessian"), HasSubstr("out = exp has shape [3]")));
  EXPECT_THAT(refusal_of(R"("inputs": {"x": [1], "y": [1]}, "checks": {"hessian": {}},
                            "graph": [{"op": "exp", "inputs": ["x"], "outputs": ["f"]}])"),
              AllOf(HasSubstr("input y"), HasSubstr("allow_unused")));
  const auto batch = [](const std::string& node) {
    return R"("inputs": {"x": [5, 5]}, "checks": {"hessian": {"batch": true}}, "graph": [)" + node + R"(,
        {"op": "logsumexp", "inputs": ["m"], "outputs": ["f"], "attrs": {"axes": [1], "keepdims": true}}])";
  };
  EXPECT_EQ(refusal_of(batch(R"({"op": "softmax", "inputs": ["x"], "outputs": ["m"]})")), "accepted");
  EXPECT_THAT(refusal_of(batch(R"({"op": "softmax", "inputs": ["x"], "outputs": ["m"], "attrs": {"axis": 0}})")),
              AllOf(HasSubstr("other samples of input x"), HasSubstr("node m = softmax")));
}

}  // namespace
}  // namespace opvet::planted
