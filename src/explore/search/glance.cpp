#include "explore/search/glance.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "check/trial/variables.hpp"
#include "explore/search/disagreement.hpp"
#include "tensor/fill.hpp"

namespace opvet::explorer {
namespace {

// In entries: what a call costs however small its tensors are, and the most that its code may add.
constexpr Index kWorkOfCall = 20'000;
constexpr Index kMostWorkOfCode = 12'000'000;
// The oracle takes so many times as long for an entry as a framework does.
constexpr double kWorkOfOracleEntry = 4;
// Larger cotangents are drawn only once the reference has shown that it can make such a result.
constexpr Index kMostEntriesOfGuess = 1 << 22;
// A prime that is far from any power of two, so that no kernel's wrong index is off by a multiple of it.
constexpr Index kPeriodOfCotangent = 6007;

struct Call {
  Graph graph;
  Tensors inputs;
};

// One that is absent counts as an integer, which has no cotangent either.
TensorTypes types_of_tensors(std::span<const Tensor> tensors) {
  TensorTypes types;
  for (const Tensor& tensor : tensors) types.push_back(tensor ? tensor.type() : TensorType{DType::int64, {}});
  return types;
}

// The entries of a large one repeat, which is many times quicker than drawing them.
Tensor cotangent_of(const Fill& fill, const TensorType& type, Layout layout, const Random& random) {
  if (count_of(type.shape) <= kPeriodOfCotangent) return generate(fill, type, layout, random);
  const Tensor period = generate(fill, {type.dtype, {kPeriodOfCotangent}}, Layout::contiguous, random);
  Tensor whole(type.dtype, type.shape);
  for (std::span left = whole.bytes(); !left.empty();) {
    const std::size_t count = std::min(left.size(), period.bytes().size());
    std::copy_n(period.bytes().data(), count, left.data());
    left = left.subspan(count);
  }
  return lay_out(whole, layout);
}

// One for each of the results, and absent where it gets none.
Tensors cotangents_for(const Case& spec, const TensorTypes& results) {
  const GradOptions& options = spec.checks.grad.value();
  Tensors cotangents(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = spec.graph.name_of(spec.graph.results[i]);
    const bool is_wanted = options.outputs.empty() || std::ranges::count(options.outputs, name) > 0;
    if (!is_wanted || !is_float(results[i].dtype)) continue;
    const Layout layout = results[i].shape.size() < least_rank_of(options.cotangent_layout) ? Layout::contiguous
                                                                                            : options.cotangent_layout;
    cotangents[i] = cotangent_of(options.cotangent_fill.value_or(Operand().fill), results[i], layout, Random(i));
  }
  return cotangents;
}

// It gives the results, and then the gradients.
std::optional<Call> with_gradients(const Case& spec, Call call, const Tensors& given_cotangents) {
  ValueIds wrt;
  for (const std::size_t place : differentiable_inputs(spec, spec.checks.grad.value().wrt))
    wrt.push_back(call.graph.inputs[place]);
  ValueIds of;
  ValueIds cotangents;
  for (std::size_t i = 0; i < given_cotangents.size(); ++i) {
    if (!given_cotangents[i]) continue;
    of.push_back(call.graph.results[i]);
    cotangents.push_back(call.graph.add_input(spec.graph.name_of(spec.graph.results[i]), given_cotangents[i].type()));
    call.inputs.push_back(given_cotangents[i]);
  }
  if (of.empty() || wrt.empty()) return std::nullopt;
  std::ranges::copy(call.graph.add_gradient(of, cotangents, wrt), std::back_inserter(call.graph.results));
  call.graph.may_overwrite_in_backward = true;
  return call;
}

class Glancer {
 public:
  Glancer(const ExploredCase& explored, const CaseRunner& runner, const ResultForecast& forecast)
      : explored_(explored), runner_(runner), forecast_(forecast) {}

  Glance run(const std::shared_future<Tensors>& inputs, const std::vector<SearchedDevice>& devices) {
    glance_.work = kWorkOfCall;
    try {
      spec_ = explored_.realise("", inputs.get());
      ask_reference(std::ranges::any_of(devices, &SearchedDevice::has_gradient));
    } catch (const InputError&) {
      return glance_;
    } catch (const OpError&) {
      return glance_;
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::exception) glance_.work += kMostWorkOfCode;
      return glance_;
    }
    for (const SearchedDevice& device : devices) glance_.kernels.push_back(ask_kernel(device));
    return glance_;
  }

