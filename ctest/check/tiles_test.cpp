// Tiles must give the values of the whole oracle, and as sharp a verdict.
#include <numeric>

#include "base/thread_pool.hpp"
#include "check/tiles/large_case.hpp"
#include "check/trial/cotangents.hpp"
#include "judge/tiles/tile_judge.hpp"
#include "judge/verdict/tally.hpp"
#include "planted.hpp"
#include "spec/describe/example.hpp"

namespace opvet::planted {
namespace {

// A case on the right device, with its forward and its gradient.
struct TiledCase {
  explicit TiledCase(Case given)
      : spec(std::move(given)), trial(spec, accepted_inputs(spec, {}, 0), {.tested = {&device}}) {
    computations.push_back(trial.forward());
    const Places wrt = spec.checks.grad ? gradient_inputs(spec) : Places();
    const Tensors cotangents = wrt.empty() ? Tensors() : main_cotangents(trial);
    if (std::ranges::any_of(cotangents, &Tensor::operator bool))
      computations.push_back(differentiated(trial.forward(), cotangents, wrt));
  }

  // By default with the smallest tiles that the ops allow.
  Verdicts judge(const Computation& computation, const Tensors& actual, double most_entries = 1) {
    const Tiling tiling = Tiling::create(computation.graph, {}, most_entries).value();
    for (const TilePlan& plan : tiling.plans) {
      least_tiles = std::min(least_tiles, plan.tile_count());
      shared_plans += std::ssize(plan.shared);
    }
    const Watcher watcher;
    TiledComputation tiled(computation, tiling, setting_of_tiles(trial), watcher);
    return judge_tiles(tiled, actual, {}, {}).verdicts;
  }

  // The right results pass. One entry fails, and alone, if it is off by twice what the whole oracle allows.
  void expect_sharp_verdicts(double most_entries = 1) {
    for (const Computation& computation : computations) {
      const Tensors results = trial.run(computation);
      for (const CheckResult& verdict : judge(computation, results, most_entries))
        EXPECT_FALSE(is_failure(verdict.status)) << spec.op << " " << computation.order << ": " << verdict.message;
      const std::unique_ptr<Estimate> whole = oracle_estimate(trial, computation);
      whole->complete();
      for (std::size_t i = 0; i < results.size(); ++i) {
        const Index entry = results[i].count() - 1;
        const double allowed =
            entry < 0 ? kInfinity : whole->allowed(i, Estimate::Allowance::likely).entries<double>()[entry];
        if (!is_float(results[i].dtype()) || !std::isfinite(allowed) || whole->marked(Mark::tie, i)[entry]) continue;
        Tensors wrong = results;
        wrong[i] = edited(wrong[i], [&](auto& values) { values[entry] += allowed > 1e-30 ? 2.5 * allowed : 1; });
        const CheckResult verdict = judge(computation, wrong, most_entries)[i];
        ASSERT_EQ(verdict.mismatches, 1) << spec.op << " " << computation.order << " " << i;
        EXPECT_EQ(verdict.worst[0].index, unravel(entry, results[i].shape()));
      }
    }
  }

