#include "check/sampling/sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opvet {
namespace {

// In roundings. A half type moves by up to two steps. A sum in float32 errs by dozens of its roundings.
constexpr double kNudgeOfHalf = 2;
constexpr double kNudgeOfWide = 64;
constexpr Index kMostNudgedCalls = 256;
constexpr std::int64_t kLargestSeed = (1 << 30) - 1;  // every framework takes it

bool may_be_weights(const std::vector<double>& values) {
  return std::ranges::none_of(values, [](double value) { return value < 0; }) &&
         std::accumulate(values.begin(), values.end(), 0.0) > 0.5;
}

// Magnitudes only grow, so a float that holds an index keeps it. Logits that are tiny or 0 tie once a softmax has
// rounded them, so where `ranks` is set they move as far as a logit of 1 does in float32.
Tensor nudged(const Tensor& input, double share, bool ranks, Random random) {
  std::vector<double> values = input.values();
  const double least = ranks && !may_be_weights(values) ? kNudgeOfWide * unit_roundoff(DType::float32) : 0;
  for (double& value : values) {
    const double moved = value + std::copysign(std::max(share * std::fabs(value), least), value) * random.uniform();
    if (std::fabs(moved) <= largest_finite(input.dtype())) value = moved;
  }
  return lay_out(Tensor::from_values(input.dtype(), input.shape(), values), input.layout());
}

double inner_product_of(const Tensor& a, const Tensor& b) {
  const std::vector<double> left = a.values();
  return std::inner_product(left.begin(), left.end(), b.values().begin(), 0.0);
}

}  // namespace

double nudge_of(DType dtype, const RoundingModel& model) {
  const double unit = unit_roundoff(dtype);
  return std::max((is_half(dtype) ? kNudgeOfHalf : kNudgeOfWide) * unit, kNudgeOfHalf * model.coarsest_unit(unit));
}

Sampler::Sampler(Trial& trial, Computation computation, Tensors cotangents, Places wrt)
    : trial_(trial),
      baseline_(*trial.setting.baseline.device),
      computation_(std::move(computation)),
      cotangents_(std::move(cotangents)),
      wrt_(std::move(wrt)) {
  for (const Tensor& output : trial.outputs()) results_.push_back({.type = output.type()});
  for (const std::size_t input : wrt_) results_.push_back({.type = trial.inputs()[input].type()});
  if (!wrt_.empty()) inner_products_.resize(results_.size(), {.type = {DType::float64, {}}});
}

Sampler::~Sampler() {
  trial_.device().reseed(0);
  baseline_.reseed(0);
}

int Sampler::seed_of(std::string_view stream, Index call) const {
  return static_cast<int>(trial_.random.fork(stream).fork(call).integer(1, kLargestSeed));
}

// A gradient that is absent is 0.
Tensors Sampler::run(Device& device, int seed, const Graph& graph, const Tensors& inputs) const {
  if (const auto& is_interrupted = trial_.setting.watcher.is_interrupted; is_interrupted && is_interrupted())
    throw Interrupted();
  device.reseed(seed);
  Tensors results = device.run(graph, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TensorType& type = results_[i].type;
    if (!results[i]) results[i] = Tensor(type.dtype, type.shape);
    if (same_shape(results[i].shape(), type.shape)) continue;
    throw DeviceFailure(Fault::beyond_opvet,
                        fmt::format("the shape of {} is random: it is {} in one call and {} in another",
                                    computation_.result_name(i), to_text(type.shape), to_text(results[i].shape())));
  }
  return results;
}

void Sampler::keep(const Tensors& results, Draws ResultDraws::*list) {
  for (std::size_t i = 0; i < results.size(); ++i) (results_[i].*list).add(results[i]);
  if (wrt_.empty()) return;
  const std::size_t outputs = cotangents_.size();
  double loss = 0;
  for (std::size_t i = 0; i < outputs; ++i) loss += cotangents_[i] ? inner_product_of(results[i], cotangents_[i]) : 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double sum = i < outputs ? loss : inner_product_of(results[i], trial_.inputs()[wrt_[i - outputs]]);
    (inner_products_[i].*list).add(Tensor::filled(DType::float64, {}, sum));
  }
}

void Sampler::draw(Index calls) {
  const Graph& graph = computation_.graph;
  const Tensors& inputs = computation_.inputs;
  for (Index call = results_[0].kernel.calls(); call < calls; ++call) {
    keep(run(trial_.device(), seed_of("kernel", call), graph, inputs), &ResultDraws::kernel);
    keep(run(baseline_, seed_of("baseline", call), graph, inputs), &ResultDraws::baseline);
    if (call % 2 == 0) keep(run(baseline_, seed_of("pilot", call / 2), graph, inputs), &ResultDraws::pilot);
  }
}

Tensors Sampler::nudged_inputs(Index call) const {
  const bool ranks = std::ranges::any_of(trial_.outputs(), is_integral, &Tensor::dtype);
  Tensors inputs = computation_.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_float(inputs[i].dtype())) continue;
    inputs[i] = nudged(inputs[i], nudge_of(inputs[i].dtype(), trial_.spec.rounding), ranks,
                       trial_.random.fork("nudge").fork(call).fork(i));
  }
  return inputs;
}

void Sampler::draw_for_rounding() {
  const Index calls = std::min(results_[0].pilot.calls(), kMostNudgedCalls);
  draw_nudged(calls);
  if (std::ranges::any_of(computation_.inputs, is_half, &Tensor::dtype)) draw_wide(calls);
}

void Sampler::draw_wide(Index calls) {
  const Computation wide = in_dtype(computation_, DType::float32);
  try {
    for (Index call = results_[0].wide.calls(); call < calls; ++call)
      keep(run(baseline_, seed_of("pilot", call), wide.graph, wide.inputs), &ResultDraws::wide);
  } catch (const DeviceFailure& failure) {
    if (failure.fault != Fault::exception && failure.fault != Fault::unsupported) throw;
  }
}

void Sampler::draw_nudged(Index calls) {
  for (Index call = results_[0].nudged.calls(); call < calls; ++call) {
    const int seed = seed_of("pilot", call);
    try {
      keep(run(baseline_, seed, computation_.graph, nudged_inputs(call)), &ResultDraws::nudged);
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::exception) throw;
      keep(run(baseline_, seed, computation_.graph, computation_.inputs),
           &ResultDraws::nudged);  // the nudge has left its domain
    }
  }
}

}  // namespace opvet
