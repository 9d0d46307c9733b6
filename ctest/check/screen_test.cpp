// The screen of a large case may pass only what the whole model would.
#include "check/tiles/tie_slice.hpp"
#include "check/trial/cotangents.hpp"
#include "oracle/bounded_values.hpp"
#include "planted.hpp"
#include "rounding/allowances.hpp"
#include "spec/describe/example.hpp"

namespace opvet::planted {
namespace {

// The mean share of the whole model's σ that the bounds reach, in the result where that is least.
double expect_bounds_of_results(const Graph& lowered, const Computation& computation, const Case& spec) {
  constexpr int kSamplesOfTrueDeviation = 64;
  const auto bounded = bounded_values(lowered, computation.inputs, {.screened_unit = unit_roundoff(spec.dtype)});
  if (!bounded) return 0;
  const auto whole = Oracle::create(lowered, computation.inputs, {}, Random(0));
  for (int sample = 0; sample < kSamplesOfTrueDeviation; ++sample) whole->add_sample();
  double least_share = 1;
  for (std::size_t result = 0; result < bounded->size(); ++result) {
    const BoundedValue& value = (*bounded)[result];
    EXPECT_FALSE(value.is_rounded && whole->is_unrounded(result)) << spec.op;
    const std::vector<double> exact = whole->values()[result].values();
    const std::vector<double> spread = whole->spread(result).values();
    double share = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const double deviation = spread[i] / std::sqrt(kSamplesOfTrueDeviation);
      const double least = value.least_deviation.entries<double>()[i];
      if (!std::isfinite(deviation + exact[i])) continue;
      EXPECT_NEAR(value.exact.entries<double>()[i], exact[i], 1e-4 * deviation + 1e-12) << spec.op;
      EXPECT_LE(least, deviation) << spec.op << " " << computation.order << " " << result << " " << i;
      share += (deviation > 0 ? least / deviation : 1) / static_cast<double>(exact.size());
    }
    least_share = std::min(least_share, share);
  }
  return least_share;
}

// For all results together, and for each alone, as its own tiles have it.
double expect_bounds_within_model(const Computation& computation, const Case& spec) {
  const Graph lowered = lower_to_oracles(computation.graph, {});
  expect_bounds_of_results(lowered, computation, spec);
  double share = 1;
  for (const ValueId result : lowered.results) {
    Graph alone = lowered;
    alone.results = {result};
    share = std::min(share, expect_bounds_of_results(alone, computation, spec));
  }
  return share;
}

double expect_bounds_within_model(const Case& spec) {
  PlantedDevice device(kNoFault);
  Trial trial(spec, accepted_inputs(spec, {}, 0), {.tested = {&device}});
  const double share = expect_bounds_within_model(trial.forward(), spec);
  const Places wrt = spec.checks.grad ? gradient_inputs(spec) : Places();
  const Tensors cotangents = wrt.empty() ? Tensors() : main_cotangents(trial);
  if (std::ranges::none_of(cotangents, &Tensor::operator bool)) return share;
  return std::min(share, expect_bounds_within_model(differentiated(trial.forward(), cotangents, wrt), spec));
}

TEST(Screen, BoundsAreWithinTheWholeModelOnEveryOp) {
  for (const Op* op : public_ops()) {
    if (op->identities || !op->vectors.empty()) continue;
    for (const Case& example : parse_spec(example_spec(*op), "example.json")) expect_bounds_within_model(example);
  }
}

TEST(Screen, BoundsReachMuchOfTheModelThroughSumsAndProducts) {
  for (const char* keys :
       {R"("op": "attention", "dtype": "bfloat16", "attrs": {"causal": true},
           "inputs": {"q": [40, 8], "k": [40, 8], "v": [40, 8]})",
        R"("op": "conv2d", "inputs": {"x": [3, 4, 9, 9], "weight": [5, 4, 3, 3]})",
        R"("op": "matmul", "attrs": {"transpose_y": true}, "inputs": {"x": [9, 300], "y": [70, 300]})",
        R"("op": "matmul", "attrs": {"transpose_x": true}, "inputs": {"x": [5, 200], "y": [5, 83]})"})
    EXPECT_GT(expect_bounds_within_model(case_of_keys(keys)), 0.15) << keys;
}