  Case spec;
  PlantedDevice device{kNoFault};
  Trial trial;
  std::vector<Computation> computations;
  Index least_tiles = std::numeric_limits<Index>::max();
  Index shared_plans = 0;
};

TEST(Tiles, AreAsSharpAsTheWholeOracleOnEveryOp) {
  for (const Op* op : public_ops()) {
    if (op->identities || !op->vectors.empty()) continue;
    for (const Case& example : parse_spec(example_spec(*op), "example.json"))
      TiledCase(example).expect_sharp_verdicts();
  }
}

using Edit = std::function<void(std::vector<double>&, Random)>;

// Faults, and other right answers at ties and kinks.
const std::vector<std::pair<std::string, Edit>> kEdits{
    {"none", [](auto&, Random) {}},
    {"one entry", [](auto& values, Random random) { values[random.bits() % values.size()] += 3; }},
    {"one NaN", [](auto& values, Random random) { values[random.bits() % values.size()] = kNaN; }},
    {"a huge last entry", [](auto& values, Random) { values.back() = 1e4; }},
    {"zeros", [](auto& values, Random) { std::ranges::fill(values, 0); }},
    {"a gain", [](auto& values, Random) { std::ranges::for_each(values, [](double& value) { value *= 1.25; }); }},
    {"ties count twice",
     [](auto& values, Random) {
       const std::vector<double> before = values;
       for (double& value : values) value *= static_cast<double>(std::ranges::count(before, value));
     }},
    {"the first of a tie takes all", [](auto& values, Random) {
       for (auto first = values.begin(); first != values.end(); ++first) {
         const double share = *first;
         *first *= static_cast<double>(std::count(first, values.end(), share));
         std::replace(first + 1, values.end(), share, 0.0);
       }
     }}};

std::vector<std::string> statuses_of(const Case& spec, const Plant& plant, std::uint64_t seed, bool counts_as_large) {
  PlantedDevice device(plant);
  Trial trial(spec, accepted_inputs(spec, {}, seed),
              {.tested = {.device = &device, .is_built_in = true}, .seed = seed, .counts_as_large = counts_as_large});
  const Verdicts verdicts = run_checks(trial);
  EXPECT_EQ(verdicts.at(0).source.ends_with("in tiles"), counts_as_large);
  return not_passed(verdicts);
}

TEST(Tiles, GiveEachPlantedFaultTheStatusOfTheWholeCase) {
  int failures = 0;
  std::uint64_t seed = 0;
  for (
      const char* keys :
      {R"("op": "max", "attrs": {"axes": [1]}, "inputs": {"x": {"shape": [6, 20], "integers": [1, 5]}})",
       R"("op": "relu", "inputs": {"x": {"shape": [6, 20], "integers": [-1, 1]}})",
       R"("op": "maximum", "inputs": {"x": {"shape": [40], "integers": [1, 3]}, "y": {"shape": [40], "integers": [1, 3]}})",
       R"("op": "softmax", "dtype": "bfloat16", "inputs": {"x": [6, 20]})",
       R"("op": "softmax", "inputs": {"x": {"values": [["-inf", "-inf"], ["-inf", "-inf"], [1, 2]]}})",
       R"("op": "exp", "dtype": "float16", "inputs": {"x": {"shape": [50], "uniform": [-20, 13]}})",
       R"("op": "layer_norm", "inputs": {"x": [6, 20], "weight": [20]})",
       R"("op": "matmul", "dtype": "float64", "inputs": {"x": [5, 7], "y": [7, 3]})"}) {
    const Case spec = case_of_keys(keys);
    for (const auto& [name, edit] : kEdits) {
      for (const int order : {0, 1}) {
        const Random random(++seed);
        const Plant plant = wrong_result(order, 0, [&, &edit = edit](auto& values) { edit(values, random); });
        const std::vector<std::string> whole = statuses_of(spec, plant, seed, false);
        EXPECT_EQ(statuses_of(spec, plant, seed, true), whole) << keys << ", " << name << ", order " << order;
        failures += whole.empty() ? 0 : 1;
      }
    }
  }
  EXPECT_GT(failures, 70);
}

TEST(Tiles, FollowViewsAndSlices) {
  TiledCase views(case_of_keys(R"("inputs": {"x": [6, 4, 10]}, "outputs": ["y"], "graph": [
    {"op": "exp", "inputs": ["x"], "outputs": ["e"]},
    {"op": "prim.strided", "inputs": ["e"], "outputs": ["v"], "attrs": {"shape": [5, 24], "strides": [1, 10], "offset": 5}},
    {"op": "slice", "inputs": ["v"], "outputs": ["s"], "attrs": {"axes": [0], "starts": [1], "ends": [4]}},
    {"op": "softmax", "inputs": ["s"], "outputs": ["y"], "attrs": {"axis": 0}}])"));
  views.expect_sharp_verdicts();
  EXPECT_EQ(views.least_tiles, 6);
}

TEST(Tiles, CutTheGradientOfATopKAlongEachOtherAxis) {
  for (const auto& [axis, lines] : {std::pair(0, 20 * 4), {1, 6 * 4}, {-1, 6 * 20}}) {
    TiledCase top(case_of_keys(
        fmt::format(R"("op": "prim.topk", "attrs": {{"k": 3, "axis": {}}}, "inputs": {{"x": [6, 20, 4]}})", axis)));
    top.expect_sharp_verdicts();
    EXPECT_EQ(top.least_tiles, lines);
  }
}

TEST(Tiles, ShareTheStatisticsOfRows) {
  for (const char* keys : {R"("op": "layer_norm", "inputs": {"x": [600, 128], "weight": [128]})",
                           R"("op": "cross_entropy", "inputs": {"x": [100, 700], "label": [100]})",
                           R"("op": "attention", "dtype": "bfloat16", "attrs": {"causal": true},
                              "inputs": {"q": [256, 4], "k": [256, 4], "v": [256, 4]})"}) {
    TiledCase shared(case_of_keys(keys));
    shared.expect_sharp_verdicts(2e5);
    EXPECT_GT(shared.shared_plans, 0) << keys;
  }
}

TEST(Tiles, DescribeMismatchesAsOneTallyDoesOnAnyNumberOfThreads) {
  TiledCase product(case_of_keys(R"("op": "matmul", "inputs": {"x": [40, 9], "y": [9, 70]})"));
  const Tensor wrong = edited(product.trial.outputs()[0], [](auto& values) {
    for (std::size_t entry = 3; entry < values.size(); entry += 35) values[entry] = 0;
  });
  const Tensor exact = product.trial.outputs()[0].cast(DType::float64);
  Tally whole(exact.shape());
  whole.add(wrong.values(), exact.values(), std::vector(exact.count(), 1e-4));
  std::vector<CheckResult> verdicts;
  for (const int threads : {1, 4}) {
    set_thread_limit(threads);
    verdicts.push_back(product.judge(product.computations[0], {wrong}, 500)[0]);
    EXPECT_EQ(verdicts.back().message, whole.result().message);
  }
  set_thread_limit(core_count());
  EXPECT_GT(product.least_tiles, 8);
  EXPECT_EQ(verdicts[0].map.ratios, verdicts[1].map.ratios);
  EXPECT_EQ(verdicts[0].worst.back().index, verdicts[1].worst.back().index);
}

// The screen's exponential, sums and products have code of their own.
TEST(Tiles, TheScreenHasTheOraclesValuesAndNoMoreThanItsErrors) {
  for (const char* keys :
       {R"("op": "matmul", "attrs": {"transpose_x": true}, "inputs": {"x": [1100, 13], "y": [1100, 19]})",
        R"("op": "exp", "inputs": {"x": {"shape": [999], "uniform": [-80, 80]}})",
        R"("op": "logsumexp", "attrs": {"axes": [1]}, "inputs": {"x": [3, 37, 5]})",
        R"("op": "conv2d", "inputs": {"x": [2, 3, 6, 5], "weight": [4, 3, 3, 2]})"}) {
    TiledCase one(case_of_keys(keys));
    for (const Computation& computation : one.computations) {
      const auto full = Oracle::create(computation.graph, computation.inputs, {}, Random(0));
      const auto screen = Oracle::create(computation.graph, computation.inputs, {.screened_unit = 0x1p-24}, Random(1));
      for (int sample = 0; sample < Oracle::kSamples; ++sample) full->add_sample();
      screen->add_sample();
      const std::vector<double> spread = full->spread(0).values();
      const std::vector<double> least = screen->least_deviation(0).values();
      for (std::size_t i = 0; i < spread.size(); ++i) {
        const double deviation = spread[i] / std::sqrt(Oracle::kSamples);
        ASSERT_NEAR(screen->values()[0].entries<double>()[i], full->values()[0].entries<double>()[i], 1e-5 * deviation)
            << keys;
        ASSERT_LT(least[i], 1.2 * deviation) << keys;
      }
    }
  }
}

}  // namespace
}  // namespace opvet::planted
