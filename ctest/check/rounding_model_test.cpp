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

const Adjust kInFloat16 = [](RoundingModel& model) { model.compute = Compute::float16; };

TEST(RoundingModel, SetsTheDerivedAndTheMeasuredTolerance) {
  for (const bool is_own_op : {false, true}) {
    expect_only_adjusted_model_passes(
        R"("op": "exp", "inputs": {"x": {"values": [1.5, 0.7]}}, "checks": {"output": {}})", is_own_op,
        {kInFloat16, [](RoundingModel& model) { model.deviations = 1e5; },
         [](RoundingModel& model) { model.result_roundings = 1e4; }});
  }
}

TEST(RoundingModel, SetsTheLimitOfResiduals) {
  expect_only_adjusted_model_passes(
      R"("op": "cholesky", "inputs": {"x": {"values": [[4, 1], [1, 3]]}}, "checks": {"properties": {}})", false,
      {kInFloat16, [](RoundingModel& model) { model.residual_limit = 1e4; }});
}

}  // namespace
}  // namespace opvet::planted
