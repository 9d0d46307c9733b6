#include "check/trial/wide_run.hpp"

#include <algorithm>
#include <cmath>

#include "check/trial/spoilt_calls.hpp"

namespace opvet {
namespace {

// Indices and labels lie below this. Larger floats may be whole only because they have no bits left for a fraction.
constexpr double kLargestLabel = 0x1p16;

// A value in a half type seldom changes under the small move, and nearly always under the large one. A kernel that
// rounds to one therefore changes far fewer results under the small move.
constexpr double kMoveBelowHalfTypes = 0x1p-18;
constexpr double kMoveAboveHalfTypes = 0x1p-6;
constexpr Index kFewerChangesInHalfTypes = 8;
// A result with steps, as a gradient has at a kink, changes seldom under the small move too. But few of its entries
// change under the large one, against those that change under a far larger one, and each changes by much of its size.
constexpr double kMoveAcrossSteps = 0x1p-2;
constexpr Index kMoreChangesAcrossSteps = 2;
constexpr double kMostGainOfRounding = 16;

// At this step, the fourth difference of a smooth function is about 2⁻⁸⁰ of it, so all that shows is rounding noise.
constexpr double kFourthDifferenceStep = 0x1p-20;
// Far above the noise of float64, and far below that of float32. A few entries may be ill-conditioned, so one in four
// must show it.
constexpr double kNoiseBetweenFloats = 0x1p-34;
constexpr Index kEntriesPerNoisyOne = 4;

// A crash or a hang is a fault at any dtype. The rest may only mean that the kernel lacks this one.
std::optional<Tensors> run_unless_refused(Device& device, const Graph& graph, const Tensors& inputs,
                                          bool must_be_wide) {
  try {
    const Tensors results = device.run(graph, inputs);
    const auto is_half_type = [](const Tensor& tensor) { return tensor && is_half(tensor.dtype()); };
    // A kernel that gives a half type whatever it is given has no wide run.
    if (must_be_wide && std::ranges::any_of(results, is_half_type)) return std::nullopt;
    return results;
  } catch (const DeviceFailure& failure) {
    if (failure.fault == Fault::crash || failure.fault == Fault::timeout ||
        (failure.fault == Fault::guard && !must_be_wide))
      throw;
    return std::nullopt;
  }
}

// Nothing where the results change their sizes.
std::optional<Tensors> run_again(const WideRun& run, const Tensors& inputs) {
  std::optional<Tensors> results = run_unless_refused(*run.device, run.computation.graph, inputs, false);
  if (results) results = as_doubles(*results);
  if (results && is_far_from(*results, run.results, run.computation)) {
    require_unspoilt(*run.device, run.computation, inputs, *results);
    require_unspoilt(*run.device, run.computation, run.computation.inputs, run.results);
  }
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return a.count() == b.count(); };
  return results && std::ranges::equal(*results, run.results, is_alike) ? results : std::nullopt;
}

struct ChangedEntries {
  Index all = 0;
  Index gently = 0;  // by no more than a rounding passes on
};

// Of the entries of one float result, or without one of all.
ChangedEntries changed_entries(const WideRun& run, std::size_t moved, std::optional<std::size_t> only, double step,
                               Random random) {
  const std::optional<Tensors> results =
      run.run_moved(moved, [&](double x) { return x + step * random.away_from_zero() * x; });
  ChangedEntries changes;
  for (std::size_t result = 0; results && result < results->size(); ++result) {
    const bool is_integer = !run.is_integer.empty() && run.is_integer[result];
    if (only.value_or(result) != result || is_integer || !run.results[result]) continue;
    const double scale = root_mean_square(run.results[result]);
    for (Index i = 0; i < run.results[result].count(); ++i) {
      const double value = run.results[result].entries<double>()[i];
      const double change = std::fabs((*results)[result].entries<double>()[i] - value);
      if (!(change > 0)) continue;
      ++changes.all;
      if (change <= kMostGainOfRounding * step * (std::fabs(value) + scale)) ++changes.gently;
    }
  }
  return changes;
}

}  // namespace

