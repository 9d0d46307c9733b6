#include "explore/shrink/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "explore/shrink/closeness.hpp"
#include "explore/shrink/conditions.hpp"
#include "explore/shrink/kinds.hpp"
#include "explore/shrink/shrink.hpp"
#include "explore/shrink/trade_offs.hpp"
#include "run/storing/repro.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet::explorer {
namespace {

// Beyond these, a failure counts as a duplicate of the first with its symptom and its kind.
constexpr int kMostShrunkAlike = 4;
constexpr int kMostShrunkErrors = 2;
constexpr int kMostShrunkExtremes = 2;

// With so many entries in the result, no trade-off matches by chance.
constexpr Index kEntriesThatTellATradeOff = 64;

// What two failures must share to be one fault.
struct Likeness {
  bool admits(const Likeness& other) const {
    if (symptom != other.symptom || kind != other.kind) return false;
    if (kind != FailureKind::accuracy) return promises == other.promises;
    return (is_tiny && other.is_tiny) ||
           std::max(distance, other.distance) <= kSpanOfOneInaccuracy * std::min(distance, other.distance);
  }

  int most_findings() const {
    if (symptom.hangs || kind == FailureKind::accuracy) return 1;
    if (symptom.status == Status::error) return kMostShrunkErrors;
    return kind == FailureKind::wrong ? kMostShrunkAlike : kMostShrunkExtremes;
  }

  Symptom symptom;
  FailureKind kind = FailureKind::wrong;
  std::string promises;  // that accept a limit
  // A loss of accuracy is a share of the result, or else a few roundings of 1.
  double distance = 0;
  bool is_tiny = false;
};

struct Finding {
  Likeness likeness;
  ExploredCase smallest;
  std::vector<Condition> conditions;
  std::vector<Case> earlier;             // the calls that it needs before
  std::vector<const Failure*> failures;  // its own first
  // For `accuracy`: what each of them needs of a contract, and the case that best shows a trade-off.
  std::vector<Inaccuracy> inaccuracies;
  std::optional<ExploredCase> telling;
  Index telling_entries = 0;  // of its result that failed
  TradeOff trade_off;
  std::vector<std::string> further_promises;  // for a limit: those of its failures that are not alike
};

// The limit on a size that it has, if it is a sharp one. That an axis has a second entry tells no two faults apart.
std::vector<std::string> size_limits_of(const Finding& finding) {
  std::vector<std::string> texts;
  for (const Condition& condition : finding.conditions) {
    if (condition.key.kind == ChoiceKind::size && condition.is_sharp && condition.values[0] != 2)
      texts.push_back(condition.text);
  }
  return texts;
}

// A few entries may be all that a sum or a norm needs to have any error.
bool starts_past_a_block(const Finding& finding) {
  constexpr Index kLeastBlock = 16;
  return std::ranges::any_of(finding.conditions, [](const Condition& condition) {
    return condition.key.kind == ChoiceKind::size && condition.is_sharp && condition.values[0] > kLeastBlock;
  });
}

// Small cases shrink soonest. Known ones come before all others, so that they give the findings that they gave before.
std::pair<bool, Index> turn_of(const Failure& failure) { return {!failure.is_known, failure.explored.entries()}; }

class FailureSorter {
 public:
  FailureSorter(const std::vector<RunCase>& history, const DeviceRunner& runner) : history_(history), runner_(runner) {}

