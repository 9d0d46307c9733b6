#include "run/data/exported_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/trial/cotangents.hpp"
#include "reference/wider_dtypes.hpp"
#include "run/data/expectation.hpp"
#include "run/data/provenance.hpp"
#include "spec/build/case_json.hpp"
#include "store/files/file_names.hpp"

namespace opvet {
namespace {

// Gives zeros. Cotangents need only the types of the outputs.
class ZerosDevice final : public Device {
 public:
  explicit ZerosDevice(const NamedTensors& outputs) : outputs_(outputs) {}

  Tensors run(const Graph& graph, const Tensors& /*inputs*/) override {
    Tensors zeros;
    for (const ValueId result : graph.results) {
      const auto& [name, declared] = graph.values[result];
      const TensorType type = declared ? *declared : find_tensor(outputs_, name).type();
      zeros.emplace_back(type.dtype, type.shape);
    }
    return zeros;
  }

 private:
  const NamedTensors& outputs_;  // for those whose types are not declared
};

bool has_declared_outputs(const Graph& graph) {
  return std::ranges::all_of(graph.results, [&](ValueId result) { return graph.values[result].type.has_value(); });
}

NamedTensors with_floats_in(DType dtype, NamedTensors tensors) {
  for (NamedTensor& one : tensors) {
    if (is_float(dtype) && one.tensor && is_float(one.tensor.dtype())) one.tensor = one.tensor.cast(dtype);
  }
  return tensors;
}

NamedTensors outputs_of_baseline(const Case& spec, const Tensors& inputs, Device& baseline) {
  Computation call{spec.graph, {}, true, packed(inputs)};
  call.graph.in_place.clear();
  return in_own_or_wider_dtype(call, [&](const Computation& one, bool is_wider) {
    NamedTensors outputs;
    for (const Tensor& output : baseline.run(one.graph, one.inputs))
      outputs.push_back({one.result_name(outputs.size()), output});
    return is_wider ? with_floats_in(spec.dtype, outputs) : outputs;
  });
}

// Those of the gradient check; none where there is no check, or the outputs' types are unknown.
NamedTensors usual_cotangents(const Case& spec, const Tensors& inputs, std::uint64_t seed, const StoredCase* reference,
                              const NamedTensors& outputs) {
  const auto is_given = [&](const std::string& name) { return static_cast<bool>(find_tensor(outputs, name)); };
  if (!spec.checks.grad || gradient_inputs(spec).empty() ||
      !(has_declared_outputs(spec.graph) || std::ranges::all_of(spec.graph.names_of(spec.graph.results), is_given)))
    return {};
  ZerosDevice zeros(outputs);
  Trial trial(spec, inputs, {.tested = {&zeros}, .reference = reference, .seed = seed});
  NamedTensors named;
  const Tensors cotangents = main_cotangents(trial);
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (cotangents[i]) named.push_back({trial.forward().result_name(i), cotangents[i]});
  }
  return named;
}

StoredCall call_with(const Case& spec, const NamedTensors& outputs, bool has_cotangents) {
  StoredCall call{.op = spec.op};
  if (spec.op == "graph" && !spec.is_user_op) {
    call.graph = nodes_text(spec.graph);
  } else {
    call.attrs = attrs_as_json(spec.graph.nodes.at(0).attrs);
  }
  for (const ValueId result : spec.graph.results) {
    const auto& [name, type] = spec.graph.values[result];
    const Tensor output = find_tensor(outputs, name);
    call.outputs.push_back({name, type || !output ? type : output.type()});
  }
  for (const std::size_t input : has_cotangents ? gradient_inputs(spec) : Places())
    call.grads.push_back({spec.inputs[input].name, spec.inputs[input].type});
  return call;
}

// A program that stops halfway must not leave a run that passes.
void fail_where_missing(StoredGroup& group, const Case& spec, const char* stage, const char* part,
                        const NamedTensors& found, const std::vector<std::string>& wanted) {
  std::vector<StoredFailure>& failures = group.stored->failures;
  const auto missing = std::ranges::find_if(wanted, [&](const std::string& name) { return !find_tensor(found, name); });
  if (missing == wanted.end() || std::ranges::count(failures, stage, &StoredFailure::stage) > 0) return;
  const std::filesystem::path folder = group.file / case_folder_of(spec.suite, spec.id);
  failures.push_back({stage, "crash",
                      fmt::format("{} has no {}/{}.npy; to skip it, write the reason into unsupported.txt there",
                                  folder.string(), part, file_name_of(*missing))});
}

}  // namespace

ExportedCall export_call(const Case& spec, const CaseData& data, std::uint64_t seed, Device* baseline) {
  const Tensors inputs = accepted_inputs(spec, data, seed);
  const StoredCase* reference = data.reference.get();
  NamedTensors outputs;
  if (!has_declared_outputs(spec.graph)) {
    if (reference != nullptr) outputs = with_floats_in(spec.dtype, reference->outputs);
    if (baseline != nullptr) outputs = outputs_of_baseline(spec, inputs, *baseline);
  }
  StoredCase given{
      .cotangents = usual_cotangents(spec, inputs, seed, reference, outputs), .seed = seed, .suite = spec.suite};
  for (std::size_t i = 0; i < inputs.size(); ++i) given.inputs.push_back({spec.inputs[i].name, inputs[i]});
  add_provenance(given, spec, reference);
  StoredCall call = call_with(spec, outputs, !given.cotangents.empty());
  return {std::move(given), std::move(call)};
}

StoredCall call_of_recording(const Case& spec, const StoredCase& stored) {
  StoredCall call = call_with(spec, stored.outputs, !stored.cotangents.empty());
  std::erase_if(call.grads, [&](const StoredCall::Result& one) { return !find_tensor(stored.grads, one.name); });
  return call;
}

void complete_results(CaseData& data, const Case& spec, const Tensors& inputs, std::uint64_t seed) {
  StoredCase& stored = data.tested.stored.value();
  const bool is_in_manifest = stored.seed.has_value();  // in a folder, only the manifest holds a seed
  fail_where_missing(data.tested, spec, "output", "outputs", stored.outputs, spec.graph.names_of(spec.graph.results));
  if (!spec.checks.grad) return;
  try {
    if (stored.cotangents.empty())
      stored.cotangents = usual_cotangents(spec, inputs, seed, data.reference.get(), stored.outputs);
  } catch (const DeviceFailure&) {
    return;  // an output has the wrong shape, which its own check reports
  }
  std::vector<std::string> wanted;
  for (const std::size_t input : gradient_inputs(spec)) {
    const std::string& name = spec.inputs[input].name;
    if (!is_in_manifest || std::ranges::count(stored.wanted_grads, name) > 0) wanted.push_back(name);
  }
  const std::size_t failures = stored.failures.size();
  fail_where_missing(data.tested, spec, "grad", "grads", stored.grads, wanted);
  if (stored.failures.size() > failures) stored.grads.clear();  // or an own op would seem to have no such gradient
}

}  // namespace opvet
