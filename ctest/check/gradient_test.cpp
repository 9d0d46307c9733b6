#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Not;

struct Subject {
  std::string call;
  Shape shape;  // of its first input
};

const std::vector<Subject> kSubjects{
    {R"("op": "matmul", "inputs": {"x": [12, 9], "y": [9, 7]})", {12, 9}},
    {R"("op": "bce_loss", "inputs": {"x": [10, 11], "label": [10, 11]}, "attrs": {"reduction": "none"})", {10, 11}},
    {R"("op": "cholesky_solve", "inputs": {"x": [8, 5], "y": [8, 8]})", {8, 5}},
    {R"("op": "softmax", "inputs": {"x": [6, 9]})", {6, 9}},
    {R"("op": "svd", "inputs": {"x": {"shape": [6, 4], "condition": 8}})", {6, 4}}};

// Each method, in each dtype, with and without an oracle.
class PlantedGradient : public testing::TestWithParam<std::tuple<const char*, const char*, bool>> {
 protected:
  static Verdicts on(const Subject& subject, const Plant& plant, std::uint64_t seed = 0) {
    const auto [method, dtype, is_own_op] = GetParam();
    return judged(fmt::format(R"({}, "dtype": "{}", "checks": {{"grad": {{"wrt": ["x"], "method": "{}"}}}})",
                              subject.call, dtype, method),
                  plant, seed, is_own_op);
  }
};

TEST_P(PlantedGradient, RightKernelsPass) {
  for (const Subject& subject : kSubjects) {
    for (const int seed : {0, 1, 2}) EXPECT_THAT(not_passed(on(subject, kNoFault, seed)), IsEmpty()) << subject.call;
  }
}

TEST_P(PlantedGradient, OneWrongEntryIsNamed) {
  for (const Subject& subject : kSubjects) {
    for (const int seed : {0, 1, 2}) {
      const Index entry = Random(seed).integer(0, count_of(subject.shape) - 1);
      const Verdicts verdicts = on(subject, wrong_result(1, 0, [&](auto& values) { values[entry] += 0.01; }), seed);
      EXPECT_EQ(worst_index(verdicts), unravel(entry, subject.shape)) << subject.call;
      EXPECT_EQ(first_failure(verdicts).mismatches, 1) << subject.call;
      EXPECT_EQ(first_failure(verdicts).method, std::get<0>(GetParam()));
    }
  }
}

TEST_P(PlantedGradient, APermutedCotangentFails) {
  const Plant permuted = [](int order, const Graph& graph, Tensors inputs) {
    if (order == 1) inputs.back() = edited(inputs.back(), [](auto& values) { std::swap(values[1], values[2]); });
    return right(graph, inputs);
  };
  for (const Subject& subject : kSubjects) {
    const Verdicts verdicts = on(subject, permuted);
    EXPECT_THAT(not_passed(verdicts), ElementsAre("grad x")) << subject.call;
    EXPECT_EQ(worst_index(verdicts).size(), 2) << subject.call;
  }
}

TEST_P(PlantedGradient, AScaleErrorOfOneInAThousandFails) {
  const Plant scaled = wrong_result(1, 0, [](auto& values) {
    for (double& value : values) value *= 1.001;
  });
  for (const Subject& subject : kSubjects) {
    const Verdicts verdicts = on(subject, scaled);
    EXPECT_THAT(not_passed(verdicts), ElementsAre("grad x")) << subject.call;
    EXPECT_EQ(worst_index(verdicts).size(), 2) << subject.call;
  }
}

TEST_P(PlantedGradient, ANaNFails) {
  EXPECT_EQ(worst_index(on(kSubjects[0], wrong_result(1, 0, [](auto& values) { values[10] = kNaN; }))), Shape({1, 1}));
}

INSTANTIATE_TEST_SUITE_P(Methods, PlantedGradient,
                         testing::Combine(testing::Values("full", "probe"), testing::Values("float32", "float64"),
                                          testing::Bool()));

// Passes the cotangent times these shares.
Plant shares(std::vector<double> by_entry) {
  return [=](int order, const Graph& graph, const Tensors& inputs) {
    if (order == 0) return right(graph, inputs);
    const std::vector<double> cotangent = inputs.back().values();
    return Tensors{edited(inputs[0], [&](auto& values) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = by_entry[i] * cotangent[i % cotangent.size()];
    })};
  };
}