std::optional<Tensors> WideRun::run_moved(std::size_t moved, const std::function<double(double)>& move) const {
  Tensors inputs = computation.inputs;
  for (Tensor& input : std::span(inputs).first(moved)) {
    if (may_hold_labels(input)) continue;
    std::vector<double> values = input.values();
    std::ranges::transform(values, values.begin(), move);
    input = Tensor::from_values(input.dtype(), input.shape(), values);
  }
  return run_again(*this, inputs);
}

std::optional<Tensors> WideRun::run_with(std::size_t input, std::span<const double> values) const {
  Tensors inputs = computation.inputs;
  inputs[input] = Tensor::from_values(inputs[input].dtype(), inputs[input].shape(), values);
  return run_again(*this, inputs);
}

std::optional<WideRun> run_widest(Device& device, const Computation& computation, DType narrowest) {
  for (const DType dtype : {DType::float64, DType::float32}) {
    if (size_of(dtype) < size_of(narrowest)) break;
    WideRun run{&device, dtype, in_dtype(computation, dtype)};
    if (std::optional<Tensors> results =
            run_unless_refused(device, run.computation.graph, run.computation.inputs, true)) {
      for (const Tensor& result : *results) run.is_integer.push_back(result && !is_float(result.dtype()));
      run.results = as_doubles(std::move(*results));
      return run;
    }
  }
  return std::nullopt;
}

double working_unit(const WideRun& run, std::size_t moved, Random random) {
  if (is_rounded_to_half(run, moved, std::nullopt, random)) return unit_roundoff(DType::bfloat16);
  if (run.dtype != DType::float64) return unit_roundoff(run.dtype);
  std::vector<Tensors> stencil;
  for (const double k : {-2.0, -1.0, 1.0, 2.0}) {
    Random direction = random;
    std::optional<Tensors> results =
        run.run_moved(moved, [&](double x) { return x + k * kFourthDifferenceStep * direction.away_from_zero() * x; });
    if (!results) return unit_roundoff(DType::float64);
    stencil.push_back(std::move(*results));
  }
  Index changed = 0;
  Index noisy = 0;
  for (std::size_t result = 0; result < run.results.size(); ++result) {
    const double scale = run.results[result] ? root_mean_square(run.results[result]) : 0;
    for (Index i = 0; i < run.results[result].count(); ++i) {
      const double centre = run.results[result].entries<double>()[i];
      const auto change = [&](std::size_t point) { return stencil[point][result].entries<double>()[i] - centre; };
      if (!std::isfinite(centre) || (change(0) == 0 && change(3) == 0)) continue;
      ++changed;
      const double fourth_difference = change(0) + change(3) - 4 * (change(1) + change(2));
      if (std::fabs(fourth_difference) > kNoiseBetweenFloats * (std::fabs(centre) + scale)) ++noisy;
    }
  }
  // A single result may show no noise by chance, but one that float32 holds exactly was rounded to it.
  const bool is_narrow = changed > 0 && std::ranges::all_of(stencil[0], [](const Tensor& result) {
                           return !result || result.same_bits(result.cast(DType::float32).cast(DType::float64));
                         });
  return unit_roundoff(is_narrow || kEntriesPerNoisyOne * noisy > changed ? DType::float32 : DType::float64);
}

bool is_rounded_to_half(const WideRun& run, std::size_t moved, std::optional<std::size_t> only, Random random) {
  const auto changed_by = [&](double step) { return changed_entries(run, moved, only, step, random); };
  const Index at_large_moves = changed_by(kMoveAboveHalfTypes).gently;
  return kFewerChangesInHalfTypes * changed_by(kMoveBelowHalfTypes).all < at_large_moves &&
         changed_by(kMoveAcrossSteps).all <= kMoreChangesAcrossSteps * at_large_moves;
}

bool may_hold_labels(const Tensor& input) {
  return std::ranges::all_of(
      input.values(), [](double value) { return value == std::floor(value) && std::fabs(value) < kLargestLabel; });
}

}  // namespace opvet
