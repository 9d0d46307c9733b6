// The screen of the tiles may pass only what the whole model would, whatever it leaves out.
#include "check/tiles/large_case.hpp"
#include "check/trial/cotangents.hpp"
#include "judge/tiles/tile_judge.hpp"
#include "planted.hpp"
#include "rounding/allowances.hpp"
#include "spec/describe/example.hpp"

namespace opvet::planted {
namespace {

std::vector<Computation> forward_and_gradient(Trial& trial) {
  std::vector<Computation> computations{trial.forward()};
  const Places wrt = trial.spec.checks.grad ? gradient_inputs(trial.spec) : Places();
  const Tensors cotangents = wrt.empty() ? Tensors() : main_cotangents(trial);
  if (std::ranges::any_of(cotangents, &Tensor::operator bool))
    computations.push_back(differentiated(trial.forward(), cotangents, wrt));
  return computations;
}

// The largest share of σ that an entry's bound has. So many samples give σ to within some percent.
double largest_share_of_sigma(const Case& spec) {
  constexpr int kManySamples = 400;
  constexpr double kLeastWithSquare = 1e-150;
  PlantedDevice device(kNoFault);
  Trial trial(spec, accepted_inputs(spec, {}, 0), {.tested = {&device}});
  double largest = 0;
  for (const Computation& computation : forward_and_gradient(trial)) {
    RoundingModel model{.is_fused = true};
    const Graph lowered = lower_to_oracles(computation.graph, model);
    const auto whole = Oracle::create(lowered, computation.inputs, model, Random(0));
    model.screened_unit = 0x1p-24;
    const std::optional<BoundedRun> run = bounded_run(lowered, computation.inputs, model);
    for (int sample = 0; run && sample < kManySamples; ++sample) whole->add_sample();
    for (std::size_t i = 0; run && i < run->results.size(); ++i) {
      const std::vector<double> spread = whole->spread(i).values();
      const std::vector<double> exact = run->results[i].exact.values();
      const std::vector<double> least = run->results[i].least_deviation.values();
      for (std::size_t entry = 0; entry < least.size(); ++entry) {
        if (least[entry] > kLeastWithSquare && std::isfinite(least[entry] + exact[entry]))
          largest = std::max(largest, least[entry] / (spread[entry] / std::sqrt(kManySamples)));
      }
    }
  }
  return largest;
}

// 3/4, and the scatter of the samples.
constexpr double kMostShareOfSigma = 0.82;

TEST(Screen, StaysBelowTheSigmaOfEveryOp) {
  int bounded = 0;
  for (const Op* op : public_ops()) {
    if (op->identities || !op->vectors.empty()) continue;
    for (const Case& example : parse_spec(example_spec(*op), "example.json")) {
      const double share = largest_share_of_sigma(example);
      EXPECT_LT(share, kMostShareOfSigma) << op->name;
      bounded += share > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(bounded, 40);
}

// Chains of the ops that carry errors, with broadcasts, values that are read twice and sums that cancel.
std::string random_chain(Random& random, const char* dtype) {
  const auto pick = [&](const std::vector<std::string>& choices) { return choices[random.bits() % choices.size()]; };
  std::vector<std::string> values{"x", "y", "row", "column", "alike"};
  std::vector<std::string> nodes;
  const auto add = [&](const std::string& op, const std::vector<std::string>& inputs, const std::string& attrs = "") {
    std::string name = fmt::format("v{}", nodes.size());
    nodes.push_back(fmt::format(R"({{"op": "{}", "inputs": ["{}"], "outputs": ["{}"], "attrs": {{{}}}}})", op,
                                fmt::join(inputs, R"(", ")"), name, attrs));
    return name;
  };
  std::string last = add("mul", {pick(values), pick(values)});
  for (int step = 0; step < 5; ++step) {
    values.push_back(last);
    const std::string op = pick({"add", "sub", "mul", "div", "neg", "exp", "transpose", "sum", "matmul", "softmax"});
    if (op == "sum") {
      last = add(op, {last}, fmt::format(R"("axes": [{}], "keepdims": true)", random.bits() % 2));
    } else if (op == "matmul") {
      last = add(op, {add("add", {last, "y"}), pick({"x", "alike"})});
    } else if (op == "neg" || op == "exp" || op == "transpose" || op == "softmax") {
      last = add(op, {last});
    } else {
      last = add(op, random.bits() % 2 == 0 ? std::vector{last, pick(values)} : std::vector{pick(values), last});
    }
  }
  return fmt::format(R"("dtype": "{}", "outputs": ["{}"], "graph": [{}], "inputs": {{"x": [6, 6], "y": [6, 6],
      "row": [1, 6], "column": [6, 1], "alike": {{"shape": [6, 6], "integers": [-1, 1]}}}})",
                     dtype, last, fmt::join(nodes, ", "));
}

TEST(Screen, StaysBelowTheSigmaOfRandomGraphs) {
  Random random(0);
  int bounded = 0;
  for (int number = 0; number < 150; ++number) {
    const std::string keys = random_chain(random, std::array{"float32", "bfloat16", "float16"}[number % 3]);
    const double share = largest_share_of_sigma(case_of_keys(keys));
    EXPECT_LT(share, kMostShareOfSigma) << keys;
    bounded += share > kMostShareOfSigma / 2 ? 1 : 0;
  }
  EXPECT_GT(bounded, 50);
}

constexpr Index kKeys = 300;

using MaskRule = std::function<bool(Index query, Index key)>;
const MaskRule kCausal = [](Index query, Index key) { return key <= query; };

// An attention whose last input is its mask.
struct MaskedCase {
  MaskedCase(const std::string& keys, const MaskRule& is_seen, double seen, double hidden)
      : spec(case_of_keys(keys)), inputs(accepted_inputs(spec, {}, 0)) {
    inputs.back() = edited(inputs.back(), [&](auto& values) {
      for (Index i = 0; i < kKeys * kKeys; ++i) values[i] = is_seen(i / kKeys, i % kKeys) ? seen : hidden;
    });
  }

