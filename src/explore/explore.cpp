#include "explore/explore.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "explore/coverage.hpp"
#include "explore/error_counts.hpp"
#include "explore/exporter.hpp"
#include "explore/planned_case.hpp"
#include "explore/schedule/schedule.hpp"
#include "explore/search/search.hpp"
#include "explore/search_start.hpp"
#include "explore/select_subjects.hpp"
#include "explore/shrink/findings.hpp"
#include "explore/shrink/limits.hpp"
#include "explore/shrink/safe_offers.hpp"
#include "explore/stored_choices.hpp"
#include "explore/taken_variant.hpp"
#include "run/options/rerun_words.hpp"
#include "run/options/shard.hpp"
#include "run/runner/run_report.hpp"

namespace opvet::explorer {
namespace {

using Clock = std::chrono::steady_clock;

// A user's case gets up to this many times its cases, to make up for those without a verdict.
constexpr int kMostDrawsPerCase = 3;
// Beyond so many cases, the search grows only with their root, since it soon has tried what it can reach.
constexpr double kCasesOfFullSearch = 50;
// What a forward takes, its backward may still refuse.
constexpr int kMostMendings = 2;
// Under --time, the ops take turns with so many cases, and the cases stop at this share of the time. Shrinking stops
// at the second share, which leaves the rest for the reports.
constexpr int kCasesPerTurn = 8;
constexpr double kShareOfTimeForCases = 0.7;
constexpr double kShareOfTimeForShrinking = 0.95;

// How far the cases of one subject are.
struct SubjectProgress {
  std::optional<Schedule> schedule;
  std::optional<Search> search;
  int wanted = 0;  // in the whole run
  int drawn = 0;
  int unsearched = 0;  // cases of this shard for which the search has yet to get its budget
  int owed = 0;        // verdicts that this shard still lacks
  bool has_case = false;
  bool has_replayed = false;  // a known case has taken the place of another
};

using OpOnDevice = std::pair<std::string, std::size_t>;

class Exploration {
 public:
  Exploration(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options, Observer& observer)
      : run_(run),
        options_(options),
        observer_(observer),
        case_runner_(run, observer),
        subjects_(select_subjects(given, run, options, case_runner_)),
        progress_(subjects_.size()) {
    if (!options.export_folder.empty()) exporter_.emplace(options.export_folder);
    // The given cases of one op share its number of cases.
    std::map<std::string, int> sharing;
    for (const auto& subject : subjects_) sharing[subject->op] += options.extra_cases.contains(subject->name) ? 0 : 1;
    for (std::size_t i = 0; i < subjects_.size(); ++i) {
      const auto extra = options.extra_cases.find(subjects_[i]->name);
      progress_[i].wanted =
          extra != options.extra_cases.end() ? extra->second : (options_.cases - 1) / sharing.at(subjects_[i]->op) + 1;
    }
  }

  Report report() {
    Report report = empty_report(case_runner_, "explore");
    report.complete = judge_in_rounds();
    settle_skips();
    report.complete = report.complete && sort_out_all();
    std::ranges::stable_sort(cases_, {}, &PlannedCase::place);
    std::map<const Subject*, Refusals> refusals;
    for (PlannedCase& planned : cases_) {
      planned.count_in(refusals[planned.subject]);
      for (std::optional<CaseResult>& result : planned.results) {
        if (result && !planned.is_refused()) report.results.push_back(*result);
      }
    }
    if (!exporter_) report.notes = coverage_notes(report, options_.shard);
    for (std::size_t i = 0; i < subjects_.size(); ++i) {
      if (const std::optional<Search>& search = progress_[i].search) search->tell(*subjects_[i]);
    }
    add_notes_on_subjects(subjects_, refusals, report);
    add_subjects_without_cases(report);
    if (has_run_out_of_time_) report.notes.emplace_back("--time ended the run before all its cases were made.");
    add_notes(case_runner_, report);
    if (exporter_) report.notes.push_back(report.complete ? exporter_->commit(run_) : "no file was changed");
    if (options_.reports_limits) report_limits(report.results);
    return report;
  }

