#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Names = std::vector<std::string>;

// What does not pass if the first results have these entries. Guards are left out, since the answer never changes.
Names judged_with(const std::string& call, const std::vector<std::vector<double>>& answers) {
  Verdicts verdicts =
      judged(call + R"(, "checks": {"output": {}})", [&](int, const Graph& graph, const Tensors& inputs) {
        Tensors results = right(graph, inputs);
        for (std::size_t i = 0; i < std::min(answers.size(), results.size()); ++i) {
          if (std::ssize(answers[i]) == results[i].count())
            results[i] = edited(results[i], [&](auto& entries) { entries = answers[i]; });
        }
        return results;
      });
  std::erase_if(verdicts, [](const CheckResult& verdict) { return verdict.check == "guard"; });
  return not_passed(verdicts);
}

// In float32, 0.25 / 0.1 is within a rounding of 2.5. The second quotient is far from a boundary.
const std::string kCodes = R"("inputs": {"x": {"values": [0.25, 0.71]}, "step": {"values": 0.1}}, "graph": [
    {"op": "div", "inputs": ["x", "step"], "outputs": ["q"]}, {"op": "prim.round", "inputs": ["q"], "outputs": ["code"]},
    {"op": "mul", "inputs": ["code", "step"], "outputs": ["out"]}])";

TEST(Decisions, ACodeAtABoundaryMayBeEitherNeighbourAndNoOther) {
  const std::string call = kCodes + R"(, "outputs": ["code"])";
  EXPECT_THAT(judged_with(call, {{2, 7}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{3, 7}}), IsEmpty());
  for (const std::vector<double>& codes : {std::vector{4.0, 7.0}, {1.0, 7.0}, {2.5, 7.0}, {2.0, 8.0}})
    EXPECT_THAT(judged_with(call, {codes}), ElementsAre("output code")) << codes[0] << " " << codes[1];
}

TEST(Decisions, WhatFollowsFromAHiddenCodeIsOneOfItsOutcomes) {
  const std::string call = kCodes + R"(, "outputs": ["out"])";
  EXPECT_THAT(judged_with(call, {{0.2, 0.7}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{0.3, 0.7}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{0.25, 0.7}}), ElementsAre("output out"));
  EXPECT_THAT(judged_with(call, {{0.3001, 0.7}}), ElementsAre("output out"));
}

TEST(Decisions, WhatFollowsFromAShownCodeFollowsTheKernelsOwn) {
  const std::string call = kCodes + R"(, "outputs": ["code", "out"])";
  EXPECT_THAT(judged_with(call, {{3, 7}, {0.3, 0.7}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{3, 7}, {0.2, 0.7}}), ElementsAre("output out"));
}

TEST(Decisions, AnExactInputLeavesNothingOpen) {
  const std::string halves = R"("op": "prim.round", "inputs": {"x": {"values": [0.5, 1.5, 2.5]}})";
  EXPECT_THAT(judged_with(halves, {{0, 2, 2}}), IsEmpty());
  EXPECT_THAT(judged_with(halves, {{1, 2, 3}}), ElementsAre("output out"));
  const std::string equals = R"("op": "prim.less", "inputs": {"x": {"values": [1, 2]}, "y": {"values": [1, 3]}})";
  EXPECT_THAT(judged_with(equals, {{1, 1}}), ElementsAre("output out"));
}

TEST(Decisions, AComparisonWithinRoundingMayGoEitherWay) {
  const std::string call = R"("inputs": {"x": {"values": [1, 2]}, "limit": {"values": 2.7182818}}, "graph": [
      {"op": "exp", "inputs": ["x"], "outputs": ["e"]},
      {"op": "prim.greater", "inputs": ["e", "limit"], "outputs": ["out"]}])";
  EXPECT_THAT(judged_with(call, {{0, 1}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{1, 1}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{1, 0}}), ElementsAre("output out"));
}

TEST(Decisions, OnlyAStableSortMustKeepEqualEntriesInOrder) {
  const std::string call = R"("op": "prim.sort", "inputs": {"x": {"values": [5, 5, 1]}})";
  EXPECT_THAT(judged_with(call, {{1, 5, 5}, {2, 1, 0}}), IsEmpty());
  EXPECT_THAT(judged_with(call + R"(, "attrs": {"stable": true})", {{1, 5, 5}, {2, 1, 0}}),
              ElementsAre("output indices"));
}

TEST(Decisions, AHiddenTieIsDecidedOnceForAllThatFollows) {
  const std::string call = R"("inputs": {"x": {"values": [3, 3, 1]}}, "checks": {"grad": {}}, "outputs": ["v"],
      "graph": [{"op": "prim.topk", "inputs": ["x"], "outputs": ["v", "i"], "attrs": {"k": 1}}])";
  EXPECT_THAT(not_passed(judged(call, wrong_result(1, 0, [](auto& d_x) { std::swap(d_x[0], d_x[1]); }))), IsEmpty());
  EXPECT_THAT(not_passed(judged(call, wrong_result(1, 0, [](auto& d_x) { d_x[1] = d_x[0]; }))), ElementsAre("grad x"));
  EXPECT_THAT(not_passed(judged(call, wrong_result(1, 0, [](auto& d_x) { d_x[0] = 0; }))), ElementsAre("grad x"));
}

TEST(Decisions, AFloat8OverflowSaturatesOrIsLost) {
  const std::string call =
      R"("op": "cast", "attrs": {"to": "float8_e4m3fn"}, "inputs": {"x": {"values": [1000, 1.1]}})";
  EXPECT_THAT(judged_with(call, {{448, 1.125}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{kNaN, 1.125}}), IsEmpty());
  EXPECT_THAT(judged_with(call, {{416, 1.125}}), ElementsAre("output out"));
  EXPECT_THAT(judged_with(call, {{448, 1}}), ElementsAre("output out"));
}

// The kernel multiplies by the reciprocal in float32, and so takes some boundaries otherwise than the oracle.
TEST(Decisions, OnRandomQuantisersARightKernelPassesAndOneWrongCodeIsNamed) {
  const std::string call = R"("dtype": "float32", "checks": {"output": {}}, "outputs": ["code"],
      "inputs": {"n": {"shape": [200], "integers": [-200, 200]}, "step": {"shape": [], "uniform": [0.1, 1]}},
      "graph": [{"constant": 0.5, "outputs": ["half"]}, {"op": "mul", "inputs": ["n", "step"], "outputs": ["twice"]},
                {"op": "mul", "inputs": ["twice", "half"], "outputs": ["x"]},
                {"op": "div", "inputs": ["x", "step"], "outputs": ["q"]},
                {"op": "prim.round", "inputs": ["q"], "outputs": ["code"]}])";
  const auto quantiser = [](Index wrong_entry) -> Plant {
    return [=](int, const Graph& graph, const Tensors& inputs) -> Tensors {
      if (graph.nodes.size() < 5) return right(graph, inputs);
      const auto step = static_cast<float>(inputs[1].values()[0]);
      return {edited(inputs[0], [&](auto& codes) {
        for (double& n : codes) n = std::nearbyint(static_cast<float>(n) * step * 0.5F * (1 / step));
        if (wrong_entry >= 0) codes[wrong_entry] += 2;
      })};
    };
  };
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_THAT(not_passed(judged(call, quantiser(-1), seed)), IsEmpty()) << seed;
    const Index entry = Random(seed).integer(0, 199);
    EXPECT_EQ(worst_index(judged(call, quantiser(entry), seed)), Shape{entry}) << seed;
  }
}

}  // namespace
}  // namespace opvet::planted