  // For each result of the forward and the gradient, the share of the entries that the screen works out. It must still
  // have the values of the whole oracle.
  std::vector<double> shares_of_work() const {
    PlantedDevice device(kNoFault);
    Trial trial(spec, inputs, {.tested = {&device}});
    std::vector<double> shares;
    for (const Computation& computation : forward_and_gradient(trial)) {
      const Tiling tiling = Tiling::create(computation.graph, {}, 3e5).value();
      TiledComputation tiled(computation, tiling, setting_of_tiles(trial), trial.setting.watcher);
      for (const TilePlan& plan : tiling.plans) shares.push_back(share_of_work(tiled, plan));
    }
    return shares;
  }

  static double share_of_work(TiledComputation& tiled, const TilePlan& plan) {
    tiled.share(plan, SharedErrors::bounded);
    double screened = 0;
    double all = 0;
    for (Index number = 0; number < plan.tile_count(); ++number) {
      const BoundedTile bounded = tiled.bounded_tile(plan, plan.tile(number));
      const Computation whole = tiled.tile(plan, plan.tile(number)).computation;
      screened += entries_of(bounded.tile.computation.graph);
      all += entries_of(whole.graph);
      EXPECT_THAT(bounded.values.value()[0].exact.values(),
                  testing::Pointwise(testing::NanSensitiveDoubleNear(1e-9),
                                     Oracle::create(whole.graph, whole.inputs, {}, Random(0))->values()[0].values()));
    }
    return screened / all;
  }

  Case spec;
  Tensors inputs;
};

const std::string kAddedMask = R"("op": "attention",
    "inputs": {"q": [300, 4], "k": [300, 4], "v": [300, 4], "mask": [300, 300]})";

std::string written_out(const std::string& last_node) {
  return R"("outputs": ["out"], "graph": [
    {"op": "transpose", "inputs": ["k"], "outputs": ["t"]},
    {"op": "matmul", "inputs": ["q", "t"], "outputs": ["scores"]},
    {"constant": "-inf", "outputs": ["low"]},
    {"op": "where", "inputs": ["mask", "scores", "low"], "outputs": ["masked"]},
    {"op": "softmax", "inputs": ["masked"], "outputs": ["weights"]},)" +
         last_node + R"(], "inputs": {"q": [300, 4], "k": [300, 4], "v": [300, 4],
    "mask": {"shape": [300, 300], "dtype": "bool"}})";
}

TEST(Screen, SkipsTheBlocksThatAnyMaskHides) {
  const MaskRule window = [](Index query, Index key) { return std::abs(query - key) < 20; };
  const MaskRule documents = [](Index query, Index key) { return query / 150 != key / 150; };
  const std::string product = R"({"op": "matmul", "inputs": ["weights", "v"], "outputs": ["out"]})";
  for (const MaskRule& rule : {kCausal, window, documents}) {
    for (const MaskedCase& one : {MaskedCase(kAddedMask, rule, 0, -kInfinity), MaskedCase(kAddedMask, rule, 0, -1e9),
                                  MaskedCase(written_out(product), rule, 1, 0)})
      EXPECT_THAT(one.shares_of_work(), testing::Each(testing::Lt(0.9))) << one.spec.op;
  }
}

// One open entry of a shared value would send all of it to the whole model.
TEST(Screen, SharesNoValueOfTheResultsOwnSize) {
  const Case spec = case_of_keys(written_out(R"({"op": "matmul", "inputs": ["weights", "v"], "outputs": ["sums"]},
                                                {"op": "neg", "inputs": ["sums"], "outputs": ["out"]})"));
  const TilePlan plan = Tiling::create(spec.graph, {}, 3e5).value().plans.at(0);
  for (const TilePlan& shared : plan.shared) EXPECT_NE(shared.shape, plan.shape);
  EXPECT_TRUE(plan.keys.has_value());
}

TEST(Screen, KeepsTheBlocksThatStillCount) {
  EXPECT_THAT(MaskedCase(kAddedMask, kCausal, 0, -20).shares_of_work(), testing::Each(1));
  // A row that is all masked by a finite number has weights on all keys.
  const MaskRule padded = [](Index query, Index key) { return query != 3 && key <= query; };
  EXPECT_LT(MaskedCase(kAddedMask, padded, 0, -1e9).shares_of_work()[0], 1);
  MaskedCase with_nan(kAddedMask, kCausal, 0, -kInfinity);
  with_nan.inputs[2] = edited(with_nan.inputs[2], [](auto& values) { values.back() = kNaN; });
  EXPECT_EQ(with_nan.shares_of_work()[0], 1);
  const std::string leak = R"({"op": "add", "inputs": ["weights", "scores"], "outputs": ["leaked"]},
                              {"op": "matmul", "inputs": ["leaked", "v"], "outputs": ["out"]})";
  EXPECT_EQ(MaskedCase(written_out(leak), kCausal, 1, 0).shares_of_work()[0], 1);
}

}  // namespace
}  // namespace opvet::planted
