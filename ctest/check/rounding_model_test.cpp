// One change to a case's rounding model must reach every kind of tolerance.
#include "check/planted.hpp"

namespace opvet::planted {
namespace {

using testing::IsEmpty;
using testing::Not;

using Adjust = std::function<void(RoundingModel&)>;

std::vector<std::string> failures_with(const Adjust& adjust, const std::string& call, bool is_own_op) {
  // About 2⁻¹², or 4,000 roundings of float32.
  const Plant off = wrong_result(0, 0, [](auto& values) { values[0] *= 1.00025; });
  PlantedDevice tested(off);
  OracleDevice baseline;
  Case spec = case_of_keys(call);
  const Tensors inputs = accepted_inputs(spec, {}, 0);
  spec.is_user_op = is_own_op;
  adjust(spec.rounding);
  Trial trial(spec, inputs, {.tested = {&tested, "planted"}, .baseline = {is_own_op ? &baseline : nullptr, "oracle"}});
  return not_passed(run_checks(trial));
}

void expect_only_adjusted_model_passes(const std::string& call, bool is_own_op,
                                       const std::vector<Adjust>& adjustments) {
  EXPECT_THAT(failures_with([](RoundingModel&) {}, call, is_own_op), Not(IsEmpty()));
  for (const Adjust& adjust : adjustments) EXPECT_THAT(failures_with(adjust, call, is_own_op), IsEmpty());
}

const Adjust kInFloat16 = [](RoundingModel& model) { model.precision.compute = Compute::float16; };

TEST(RoundingModel, SetsTheDerivedAndTheMeasuredTolerance) {
  for (const bool is_own_op : {false, true}) {
    expect_only_adjusted_model_passes(
        R"("op": "exp", "inputs": {"x": {"values": [1.5, 0.7]}}, "checks": {"output": {}})", is_own_op,
        {kInFloat16, [](RoundingModel& model) { model.deviations = 1e5; },
         [](RoundingModel& model) { model.result_roundings = 1e4; }});
  }
}

// The gradient of a shared operand, with the terms of the whole batch added one after another in float32.
TEST(RoundingModel, TakesABatchOfProductsAsOneSum) {
  const Plant in_one_run = [](int order, const Graph& graph, const Tensors& inputs) {
    if (order == 0 || inputs[0].dtype() != DType::float32) return right(graph, inputs);
    Tensor d_y(DType::float32, {8, 8});
    for (Index term = 0; term < inputs[0].count() * 8; ++term) {
      const Index row = term / 64;
      d_y.entries<float>()[term % 64] +=
          inputs[0].entries<float>()[term / 8] * inputs[2].entries<float>()[row * 8 + term % 8];
    }
    return Tensors{d_y};
  };
  const std::string keys =
      R"("op": "matmul", "inputs": {"x": [128, 128, 8], "y": [8, 8]}, "checks": {"grad": {"wrt": ["y"]}})";
  const Verdicts verdicts = judged(keys, in_one_run);
  EXPECT_THAT(not_passed(verdicts), IsEmpty());
  EXPECT_LT(verdicts.at(0).ratio, 0.3);

  // The allowance for so long a sum does not hide that the last of its 16384 terms is missing.
  const Plant without_last_term = [&](int order, const Graph& graph, Tensors inputs) {
    if (order > 0) inputs[0] = edited(inputs[0], [](auto& values) { values.back() = 0; });
    return in_one_run(order, graph, inputs);
  };
  EXPECT_EQ(judged(keys, without_last_term).at(0).status, Status::failed);
}

// Each of these gradients adds up 4096 terms over the batch. One cotangent entry of zero takes one term from it.
TEST(RoundingModel, ShowsOneMissingTermOfAJoinedSum) {
  const Plant without_last_term = [](int order, const Graph& graph, Tensors inputs) {
    if (order > 0) inputs.back() = edited(inputs.back(), [](auto& values) { values.back() = 0; });
    return right(graph, inputs);
  };
  for (
      const char* keys :
      {R"("op": "conv2d", "inputs": {"x": [64, 2, 10, 10], "weight": [1, 2, 3, 3]}, "checks": {"grad": {"wrt": ["weight"]}})",
       R"("op": "attention", "inputs": {"q": [256, 16, 4], "k": [4, 4], "v": [4, 4]}, "checks": {"grad": {"wrt": ["v"]}})"}) {
    EXPECT_EQ(judged(keys, without_last_term).at(0).status, Status::failed) << keys;
  }
}

TEST(RoundingModel, SetsTheLimitOfResiduals) {
  expect_only_adjusted_model_passes(
      R"("op": "cholesky", "inputs": {"x": {"values": [[4, 1], [1, 3]]}}, "checks": {"properties": {}})", false,
      {kInFloat16, [](RoundingModel& model) { model.residual_limit = 1e4; }});
}

}  // namespace
}  // namespace opvet::planted