 private:
  std::optional<Clock::time_point> time_at(double share) const {
    if (!options_.seconds) return std::nullopt;
    return start_ +
           std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(share * *options_.seconds));
  }

  DeviceRunner runner(std::size_t device, double share_of_time = kShareOfTimeForCases) const {
    return {case_runner_, run_, observer_, device, time_at(share_of_time), options_.is_brief};
  }

  bool is_known(const PlannedCase& planned) const {
    return options_.known.find(planned.subject->suite, planned.id) != nullptr;
  }

  // The first round has all the cases that were asked for, unless --time makes the ops take turns.
  bool judge_in_rounds() {
    for (std::size_t first = 0;; first = cases_.size()) {
      const int drawn = total_drawn();
      if (!plan_round()) return false;
      if (total_drawn() == drawn) return true;
      if (!judge_with_taken_variants(first)) return false;
      const std::size_t first_find = cases_.size();
      for (std::size_t number = 0; number < subjects_.size(); ++number) search(number, first, first_find);
      if (observer_.interrupted() || !judge_with_taken_variants(first_find)) return false;
      if (has_run_out_of_time_) return true;
    }
  }

  bool judge_with_taken_variants(std::size_t first) {
    for (std::size_t next = first; next < cases_.size(); next = add_taken_variants(next)) {
      if (!judge_from(next)) return false;
    }
    return true;
  }

  double share_of_search() const { return std::min(1.0, std::sqrt(kCasesOfFullSearch / options_.cases)); }

  // Each shard searches for itself.
  std::string start_of_found_ids(const Subject& subject) const {
    return fmt::format("{}-found{}-", subject.name, options_.shard ? std::to_string(options_.shard->index) : "");
  }

  // It comes after the subject's drawn cases, unless it `is_first`.
  PlannedCase extra_case(std::size_t number, const std::string& id, const ExploredCase& explored, bool is_first) const {
    const Index places = static_cast<Index>(kMostDrawsPerCase) * options_.cases;
    return {.subject = subjects_[number].get(),
            .subject_number = number,
            .id = id,
            .settings = explored.settings(),
            .dtype = explored.dtype_name(),
            .place = static_cast<Index>(number) * places + (is_first ? 0 : places - 1),
            .results = std::vector<std::optional<CaseResult>>(case_runner_.device_count()),
            .is_extra = true};
  }

  // The cases of the latest round lie from `first` to `end`.
  void search(std::size_t number, std::size_t first, std::size_t end) {
    const Subject& subject = *subjects_[number];
    SubjectProgress& progress = progress_[number];
    const int cases = std::exchange(progress.unsearched, 0);
    if (cases == 0 || exporter_) return;
    if (!progress.search) {
      const Random random = Random(run_.seed).fork(subject.stream_name()).fork("search");
      progress.search.emplace(subject, start_of_found_ids(subject), random.fork(options_.shard.value_or(Shard()).index),
                              [this](std::size_t device) { return runner(device); });
    }
    const SearchStart start(subject, std::span(cases_).first(end), first, run_.seed, !options_.known.choices.empty());
    for (Search::Find& find : progress.search->run(start.passed, cases * share_of_search(), start.devices)) {
      // A known case keeps its id.
      while (options_.known.find(subject.suite, find.id) != nullptr) find.id += '+';
      cases_.push_back(extra_case(number, find.id, find.explored, false));
    }
  }

  // Those that the search of a known report found, and those that failed in the last run of a test.
  std::vector<PlannedCase> earlier_failures(std::size_t number) const {
    const Subject& subject = *subjects_[number];
    std::vector<PlannedCase> earlier;
    const auto add = [&](const std::string& id, const StoredChoices& choices, bool is_first) {
      if (const std::optional<ExploredCase> explored = replayed(subject, &choices))
        earlier.push_back(extra_case(number, id, *explored, is_first));
    };
    for (const StoredChoices& choices : options_.remembered)
      add(fmt::format("{}-remembered-{}", subject.name, earlier.size() + 1), choices, true);
    for (const auto& [key, choices] : options_.known.choices) {
      const bool is_found = key.first == subject.suite && key.second.starts_with(subject.name + "-found");
      if (is_found && options_.shard.value_or(Shard()).index == 1) add(key.second, choices, false);
    }
    return earlier;
  }