TEST(Kinks, AnySlopeBetweenTheOneSidedOnesPasses) {
  const std::string relu = R"("op": "relu", "inputs": {"x": {"values": [-1, 0, 2]}}, "checks": {"grad": {}})";
  for (const bool is_own_op : {false, true}) {
    for (const double slope : {0.0, 0.5, 1.0}) {
      EXPECT_THAT(not_passed(judged(relu, shares({0, slope, 1}), 0, is_own_op)), IsEmpty()) << slope;
    }
    for (const double slope : {-0.5, 1.5}) {
      EXPECT_EQ(worst_index(judged(relu, shares({0, slope, 1}), 0, is_own_op)), Shape{1}) << slope;
    }
  }
}

TEST(Kinks, TheSharesOfATieMustAddUp) {
  const std::string max = R"("op": "max", "inputs": {"x": {"values": [3, 1, 3]}}, "checks": {"grad": {}})";
  for (const bool is_own_op : {false, true}) {
    for (const double first : {0.0, 0.25, 1.0}) {
      EXPECT_THAT(not_passed(judged(max, shares({first, 0, 1 - first}), 0, is_own_op)), IsEmpty()) << first;
    }
    for (const double each : {0.0, 1.0}) {
      EXPECT_THAT(not_passed(judged(max, shares({each, 0, each}), 0, is_own_op)), ElementsAre("grad x"))
          << each << is_own_op;
    }
  }
}

TEST(Kinks, AnExactZeroAtASmoothPointIsNone) {
  const std::string silu = R"("op": "silu", "inputs": {"x": {"values": [0]}}, "checks": {"grad": {}})";
  EXPECT_THAT(not_passed(judged(silu, shares({0.5}))), IsEmpty());
  EXPECT_THAT(not_passed(judged(silu, shares({0}))), ElementsAre("grad x"));
}

TEST(Steps, ThatLeapOverAPoleOrARiseRefuteNothing) {
  const std::vector<std::string> calls{
      R"("op": "inv", "inputs": {"x": {"shape": [3, 3], "condition": 1e9}}, "dtype": "float64")",
      R"("op": "div", "inputs": {"x": {"values": [1e-9, 1e9, 1]}, "y": {"values": [1e-9, 1, 1e9]}})",
      R"("op": "sigmoid", "inputs": {"x": {"values": [1e12, 0.5, -2, 0, 1e-3, -1e9, 3, 1, -1, 7]}})",
      R"("op": "layer_norm", "inputs": {"x": {"shape": [30], "uniform": [1e7, 10000004]}}, "dtype": "float64")",
      R"("op": "qr", "inputs": {"x": {"shape": [3, 2], "uniform": [1e7, 10000004]}}, "dtype": "float64")"};
  for (const std::string& call : calls) {
    for (const int seed : {0, 1, 2, 3}) {
      const char* method = seed % 2 == 0 ? "full" : "probe";
      const std::string json = fmt::format(R"({}, "checks": {{"grad": {{"method": "{}"}}}})", call, method);
      EXPECT_THAT(judged(json, kNoFault, seed, seed > 1),
                  AllOf(Not(IsEmpty()), Each(Field(&CheckResult::status, AnyOf(Status::passed, Status::inconclusive)))))
          << call << seed;
    }
  }
}

TEST(Overflow, AGradientBeyondTheRangeMayBeInfinite) {
  const std::string call = R"("op": "mul", "dtype": "float16", "checks": {"grad": {"cotangent": {"constant": 4}}},
      "inputs": {"x": {"values": [1, 1]}, "y": {"values": [30000, 2]}})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), IsEmpty());
  EXPECT_EQ(worst_index(judged(call, wrong_result(1, 0, [](auto& values) { values[1] = kInfinity; }))), Shape{1});
}

TEST(OpTestRule, FailsWhatAnExplicitToleranceWouldPass) {
  const std::string call = R"("op": "matmul", "dtype": "float64", "inputs": {"x": [3, 4], "y": [4, 2]},
      "tolerance": {"rtol": 0.1}, "checks": {"grad": {"wrt": ["x"], "max_relative_error": 0.005}})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), IsEmpty());
  const Verdicts verdicts = judged(call, wrong_result(1, 0, [](auto& values) { values[5] *= 1.02; }));
  EXPECT_EQ(worst_index(verdicts), Shape({1, 1}));
  EXPECT_THAT(first_failure(verdicts).source, testing::HasSubstr("max_relative_error"));
}

TEST(OpTestRule, DoesNotBlameTheKernelForItsOwnStep) {
  const std::string call = R"("op": "log", "dtype": "float64", "inputs": {"x": {"values": [0.006, 1]}},
      "checks": {"grad": {"max_relative_error": 0.005}})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)), ElementsAre("grad x (inconclusive)"));
}

}  // namespace
}  // namespace opvet::planted
