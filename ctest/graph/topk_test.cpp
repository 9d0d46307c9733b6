#include "check/planted.hpp"
#include "oracle/oracle.hpp"

namespace opvet::planted {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Graph topk_graph(const TensorType& type, const Attrs& attrs) {
  Graph graph;
  graph.results = graph.add_op(*find_op("prim.topk"), {graph.add_input("x", type)}, attrs);
  return graph;
}

Tensors topk_of(const Tensor& x, const Attrs& attrs) { return evaluate_exactly(topk_graph(x.type(), attrs), {x}); }

// A right kernel that takes the last of equal entries, where the oracle takes the first.
const Plant kLastOfEquals = [](int, const Graph& graph, Tensors inputs) {
  const Tensors exact = right(graph, inputs);
  const Graph wide = with_float_dtype(graph, DType::float64);
  for (Tensor& input : inputs) input = input.cast(DType::float64);
  inputs[0] = edited(inputs[0], [](auto& x) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += 0x1p-50 * static_cast<double>(i);
  });
  Tensors results = right(wide, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = results[i].cast(exact[i].dtype());
  return results;
};

TEST(Topk, GivesValuesAndIndicesOfTheirOwnDtypes) {
  const Tensor x = Tensor::from_values(DType::float16, {2, 3}, std::array{1.0, 5.0, 3.0, 4.0, 2.0, 6.0});
  const Tensors rows = topk_of(x, {{"k", Index{2}}});
  EXPECT_EQ(rows[0].type(), (TensorType{DType::float16, {2, 2}}));
  EXPECT_EQ(rows[1].type(), (TensorType{DType::int64, {2, 2}}));
  EXPECT_THAT(rows[0].values(), ElementsAre(5, 3, 6, 4));
  EXPECT_THAT(rows[1].values(), ElementsAre(1, 2, 2, 0));
  const Tensors columns = topk_of(x, {{"k", Index{1}}, {"axis", Index{0}}, {"largest", false}});
  EXPECT_THAT(columns[0].values(), ElementsAre(1, 2, 3));
  EXPECT_THAT(columns[1].values(), ElementsAre(0, 1, 0));
}

TEST(Topk, NanIsTheLargestNumber) {
  const Tensor x = Tensor::from_values(DType::float32, {4}, std::array{kInfinity, kNaN, -kInfinity, 1.0});
  EXPECT_THAT(topk_of(x, {{"k", Index{4}}})[1].values(), ElementsAre(1, 0, 3, 2));
  EXPECT_THAT(topk_of(x, {{"k", Index{4}}, {"largest", false}})[1].values(), ElementsAre(2, 3, 0, 1));
}

TEST(Topk, AgreesWithASortOnRandomLines) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const Index length = random.integer(0, 20);
    const Index k = random.integer(0, length);
    const Tensor x = generate({Distribution::integers, -5, 5}, {DType::float64, {length}}, Layout::contiguous, random);
    const Tensors top = topk_of(x, {{"k", k}});
    std::vector<double> sorted = x.values();
    std::ranges::sort(sorted, std::greater());
    sorted.resize(k);
    EXPECT_EQ(top[0].values(), sorted);
    for (Index i = 0; i < k; ++i) EXPECT_EQ(x.values().at(top[1].entries<Index>()[i]), sorted[i]);
  }
}

TEST(Topk, RefusesAKBeyondItsAxis) {
  for (const Index k : {-1, 4}) EXPECT_THROW(topk_graph({DType::float32, {5, 3}}, {{"k", k}}), OpError);
  const Graph inferred = topk_graph({DType::float32, {5, kUnknown}}, {{"k", Index{4}}});
  EXPECT_EQ(inferred.type_of(inferred.results[1]).shape, (Shape{5, 4}));
}