  int total_drawn() const {
    int drawn = 0;
    for (const SubjectProgress& progress : progress_) drawn += progress.drawn;
    return drawn;
  }

  // So that an op without any case does not vanish from the report.
  void add_subjects_without_cases(Report& report) const {
    for (std::size_t i = 0; i < subjects_.size() && options_.shard.value_or(Shard()).index == 1; ++i) {
      const Subject& subject = *subjects_[i];
      if (progress_[i].has_case || !report.complete) continue;
      const bool is_narrowed = !subject.steering.contract.empty() || options_.max_entries || !run_.checks.empty();
      const char* reason = has_run_out_of_time_ ? "--time left no time for it"
                           : is_narrowed        ? "its contract, --checks and --max-entries leave no case"
                                                : "no variant of it is valid";
      for (std::size_t device = 0; device < case_runner_.device_count(); ++device) {
        report.results.push_back({.suite = subject.suite,
                                  .id = subject.name,
                                  .op = subject.op,
                                  .device = case_runner_.address(device).name,
                                  .status = Status::skipped,
                                  .message = reason});
      }
    }
  }

  std::vector<PlannedCase> draw_for(std::size_t number) {
    Subject& subject = *subjects_[number];
    SubjectProgress& progress = progress_[number];
    if (runner(0).should_stop()) return {};
    std::vector<PlannedCase> drawn;
    if (!progress.schedule) {
      subject.learn_what_varies();
      progress.schedule.emplace(subject, run_.seed);
      drawn = earlier_failures(number);
    }
    const int limit = kMostDrawsPerCase * progress.wanted;
    const int shards = options_.shard ? options_.shard->count : 1;
    int count = progress.drawn < progress.wanted ? progress.wanted - progress.drawn : progress.owed * shards;
    count = std::min({count, limit - progress.drawn, options_.seconds ? kCasesPerTurn : limit});
    for (; count > 0 && !runner(0).should_stop(); --count) {
      std::optional<ExploredCase> explored = progress.schedule->next();
      const Index place = static_cast<Index>(number) * kMostDrawsPerCase * options_.cases + progress.drawn++;
      const std::string id = fmt::format("{}-{}", subject.name, progress.drawn);
      if (std::optional<ExploredCase> known = replayed(subject, options_.known.find(subject.suite, id))) {
        progress.has_replayed |= !explored || explored->settings() != known->settings();
        explored = std::move(known);
      }
      if (!explored) continue;
      progress.has_case = true;
      drawn.push_back({&subject, number, id, explored->settings(), explored->dtype_name(), place, {}});
    }
    return drawn;
  }

  bool plan_round() {
    std::vector<std::vector<PlannedCase>> drawn(subjects_.size());
    std::vector<bool> is_redraw;
    for (const SubjectProgress& progress : progress_) is_redraw.push_back(progress.drawn >= progress.wanted);
    if (!case_runner_.for_each(subjects_.size(), [&](std::size_t i) { drawn[i] = draw_for(i); })) return false;
    has_run_out_of_time_ = runner(0).should_stop() && std::ranges::any_of(progress_, [](const SubjectProgress& one) {
                             return one.drawn < one.wanted;
                           });
    std::vector<PlannedCase> round;
    for (std::vector<PlannedCase>& cases : drawn) std::ranges::move(cases, std::back_inserter(round));
    std::ranges::copy_if(round, std::back_inserter(cases_), &PlannedCase::is_extra);
    std::erase_if(round, [](const PlannedCase& planned) { return planned.is_extra; });
    std::vector<std::string> ids;
    ids.reserve(round.size());
    for (const PlannedCase& planned : round) ids.push_back(planned.subject->suite + "/" + planned.id);
    // Shards differ in how many they draw again, so those go by their own number.
    const std::vector<bool> chosen = in_shard(ids, options_.shard.value_or(Shard()));
    const Shard shard = options_.shard.value_or(Shard());
    for (std::size_t i = 0; i < round.size(); ++i) {
      PlannedCase& planned = round[i];
      const bool is_again = is_redraw[planned.subject_number];
      if (!(is_again || options_.seconds ? planned.place % shard.count == shard.index - 1 : chosen[i])) continue;
      if (!is_again && planned.subject->reference) {
        ++progress_[planned.subject_number].owed;
        ++progress_[planned.subject_number].unsearched;
      }
      planned.results.resize(case_runner_.device_count());
      cases_.push_back(std::move(planned));
    }
    return true;
  }

