// No mutant of a right kernel passes if it is ten times beyond the resolution that the check reports.
#include <numeric>

#include "check/planted.hpp"
#include "check/recording/recording.hpp"

namespace opvet::planted {
namespace {

constexpr double kTimesResolution = 10;

enum class Source : std::uint8_t {
  oracle,
  tolerance,
  definition,
  file,
  baseline,
  own_op_file,
  own_op_baseline,
  own_op_forward_baseline,
  own_op_alone
};
enum class Mutation : std::uint8_t { zeroed, scaled, swapped, stale, nan };

constexpr std::array kCalls{
    R"("op": "tanh", "inputs": {"x": [6, 17]})",
    R"("op": "softmax", "inputs": {"x": [5, 23]})",
    R"("op": "rms_norm", "inputs": {"x": [4, 40], "weight": [40]})",
    R"("op": "matmul", "inputs": {"x": [7, 19], "y": [19, 5]})",
    R"("op": "mul", "inputs": {"x": [9, 11], "y": [11]})",
};

class Mutants : public testing::TestWithParam<std::tuple<Source, DType>> {
 protected:
  void start(std::uint64_t new_seed, Random& random) {
    seed = new_seed;
    spec = case_of_keys(fmt::format(R"({}, "dtype": "{}", "checks": {{"output": {{}}, "grad": {{"method": "{}"}}}})",
                                    kCalls.at(random.integer(0, kCalls.size() - 1)), name_of(dtype),
                                    seed % 2 == 0 ? "probe" : "full"));
    inputs = accepted_inputs(spec, {}, seed);
    OracleDevice oracle;
    Trial recording(spec, inputs, {.tested = {&oracle}, .seed = seed});
    file = record_trial(recording);
    if (source == Source::definition) spec.definition = spec.graph;
    spec.is_user_op = source == Source::definition || source >= Source::own_op_file;
  }

  // The kernel has only the case's dtype, or on half of the seeds every dtype.
  Verdicts judge(const Plant& plant) const {
    const Plant kernel = [&](int order, const Graph& graph, const Tensors& given) {
      if (seed % 4 < 2 && given[0].dtype() != dtype) throw DeviceFailure(Fault::unsupported, "not this dtype");
      return plant(order, graph, given);
    };
    const Plant eager = [&](int order, const Graph& graph, const Tensors& given) {
      if (order > 0 && source == Source::own_op_forward_baseline)
        throw DeviceFailure(Fault::unsupported, "no gradient");
      return right(graph, given);
    };
    PlantedDevice tested(kernel);
    PlantedDevice baseline(eager);
    TrialSetting setting{.tested = {&tested, "mutant"}, .seed = seed};
    if (source == Source::baseline || source == Source::own_op_baseline || source == Source::own_op_forward_baseline)
      setting.baseline = {&baseline, "eager"};
    if (source == Source::file || source == Source::own_op_file) setting.reference = &file;
    if (source == Source::tolerance) setting.bound = Bound{16 * unit_roundoff(dtype), 16 * unit_roundoff(dtype)};
    Trial trial(spec, inputs, setting);
    return run_checks(trial);
  }

  // The first result of this order, for other inputs.
  std::vector<double> stale_values(int order) const {
    OracleDevice oracle;
    Trial other(spec, accepted_inputs(spec, {}, seed + 1000), {.tested = {&oracle}, .seed = seed});
    const StoredCase stored = record_trial(other);
    return (order == 0 ? stored.outputs : stored.grads).at(0).tensor.values();
  }

  const Source source = std::get<0>(GetParam());
  const DType dtype = std::get<1>(GetParam());
  std::uint64_t seed = 0;
  Case spec;
  Tensors inputs;
  StoredCase file;
};

const CheckResult& verdict_of_order(const Verdicts& verdicts, int order) {
  return *std::ranges::find(verdicts, order == 0 ? "output" : "grad", &CheckResult::check);
}

// The resolution speaks of a quarter of the entries, so this is one of the largest eighth.
Index large_entry(const std::vector<double>& values, Random& random) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](Index i) { return std::fabs(values[i]); });
  return order.at(random.integer(0, std::ssize(order) / 8));
}

TEST_P(Mutants, NoneFarBeyondTheResolutionPasses) {
  int tried = 0;
  for (std::uint64_t next = 0; next < 4; ++next) {
    Random random = Random(next).fork(name_of(dtype)).fork(static_cast<std::uint64_t>(source));
    start(next, random);
    const Verdicts unmutated = judge(kNoFault);
    ASSERT_FALSE(has_failure(unmutated)) << spec.json << first_failure(unmutated).message;
    for (const int order : {0, 1}) {
      const CheckResult& before = verdict_of_order(unmutated, order);
      if (before.status != Status::passed) continue;
      ASSERT_TRUE(before.resolution) << spec.json;
      const double least = kTimesResolution * *before.resolution;
      const std::vector<double> values = (order == 0 ? file.outputs : file.grads).at(0).tensor.values();
      const std::vector<double> stale = stale_values(order);
      for (const Mutation mutation :
           {Mutation::zeroed, Mutation::scaled, Mutation::swapped, Mutation::stale, Mutation::nan}) {
        const Index chosen = large_entry(values, random);
        const bool is_everywhere = random.integer(0, 1) == 1;
        const auto mutate = [&](std::vector<double>& entries) {
          const std::vector<double> own = entries;
          for (Index i = is_everywhere ? 0 : chosen; i < (is_everywhere ? std::ssize(own) : chosen + 1); ++i) {
            entries[i] = std::array{0.0, own[i] * (1 + 1.01 * least), own[(i + 1) % own.size()], stale[i], kNaN}.at(
                static_cast<std::size_t>(mutation));
          }
        };
        std::vector<double> mutated = values;
        mutate(mutated);
        if (std::fabs(mutated[chosen] / values[chosen] - 1) < least) continue;
        ++tried;
        const Verdicts verdicts = judge(wrong_result(order, 0, mutate));
        EXPECT_TRUE(has_failure(verdicts) || verdict_of_order(verdicts, order).status != Status::passed)
            << spec.json << " seed " << seed << ", order " << order << ", mutation " << static_cast<int>(mutation)
            << (is_everywhere ? " everywhere" : "") << ", resolution " << *before.resolution;
      }
    }
  }
  EXPECT_GE(tried, 4);
}

INSTANTIATE_TEST_SUITE_P(EverySource, Mutants,
                         testing::Combine(testing::Values(Source::oracle, Source::tolerance, Source::definition,
                                                          Source::file, Source::baseline, Source::own_op_file,
                                                          Source::own_op_baseline, Source::own_op_forward_baseline,
                                                          Source::own_op_alone),
                                          testing::ValuesIn(kFloatDTypes)));

}  // namespace
}  // namespace opvet::planted