  // Plainly wrong results come first. They explain many failures on extreme values, which then need no further run.
  void sort_out(std::vector<Failure>& failures) {
    std::vector<Failure*> open;
    std::vector<std::pair<const Failure*, Diagnosis>> milder;
    std::vector<const Failure*> also_normwise;
    const bool is_normwise =
        std::ranges::any_of(failures, [](const Failure& one) { return one.result->kind == FailureKind::normwise; });
    for (Failure& failure : failures) {
      if (is_normwise && passes_as_normwise(failure.explored, *failure.result, runner_)) {
        also_normwise.push_back(&failure);
        continue;
      }
      const std::optional<Diagnosis> plain = plain_diagnosis(failure.explored, *failure.result, runner_.options.seed);
      if (!plain) {
        open.push_back(&failure);
      } else if (plain->kind == FailureKind::wrong) {
        add(failure, *plain);
      } else {
        milder.emplace_back(&failure, *plain);
      }
    }
    for (Failure* failure : open) {
      const bool is_explained = !is_close(*failure->result) && !is_tiny_error(*failure->result) &&
                                !excess_of(*failure->result).is_only_unanswered &&
                                finding_for(*failure, likeness_of(*failure->result, {})) != nullptr;
      Diagnosis diagnosis = is_explained || runner_.observer.interrupted()
                                ? Diagnosis()
                                : diagnose(failure->explored, *failure->result, runner_);
      // Once another case shows the inaccuracy, this one is free to show the limit.
      const auto is_inaccurate = [](const auto& other) { return other.second.kind == FailureKind::accuracy; };
      if (diagnosis.kind == FailureKind::accuracy && diagnosis.limit && std::ranges::any_of(milder, is_inaccurate))
        diagnosis = {diagnosis.limit->kind, diagnosis.limit->promises};
      if (diagnosis.ordinary) {
        failure->explored = diagnosis.ordinary->first;
        failure->result->status = diagnosis.ordinary->second.status;
        failure->result->checks = diagnosis.ordinary->second.checks;
      }
      if (diagnosis.kind == FailureKind::wrong) {
        add(*failure, diagnosis);
      } else {
        milder.emplace_back(failure, diagnosis);
      }
    }
    std::ranges::stable_sort(milder, {}, [](const auto& one) { return turn_of(*one.first); });
    for (const auto& [failure, diagnosis] : milder) add(*failure, diagnosis);
    for (const Failure* failure : also_normwise) add_to_normwise(*failure);
    for (Finding& finding : findings_) {
      if (finding.telling && !runner_.should_stop()) look_for_trade_off(finding);
    }
    for (Finding& finding : findings_) conclude(finding);
  }

 private:
  Likeness likeness_of(const CaseResult& result, const Diagnosis& diagnosis) const {
    return {symptom_of(result, runner_.options.timeout), diagnosis.kind, diagnosis.promises, excess_of(result).distance,
            is_tiny_error(result)};
  }

  template <class Predicate>
  Finding* find(Predicate holds) {
    const auto found = std::ranges::find_if(findings_, holds);
    return found == findings_.end() ? nullptr : &*found;
  }

  Finding* finding_for(const Failure& failure, const Likeness& likeness) {
    return find([&](const Finding& finding) {
      return finding.likeness.admits(likeness) && meets(failure.explored, finding.smallest, finding.conditions);
    });
  }

  void add(const Failure& failure, const Diagnosis& diagnosis) {
    const Likeness likeness = likeness_of(*failure.result, diagnosis);
    const CaseResult as_found = *failure.result;
    const auto is_alike = [&](const auto& other) { return other.first.admits(likeness); };
    Finding* finding = finding_for(failure, likeness);
    const auto shrunk = std::ranges::find_if(shrunk_, is_alike);
    if (finding == nullptr && std::ranges::count_if(shrunk_, is_alike) >= likeness.most_findings())
      finding = shrunk->second;
    if (finding == nullptr && runner_.is_brief) finding = brief_finding_for(failure, likeness);
    if (finding == nullptr) {
      Finding found = investigate(failure, likeness);
      if (runner_.observer.interrupted()) *failure.result = as_found;
      finding = same_fault_as(found);
      if (finding == nullptr) finding = &findings_.emplace_back(std::move(found));
      shrunk_.emplace_back(likeness, finding);
    }
    finding->failures.push_back(&failure);
    if (finding->likeness.kind != FailureKind::accuracy) return;
    finding->inaccuracies.push_back(inaccuracy_of(as_found));
    const Index entries = as_found.first_failure() != nullptr ? as_found.first_failure()->entries : 0;
    if (finding->telling &&
        (entries <= finding->telling_entries || finding->telling_entries >= kEntriesThatTellATradeOff))
      return;
    finding->telling = failure.explored;
    finding->telling_entries = entries;
  }

