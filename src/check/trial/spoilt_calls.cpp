#include "check/trial/spoilt_calls.hpp"

#include <algorithm>
#include <cmath>

#include "check/trial/wide_run.hpp"

namespace opvet {
namespace {

// Far is this share of the result's largest entry. A result may be nothing but noise, so it is also this share of the
// inputs' size.
constexpr double kFarShareOfResult = 0.25;
constexpr double kFarShareOfInputs = 0.0625;

// Each call may choose the signs of vectors anew, and the shares of a gradient at a tie.
bool has_one_answer(const Computation& computation) {
  return computation.order == 0 && std::ranges::none_of(computation.graph.nodes, has_free_vectors);
}

}  // namespace

bool has_new_non_finite(const Tensors& results, const Tensors& earlier) {
  return !std::ranges::equal(results, earlier, [](const Tensor& now, const Tensor& before) {
    return !has_non_finite(now) || has_non_finite(before);
  });
}

bool is_far_from(const Tensors& results, const Tensors& earlier, const Computation& computation) {
  if (has_new_non_finite(results, earlier) || has_new_non_finite(earlier, results)) return true;
  for (std::size_t i = 0; i < results.size() && has_one_answer(computation); ++i) {
    if (!results[i] || results[i].count() != earlier[i].count()) continue;
    const Tensor now = results[i].cast(DType::float64);
    const Tensor before = earlier[i].cast(DType::float64);
    double change = 0;
    double size = 0;
    for (Index entry = 0; entry < now.count(); ++entry) {
      change = std::fmax(change, std::fabs(now.entries<double>()[entry] - before.entries<double>()[entry]));
      size = std::fmax(size, std::fabs(before.entries<double>()[entry]));
    }
    const auto is_small_beside = [&](const Tensor& input) {
      return change <= kFarShareOfInputs * root_mean_square(input);
    };
    if (change > kFarShareOfResult * size && std::ranges::none_of(computation.inputs, is_small_beside)) return true;
  }
  return false;
}

void require_unspoilt(Device& device, const Computation& computation, const Tensors& inputs, const Tensors& results) {
  if (!is_far_from(results, device.run(computation.graph, inputs), computation)) return;
  throw DeviceFailure(Guard::unrepeatable,
                      "unrepeatable: a call that opvet made to measure the kernel gave another result the second time");
}

}  // namespace opvet
