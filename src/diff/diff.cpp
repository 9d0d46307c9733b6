#include "diff/diff.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "diff/compare.hpp"
#include "diff/other_files.hpp"
#include "diff/side.hpp"

namespace opvet {
namespace {

// In the reference's order, unless only the other side knows in which order its datasets were made.
std::vector<std::string> selected_paths(const DiffSide& a, const DiffSide& b, const DiffOptions& options) {
  const bool a_leads = a.archive->in_creation_order() && !b.archive->in_creation_order();
  const DiffSide& first = a_leads ? a : b;
  std::vector<std::string> paths = first.archive->paths();
  for (const std::string& path : (a_leads ? b : a).archive->paths()) {
    if (!first.archive->has(path)) paths.push_back(path);
  }
  if (paths.empty()) throw InputError(fmt::format("{} and {} hold no datasets", a.name, b.name));
  const std::string example = paths.front();
  if (options.selects) std::erase_if(paths, [&](const std::string& path) { return !options.selects(path); });
  if (paths.empty()) throw InputError(fmt::format("no dataset is selected; their paths look like {}", example));
  return paths;
}

std::vector<std::string> diff_command(const DiffSide& a, const DiffSide& b, const std::string& path,
                                      const std::optional<Bound>& bound) {
  const auto operand = [](const std::string& name) { return name.starts_with('-') ? "./" + name : name; };
  std::vector<std::string> words{"opvet", "diff", operand(a.name), operand(b.name), "--filter", path};
  if (bound) words.insert(words.end(), {"--rtol", fmt::to_string(bound->rtol), "--atol", fmt::to_string(bound->atol)});
  return words;
}

std::optional<CaseResult> diff_dataset(const DiffSide& a, const DiffSide& b, const std::string& path,
                                       const DiffOptions& options, const Observer& observer) {
  const Stopwatch watch;
  CaseResult result{.suite = "diff", .id = path, .op = "diff", .device = a.name};
  std::optional<CheckResult> check;
  if (a.has(path) && b.has(path)) {
    const auto [actual, expected] = open_pair(a, b, path);
    result.dtype = actual->contents().description;
    check = compare_datasets(*actual, *expected, options.bound, observer);
  } else {
    check = {.status = Status::failed, .message = "is missing from " + (a.has(path) ? b : a).name};
  }
  if (!check) return std::nullopt;
  check->check = "diff";
  check->tensor = path;
  check->source = b.name;
  result.status = check->status;
  if (is_failure(result.status)) result.rerun = diff_command(a, b, path, options.bound);
  result.checks.push_back(std::move(*check));
  result.seconds = watch.seconds();
  return result;
}

}  // namespace

Report diff(const std::filesystem::path& a, const std::filesystem::path& b, const DiffOptions& options,
            Observer& observer) {
  const auto [actual, expected] = open_sides(a, b);
  std::map<std::string, std::string> others = actual.unread_files();
  others.merge(expected.unread_files());
  if (options.selects) std::erase_if(others, [&](const auto& other) { return !options.selects(other.first); });
  const std::string unread = others.empty() ? "" : account_for_other_files(a, b, others);
  const std::vector<std::string> paths = selected_paths(actual, expected, options);

  Report report{.command = "diff", .devices = {{actual.name, "compared with " + expected.name}}};
  if (!unread.empty()) report.notes.push_back(unread);
  observer.started(paths.size());
  for (const std::string& path : paths) {
    std::optional<CaseResult> result;
    if (!observer.interrupted()) result = diff_dataset(actual, expected, path, options, observer);
    report.complete = result.has_value();
    if (!result) break;
    observer.finished(*result);
    report.results.push_back(std::move(*result));
  }
  const auto first = std::ranges::find(report.results, Status::failed, &CaseResult::status);
  if (first != report.results.end()) report.notes.push_back("the first dataset that differs is " + first->id);
  return report;
}

}  // namespace opvet
