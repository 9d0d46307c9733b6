#include "reference/traced_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "check/checks.hpp"
#include "check/expected/case_estimate.hpp"
#include "check/tiles/large_case.hpp"
#include "check/trial/variables.hpp"
#include "graph/decisions.hpp"
#include "graph/validate.hpp"
#include "oracle/decision.hpp"
#include "reference/random_baseline.hpp"
#include "reference/sign_branches.hpp"
#include "rounding/allowances.hpp"
#include "rounding/view_gradients.hpp"

namespace opvet {
namespace {

// The oracle keeps every intermediate, with its error, and a gradient has about twice as many again. This many take
// some 6 GiB.
constexpr double kMostEntriesOfTrace = 0x1p27;

// Fills in default attributes, and holds each node to the types that the tracer has seen. Throws OpError.
void validate_nodes(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.kind == NodeKind::constant) continue;
    const Op* op = op_of(node);
    if (op == nullptr) throw OpError(ErrorKind::value, "", "there is no op " + node.op);
    if (node.inputs.size() < op->inputs.size()) node.inputs.resize(op->inputs.size(), kAbsent);
    node.attrs = complete_attrs(*op, node.attrs);
    const auto type_of = [&](ValueId value) { return graph.type_of(value); };
    if (!std::ranges::equal(infer_outputs(*op, signature_of(graph, node)), node.outputs, {}, {}, type_of))
      throw OpError(ErrorKind::value, "", node.op + " gives another type than the reference");
  }
}

// The inputs get the case's names, and the other values names that none of those has.
void name_values(Graph& trace, const Graph& call) {
  std::string prefix = "t";
  const auto is_taken = [&](const Value& value) { return value.name.starts_with(prefix); };
  while (std::ranges::any_of(call.values, is_taken)) prefix += '_';
  for (std::size_t value = 0; value < trace.values.size(); ++value)
    trace.values[value].name = prefix + std::to_string(value);
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    trace.values[trace.inputs[i]].name = call.name_of(call.inputs[i]);
}

double entries_of_oracle(const Graph& trace, bool needs_gradient) {
  const Graph lowered = lower_to_oracles(trace, {.is_fused = true});
  double entries = needs_gradient ? entries_of_view_gradients(lowered) : 0;
  for (const Node& node : lowered.nodes) {
    for (const ValueId output : node.outputs) entries += static_cast<double>(count_of(lowered.type_of(output).shape));
  }
  return entries;
}

// Throws OpError where some step between the results and the inputs that a check differentiates by has no derivative.
void require_derivatives(const Case& traced) {
  const Checks& checks = traced.checks;
  Graph graph = traced.definition.value();
  ValueIds wrt;
  const auto add_inputs = [&](const auto& options) {
    if (!options) return;
    for (const std::size_t place : differentiable_inputs(traced, options->wrt)) wrt.push_back(graph.inputs[place]);
  };
  std::apply([&](const auto&... all) { (add_inputs(all), ...); },
             std::tie(checks.grad, checks.jvp, checks.hessian, checks.third_order));
  ValueIds of = graph.results;
  std::erase_if(of, [&](ValueId result) { return !is_float(graph.type_of(result).dtype); });
  if (of.empty() || wrt.empty()) return;
  graph.results = graph.add_gradient(of, of, wrt);
  lower_to_oracles(graph, traced.rounding);
}

// A baseline that works in float64, and rounds its results to the dtypes that it gives by itself.
class WidenedBaseline : public Device {
 public:
  explicit WidenedBaseline(Device& baseline) : baseline_(baseline) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    const Tensors own = baseline_.run(graph, inputs);
    const Computation wide = in_dtype({graph, {}, true, inputs}, DType::float64);
    Tensors results = baseline_.run(wide.graph, wide.inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i] && own[i]) results[i] = results[i].cast(own[i].dtype());
    }
    return results;
  }

 private:
  Device& baseline_;
};

// Learns from a call that is made anyway whether the baseline draws random numbers.
class DrawWatch : public Device {
 public:
  explicit DrawWatch(Device& baseline) : baseline_(baseline) {}