const std::string kTanhOfTop = R"("inputs": {"x": [3, 6]}, "outputs": ["out", "i"], "graph": [
    {"op": "prim.topk", "inputs": ["x"], "outputs": ["v", "i"], "attrs": {"k": 2}},
    {"op": "tanh", "inputs": ["v"], "outputs": ["out"]}],
    "checks": {"output": {}, "grad": {}, "hessian": {"weighted": true}, "third_order": {}})";

TEST(Topk, ItsRuleMatchesDifferencesToThirdOrder) {
  for (const char* dtype : {"float64", "float32"}) {
    EXPECT_THAT(not_passed(judged(fmt::format(R"({}, "dtype": "{}")", kTanhOfTop, dtype), kNoFault)), IsEmpty());
  }
}

TEST(Topk, AWrongIndexValueOrGradientIsNamed) {
  const std::string call = R"("op": "prim.topk", "inputs": {"x": [3, 6]}, "attrs": {"k": 2})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), IsEmpty());
  const Verdicts index = judged(call, wrong_result(0, 1, [](auto& values) { values[3] += 1; }));
  EXPECT_THAT(not_passed(index), ElementsAre("output indices"));
  EXPECT_EQ(worst_index(index), (Shape{1, 1}));
  const Verdicts value = judged(call, wrong_result(0, 0, [](auto& values) { values[4] *= 1 + 0x1p-22; }));
  EXPECT_EQ(worst_index(value), (Shape{2, 0}));
  const Verdicts gradient = judged(call, wrong_result(1, 0, [](auto& values) { values[7] += 1e-3; }));
  EXPECT_THAT(not_passed(gradient), ElementsAre("grad x"));
  EXPECT_EQ(worst_index(gradient), (Shape{1, 1}));
}

const std::string kTied = R"("op": "prim.topk", "attrs": {"k": 2},
    "inputs": {"x": {"values": [[1, 9, 1, 1, 0.5], [2, 3, 4, 5, 6]]}})";

TEST(Topk, EitherOfTwoEqualEntriesMayBeChosen) {
  const Verdicts verdicts = judged(kTied, kLastOfEquals);
  EXPECT_THAT(not_passed(verdicts), IsEmpty());
  EXPECT_EQ(verdicts.at(1).undecided, 0);
  EXPECT_THAT(not_passed(judged(kTied + R"(, "tolerance": {"rtol": 1e-3})", kLastOfEquals)), IsEmpty());
}

TEST(Topk, ManyEqualEntriesMayTakeTheirRanksInAnyOrder) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::string call =
        fmt::format(R"("op": "prim.topk", "attrs": {{"k": 3}}, "checks": {{"grad": {{"method": "{}"}}}},
        "inputs": {{"x": {{"shape": [4, 7], "integers": [0, 2]}}}})",
                    seed % 2 == 0 ? "full" : "probe");
    EXPECT_THAT(not_passed(judged(call, kLastOfEquals, seed)), IsEmpty()) << seed;
  }
}

TEST(Topk, ATieExcusesNothingElse) {
  EXPECT_EQ(worst_index(judged(kTied, wrong_result(0, 1, [](auto& indices) { indices[0] = 0; }))), (Shape{0, 0}));
  EXPECT_EQ(worst_index(judged(kTied, wrong_result(0, 0, [](auto& values) { values[1] = 0.5; }))), (Shape{0, 1}));
  EXPECT_EQ(worst_index(judged(kTied, wrong_result(0, 1, [](auto& indices) { indices[1] = 4; }))), (Shape{0, 1}));
}

TEST(Topk, TheGradientMustFollowTheKernelsOwnIndices) {
  const Plant to_other_entry = wrong_result(1, 0, [](auto& d_x) { std::swap(d_x[0], d_x[3]); });
  EXPECT_THAT(not_passed(judged(kTied, to_other_entry)), ElementsAre("grad x"));
  const Plant to_each_entry = wrong_result(1, 0, [](auto& d_x) { d_x[2] = d_x[3] = d_x[0]; });
  EXPECT_THAT(not_passed(judged(kTied, to_each_entry)), ElementsAre("grad x"));
}

