// The workers make a KernelBench problem into a spec and two devices; see src/python/opvet/_kernelbench.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/kernelbench_plan.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/progress.hpp"
#include "run/runner/case_runner.hpp"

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
    nlohmann::json loader{{"module", "_kernelbench.devices"},
                          {"problem", arguments.paths[0]},
                          {"folder", folder.path()},
                          {"full_size", arguments.full_size},
                          {"seed", arguments.run.seed},
                          {"max_entries", arguments.explore.max_entries.value_or(0)},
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
  const KernelBenchPlan plan(folder.path() / "plan.json");
  if (!arguments.full_size) exploring.explore.extra_cases = plan.variant_counts(arguments.explore.cases);
  exploring.explore.varies_scalars = false;  // they tell its loader which instance of the problem a case is
  std::string shortfall;
  const int status = explore_and_amend(exploring, [&](Report& report) {
    for (CaseResult& result : report.results) {
      if (!result.rerun.empty()) result.rerun = arguments.rerun;
    }
    std::ranges::move(plan.notes(report), std::back_inserter(report.notes));
    shortfall = plan.shortfall(report, arguments.explore);
  });
  if (status != kExitPassed || shortfall.empty()) return status;
  complain(shortfall);
  return kExitUnable;
}

}  // namespace opvet