  Tensors run(const Graph& graph, const Tensors& inputs) override {
    if (!std::exchange(has_run_, true)) {
      if (std::optional<Tensors> results = run_without_draws(baseline_, graph, inputs)) return *results;
      has_drawn_ = true;
    }
    return baseline_.run(graph, inputs);
  }

  bool has_drawn() const { return has_drawn_; }

 private:
  Device& baseline_;
  bool has_run_ = false;
  bool has_drawn_ = false;
};

// In which dtypes a baseline may show that it agrees with its trace.
enum class Runs : std::uint8_t { own_dtypes, also_float64 };

// Holds the baseline itself to its trace, by the derived tolerance. Empty if it passes in some way of running it, since
// the trace is then its formula. Throws OpError and DeviceFailure.
std::string disagreement(Case traced, const TraceSource& source, Verdicts (*check)(Trial&), Runs runs) {
  traced.tolerance = {};
  if (!traced.checks.output) traced.checks.output.emplace();
  traced.checks.output->tolerance = {};
  traced.checks.grad = GradOptions{.wrt = traced.checks.grad.value_or(GradOptions()).wrt,
                                   .outputs = traced.checks.grad.value_or(GradOptions()).outputs};
  const auto first_failure = [&](Device& baseline, const Tensors& inputs) -> std::optional<CheckResult> {
    Trial trial(traced, inputs,
                {.tested = {&baseline},
                 .seed = source.seed,
                 .watcher = source.watcher,
                 .outputs_estimate = source.outputs_estimate});
    const Verdicts verdicts = check(trial);
    const auto found = std::ranges::find_if(verdicts, is_failure, &CheckResult::status);
    return found == verdicts.end() ? std::nullopt : std::optional(*found);
  };
  const std::optional<CheckResult> failure = first_failure(source.baseline, packed(source.inputs));
  if (!failure) return {};
  try {
    // Random numbers fill a tensor in the order of its memory.
    if (!is_packed(source.inputs) && !first_failure(source.baseline, source.inputs)) return {};
    // Most often it is the reference that has lost digits, or has broken a tie.
    WidenedBaseline widened(source.baseline);
    if (runs == Runs::also_float64 && !first_failure(widened, packed(source.inputs))) return {};
  } catch (const DeviceFailure&) {
    // It does not run in that way.
  }
  return fmt::format("its own {} is further from its trace than rounding explains", failure->subject());
}

Verdicts check_own_output(Trial& trial) {
  Verdicts verdicts = check_output_of_any_size(trial);
  for (CheckResult& verdict : verdicts) verdict.check = "output";
  return verdicts;
}

Verdicts check_own_gradient(Trial& trial) {
  Verdicts verdicts = check_gradient_of_any_size(trial);
  for (CheckResult& verdict : verdicts) verdict.check = "gradient of";
  return verdicts;
}

std::string disagreement_on_gradient(const Case& traced, const TraceSource& source, Runs runs) {
  try {
    return disagreement(traced, source, check_own_gradient, runs);
  } catch (const DeviceFailure&) {
    return {};  // a reference needs no gradient of its own
  }
}

// Whether a right kernel may take a decision otherwise on which the reference branched, or by which it sized a tensor.
bool may_branch_otherwise(const Graph& assumptions, const Tensors& inputs, const RoundingModel& model) {
  if (!has_decisions(assumptions)) return false;
  const std::unique_ptr<Oracle> oracle = Oracle::create(assumptions, inputs, model, Random(0));
  for (int sample = 0; sample < Oracle::kSamples; ++sample) oracle->add_sample();
  const int outcomes = oracle->most_ways(false) > 1 ? kFewOutcomes : 0;
  const auto holds = [](const Tensor& flags) {
    return std::ranges::count(flags.entries<double>(), 1.0) == flags.count();
  };
  for (int number = kNoOutcome; number < outcomes; ++number) {
    if (!std::ranges::all_of(oracle->values_in({number}), holds)) return true;
  }
  return false;
}

bool needs_gradient(const Checks& checks) { return checks.grad || checks.jvp || checks.hessian || checks.third_order; }

