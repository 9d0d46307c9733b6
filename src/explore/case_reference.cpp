#include "explore/case_reference.hpp"

#include "explore/subjects/explored_case.hpp"
#include "judge/estimate/computation.hpp"
#include "oracle/oracle.hpp"
#include "reference/traced_case.hpp"
#include "reference/wider_dtypes.hpp"
#include "rounding/softmax_masks.hpp"

namespace opvet::explorer {
namespace {

// The trace of a cheaper call is small enough, even if it grows with the square of that.
constexpr Index kLeastCostOfLargeTrace = 1'000;
// A trace has about so many values for each that its reference makes, since its views and casts are values too.
constexpr double kTracedEntriesPerCost = 3;

// Ties make the oracle run a graph again for each outcome of its decisions.
constexpr double kCostOfDecidedEntry = 8;

// One op of the reference may be a far larger formula, as a running maximum is.
Index cost_of_trace(Device& baseline, const Computation& call) {
  const std::optional<Graph> graph = baseline.trace(call.graph, call.inputs, /*needs_gradient=*/false).graph;
  if (!graph) return 0;
  double cost = entries_of(*graph) / kTracedEntriesPerCost;
  for (const Node& node : graph->nodes) {
    if (const Op* op = op_of(node); op != nullptr && op->decides)
      cost += kCostOfDecidedEntry * static_cast<double>(count_of(graph->type_of(node.inputs.at(0)).shape));
  }
  return static_cast<Index>(cost);
}

Computation call_of(const Case& spec) {
  Computation call{.graph = spec.graph, .is_user_op = spec.is_user_op};
  call.inputs = packed(input_values(spec));
  call.graph.in_place.clear();
  return call;
}

class CaseReference final : public Reference {
 public:
  CaseReference(const Case& given, const CaseRunner& case_runner, const RunOptions& options) : runner_(case_runner) {
    if (!given.is_user_op || given.definition) {
      masks_ = inputs_that_mask(given.graph_with_rules());
      return;
    }
    const std::unique_ptr<Device> baseline = runner_.lend(std::nullopt);
    source_ = baseline ? Source::measured_baseline : Source::kernels;
    if (!baseline || options.no_trace) return;
    if (const auto traced = trace_case(given, {*baseline, runner_.inputs_of(given), options.seed}).spec) {
      source_ = Source::traced_baseline;
      masks_ = inputs_that_mask(traced->graph_with_rules());
    }
  }

  bool takes_mask(std::size_t input) const override { return input < masks_.size() && masks_[input]; }
  Source source() const override { return source_; }

  Answer answer(const Case& spec) const override {
    if (source_ == Source::kernels) return answer_of_kernel(spec, 0);
    Answer answer;
    if (source_ == Source::ops) {
      try {
        answer.results = as_doubles(evaluate_exactly(spec.graph_with_rules(), call_of(spec).inputs));
      } catch (const OpError& error) {
        answer.refusal = error.what();
      }
      return answer;
    }
    std::optional<std::string> death;
    answer.refusal = ask_baseline(spec, [&](Device& baseline, const Computation& call) {
      try {
        answer.results = as_doubles(baseline.run(call.graph, call.inputs));
      } catch (const DeviceFailure& failure) {
        // On a GPU, a failed range check costs the process.
        if (failure.fault != Fault::crash) throw;
        death = failure.what();
      }
    });
    if (death) answer.refusal = death;
    return answer;
  }

  std::optional<Index> plain_cost(const Case& spec, Index limit) const override { return cost_of(spec, limit, false); }

  std::optional<Index> cost(const Case& spec, Index limit) const override {
    return cost_of(spec, limit, source_ == Source::traced_baseline);
  }

  bool is_random(const Case& spec) const override {
    bool differs = false;
    if (!is_baseline()) return differs;
    ask_baseline(spec, [&](Device& baseline, const Computation& call) {
      const Tensors first = baseline.run(call.graph, call.inputs);
      baseline.reseed(1);
      differs = !have_same_bits(first, baseline.run(call.graph, call.inputs));
    });
    return differs;
  }

  bool loses_trace(const Case& spec) const override {
    if (source_ != Source::traced_baseline) return false;
    return !trace_case(spec, {*runner_.lend(std::nullopt), input_values(spec), runner_.options().seed}).spec;
  }

  bool has_traced_kernel(const Case& spec, std::size_t device) const override {
    return trace_case(spec, {*runner_.lend(device), input_values(spec), runner_.options().seed}).spec.has_value();
  }

  bool has_raising_kernel(const Case& spec) const override {
    for (std::size_t device = 0; device < runner_.device_count(); ++device) {
      if (answer_of_kernel(spec, device).refusal) return true;
    }
    return false;
  }

  std::optional<std::string> refusing_kernel(const Case& spec, const Tensors& results) const override {
    for (std::size_t device = 0; device < runner_.device_count(); ++device) {
      const Answer answer = answer_of_kernel(spec, device);
      const bool is_misshapen = !answer.results.empty() && !std::ranges::equal(answer.results, results, same_shape,
                                                                               &Tensor::shape, &Tensor::shape);
      if (answer.refusal || is_misshapen) return runner_.address(device).name;
    }
    return std::nullopt;
  }

  Answer answer_of_kernel(const Case& spec, std::size_t device) const override {
    const Computation call = call_of(spec);
    try {
      if (const std::unique_ptr<Device> lent = runner_.lend(device))
        return {.results = as_doubles(lent->run(call.graph, call.inputs))};
    } catch (const DeviceFailure& failure) {
      if (failure.fault == Fault::exception) return {.refusal = failure.what()};
    }
    return {};
  }

 private:
  std::optional<Index> cost_of(const Case& spec, Index limit, bool counts_trace) const {
    if (!is_baseline()) return 0;
    Index cost = limit + 1;  // if it runs out of time or memory
    const std::optional<std::string> refusal = ask_baseline(spec, [&](Device& baseline, const Computation& call) {
      cost = baseline.cost(call.graph, call.inputs, limit);
      if (counts_trace && cost > kLeastCostOfLargeTrace && cost <= limit)
        cost = std::max(cost, cost_of_trace(baseline, call));
    });
    return refusal ? std::nullopt : std::optional(cost);
  }

  // Why it refuses the case, if it does.
  std::optional<std::string> ask_baseline(const Case& spec,
                                          const std::function<void(Device&, const Computation&)>& ask) const {
    const std::unique_ptr<Device> baseline = runner_.lend(std::nullopt);
    try {
      in_own_or_wider_dtype(call_of(spec), [&](const Computation& call, bool /*is_wider*/) { ask(*baseline, call); });
    } catch (const DeviceFailure& failure) {
      if (failure.fault == Fault::exception) return failure.what();
    }
    return std::nullopt;
  }

  const CaseRunner& runner_;
  Source source_ = Source::ops;
  std::vector<bool> masks_;  // by input; empty without a graph
};

}  // namespace

std::unique_ptr<Reference> reference_of(const Case& given, const CaseRunner& case_runner, const RunOptions& options) {
  return std::make_unique<CaseReference>(given, case_runner, options);
}

}  // namespace opvet::explorer
