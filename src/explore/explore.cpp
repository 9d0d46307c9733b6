#include "explore/explore.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "explore/coverage.hpp"
#include "explore/schedule/schedule.hpp"
#include "explore/select_subjects.hpp"
#include "explore/shrink/findings.hpp"
#include "run/shard.hpp"

namespace opvet::explorer {
namespace {

// After this many on one device, the other cases of an op, or of an op in one dtype, are skipped.
constexpr int kMostHangs = 2;
constexpr int kMostErrors = 12;

struct PlannedCase {
  const Subject* subject;
  std::string id;
  Settings settings;
  Index place;

  ExploredCase explored() const { return ExploredCase::make(*subject, Chooser(settings)).value(); }
  std::string dtype() const { return std::string(name_of(static_cast<DType>(settings.at({ChoiceKind::dtype})))); }
};

// The hangs and errors of one op on one device.
class ErrorCounts {
 public:
  void add(const CaseResult& result, double timeout) {
    hangs_ += symptom_of(result, timeout).hangs ? 1 : 0;
    errors_[result.dtype] += result.status == Status::error ? 1 : 0;
  }

  // Empty for a case that should run.
  std::string reason_to_skip(const std::string& dtype) {
    if (hangs_ >= kMostHangs) return fmt::format("not run after {} time-outs of this op", kMostHangs);
    return errors_[dtype] < kMostErrors ? ""
                                        : fmt::format("not run after {} errors of this op in {}", kMostErrors, dtype);
  }

 private:
  int hangs_ = 0;
  std::map<std::string, int> errors_;  // by dtype
};

using OpOnDevice = std::pair<std::string, std::size_t>;

// Job j is case j / devices on device j % devices.
class Exploration {
 public:
  Exploration(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options, Observer& observer)
      : run_(run),
        options_(options),
        observer_(observer),
        case_runner_(run, observer),
        subjects_(select_subjects(given, options, case_runner_)) {}

  Report report() {
    Report report = case_runner_.empty_report("explore");
    report.edition = options_.edition;
    report.complete = plan() && judge_all();
    settle_skips();
    report.complete = report.complete && sort_out_all();
    for (std::optional<CaseResult>& result : results_) {
      if (result) report.results.push_back(std::move(*result));
    }
    report.notes = coverage_notes(report, options_.shard);
    case_runner_.add_notes(report);
    return report;
  }

 private:
  const PlannedCase& case_of(std::size_t job) const { return cases_[job / case_runner_.device_count()]; }
  OpOnDevice group_of(std::size_t job) const { return {case_of(job).subject->op, job % case_runner_.device_count()}; }
  DeviceRunner runner(std::size_t device) const { return {case_runner_, run_, observer_, device}; }

  bool plan() {
    // The given cases of one op share its number of cases.
    std::map<std::string, int> sharing;
    for (const auto& subject : subjects_) ++sharing[subject->op];
    std::vector<std::vector<Settings>> schedules(subjects_.size());
    const bool is_complete = case_runner_.for_each(subjects_.size(), [&](std::size_t i) {
      const int count = (options_.cases - 1) / sharing.at(subjects_[i]->op) + 1;
      schedules[i] = schedule(*subjects_[i], count, run_.seed, options_.edition);
    });
    if (!is_complete) return false;
    std::vector<std::string> ids;
    for (std::size_t i = 0; i < subjects_.size(); ++i) {
      for (std::size_t number = 0; number < schedules[i].size(); ++number) {
        const std::string id = fmt::format("{}-{}", subjects_[i]->name, number + 1);
        cases_.push_back({subjects_[i].get(), id, std::move(schedules[i][number]), std::ssize(ids)});
        ids.push_back(subjects_[i]->suite + "/" + id);
      }
    }
    if (options_.shard) {
      const std::vector<bool> chosen = in_shard(ids, *options_.shard);
      std::erase_if(cases_, [&](const PlannedCase& planned) { return !chosen[planned.place]; });
    }
    return true;
  }