TracedCase checked_trace(const Case& spec, const TraceSource& source) {
  const Trace trace = source.baseline.trace(spec.graph, source.inputs, needs_gradient(spec.checks));
  TracedCase traced = defined_by_trace(spec, trace);
  if (!traced.spec) return traced;
  if (branches_on_signs(traced.assumptions, source.inputs))
    return {.refusal = "its control flow hangs on the sign of a decomposition's vector"};
  DrawWatch watched(source.baseline);
  std::string refusal =
      disagreement(*traced.spec, {watched, source.inputs, source.seed, source.watcher, source.outputs_estimate},
                   check_own_output, Runs::also_float64);
  traced.has_drawn = watched.has_drawn();
  if (refusal.empty() && needs_gradient(spec.checks) && trace.may_hide_gradient)
    refusal = disagreement_on_gradient(*traced.spec, source, Runs::also_float64);
  if (!refusal.empty()) return {.refusal = refusal};
  return traced;
}

}  // namespace

TracedCase defined_by_trace(const Case& spec, Trace trace) {
  if (!trace.graph) return {.refusal = trace.refusal};
  Graph& graph = *trace.graph;
  if (graph.inputs.size() != spec.graph.inputs.size() ||
      graph.results.size() < spec.graph.results.size() + trace.assumptions)
    return {.refusal = "its trace has other inputs or outputs than the case"};
  validate_nodes(graph);
  name_values(graph, spec.graph);
  Graph assumptions = graph;
  assumptions.results.erase(assumptions.results.begin(),
                            assumptions.results.end() - static_cast<Index>(trace.assumptions));
  graph.results.resize(spec.graph.results.size());

  Case traced = spec;
  const Graph& definition = traced.definition.emplace(pruned(std::move(graph)));
  traced.is_traced = traced.rounding.is_fused = true;
  if (traced.checks.hessian) traced.checks.hessian->allow_unused = true;
  if (entries_of_oracle(definition, needs_gradient(spec.checks)) > kMostEntriesOfTrace && !is_all_in_tiles(traced))
    return {.refusal =
                fmt::format("the values of its trace have over {:.0f} million entries", kMostEntriesOfTrace / 1e6)};
  require_derivatives(traced);
  return {std::move(traced), pruned(std::move(assumptions))};
}

std::string TracedCase::doubt_about_branches(const Tensors& inputs) const {
  return may_branch_otherwise(assumptions, inputs, spec.value().rounding)
             ? "its control flow or its shapes hang on a decision that a kernel may take otherwise"
             : "";
}

std::string TracedCase::doubt_about(const Verdicts& verdicts, const TraceSource& source) const {
  const auto is_wrong = [](const CheckResult& verdict) {
    return verdict.status == Status::failed && verdict.check != "guard";
  };
  const auto first = std::ranges::find_if(verdicts, is_wrong);
  if (!spec || first == verdicts.end()) return {};
  try {
    if (std::string doubt = doubt_about_branches(source.inputs); !doubt.empty()) return doubt;
    // Many of PyTorch's ops round to a half type between steps that a trace does not show, and a kernel may do the
    // same.
    const bool has_half_type = has_half_value(spec->definition.value());
    if (first->check == "output")
      return has_half_type ? disagreement(*spec, source, check_own_output, Runs::own_dtypes) : "";
    return disagreement_on_gradient(*spec, source, has_half_type ? Runs::own_dtypes : Runs::also_float64);
  } catch (const OpError&) {
    return {};  // the oracle has taken the same inputs for the verdicts
  } catch (const DeviceFailure&) {
    return {};  // and so has the baseline, for its trace
  }
}

TracedCase trace_case(const Case& spec, const TraceSource& source) {
  if (!spec.is_user_op || spec.definition) return {};
  try {
    return checked_trace(spec, source);
  } catch (const OpError& error) {
    return {.refusal = fmt::format("the oracle refuses its trace: {}", error.what())};
  } catch (const DeviceFailure& failure) {
    // Measuring meets the same failure, and reports it as the baseline's.
    return {.refusal = failure.fault == Fault::timeout ? "tracing it outlasts --timeout" : ""};
  }
}

}  // namespace opvet
