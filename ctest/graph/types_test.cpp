// What a graph can hold, tried with ops that exist only here.
#include <numeric>

#include "check/planted.hpp"
#include "graph/var.hpp"
#include "oracle/oracle.hpp"
#include "oracle/oracle_call.hpp"

namespace opvet::planted {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Types = std::vector<TensorType>;

const RegisterOp kTestLess(Op{
    .name = "prim.test_less",
    .inputs = {{.name = "x", .any_dtype = true}, {.name = "y", .any_dtype = true}},
    .types = [](const Signature& s) -> Types {
      return {{DType::boolean, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      std::ranges::transform(call.in[0], call.in[1], call.out[0].begin(), std::less());
    }),
    .exact = true,
});

const RegisterOp kTestSum(Op{
    .name = "prim.test_sum",
    .inputs = {{.name = "terms", .repeats = true}},
    .shapes = [](const Signature& s) -> std::vector<Shape> { return {s.shape(0)}; },
    .formula = [](const Forward& f) { return std::accumulate(f.in.begin(), f.in.end(), Var(), plus); },
});

// x twice: exactly, and in float64 with an error of 2⁻¹⁰.
const RegisterOp kTestPair(Op{
    .name = "prim.test_pair",
    .inputs = {{"x"}},
    .outputs = {"exact", "rough"},
    .types = [](const Signature& s) -> Types {
      return {*s.inputs[0], {DType::float64, s.shape(0)}};
    },
    .oracle = oracle_of([](auto& call) {
      for (const auto output : call.out) std::ranges::copy(call.in[0], output.begin());
      if (call.pass == Pass::exact) call.amplitude(1).assign(call.in[0].size(), 0x1p-10);
    }),
});

const std::string kMasked =
    R"("inputs": {"x": {"values": [0.5, 2.5, -1]}, "n": {"values": [1, 2, 0], "dtype": "int32"}},
    "outputs": ["out", "mask"], "graph": [{"op": "prim.test_less", "inputs": ["x", "n"], "outputs": ["mask"]},
    {"constant": 0, "outputs": ["zero"]}, {"op": "where", "inputs": ["mask", "x", "zero"], "outputs": ["out"]}])";

TEST(GraphTypes, MixedInputsGiveABooleanThatOtherOpsRead) {
  const Case spec = case_of_keys(kMasked);
  const Tensors results = evaluate_exactly(spec.graph, accepted_inputs(spec, {}, 0));
  EXPECT_THAT(results[0].values(), ElementsAre(0.5, 0, -1));
  EXPECT_EQ(results[1].dtype(), DType::boolean);
  EXPECT_THAT(results[1].values(), ElementsAre(1, 0, 1));
}

TEST(GraphTypes, NoGradientFlowsThroughABoolean) {
  const Verdicts verdicts = judged(kMasked, kNoFault);
  EXPECT_THAT(not_passed(verdicts), IsEmpty());
  EXPECT_EQ(verdicts.back().check, "grad");
  EXPECT_THAT(not_passed(judged(kMasked, wrong_result(0, 1, [](auto& mask) { mask[1] = 1; }))),
              ElementsAre("output mask"));
  EXPECT_EQ(worst_index(judged(kMasked, wrong_result(1, 0, [](auto& d_x) { d_x[1] = 1; }))), Shape{1});
}

TEST(GraphTypes, AnInputMayRepeatAnyNumberOfTimes) {
  for (const int count : {1, 2, 7}) {
    Graph graph;
    ValueIds terms;
    Tensors inputs;
    for (int i = 1; i <= count; ++i) {
      terms.push_back(graph.add_input("x", inputs.emplace_back(Tensor::filled(DType::float32, {2}, i)).type()));
    }
    graph.results = graph.add_op(*find_op("prim.test_sum"), terms, {});
    EXPECT_EQ(evaluate_exactly(graph, inputs)[0].values()[1], count * (count + 1) / 2);
    EXPECT_THROW(graph.add_op(*find_op("prim.test_sum"), {}, {}), OpError);
    terms.push_back(graph.add_input("wide", {DType::float64, {2}}));
    EXPECT_THROW(graph.add_op(*find_op("prim.test_sum"), terms, {}), OpError);
  }
  const std::string call = R"("inputs": {"a": [2], "b": [2], "c": [2]},
      "graph": [{"op": "prim.test_sum", "inputs": ["a", "b", "c", "a"], "outputs": ["out"]}])";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), IsEmpty());
  EXPECT_THAT(not_passed(judged(call, wrong_result(1, 2, [](auto& d_c) { d_c[0] *= 2; }))), ElementsAre("grad c"));
}

TEST(GraphTypes, EachOutputHasItsOwnNoise) {
  const std::string call = R"("op": "prim.test_pair", "inputs": {"x": [4]}, "checks": {"output": {}})";
  const auto off_by = [](double error) { return [error](std::vector<double>& values) { values[2] += error; }; };
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1, off_by(1e-3)))), IsEmpty());
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1, off_by(1e-1)))), ElementsAre("output rough"));
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 0, off_by(1e-6)))), ElementsAre("output exact"));
}

TEST(Constants, AKernelMayRoundOneOrKeepItWide) {
  // 1000.1 rounds to 1000 in bfloat16, and the difference shows only once x has cancelled the rest.
  const std::string call = R"("dtype": "bfloat16", "inputs": {"x": {"values": [1000, 3]}}, "checks": {"output": {}},
      "graph": [{"constant": 1000.1, "outputs": ["c"]}, {"op": "sub", "inputs": ["c", "x"], "outputs": ["out"]}])";
  for (const double answer : {0.0, 0.1}) {
    EXPECT_THAT(not_passed(judged(call, wrong_result(0, 0, [&](auto& out) { out[0] = answer; }))), IsEmpty());
  }
  EXPECT_EQ(worst_index(judged(call, wrong_result(0, 0, [](auto& out) { out[0] = 40; }))), Shape{0});
}

TEST(Constants, AWrongOneIsRefusedAtItsPlace) {
  const auto refusal_of = [](const std::string& node) -> std::string {
    try {
      case_of_keys(R"("inputs": {"x": [2]}, "graph": [)" + node + "]");
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal_of(R"({"constant": [1.5], "dtype": "int64", "outputs": ["c"]})"),
              HasSubstr("/graph/0/constant/0"));
  EXPECT_THAT(refusal_of(R"({"constant": [[1], 2], "outputs": ["c"]})"), HasSubstr("ragged"));
  EXPECT_THAT(refusal_of(R"({"constant": 1, "outputs": ["c", "d"]})"), HasSubstr("one name"));
  EXPECT_THAT(refusal_of(R"({"constant": 1, "outputs": ["x"]})"), HasSubstr("defined twice"));
  EXPECT_THAT(refusal_of(R"({"constant": 1, "op": "exp", "outputs": ["c"]})"), HasSubstr("/graph/0/op"));
}

}  // namespace
}  // namespace opvet::planted
