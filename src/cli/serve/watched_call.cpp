#include "cli/serve/watched_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "check/checks.hpp"
#include "explore/shrink/closeness.hpp"
#include "explore/shrink/limits.hpp"
#include "reference/traced_case.hpp"
#include "spec/build/case_json.hpp"
#include "spec/read/read_contract.hpp"
#include "store/files/atomic_file.hpp"
#include "tensor/statistics.hpp"

namespace opvet {
namespace {

// From so many entries on, the screen of the tiles saves more than their plan costs.
constexpr Index kLeastEntriesOfScreen = 1024;

class PastResults final : public Device {
 public:
  explicit PastResults(const Tensors& results) : results_(results) {}

  Tensors run(const Graph& /*graph*/, const Tensors& /*inputs*/) override { return results_; }

 private:
  const Tensors& results_;
};

// That of the first float among the results and the inputs.
DType dtype_of_call(const WatchedCall& call) {
  for (const Tensors* tensors : {&call.results, &call.inputs}) {
    const auto found = std::ranges::find_if(*tensors, is_float, &Tensor::dtype);
    if (found != tensors->end()) return found->dtype();
  }
  return DType::float32;
}

// Throws OpError.
TracedCase case_of_call(const WatchedCall& call) {
  Case spec{.name = call.op, .op = call.op, .dtype = dtype_of_call(call), .is_user_op = true};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    spec.inputs.push_back({.name = call.input_names.at(i), .type = call.inputs[i].type()});
    spec.graph.add_input(call.input_names[i], call.inputs[i].type());
  }
  spec.graph.results = spec.graph.add_user_op(call.op, spec.graph.inputs, {}, call.output_names);
  spec.checks.output.emplace();
  spec.checks.repeats_calls = false;
  spec = held_to(parse_contract(call.contract), std::move(spec));
  spec.rounding.units = spec.rounding.units.value_or(units_of_architecture(call.architecture).units);
  return defined_by_trace(spec, call.trace);
}

CaseResult result_of_call(const Case& spec, const WatchedCall& call) {
  Index entries = 0;
  for (const Value& value : spec.graph_with_rules().values) entries = std::max(entries, count_of(value.type->shape));
  PastResults device(call.results);
  Trial trial(spec, call.inputs, {.tested = {&device}, .counts_as_large = entries >= kLeastEntriesOfScreen});
  CaseResult result{.dtype = std::string(name_of(spec.dtype))};
  try {
    trial.outputs();
    result.checks = check_output_of_any_size(trial);
  } catch (const DeviceFailure& failure) {
    result.checks = {verdict_of(failure, "output")};
  }
  for (CheckResult& check : result.checks) {
    check.check = "output";
    if (check.status != Status::passed && !is_failure(result.status)) result.status = check.status;
  }
  return result;
}

FailureKind kind_of_failed_call(const CaseResult& result, Case spec, const WatchedCall& call) {
  const Excess excess = explorer::excess_of(result);
  const bool is_finite = std::ranges::none_of(call.inputs, has_non_finite);
  if (excess.is_only_unanswered) return is_finite ? FailureKind::range : FailureKind::nonfinite;
  if (excess.is_only_nan_for_infinity && !is_finite) return FailureKind::nonfinite;
  const double share = explorer::allowing_normwise(result, spec.contract).extra_rms;
  if (excess.share_of_rms <= share) {
    spec.rounding.leniency.extra_rms = share;
    if (!is_failure(result_of_call(spec, call).status)) return FailureKind::normwise;
  }
  return explorer::is_close(result) ? FailureKind::accuracy : FailureKind::wrong;
}

}  // namespace

CaseResult judge_watched_call(const WatchedCall& call) {
  const auto skipped = [](std::string reason) {
    return CaseResult{.status = Status::skipped, .message = std::move(reason)};
  };
  try {
    const TracedCase traced = case_of_call(call);
    if (!traced.spec) return skipped(traced.refusal);
    CaseResult result = result_of_call(*traced.spec, call);
    if (!is_failure(result.status)) return result;
    if (const std::string doubt = traced.doubt_about_branches(call.inputs); !doubt.empty()) return skipped(doubt);
    result.kind = kind_of_failed_call(result, *traced.spec, call);
    return result;
  } catch (const OpError& error) {
    return skipped(fmt::format("the oracle refuses its trace: {}", error.what()));
  } catch (const std::bad_alloc&) {
    return skipped("the oracle ran out of memory");
  }
}

void save_watched_call(const WatchedCall& call, const std::string& description, const std::filesystem::path& folder) {
  std::optional<Case> spec;
  try {
    spec = case_of_call(call).spec;
  } catch (const OpError&) {
    return;  // its verdict says so
  }
  if (!spec) return;
  const std::string file = call.op + ".h5";
  const Graph& trace = spec->graph_with_rules();
  const SpecJson nodes = SpecJson::parse(nodes_text(trace));
  SpecJson whole{{"name", "op"},
                 {"op", call.op},
                 {"outputs", call.output_names},
                 {"traced", trace.names_of(trace.results)},
                 {"definition", nodes}};
  SpecJson in_steps{{"name", "graph"}, {"graph", nodes}, {"outputs", trace.names_of(trace.results)}};
  StoredCase stored;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string& name = call.input_names[i];
    spec->inputs[i].is_fixed = true;  // a trace may hold only for these
    whole["inputs"][name] = in_steps["inputs"][name] = outline_json(spec->inputs[i]);
    in_steps["inputs"][name]["file"] = fmt::format("{}:/op/inputs/{}", file, name);
    stored.inputs.push_back({name, call.inputs[i]});
  }
  for (SpecJson* one : {&whole, &in_steps}) {
    (*one)["dtype"] = name_of(spec->dtype);
    (*one)["checks"]["output"] = SpecJson::object();
    if (!spec->contract.empty()) (*one)["contract"] = SpecJson::parse(call.contract);
  }
  CaseFileWriter writer(folder / file);
  writer.write(call.op, "op", stored, false);
  writer.write(call.op, "graph", {}, false);
  writer.commit();
  const SpecJson root{
      {"version", 1}, {"description", description}, {"reference", file}, {"cases", SpecJson::array({whole, in_steps})}};
  write_file(folder / (call.op + ".json"), root.dump() + "\n");
}

}  // namespace opvet
