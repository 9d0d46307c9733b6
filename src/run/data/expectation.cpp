#include "run/data/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/trial/validate.hpp"
#include "oracle/oracle.hpp"
#include "run/data/case_files.hpp"

namespace opvet {
namespace {

bool has_known_shapes(const Case& spec) {
  return std::ranges::all_of(spec.inputs, [](const InputRecipe& input) { return is_known(input.type.shape); });
}

// Throws OpError.
Tensors validated_inputs(const Case& spec, const CaseData& data, std::uint64_t seed) {
  validate_checks(spec);
  Tensors inputs = data.inputs(spec, seed);
  validate_values(spec, inputs);
  return inputs;
}

std::optional<OpError> refusal_of(const Case& spec, const CaseData& data, std::uint64_t seed) {
  if (spec.rejection || !has_known_shapes(spec) || !spec.expect->error) return spec.rejection;
  try {
    const Tensors inputs = validated_inputs(spec, data, seed);
    if (!spec.is_user_op || spec.definition) evaluate_exactly(spec.graph_with_rules(), inputs);
  } catch (const OpError& error) {
    return error;
  }
  return std::nullopt;
}

CheckResult expectation_verdict(bool holds, std::string message) {
  return {.check = "expect", .status = holds ? Status::passed : Status::failed, .message = std::move(message)};
}

}  // namespace

Tensors accepted_inputs(const Case& spec, const CaseData& data, std::uint64_t seed) {
  try {
    return validated_inputs(spec, data, seed);
  } catch (const OpError& error) {
    refuse_case(spec, error.place, error.what());
  }
}

CheckResult check_shapes(const Expectation& expectation, const Graph& graph) {
  for (const ValueId result : graph.results) {
    const auto& [name, type] = graph.values[result];
    const auto expected = expectation.shapes.find(name);
    if (expected == expectation.shapes.end()) continue;
    if (!type) return {.check = "expect", .status = Status::skipped, .message = "only the kernel knows the shapes"};
    if (same_shape(type->shape, expected->second)) continue;
    CheckResult verdict = expectation_verdict(
        false, fmt::format("has shape {}, and the spec expects {}", to_text(type->shape), to_text(expected->second)));
    verdict.tensor = name;
    return verdict;
  }
  return expectation_verdict(true, "");
}

CheckResult check_expectation(const Case& spec, const CaseData& data, std::uint64_t seed) {
  const std::optional<OpError> refusal = refusal_of(spec, data, seed);
  const std::optional<ErrorKind> kind = spec.expect->error;
  if (!refusal && !kind) return check_shapes(*spec.expect, spec.graph);
  const std::string expected = kind ? fmt::format("an error of kind {}", name_of(*kind)) : "shapes";
  if (!refusal) return expectation_verdict(false, fmt::format("expected {}, and the case is accepted", expected));
  if (refusal->kind == kind) return expectation_verdict(true, refusal->what());
  return expectation_verdict(false, fmt::format("expected {}, and got an error of kind {}: {}", expected,
                                                name_of(refusal->kind), refusal->what()));
}

bool needs_device(const Case& spec) {
  if (!spec.expect) return true;
  if (spec.expect->error || spec.rejection || !has_known_shapes(spec)) return false;
  return spec.is_user_op || !spec.checks.empty();
}

}  // namespace opvet
