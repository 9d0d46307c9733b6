// Where underflow, overflow or a repeated eigenvalue decides an entry, each possible outcome passes, and no other.
#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

struct Answers {
  std::string call;
  int order;
  std::vector<double> possible;  // for the first entry
  std::vector<double> impossible;
};

void PrintTo(const Answers& answers, std::ostream* stream) { *stream << answers.call; }  // NOLINT: GoogleTest's name

class Outcomes : public testing::TestWithParam<Answers> {};

TEST_P(Outcomes, PassAndNothingElse) {
  const auto& [call, order, possible, impossible] = GetParam();
  const auto with = [&](double answer) {
    return judged(GetParam().call, wrong_result(GetParam().order, 0, [=](auto& entries) { entries[0] = answer; }));
  };
  EXPECT_FALSE(has_failure(judged(call, kNoFault)));
  for (const double answer : possible) EXPECT_FALSE(has_failure(with(answer))) << answer;
  for (const double answer : impossible)
    EXPECT_EQ(first_failure(with(answer)).check, order == 0 ? "output" : "grad") << answer;
}

const std::string kOutput = R"(, "checks": {"output": {}})";
const std::string kOnes = R"("cotangent": {"constant": 1})";

INSTANTIATE_TEST_SUITE_P(
    AtTheEndsOfTheRange, Outcomes,
    testing::Values(
        Answers{R"("op": "log", "inputs": {"x": {"values": [1e-40, 2, 3]}})" + kOutput,
                0,
                {-92.10341, -kInfinity},
                {12345, -90, -95, 0, kInfinity, kNaN}},
        Answers{R"("op": "log", "dtype": "float64", "inputs": {"x": {"values": [1e-310]}})" + kOutput,
                0,
                {-kInfinity},
                {-713, kNaN}},
        Answers{R"("op": "log", "dtype": "bfloat16", "inputs": {"x": {"values": [1e-39]}})" + kOutput,
                0,
                {-90, -kInfinity},
                {-80}},
        Answers{R"("op": "sqrt", "inputs": {"x": {"values": [1e-40, 2]}})" + kOutput, 0, {0}, {2e-20, 5e-21, -1e-20}},
        Answers{R"("op": "div", "inputs": {"x": {"values": [1e-30, 1]}, "y": {"values": [1e-40, 2]}})" + kOutput,
                0,
                {kInfinity},
                {0, 12345, 2e10}},
        Answers{R"("op": "div", "inputs": {"x": {"values": [1e-40, 1]}, "y": {"values": [1e-40, 2]}})" + kOutput,
                0,
                {1, kNaN},
                {2, 12345}},
        Answers{R"("op": "mul", "inputs": {"x": {"values": [1e-40, 1]}, "y": {"values": [1e30, 2]}})" + kOutput,
                0,
                {0},
                {2e-10, -1e-10}},
        Answers{R"("op": "sqrt", "inputs": {"x": {"values": [1e-40, 2, 3]}}, "checks": {"grad": {)" + kOnes + "}}",
                1,
                {kInfinity},
                {0, 12345}},
        // e⁻¹²⁰ underflows, and e¹⁰⁰ overflows.
        Answers{
            R"("inputs": {"x": {"values": [-120, 1, 2]}}, "graph": [{"op": "exp", "inputs": ["x"], "outputs": ["e"]}, {"op": "log", "inputs": ["e"], "outputs": ["out"]}])" +
                kOutput,
            0,
            {-120, -kInfinity},
            {-100, 12345}},
        Answers{
            R"("inputs": {"x": {"values": [100, 1, 2]}}, "graph": [{"op": "exp", "inputs": ["x"], "outputs": ["e"]}, {"op": "log", "inputs": ["e"], "outputs": ["out"]}])" +
                kOutput,
            0,
            {100, kInfinity},
            {88.7, 0}},
        Answers{
            R"("op": "sum", "attrs": {"axes": [1]}, "inputs": {"x": {"values": [[3e38, 3e38, -3e38], [1, 2, 3]]}})" +
                kOutput,
            0,
            {3e38, kInfinity},
            {0, 12345}},
        // No kernel need hold these sums in float16.
        Answers{
            R"("op": "log_softmax", "dtype": "float16", "inputs": {"x": {"shape": [70000], "constant": 0}})" + kOutput,
            0,
            {-11.156},
            {-kInfinity, kNaN, -10}},
        Answers{
            R"("op": "logsumexp", "dtype": "float16", "inputs": {"x": {"shape": [70000], "constant": 0}})" + kOutput,
            0,
            {11.156},
            {kInfinity, 10}},
        Answers{
            R"("op": "cross_entropy", "dtype": "float16", "inputs": {"x": {"shape": [1, 70000], "constant": 0}, "label": [1]})" +
                kOutput,
            0,
            {11.156},
            {kInfinity, 10}},
        Answers{
            R"("op": "log_softmax", "dtype": "float16", "inputs": {"x": {"shape": [700], "constant": 0}}, "checks": {"grad": {"cotangent": {"constant": 100}}})",
            1,
            {0},
            {-kInfinity, kNaN}},
        // The eigenvectors are free there, and yet each choice gives a finite gradient.
        Answers{
            R"("op": "eigh", "inputs": {"x": {"values": [[2, 0, 0], [0, 2, 0], [0, 0, 5]]}}, "checks": {"grad": {"outputs": ["w"]}})",
            1,
            {},
            {kNaN, kInfinity, 12345}},
        Answers{
            R"("op": "eigh", "dtype": "float64", "inputs": {"x": {"shape": [3, 3], "constant": 0}}, "checks": {"grad": {"outputs": ["w"]}})",
            1,
            {},
            {kNaN, kInfinity}},
        Answers{
            R"("op": "svd", "inputs": {"x": {"values": [[2, 0], [0, 2], [0, 0]]}}, "checks": {"grad": {"outputs": ["s"]}})",
            1,
            {},
            {kNaN, kInfinity, 12345}},
        Answers{
            R"("op": "svd", "inputs": {"x": {"values": [[1, 1], [1, 1], [1, 1]]}}, "checks": {"grad": {"outputs": ["s"]}})",
            1,
            {},
            {kNaN, kInfinity}},
        Answers{
            R"("inputs": {"x": {"values": [[2, 0], [0, 2]]}}, "outputs": ["f"], "graph": [{"op": "eigh", "inputs": ["x"], "outputs": ["w", "v"]}, {"op": "sum", "inputs": ["w"], "outputs": ["f"]}], "checks": {"grad": {}})",
            1,
            {},
            {kNaN, kInfinity}},
        Answers{R"("op": "det", "inputs": {"x": {"values": [[1, 2], [2, 4]]}}, "checks": {"grad": {}})",
                1,
                {},
                {kNaN, kInfinity}},
        Answers{
            R"("op": "max", "inputs": {"x": {"values": [2, 2, 1]}}, "checks": {"grad": {}})", 1, {}, {kNaN, kInfinity}},
        Answers{R"("op": "abs", "inputs": {"x": {"values": [0, 0, 0]}}, "checks": {"grad": {}})",
                1,
                {0},
                {kNaN, kInfinity}}));

