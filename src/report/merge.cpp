#include "report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "report/summary.hpp"
#include "report/wording.hpp"

namespace opvet {
namespace {

// The files of one run, by shard index. A report without a shard is a run of its own.
using RunFiles = std::map<int, ReportFile*>;

bool are_shards_of_one_run(const Report& a, const Report& b) {
  return a.shard && b.shard && a.shard->count == b.shard->count && a.shard->selection == b.shard->selection &&
         a.command == b.command && a.strict == b.strict && device_names(a) == device_names(b);
}

std::vector<RunFiles> group_by_run(std::vector<ReportFile>& files) {
  std::vector<RunFiles> runs;
  for (ReportFile& file : files) {
    const Shard shard = file.report.shard.value_or(Shard{});
    auto run = std::ranges::find_if(
        runs, [&](const RunFiles& run) { return are_shards_of_one_run(run.begin()->second->report, file.report); });
    if (run == runs.end()) run = runs.emplace(run);
    const auto [other, is_new] = run->emplace(shard.index, &file);
    if (!is_new) {
      throw InputError(fmt::format("shard {}/{} is repeated: {} is a duplicate of {}", shard.index, shard.count,
                                   file.path, other->second->path));
    }
  }
  return runs;
}

// A report from before `made_with` has nothing to compare.
void require_one_making(const RunFiles& run) {
  std::map<std::string, std::pair<std::string, const ReportFile*>> first;
  for (const auto& [index, file] : run) {
    for (const auto& [name, value] : file->report.made_with) {
      const auto& [earlier, other] = first.try_emplace(name, value, file).first->second;
      if (earlier == value) continue;
      throw InputError(fmt::format("{} and {} are not shards of one run: they differ in {} ({} and {})", other->path,
                                   file->path, name, earlier, value));
    }
  }
}

void require_all_shards(const RunFiles& run, bool has_other_runs) {
  constexpr std::size_t kMostNamed = 20;
  const ReportFile& first = *run.begin()->second;
  const int count = first.report.shard.value_or(Shard{}).count;
  const std::size_t missing = count - run.size();
  if (missing == 0) return;
  std::vector<std::string> names;
  for (int index = 1; index <= count && names.size() < kMostNamed; ++index) {
    if (!run.contains(index)) names.push_back(fmt::format("{}/{}", index, count));
  }
  throw InputError(fmt::format(
      "missing {} {} of the run in {}{}", missing == 1 ? "shard" : "shards", listing(names, missing), first.path,
      has_other_runs ? "; the shards of one run have the same cases, device names, shard count and --strict" : ""));
}

std::uint64_t common_seed(const std::vector<ReportFile>& files) {
  const ReportFile* first = nullptr;
  for (const ReportFile& file : files) {
    if (file.report.command == "diff") continue;
    if (first == nullptr) first = &file;
    if (file.report.seed != first->report.seed) {
      throw InputError(fmt::format("{} has seed {} but {} has seed {}; one report holds one seed", first->path,
                                   first->report.seed, file.path, file.report.seed));
    }
  }
  return first == nullptr ? 0 : first->report.seed;
}

void refuse_duplicates(const std::vector<ReportFile>& files) {
  std::map<ResultKey, const ReportFile*> owners;
  for (const ReportFile& file : files) {
    for (const CaseResult& result : file.report.results) {
      const auto [owner, is_new] = owners.emplace(key_of(result), &file);
      if (is_new) continue;
      throw InputError(fmt::format(
          "duplicate result: {} is in both {} and {}; to compare machines, name their devices with --device NAME=D",
          title_of(owner->first), owner->second->path, file.path));
    }
  }
}

// Shards may run on machines that differ, and the report keeps what each said.
void add_variant(std::string& variants, const std::string& text) {
  if ((" | " + variants + " | ").find(" | " + text + " | ") == std::string::npos) variants += " | " + text;
}

void add_heading(Report& merged, const Report& report) {
  if (merged.command != report.command) merged.command = "report";
  merged.edition = std::max(merged.edition, report.edition);
  merged.strict |= report.strict;
  merged.complete &= report.complete;
  for (const auto& version : report.versions) {
    const auto same =
        std::ranges::find_if(merged.versions, [&](const auto& other) { return other.first == version.first; });
    same == merged.versions.end() ? merged.versions.push_back(version) : add_variant(same->second, version.second);
  }
  for (const DeviceDescription& device : report.devices) {
    const auto same = std::ranges::find(merged.devices, device.name, &DeviceDescription::name);
    same == merged.devices.end() ? merged.devices.push_back(device)
                                 : add_variant(same->description, device.description);
  }
  for (const auto list : {&Report::notes, &Report::never_reached, &Report::not_traced}) {
    for (const std::string& line : report.*list) {
      if (std::ranges::count(merged.*list, line) == 0) (merged.*list).push_back(line);
    }
  }
}

void add_run(Report& merged, const RunFiles& run) {
  std::multimap<Index, CaseResult*> in_order;
  for (const auto& [index, file] : run) {
    add_heading(merged, file->report);
    for (CaseResult& result : file->report.results) in_order.emplace(std::exchange(result.place, 0), &result);
  }
  for (const auto& [place, result] : in_order) merged.results.push_back(std::move(*result));
}

}  // namespace

Report merge_reports(std::vector<ReportFile> files) {
  Report merged{.command = files.at(0).report.command, .seed = common_seed(files)};
  const std::vector<RunFiles> runs = group_by_run(files);
  for (const RunFiles& run : runs) {
    require_all_shards(run, runs.size() > 1);
    require_one_making(run);
  }
  refuse_duplicates(files);
  for (const RunFiles& run : runs) add_run(merged, run);
  return merged;
}

}  // namespace opvet
