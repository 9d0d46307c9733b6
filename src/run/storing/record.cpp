#include "run/storing/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "run/data/case_files.hpp"
#include "run/data/expectation.hpp"
#include "run/runner/results_in_order.hpp"
#include "run/runner/run_report.hpp"
#include "run/storing/record_case.hpp"
#include "store/archives/file_format.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

// One file that gets cases.
struct Destination {
  explicit Destination(const std::filesystem::path& path)
      : path(path), writer(path), earlier(holds_cases(path) ? std::make_unique<CaseFile>(path) : nullptr) {}

  static bool holds_cases(const std::filesystem::path& path) {
    return std::filesystem::exists(path) && !std::filesystem::is_empty(path);
  }

  // What the file has where this case would go. Another suite's recording of the same name is not it.
  std::optional<StoredCase> replaced_by(const Case& spec) {
    std::optional<StoredCase> stored = earlier ? earlier->read(spec.suite, spec.id) : std::nullopt;
    suites.insert(spec.suite);
    if (!stored || stored->suite.empty() || stored->suite == spec.suite) return stored;
    suites.insert(stored->suite);
    return std::nullopt;
  }

  std::filesystem::path path;
  CaseFileWriter writer;
  std::unique_ptr<CaseFile> earlier;
  std::set<std::string> suites;
  std::size_t written = 0;
  std::size_t kept = 0;  // cases with inputs that the user stored
};

class Recording {
 public:
  Recording(const std::vector<Case>& cases, const RunOptions& run, const RecordOptions& options)
      : cases_(cases), options_(options), given_(cases.size()), destination_of_(cases.size()) {
    const std::string device = parse_device_address(run.devices.at(0)).name;
    CaseFiles files;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (!needs_device(cases[i]) || cases[i].skip.on(device)) continue;
      Destination& destination = *(destination_of_[i] = &destination_for(cases[i]));
      const std::optional<StoredCase> earlier = destination.replaced_by(cases[i]);
      if (earlier && !options.force) {
        throw InputError(
            fmt::format("{}: has case {} already; --force replaces it", destination.path.string(), cases[i].id));
      }
      const bool is_reference =
          !cases[i].reference.empty() && link_target(cases[i].reference) == link_target(destination.path);
      if (!is_reference) given_[i] = files.reference_of(cases[i], false);
      if (is_reference && earlier) given_[i] = kept_when_replaced(*earlier, cases[i]);
      destination.kept += is_reference && earlier && !given_[i]->inputs.empty() ? 1 : 0;
      const CaseData data{.reference = {given_[i], cases[i].reference}};
      accepted_inputs(cases[i], data, data.seed(run.seed));
    }
  }

  Report record(const CaseRunner& runner, Observer& observer) {
    Report report = empty_report(runner, "run");
    std::vector<std::optional<StoredCase>> stored(cases_.size());
    add_results(report, runner, observer, cases_.size(), [&](std::size_t i) {
      CaseResult result = record_case(runner, cases_[i], 0, given_[i], stored[i]);
      if (is_failure(result.status)) result.rerun = rerun_words(runner, cases_[i].spec, cases_[i].full_id(), 0);
      return result;
    });
    if (!report.complete) {
      report.notes.emplace_back("no file was changed");
      return report;
    }
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      if (!stored[i]) continue;
      Destination& destination = *destination_of_[i];
      destination.writer.write(cases_[i].suite, cases_[i].id, *stored[i], destination.suites.size() > 1);
      ++destination.written;
    }
    for (auto& [target, destination] : destinations_) {
      if (destination.written == 0) continue;
      destination.earlier.reset();
      destination.writer.commit();
      report.notes.push_back(fmt::format("recorded {} case{} in {}", destination.written,
                                         destination.written == 1 ? "" : "s", destination.path.string()));
      if (destination.kept > 0)
        report.notes.back() +=
            fmt::format("; {} of them kept inputs that the file had and the spec does not generate", destination.kept);
    }
    return report;
  }

 private:
  Destination& destination_for(const Case& spec) {
    const std::filesystem::path& path = options_.output.empty() ? spec.reference : options_.output;
    if (path.empty()) {
      throw InputError(spec.spec.string() + R"(: has no "reference" to record into; name a file with -o)");
    }
    prepare_place(path, spec);
    return destinations_.try_emplace(link_target(path), path).first->second;
  }

  // A spec is data, so it may not make a file that another program would take for its own, as a shell's profile.
  void prepare_place(const std::filesystem::path& path, const Case& spec) const {
    const std::filesystem::path target = link_target(path);
    std::error_code ignored;  // the writer reports what is wrong with the place
    if (has_extension(target, ".npz") || has_extension(target, ".safetensors") || has_extension(target, ".json"))
      throw InputError(path.string() + ": opvet records only into an HDF5 file or a folder; name one with -o");
    if (std::filesystem::exists(target, ignored)) return;
    if (options_.output.empty() && target.extension() != ".h5" && target.extension() != ".hdf5") {
      throw InputError(fmt::format("{}: /reference: a new HDF5 file must end in .h5 or .hdf5, unlike {}; or use -o",
                                   spec.spec.string(), target.string()));
    }
    std::filesystem::create_directories(target.parent_path(), ignored);
  }

  const std::vector<Case>& cases_;
  const RecordOptions& options_;
  std::vector<std::optional<StoredCase>> given_;
  std::map<std::filesystem::path, Destination> destinations_;
  std::vector<Destination*> destination_of_;
};

}  // namespace

Report record_cases(const std::vector<Case>& cases, const RunOptions& run, const RecordOptions& options,
                    Observer& observer) {
  Recording recording(cases, run, options);
  return recording.record(CaseRunner(run, observer), observer);
}

}  // namespace opvet