TEST(Blindness, AToleranceThatZerosWouldPassIsInconclusive) {
  const std::string call =
      R"("op": "softmax", "inputs": {"x": [2, 3000]}, "tolerance": {"rtol": 0.01, "atol": 0.02}, "checks": {"output": {}, "grad": {}})";
  EXPECT_THAT(not_passed(judged(call, kNoFault)),
              testing::ElementsAre("output out (inconclusive)", "grad x (inconclusive)"));
  const std::string zeros =
      R"("op": "relu", "inputs": {"x": {"shape": [5], "uniform": [-2, -1]}}, "tolerance": {"atol": 0.1})";
  EXPECT_THAT(not_passed(judged(zeros, kNoFault)), IsEmpty());
}

TEST(Blindness, MostlyUndecidedEntriesAreInconclusive) {
  const std::string call = R"("op": "sqrt", "inputs": {"x": {"values": [0, 0, 0, 4]}}, "checks": {"grad": {}})";
  const Verdicts verdicts = judged(call, kNoFault);
  EXPECT_THAT(not_passed(verdicts), Contains("grad x (inconclusive)"));
  EXPECT_THAT(verdicts.at(0).message, HasSubstr("3 of 4 entries undecided"));
}

TEST(Blindness, DifferencesThatSettleFewEntriesAreInconclusive) {
  for (const auto& [method, words] :
       {std::pair("full", "settle only 1 of 4"), std::pair("probe", "most entries are not finite")}) {
    const std::string call = fmt::format(
        R"("op": "log", "inputs": {{"x": {{"values": [1, 2, 3, 4]}}}}, "dtype": "float64", "checks": {{"grad": {{"method": "{}"}}}})",
        method);
    // The forward has no slope at three entries, and the backward claims an infinite one.
    const Plant plant = [](int order, const Graph& graph, const Tensors& inputs) {
      return wrong_result(order, 0, [&](auto& entries) {
        for (std::size_t i = 0; i < 3; ++i) entries[i] *= order == 0 ? kNaN : kInfinity;
      })(order, graph, inputs);
    };
    const Verdicts verdicts = judged(call, plant, 0, true);
    EXPECT_THAT(not_passed(verdicts), testing::ElementsAre("grad x (inconclusive)")) << method;
    EXPECT_THAT(verdicts.at(0).message, HasSubstr(words));
  }
}

TEST(RepeatedEigenvalues, ExcuseABackwardThatRaisesOnlyForTheVectors) {
  const Plant raises = [](int order, const Graph& graph, const Tensors& inputs) {
    if (order > 0) throw DeviceFailure(Fault::exception, "repeated");
    return right(graph, inputs);
  };
  const std::string call = R"("op": "eigh", "inputs": {"x": {"values": [[2, 0], [0, 2]]}}, "checks": {"grad": )";
  EXPECT_EQ(judged(call + "{}}", raises).at(0).status, Status::inconclusive);
  EXPECT_EQ(judged(call + R"({"outputs": ["w"]}})", raises).at(0).status, Status::error);
}

}  // namespace
}  // namespace opvet::planted