  CaseResult not_run(std::size_t job, const std::string& reason) const {
    const PlannedCase& planned = case_of(job);
    CaseResult result = runner(group_of(job).second).skip(planned.explored(), planned.id, reason);
    result.place = planned.place;
    return result;
  }

  bool judge_all() {
    results_.resize(cases_.size() * case_runner_.device_count());
    observer_.started(results_.size());
    std::mutex mutex;
    std::map<OpOnDevice, ErrorCounts> error_counts;
    return case_runner_.for_each(results_.size(), [&](std::size_t job) {
      const PlannedCase& planned = case_of(job);
      const OpOnDevice group = group_of(job);
      std::unique_lock lock(mutex);
      const std::string reason = error_counts[group].reason_to_skip(planned.dtype());
      lock.unlock();
      CaseResult result = reason.empty() ? runner(group.second).judge(planned.explored(), planned.id, run_.timeout)
                                         : not_run(job, reason);
      if (observer_.interrupted()) return;
      result.place = planned.place;
      if (is_failure(result.status)) result.rerun = rerun_words(*planned.subject, group.second);
      lock.lock();
      error_counts[group].add(result, run_.timeout);
      observer_.finished(result);
      results_[job] = std::move(result);
    });
  }

  // Cases that were under way when their op was given up are skipped too, so that --jobs changes no result.
  void settle_skips() {
    std::map<OpOnDevice, ErrorCounts> error_counts;
    for (std::size_t job = 0; job < results_.size(); ++job) {
      std::optional<CaseResult>& result = results_[job];
      if (!result) continue;
      ErrorCounts& so_far = error_counts[group_of(job)];
      const std::string reason = so_far.reason_to_skip(case_of(job).dtype());
      if (!reason.empty()) result = not_run(job, reason);
      so_far.add(*result, run_.timeout);
    }
  }

  bool sort_out_all() {
    std::map<OpOnDevice, std::vector<Failure>> by_group;
    for (std::size_t job = 0; job < results_.size(); ++job) {
      std::optional<CaseResult>& result = results_[job];
      if (result && is_failure(result->status)) by_group[group_of(job)].push_back({case_of(job).explored(), &*result});
    }
    const std::vector groups(by_group.begin(), by_group.end());
    return case_runner_.for_each(
        groups.size(), [&](std::size_t i) { sort_out_failures(groups[i].second, runner(groups[i].first.second)); });
  }

  std::vector<std::string> rerun_words(const Subject& subject, std::size_t device) const {
    std::vector<std::string> words{"opvet", "explore"};
    const auto add = [&](const char* option, const auto& value) {
      words.insert(words.end(), {option, fmt::format("{}", value)});
    };
    const std::string spec = subject.spec.string();
    if (!spec.empty()) words.push_back(spec.starts_with('-') ? "./" + spec : spec);
    add("--device", case_runner_.address(device).argument);
    if (run_.baseline) add("--baseline", *run_.baseline);
    add("--op", subject.op);
    if (!options_.dtypes.empty() || case_runner_.device_count() > 1) {
      for (const DType dtype : subject.dtypes) add("--dtype", name_of(dtype));
    }
    if (options_.cases != ExploreOptions().cases) add("--cases", options_.cases);
    if (options_.edition != kLatestEdition) add("--edition", options_.edition);
    if (run_.timeout != RunOptions().timeout) add("--timeout", run_.timeout);
    add("--seed", run_.seed);
    return words;
  }

  const RunOptions& run_;
  const ExploreOptions& options_;
  Observer& observer_;
  CaseRunner case_runner_;
  Subjects subjects_;
  std::vector<PlannedCase> cases_;
  std::vector<std::optional<CaseResult>> results_;
};

}  // namespace
}  // namespace opvet::explorer

namespace opvet {

Report explore(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
               Observer& observer) {
  return explorer::Exploration(given, run, options, observer).report();
}

}  // namespace opvet
