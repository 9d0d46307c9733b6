// The workers make a KernelBench problem into a spec and two devices; see src/python/opvet/_kernelbench.py.
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "cli/commands/commands.hpp"
#include "cli/terminal/progress.hpp"
#include "run/case_runner.hpp"

namespace opvet {
namespace {

std::string python_file(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) throw InputError(path.string() + ": there is no such file");
  if (path.extension() != ".py") throw InputError(path.string() + ": expected a Python file, which ends in .py");
  return path.string();
}

}  // namespace

int kernelbench_command(const Arguments& arguments) {
  const ScratchFolder folder;
  Arguments exploring = arguments;
  exploring.paths = {folder.path() / "kernelbench.json"};
  exploring.run.baseline = python_file(arguments.paths.at(0));
  exploring.run.devices = {python_file(arguments.paths.at(1))};
  const auto set_loaders = [&](bool has_spec) {
    nlohmann::json loader{{"module", "_kernelbench"},
                          {"problem", arguments.paths[0]},
                          {"folder", folder.path()},
                          {"full_size", arguments.full_size},
                          {"has_spec", has_spec}};
    loader["model"] = "Model";
    exploring.run.baseline_loader = loader.dump();
    loader["model"] = "ModelNew";
    exploring.run.tested_loader = loader.dump();
  };
  set_loaders(false);
  {
    // The baseline's worker writes the spec as it opens, and both workers stay for the run.
    Progress progress;
    const CaseRunner opened(exploring.run, progress);
  }
  set_loaders(true);
  return explore_and_amend(exploring, [&](Report& report) {
    for (CaseResult& result : report.results) {
      if (!result.rerun.empty()) result.rerun = arguments.rerun;
    }
    std::ifstream notes(folder.path() / "notes.txt");
    for (std::string note; std::getline(notes, note);) report.notes.push_back(note);
  });
}

}  // namespace opvet
