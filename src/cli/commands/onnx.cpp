// The workers make a model and a runtime's tensors into a spec and two devices; see src/python/opvet/_onnx.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"
#include "cli/terminal/progress.hpp"
#include "explore/shrink/limits.hpp"
#include "run/options/rerun_words.hpp"
#include "run/run.hpp"
#include "run/runner/case_runner.hpp"
#include "store/archives/archive.hpp"
#include "store/arrays/npy.hpp"
#include "store/files/natural_order.hpp"

namespace opvet {
namespace {

namespace fs = std::filesystem;

// Copies the tensors of a file or a folder into .npy files, which Python reads, and returns the file that lists them.
fs::path copy_tensors(const fs::path& source, const fs::path& folder) {
  const fs::path copies = make_unique_folder(folder / "tensors-");
  const std::unique_ptr<Archive> archive = open_archive(source);
  nlohmann::json tensors = nlohmann::json::array();
  for (const std::string& path : archive->paths()) {
    const std::unique_ptr<Dataset> dataset = archive->open(path);
    if (!dataset->contents().dtype) continue;
    const Tensor tensor = dataset->to_tensor();
    const fs::path file = copies / fmt::format("{}.npy", tensors.size());
    write_npy(file, tensor);
    tensors.push_back({{"path", path},
                       {"file", file},
                       {"dtype", name_of(tensor.dtype())},
                       {"is_guessed", dataset->contents().is_guessed}});
  }
  fs::path list = copies / "list.json";
  std::ofstream(list) << nlohmann::json{{"source", source}, {"tensors", tensors}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
  return list;
}

std::vector<std::string> test_data_sets(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::string name = entry.path().filename();
    if (name.starts_with("test_data_set_") && entry.is_directory()) names.push_back(std::move(name));
  }
  if (error) throw InputError(fmt::format("{}: cannot read: {}", folder.string(), error.message()));
  if (names.empty()) throw InputError(folder.string() + ": has no folder test_data_set_*");
  std::ranges::sort(names, naturally_before);
  return names;
}

fs::path model_in(const Arguments& arguments) {
  const fs::path& path = arguments.paths.at(0);
  const bool is_folder = fs::is_directory(path);
  const bool has_tensors = !arguments.onnx.values.empty() || !arguments.onnx.inputs.empty();
  fs::path model = is_folder ? path / "model.onnx" : path;
  if (!fs::is_regular_file(model)) throw InputError(model.string() + ": there is no such file");
  if (model.extension() != ".onnx") throw InputError(model.string() + ": expected a model, which ends in .onnx");
  if (is_folder && has_tensors) throw InputError("--values and --inputs go with a model's file, and not with a folder");
  if (!is_folder && !has_tensors) throw InputError("a model needs --values DUMP, or --inputs FILE for ONNX Runtime");
  return model;
}

RunOptions with_onnx_devices(const Arguments& arguments, const fs::path& model, const fs::path& folder) {
  const OnnxOptions& onnx = arguments.onnx;
  nlohmann::json loader{{"module", "_onnx.devices"}, {"folder", folder}};
  std::string device = "stored";
  if (const fs::path& path = arguments.paths[0]; fs::is_directory(path)) {
    for (const std::string& name : test_data_sets(path)) loader["sets"].push_back(copy_tensors(path / name, folder));
  }
  if (!onnx.inputs.empty()) loader["inputs"] = copy_tensors(onnx.inputs, folder);
  if (!onnx.values.empty()) {
    device = "dump";
    loader["values"] = copy_tensors(onnx.values, folder);
  } else if (!onnx.inputs.empty()) {
    device = "onnxruntime";
    loader["provider"] = onnx.provider;
  }
  RunOptions options = arguments.run;
  options.devices = {
      fmt::format("{}={}", device, (folder / "runtime.py").string())};  // the loader stands for that file
  options.baseline = "model=" + model.string();
  loader["is_baseline"] = false;
  options.tested_loader = loader.dump();
  loader["is_baseline"] = true;
  options.baseline_loader = loader.dump();
  return options;
}

// Small errors beside large entries are also those of a lost epsilon or a lost bound. So `normwise` excuses only a
// transform, and what follows from the tails of functions.
CaseResult past_own_limits(const Case& spec, const CaseResult& failure, const CaseRunner& runner, std::size_t device,
                           const nlohmann::json& plan) {
  CaseResult result = explorer::past_limits(spec, failure, runner, device);
  const Index stretch = spec.graph.nodes.at(0).attrs.integer("stretch");
  if (result.kind != FailureKind::normwise || plan.at("stretches").at(stretch).at("has_transform")) return result;
  Case without_tails = spec;
  without_tails.graph.nodes[0].attrs.set("loses_tails", true);
  return runner.judge(without_tails, device).status == Status::passed ? result : failure;
}

}  // namespace

int onnx_command(const Arguments& arguments) {
  const fs::path model = model_in(arguments);
  const ScratchFolder folder;
  const RunOptions options = with_onnx_devices(arguments, model, folder.path());
  {
    // The baseline's worker writes the spec as it opens.
    Progress progress;
    const CaseRunner opened(options, progress);
  }
  const std::vector<Case> cases = select_cases({folder.path() / "onnx.json"}, arguments.selection);
  const nlohmann::json plan = nlohmann::json::parse(std::ifstream(folder.path() / "plan.json"));
  return Outcome(arguments, cases).follow([&](Observer& observer) {
    Report report = run_cases(cases, options, observer,
                              [&](const Case& spec, const CaseResult& failure, const CaseRunner& runner,
                                  std::size_t device) { return past_own_limits(spec, failure, runner, device, plan); });
    if (!options.strict) explorer::report_limits(report.results);
    report.devices.at(0).description = plan.at("runtime");
    for (const nlohmann::json& note : plan.at("notes")) report.notes.push_back(note);
    for (CaseResult& result : report.results) {
      if (result.rerun.empty()) continue;
      if (result.message.empty()) result.message = plan.at("contents").at(result.id);
      result.rerun = arguments.rerun;
      add_option(result.rerun, "--filter", result.id);
    }
    return report;
  });
}

}  // namespace opvet