  static std::string id_when_taken(const PlannedCase& planned) { return planned.id + "-taken"; }

  // Gives the place of the first that it adds.
  std::size_t add_taken_variants(std::size_t first) {
    const std::size_t end = cases_.size();
    for (std::size_t i = first; i < end; ++i) {
      if (cases_[i].taken.empty()) continue;
      PlannedCase redrawn = cases_[i];
      redrawn.id = id_when_taken(redrawn);
      redrawn.settings = redrawn.taken.begin()->second.settings;
      redrawn.results.assign(redrawn.results.size(), std::nullopt);
      redrawn.taken.clear();
      ++redrawn.mendings;
      cases_.push_back(std::move(redrawn));
    }
    return end;
  }

  CaseResult not_run(const PlannedCase& planned, std::size_t device, const std::string& reason) const {
    CaseResult result = runner(device).skip(planned.explored(), planned.id, reason);
    result.place = planned.place;
    return result;
  }

  void judge(PlannedCase& planned, std::size_t device) {
    if (runner(device).should_stop()) return;
    std::unique_lock lock(mutex_);
    ErrorCounts& errors = error_counts_[{planned.subject->op, device}];
    const std::string reason = errors.reason_to_skip(planned.dtype);
    lock.unlock();
    CaseResult result = exporter_        ? exporter_->add(planned.explored(), planned.id, planned.place, runner(device))
                        : reason.empty() ? runner(device).judge(planned.explored(), planned.id, run_.timeout)
                                         : not_run(planned, device, reason);
    if (observer_.interrupted()) return;
    result.place = planned.place;
    if (is_failure(result.status)) result.rerun = rerun_words(planned, device);
    if (is_failure(result.status) || is_known(planned)) result.choices = stored_choices(planned.settings);
    // A kernel of the catalogue that lacks a case lacks its dtype, as a rule.
    const bool is_worth_mending = planned.mendings < kMostMendings && is_refused_by_kernel(result) &&
                                  (planned.subject->reference || result.status != Status::skipped);
    const std::optional<TakenVariant> taken =
        is_worth_mending ? nearest_taken_variant(planned.explored(), result, id_when_taken(planned), runner(device))
                         : std::nullopt;
    lock.lock();
    if (taken) {
      planned.taken.emplace(device, *taken);
    } else {
      errors.add(result, run_.timeout);
    }
    observer_.finished(result);
    planned.results[device] = std::move(result);
  }

  bool judge_from(std::size_t first) {
    const std::size_t devices = case_runner_.device_count();
    observer_.started(cases_.size() * devices);
    if (!case_runner_.for_each((cases_.size() - first) * devices,
                               [&](std::size_t job) { judge(cases_[first + job / devices], job % devices); }))
      return false;
    for (std::size_t i = first; i < cases_.size(); ++i) {
      const auto is_missing = [](const std::optional<CaseResult>& result) { return !result; };
      has_run_out_of_time_ |= std::ranges::any_of(cases_[i].results, is_missing);
      int& owed = progress_[cases_[i].subject_number].owed;
      if (owed > 0 && !cases_[i].is_extra && !cases_[i].needs_another()) --owed;
    }
    return true;
  }

  // Cases that were under way when their op was given up are skipped too, so that --jobs changes no result.
  void settle_skips() {
    std::map<OpOnDevice, ErrorCounts> error_counts;
    for (PlannedCase& planned : cases_) {
      for (std::size_t device = 0; device < planned.results.size(); ++device) {
        std::optional<CaseResult>& result = planned.results[device];
        if (!result) continue;
        ErrorCounts& so_far = error_counts[{planned.subject->op, device}];
        const std::string reason = so_far.reason_to_skip(planned.dtype);
        if (!reason.empty()) result = not_run(planned, device, reason);
        if (!planned.taken.contains(device)) so_far.add(*result, run_.timeout);
      }
    }
  }