TEST(Topk, NoIndexMayComeTwice) {
  const std::string call = R"("op": "prim.topk", "attrs": {"k": 2}, "checks": {"output": {}},
      "inputs": {"x": {"shape": [50], "constant": 1}})";
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1, [](auto& indices) { indices = {41, 7}; }))), IsEmpty());
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1,
                                                   [](auto& indices) {
                                                     indices = {7, 7};
                                                   }))),
              ElementsAre("output indices"));
}

// In bfloat16, the two best sigmoids of the first row round to one value.
const std::string kRouter = R"("dtype": "bfloat16", "inputs": {"x": {"values": [[4, 4.03125, -1], [-2, 0, 2]]}},
    "checks": {"output": {}}, "graph": [{"op": "sigmoid", "inputs": ["x"], "outputs": ["p"]},
    {"op": "prim.topk", "inputs": ["p"], "outputs": ["v", "i"], "attrs": {"k": 1}})";

TEST(Topk, EntriesThatRoundingMaySwapMayComeInEitherOrder) {
  const std::string call = kRouter + "]";
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1, [](auto& indices) { indices[0] = 0; }))), IsEmpty());
  EXPECT_EQ(worst_index(judged(call, wrong_result(0, 1, [](auto& indices) { indices[1] = 1; }))), (Shape{1, 0}));
}

TEST(Topk, ProbabilitiesThatUnderflowAreTied) {
  const std::string call = R"("inputs": {"x": {"values": [0, -500, -400, -600]}}, "checks": {"output": {}}, "graph": [
      {"op": "softmax", "inputs": ["x"], "outputs": ["p"]},
      {"op": "prim.topk", "inputs": ["p"], "outputs": ["v", "i"], "attrs": {"k": 2}}])";
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 1, [](auto& indices) { indices[1] = 3; }))), IsEmpty());
}

std::string row_of_best(const std::string& x, Index rows) {
  return fmt::format(R"("inputs": {{"x": {}, "table": [{}, 4]}}, "outputs": ["out"],
      "graph": [{{"op": "prim.topk", "inputs": ["x"], "outputs": ["v", "i"], "attrs": {{"k": 1}}}},
                {{"op": "gather", "inputs": ["table", "i"], "outputs": ["out"]}}])",
                     x, rows);
}

TEST(Topk, AnIndexThatTheKernelKeepsToItselfMayBeAnyTiedOneAndNoOther) {
  const std::string call = row_of_best(R"({"values": [3, 3, 1]})", 3) + R"(, "checks": {"output": {}})";
  const auto taking = [](std::vector<double> x) -> Plant {
    return [=](int, const Graph& graph, Tensors inputs) {
      inputs[0] = edited(inputs[0], [&](auto& values) { values = x; });
      return right(graph, inputs);
    };
  };
  for (const std::string& keys : {call, call + R"(, "tolerance": {"rtol": 1e-3})"}) {
    EXPECT_THAT(not_passed(judged(keys, taking({1, 0, 0}))), IsEmpty()) << keys;
    EXPECT_THAT(not_passed(judged(keys, taking({0, 1, 0}))), IsEmpty()) << keys;
    EXPECT_THAT(not_passed(judged(keys, taking({0, 0, 1}))), ElementsAre("output out")) << keys;
    EXPECT_THAT(not_passed(judged(keys, wrong_result(0, 0, [](auto& out) { out[2] *= 1.01; }))),
                ElementsAre("output out"));
  }
}

TEST(Topk, WhatFollowsFromATieTooWideToTryIsInconclusive) {
  const std::string call = row_of_best(R"({"shape": [60], "constant": 1})", 60) + R"(, "checks": {"output": {}})";
  EXPECT_THAT(not_passed(judged(call, wrong_result(0, 0, [](auto& out) { std::ranges::fill(out, 12345); }))),
              ElementsAre("output out (inconclusive)"));
}

}  // namespace
}  // namespace opvet::planted