// In each, the errors of `e` cancel in the result.
TEST(Screen, ErrorsThatCancelAreNotCarried) {
  for (const char* steps : {R"({"op": "sub", "inputs": ["e", "e"], "outputs": ["y"]})",
                            R"({"op": "mul", "inputs": ["e", "signs"], "outputs": ["m"]},
                               {"op": "sum", "inputs": ["m"], "outputs": ["y"], "attrs": {"axes": [1]}})",
                            R"({"op": "matmul", "inputs": ["e", "signs"], "outputs": ["m"]},
                               {"op": "sum", "inputs": ["m"], "outputs": ["y"], "attrs": {"axes": [1]}})"}) {
    expect_bounds_within_model(case_of_keys(fmt::format(
        R"("inputs": {{"x": {{"shape": [6, 1], "uniform": [60, 80]}}, "signs": {{"values": [[1e-30, -1e-30]]}}}},
           "outputs": ["y"], "checks": {{"output": {{}}}},
           "graph": [{{"op": "exp", "inputs": ["x"], "outputs": ["e"]}}, {}])",
        steps)));
  }
}

Verdicts verdicts_at_any_size(const Case& spec, const Tensors& inputs, const Plant& plant, bool counts_as_large) {
  PlantedDevice device(plant);
  Trial trial(spec, inputs, {.tested = {.device = &device, .is_built_in = true}, .counts_as_large = counts_as_large});
  return run_checks(trial);
}

// The screen's own bound is several times lower here, and would give ratios near 1.
TEST(Screen, APassHasAboutTheRatioOfTheWholeCase) {
  const Case spec = case_of_keys(R"("op": "softmax", "inputs": {"x": [4, 500]})");
  const Tensors inputs = accepted_inputs(spec, {}, 0);
  for (const int order : {0, 1}) {
    const Plant plant = wrong_result(order, 0, [](auto& values) { values[1234] *= 1 + 4e-6; });
    const double whole = verdicts_at_any_size(spec, inputs, plant, false).at(order).ratio.value();
    const double tiled = verdicts_at_any_size(spec, inputs, plant, true).at(order).ratio.value();
    EXPECT_GT(tiled, whole / 2) << order;
    EXPECT_LT(tiled, whole * 2) << order;
  }
}

TEST(Screen, ATieOfAPoolIsJudgedInItsOwnChannel) {
  const Case spec = case_of_keys(R"("op": "max_pool2d", "attrs": {"kernel": [2, 2]},
                                    "inputs": {"x": [3, 4, 6, 6]})");
  std::vector<double> channels;
  for (int channel = 1; channel <= 12; ++channel) channels.insert(channels.end(), 36, channel);
  const Tensors inputs{Tensor::from_values(DType::float32, {3, 4, 6, 6}, channels)};
  const Computation forward{.graph = spec.graph, .inputs = inputs};
  const Tiling tiling = Tiling::create(spec.graph, {}).value();
  const OracleSetting setting{.noise = Random(0)};
  const Watcher watcher;
  const Index entry = (2 * 4 + 1) * 36 + 7;
  const TieSlice slice = TieSlice::create({forward, tiling, setting, watcher}, {{DType::float32, {3, 4, 3, 3}}}, {0},
                                          {{.result = 0, .entry = entry}})
                             .value();
  EXPECT_EQ(slice.computation.inputs.at(0).count(), 36);
  EXPECT_EQ(slice.parts.at(0).entry_in_part(entry), 7);

  // The first entry of a window may take all of its cotangent, but no more.
  for (const double share : {4, 8}) {
    const Plant plant = wrong_result(1, 0, [&](auto& values) {
      values[entry - 7] *= share;
      values[entry - 6] = values[entry - 1] = values[entry] = 0;
    });
    const CheckResult verdict = verdicts_at_any_size(spec, inputs, plant, true).at(1);
    ASSERT_EQ(verdict.status == Status::failed, share > 4);
    if (share > 4) {
      EXPECT_EQ(verdict.shape, inputs[0].shape());
      EXPECT_EQ(verdict.worst.at(0).index, (Shape{2, 1, 0, 0}));
    }
  }
}

}  // namespace
}  // namespace opvet::planted