  bool sort_out_all() {
    std::map<OpOnDevice, std::vector<Failure>> failures;
    std::map<OpOnDevice, std::vector<RunCase>> histories;
    for (PlannedCase& planned : cases_) {
      for (std::size_t device = 0; device < planned.results.size() && !planned.is_refused(); ++device) {
        std::optional<CaseResult>& result = planned.results[device];
        if (!result || result->status == Status::skipped) continue;
        std::vector<RunCase>& history = histories[{planned.subject->op, device}];
        if (is_failure(result->status))
          failures[{planned.subject->op, device}].push_back(
              {planned.explored(), &*result, history.size(), device, is_known(planned)});
        if (result->status != Status::error) history.push_back({planned.id, [&planned] { return planned.explored(); }});
      }
    }
    std::vector<std::pair<OpOnDevice, std::vector<Failure>>> groups(failures.begin(), failures.end());
    const bool is_complete = case_runner_.for_each(groups.size(), [&](std::size_t i) {
      auto& [group, its_failures] = groups[i];
      sort_out_failures(its_failures, histories.at(group), runner(group.second, kShareOfTimeForShrinking));
    });
    // One contract of an op serves all devices.
    std::map<std::string, std::vector<Failure>> by_op;
    for (const auto& [group, its_failures] : groups)
      std::ranges::copy(its_failures, std::back_inserter(by_op[group.first]));
    const std::vector ops(by_op.begin(), by_op.end());
    return is_complete && case_runner_.for_each(
                              ops.size(), [&](std::size_t i) { withdraw_unsafe_offers(ops[i].second, case_runner_); });
  }

  std::vector<std::string> rerun_words(const PlannedCase& planned, std::size_t device) const {
    const Subject& subject = *planned.subject;
    std::vector<std::string> words{"opvet", "explore"};
    const auto add = [&](const char* option, const auto& value) {
      add_option(words, option, fmt::format("{}", value));
    };
    if (!subject.spec.empty()) words.push_back(path_word(subject.spec));
    add_option_words(case_runner_, words, device);
    // The search goes by all its devices, and by the cases of its shard.
    for (std::size_t other = 0; planned.is_extra && other < case_runner_.device_count(); ++other) {
      if (other != device) add("--device", case_runner_.address(other).argument);
    }
    if (planned.is_extra && options_.shard)
      add("--shard", fmt::format("{}/{}", options_.shard->index, options_.shard->count));
    add("--op", subject.op);
    if (!options_.dtypes.empty() || case_runner_.device_count() > 1) {
      for (const DType dtype : subject.dtypes) add("--dtype", name_of(dtype));
    }
    if (options_.cases != ExploreOptions().cases) add("--cases", options_.cases);
    if (options_.reports_limits) add("--limits", "report");
    if (options_.max_entries) add("--max-entries", *options_.max_entries);
    if (progress_[planned.subject_number].has_replayed || (planned.is_extra && !options_.known.choices.empty()))
      add("--known", options_.known.report.string());
    if (run_.timeout != RunOptions().timeout) add("--timeout", run_.timeout);
    add("--seed", run_.seed);
    return words;
  }

  Clock::time_point start_ = Clock::now();
  const RunOptions& run_;
  const ExploreOptions& options_;
  Observer& observer_;
  CaseRunner case_runner_;
  Subjects subjects_;
  std::vector<SubjectProgress> progress_;  // by subject
  std::vector<PlannedCase> cases_;         // in the order in which they ran
  std::optional<Exporter> exporter_;
  std::mutex mutex_;
  std::map<OpOnDevice, ErrorCounts> error_counts_;
  bool has_run_out_of_time_ = false;
};

}  // namespace
}  // namespace opvet::explorer

namespace opvet {

Report explore(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
               Observer& observer) {
  return explorer::Exploration(given, run, options, observer).report();
}

}  // namespace opvet