 private:
  Tensors observed(Device& device, const Call& call) {
    glance_.work += kWorkOfCall + entries_in(call.inputs);
    Observation& observation =
        glance_.observations.emplace_back(device.observe(call.graph, call.inputs, kMostWorkOfCode));
    glance_.work += observation.work + entries_in(observation.results);
    return std::exchange(observation.results, {});
  }

  void ask_reference(bool wants_gradient) {
    const Reference::Source source = explored_.subject().reference->source();
    if (source == Reference::Source::kernels) return;
    const bool is_oracle = source == Reference::Source::ops;
    const std::unique_ptr<Device> device = is_oracle ? std::make_unique<OracleDevice>() : runner_.lend(std::nullopt);
    Call forward{spec_.graph_with_rules(), packed(input_values(spec_))};
    forward.graph.in_place.clear();
    if (is_oracle)
      glance_.work += static_cast<Index>(kWorkOfOracleEntry * entries_of(forward.graph) + work_of(forward.graph));
    const bool has_backward = wants_gradient && spec_.checks.grad;
    glance_.inputs = types_of_tensors(forward.inputs);
    if (has_backward && ask_backward_by_guess(*device, forward)) return;
    expected_ = observed(*device, forward);
    glance_.results = types_of_tensors(expected_);
    if (has_backward) ask_backward(*device, forward, glance_.results);
  }

  // False where the reference has no gradient, or its results have other types than these.
  bool ask_backward(Device& device, const Call& forward, const TensorTypes& types) {
    const Tensors cotangents = cotangents_for(spec_, types);
    const std::optional<Call> backward = with_gradients(spec_, forward, cotangents);
    if (!backward) return false;
    try {
      Tensors all = observed(device, {backward->graph, packed(backward->inputs)});
      if (types_of_tensors(std::span(all).first(types.size())) != types) return false;
      backward_ = with_gradients(spec_, {spec_.graph, input_values(spec_)}, cotangents);
      expected_ = std::move(all);
      return true;
    } catch (const DeviceFailure&) {
      return false;
    }
  }

  // The forward's work still counts, so that how far the search gets does not depend on its luck in guessing.
  bool ask_backward_by_guess(Device& device, const Call& forward) {
    const std::optional<TensorTypes> types = forecast_.guess(glance_.inputs);
    const Glance before = glance_;
    const auto is_modest = [](const TensorType& type) { return count_of(type.shape) <= kMostEntriesOfGuess; };
    if (!types || !std::ranges::all_of(*types, is_modest) || !ask_backward(device, forward, *types)) {
      glance_ = before;
      return false;
    }
    glance_.results = *types;
    glance_.work += kWorkOfCall + entries_in(forward.inputs) + glance_.observations.back().work +
                    entries_in({expected_.begin(), expected_.begin() + std::ssize(*types)});
    return true;
  }

  Glance::OfKernel ask_kernel(const SearchedDevice& device) {
    Glance::OfKernel found;
    try {
      const bool is_backward = device.has_gradient && backward_;
      const Tensors results =
          observed(*runner_.lend(device.number), is_backward ? *backward_ : Call{spec_.graph, input_values(spec_)});
      glance_.is_taken = found.has_answered = true;
      for (std::size_t i = 0; i < std::min(results.size(), expected_.size()); ++i) {
        const double apart = disagreement(results[i], expected_[i], roundoff());
        if (apart > found.disagreement) found = {.disagreement = apart, .result = i, .has_answered = true};
      }
    } catch (const DeviceFailure& failure) {
      const bool is_refusal = failure.fault == Fault::exception || failure.fault == Fault::unsupported;
      if (failure.fault == Fault::beyond_opvet) {
        glance_.work += kMostWorkOfCode / 4;
      } else if (!is_refusal) {
        found = {kInfinity, 0, failure.fault == Fault::crash || failure.fault == Fault::timeout};
      }
    }
    return found;
  }

  // Of the narrowest float among its inputs.
  double roundoff() const {
    double most = 0;
    for (const InputRecipe& input : spec_.inputs)
      most = std::max(most, is_float(input.type.dtype) ? unit_roundoff(input.type.dtype) : 0);
    return most;
  }

  const ExploredCase& explored_;
  const CaseRunner& runner_;
  const ResultForecast& forecast_;
  Case spec_;
  Tensors expected_;
  std::optional<Call> backward_;
  Glance glance_;
};

}  // namespace

Glance glance_at(const ExploredCase& explored, const std::shared_future<Tensors>& inputs,
                 const std::vector<SearchedDevice>& devices, const CaseRunner& runner, const ResultForecast& forecast) {
  return Glancer(explored, runner, forecast).run(inputs, devices);
}

}  // namespace opvet::explorer