  void add_to_normwise(const Failure& failure) {
    Finding* first = find([](const Finding& finding) { return finding.likeness.kind == FailureKind::normwise; });
    if (first == nullptr) return add(failure, {FailureKind::normwise});  // the others have joined a wrong one
    first->failures.push_back(&failure);
  }

  // Where one finding of each kind is shrunk. A limit joins that one, and a failure with a new symptom stays as it is.
  Finding* brief_finding_for(const Failure& failure, const Likeness& likeness) {
    Finding* first = find([&](const Finding& finding) { return finding.likeness.kind == likeness.kind; });
    if (first == nullptr) return nullptr;
    if (is_limit(likeness.kind)) {
      first->further_promises.push_back(likeness.promises);
      return first;
    }
    Finding* alike = find([&](const Finding& finding) { return finding.likeness.admits(likeness); });
    if (alike != nullptr) return alike;
    failure.result->message = "it was not shrunk, since another finding of its kind was";
    failure.result->smallest = failure.explored.text(failure.result->id, runner_.options.seed);
    return &findings_.emplace_back(Finding{likeness, failure.explored});
  }

  // An entry that a sum drops is a small error among many entries and a large one among few. Both start at one length.
  Finding* same_fault_as(const Finding& found) {
    return find([&](const Finding& finding) {
      if (finding.likeness.symptom != found.likeness.symptom) return false;
      if (finding.likeness.admits(found.likeness)) {
        return std::ranges::equal(finding.conditions, found.conditions, {}, &Condition::text, &Condition::text) ||
               meets(found.smallest, finding.smallest, finding.conditions);
      }
      return finding.likeness.kind == FailureKind::wrong && !size_limits_of(found).empty() &&
             size_limits_of(found) == size_limits_of(finding);
    });
  }

  Case realised(const ExploredCase& explored, const CaseResult& result) const {
    return explored.realise(result.id, runner_.options.seed);
  }

  // A new worker takes a while to start, so one is tried for the first finding of a symptom, and for each repro.
  bool needs_new_worker(const Symptom& symptom) const {
    const DeviceKind kind = runner_.case_runner.address(runner_.device).kind;
    const auto has_symptom = [&](const auto& other) { return other.first.symptom == symptom; };
    return (kind == DeviceKind::plugin || kind == DeviceKind::python) && symptom.status == Status::failed &&
           (!runner_.options.repro.empty() || std::ranges::none_of(shrunk_, has_symptom));
  }

  Finding investigate(const Failure& failure, const Likeness& likeness) const {
    CaseResult& result = *failure.result;
    Finding finding{likeness, failure.explored};
    if (runner_.should_stop()) {
      result.message = "--time left no time to shrink it";
      return finding;
    }
    Prober prober(runner_, result, likeness.kind);
    const Shrunk shrunk = shrink(failure.explored, prober);
    const bool is_fresh = needs_new_worker(likeness.symptom);
    if (prober.confirm(shrunk.smallest, is_fresh)) {
      take_smallest(result, prober.result_of(shrunk.smallest));
      finding.smallest = shrunk.smallest;
      prober.renew();
      finding.conditions = conditions_of(shrunk, failure.explored, prober);
      const std::optional<Diagnosis> now = plain_diagnosis(shrunk.smallest, result, runner_.options.seed);
      if (now && now->kind <= std::min(likeness.kind, FailureKind::accuracy))
        finding.likeness = likeness_of(result, *now);
    } else if (!likeness.symptom.hangs) {
      if (is_fresh && !prober.confirm(failure.explored, true)) {
        finding.earlier = calls_needed_before(realised(failure.explored, result), likeness.symptom,
                                              std::span(history_).first(failure.earlier_cases), runner_);
      }
      if (finding.earlier.empty()) result.message = "it does not fail on every run, so it was not shrunk";
    }
    if (!finding.earlier.empty()) {
      finding.conditions = {{.key = {ChoiceKind::pick}, .text = earlier_calls_text(finding.earlier)}};
      finding.likeness = {likeness.symptom};
    }
    result.smallest = finding.smallest.text(result.id, runner_.options.seed);
    for (const Condition& condition : finding.conditions) result.needs.push_back(condition.text);
    return finding;
  }

