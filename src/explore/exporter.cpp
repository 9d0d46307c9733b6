#include "explore/exporter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "device/device.hpp"
#include "run/data/exported_call.hpp"
#include "run/storing/record_folder.hpp"
#include "spec/build/case_json.hpp"
#include "store/files/atomic_file.hpp"
#include "store/files/file_names.hpp"

namespace opvet::explorer {
namespace {

// The inputs are in files, so the seed decides only the cotangents. With this one, `run` needs no --seed.
const std::uint64_t kSeedOfExports = RunOptions().seed;

std::string text_with_input_files(const Case& spec) {
  SpecJson json = case_json(spec);
  for (const InputRecipe& recipe : spec.inputs) {
    SpecJson& input = json["inputs"][recipe.name] = outline_json(recipe);
    input["file"] = fmt::format("../{}/inputs/{}.npy", case_folder_of(spec.suite, spec.id), file_name_of(recipe.name));
  }
  return json.dump(-1, ' ', false, SpecJson::error_handler_t::replace);
}

}  // namespace

CaseResult Exporter::add(const ExploredCase& explored, const std::string& id, Index place, const DeviceRunner& runner) {
  Case spec;
  ExportedCall exported;
  try {
    spec = explored.realise(id, runner.options.seed);
    if (const auto refusal = explored.subject().refusal_of(explored, spec, std::nullopt))
      return runner.refused(explored, id, *refusal);
    if (spec.checks.jvp && spec.checks.jvp->only_written_rules) spec.checks.jvp.reset();  // no spec can say that
    spec.contract = runner.case_runner.contracts(runner.device).of(spec);
    exported = export_call(spec, {}, kSeedOfExports, runner.case_runner.lend(std::nullopt).get());
  } catch (const DeviceFailure& failure) {
    return runner.refused(explored, id, failure.what());
  } catch (const InputError& error) {
    return runner.skip(explored, id, error.what());
  }
  writer_.write(id, exported.given, exported.call);
  const std::scoped_lock held(mutex_);
  cases_[spec.suite][place] = text_with_input_files(spec);
  return runner.skip(explored, id, std::string(kExported), SkipCause::exported);
}

std::string Exporter::commit(RunOptions run) {
  const std::size_t count = writer_.commit();
  if (count == 0) return "no case was exported";
  std::error_code ignored;  // writing the first spec reports it
  std::filesystem::create_directory(folder_ / "specs", ignored);
  for (const auto& [suite, cases] : cases_) {
    std::vector<std::string_view> lines;
    for (const auto& [place, text] : cases) lines.emplace_back(text);
    write_file(folder_ / "specs" / (suite + ".json"),
               fmt::format("{{\"version\": 1, \"cases\": [\n{}\n]}}\n", fmt::join(lines, ",\n")));
  }
  run.seed = kSeedOfExports;
  return export_note(count, folder_, {folder_ / "specs"}, run);
}

}  // namespace opvet::explorer
