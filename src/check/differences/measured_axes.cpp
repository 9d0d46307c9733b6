#include "check/differences/measured_axes.hpp"

#include <algorithm>
#include <cmath>

namespace opvet {
namespace {

// Each entry's index along the axis.
std::vector<Index> indices_along(const Shape& shape, Index axis) {
  Shape strides(shape.size());
  strides[axis] = 1;
  return offsets_of(shape, strides);
}

// Moves the slices whose index has this value at this bit, by more than any difference will, and not across zero.
bool spares_other_slices(const WideRun& run, const Variable& variable, ParallelAxis axis, int bit, Index value,
                         Random& random) {
  constexpr double kStepsInScale = 16;
  const auto is_moved = [&](Index slice) { return (slice >> bit & 1) == value; };
  const double scale = std::max(root_mean_square(variable.values), 1.0);
  const std::vector<Index> slices = indices_along(variable.values.shape(), axis.input_axis);
  std::vector<double> values = variable.values.values();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_moved(slices[i]) || !std::isfinite(values[i])) continue;
    const double step = random.away_from_zero() * std::max(std::fabs(values[i]), scale) / kStepsInScale;
    values[i] += std::fabs(step) < std::fabs(values[i]) ? step : std::copysign(step, values[i]);
  }
  const std::optional<Tensors> results = run.run_with(variable.place, values);
  if (!results) return false;
  for (std::size_t result = 0; result < results->size(); ++result) {
    const std::span before = run.results[result].entries<double>();
    const std::span after = (*results)[result].entries<double>();
    const std::vector<Index> reached = indices_along(run.results[result].shape(), axis.output_axis);
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (!is_moved(reached[i]) && before[i] != after[i] && !(std::isnan(before[i]) && std::isnan(after[i])))
        return false;
    }
  }
  return true;
}

// Any two indices differ in some bit, so each slice is once moved while each other one is watched.
bool is_parallel(const WideRun& run, const Variable& variable, ParallelAxis axis, Random& random) {
  const Index length = variable.values.shape()[axis.input_axis];
  const auto has_axis = [&](const Tensor& result) {
    return axis.output_axis >= 0 && axis.output_axis < std::ssize(result.shape()) &&
           result.shape()[axis.output_axis] == length;
  };
  if (length < 2 || !std::ranges::all_of(run.results, has_axis)) return false;
  for (int bit = 0; (length - 1) >> bit > 0; ++bit) {
    for (const Index value : {0, 1}) {
      if (!spares_other_slices(run, variable, axis, bit, value, random)) return false;
    }
  }
  return true;
}

}  // namespace

std::vector<ParallelAxis> measure_parallel_axes(const WideRun& run, const Variable& variable, Random random) {
  std::vector<ParallelAxis> axes;
  const Index rank = std::ssize(variable.values.shape());
  for (Index axis = 0; axis < rank; ++axis) {
    // Counted from the end, as broadcasting does, or from the start, as batches do.
    const Index from_end = axis + std::ssize(run.results.at(0).shape()) - rank;
    const auto holds_for = [&](Index output_axis) {
      return std::ranges::count(axes, output_axis, &ParallelAxis::output_axis) == 0 &&
             is_parallel(run, variable, {axis, output_axis}, random);
    };
    if (holds_for(from_end)) {
      axes.push_back({axis, from_end});
    } else if (from_end != axis && holds_for(axis)) {
      axes.push_back({axis, axis});
    }
  }
  return axes;
}

}  // namespace opvet