  std::string earlier_calls_text(const std::vector<Case>& earlier) const {
    if (earlier.size() > 1)
      return fmt::format("earlier calls have run in the same process: those of {} to {}", earlier.front().id,
                         earlier.back().id);
    const RunCase& call = *std::ranges::find(history_, earlier[0].id, &RunCase::id);
    return "an earlier call has run in the same process, with " + call.make().text(call.id, runner_.options.seed);
  }

  static void take_smallest(CaseResult& result, const CaseResult& smallest) {
    for (CheckResult check : result.checks) {
      check.map = {};
      check.histogram.clear();
      if (is_failure(check.status)) result.as_found.push_back(std::move(check));
    }
    result.checks = smallest.checks;
  }

  // Where terms cancel or scores are large, a trade-off has errors that are far off. They are no other fault.
  void look_for_trade_off(Finding& finding) {
    const CaseResult& first = *finding.failures.front()->result;
    finding.trade_off = trade_off_behind(realised(finding.telling.value().with_plain_values(), first),
                                         starts_past_a_block(finding), runner_);
    if (finding.trade_off.promises.empty()) return;
    const auto is_explained = [&](const Failure* failure) {
      return !runner_.should_stop() &&
             is_explained_by(finding.trade_off, realised(failure->explored, *failure->result), runner_);
    };
    findings_.remove_if([&](const Finding& other) {
      if (&other == &finding || is_limit(other.likeness.kind) || !other.earlier.empty() ||
          !std::ranges::all_of(other.failures, is_explained))
        return false;
      std::ranges::copy(other.failures, std::back_inserter(finding.failures));
      return true;
    });
  }

  std::string promises_for(const Finding& finding, const std::string& op) const {
    if (finding.likeness.kind != FailureKind::accuracy) {
      std::vector<std::string> offers = finding.further_promises;
      offers.push_back(finding.likeness.promises);
      const Contract all = accepting_all({}, offers);
      return all.empty() ? "" : all.text();
    }
    const Contract& in_force = runner_.case_runner.contracts(runner_.device).of(op);
    return finding.trade_off.promises.empty() || in_force.max_ulp
               ? promises_for_accuracy(finding.inaccuracies, in_force)
               : finding.trade_off.promises;
  }

  void conclude(const Finding& finding) const {
    CaseResult& first = *finding.failures.front()->result;
    const std::string promises = promises_for(finding, first.op);
    first.matches = finding.trade_off.text;
    const Case smallest = realised(finding.smallest, first);
    for (const InputRecipe& input : smallest.inputs) first.smallest_inputs.push_back({input.name, input.values});
    first.smallest_attrs = named_texts(smallest.attrs);
    if (!runner_.options.repro.empty() && !runner_.observer.interrupted()) {
      write_repro(runner_.case_runner, finding.earlier.empty() ? smallest : in_new_worker(smallest, finding.earlier),
                  runner_.device, first);
    }
    for (const Failure* failure : finding.failures) {
      CaseResult* result = failure->result;
      result->kind = finding.likeness.kind;
      result->promises = promises;
      result->repro = first.repro;
      if (result != &first) result->duplicate_of = first.id;
    }
  }

  const std::vector<RunCase>& history_;
  const DeviceRunner& runner_;
  std::list<Finding> findings_;
  std::vector<std::pair<Likeness, Finding*>> shrunk_;  // each failure that was shrunk, with the finding that it joined
};

}  // namespace

void sort_out_failures(std::vector<Failure>& failures, const std::vector<RunCase>& history,
                       const DeviceRunner& runner) {
  std::ranges::stable_sort(failures, {}, turn_of);
  FailureSorter(history, runner).sort_out(failures);
}

}  // namespace opvet::explorer
