#include "explore/shrink/findings.hpp"

#include <algorithm>

#include "explore/shrink/conditions.hpp"
#include "explore/shrink/shrink.hpp"

namespace opvet::explorer {
namespace {

// Beyond these, a failure counts as a duplicate of the first with its symptom.
constexpr int kMostShrunkAlike = 4;
constexpr int kMostShrunkErrors = 2;

struct Finding {
  Symptom symptom;
  ExploredCase smallest;
  std::vector<Condition> conditions;
  const CaseResult* result;
};

Finding investigate(const Failure& failure, const DeviceRunner& runner) {
  CaseResult& result = *failure.result;
  Finding finding{symptom_of(result, runner.options.timeout), failure.explored, {}, &result};
  Prober prober(runner, result);
  const Shrunk shrunk = shrink(failure.explored, prober);
  if (prober.confirm(shrunk.smallest)) {
    for (CheckResult check : result.checks) {
      check.map = {};
      check.histogram.clear();
      if (is_failure(check.status)) result.as_found.push_back(std::move(check));
    }
    result.checks = prober.result_of(shrunk.smallest).checks;
    finding.smallest = shrunk.smallest;
    prober.renew();
    finding.conditions = conditions_of(shrunk, failure.explored, prober);
  } else if (!finding.symptom.hangs) {
    result.message = "it does not fail on every run, so it was not shrunk";
  }
  result.smallest = finding.smallest.text(result.id, runner.options.seed);
  for (const Condition& condition : finding.conditions) result.needs.push_back(condition.text);
  return finding;
}

void mark_duplicate(CaseResult& duplicate, const CaseResult& first) {
  duplicate.duplicate_of = first.id;
  duplicate.repro = first.repro;
}

}  // namespace

void sort_out_failures(std::vector<Failure> failures, const DeviceRunner& runner) {
  std::ranges::stable_sort(failures, {}, [](const Failure& failure) { return failure.explored.entries(); });
  std::vector<Finding> findings;
  std::vector<Symptom> shrunk;
  for (const Failure& failure : failures) {
    CaseResult& result = *failure.result;
    const Symptom symptom = symptom_of(result, runner.options.timeout);
    auto known = std::ranges::find_if(findings, [&](const Finding& finding) {
      return finding.symptom == symptom && meets(failure.explored, finding.smallest, finding.conditions);
    });
    const int most = symptom.hangs ? 1 : symptom.status == Status::error ? kMostShrunkErrors : kMostShrunkAlike;
    if (known == findings.end() && std::ranges::count(shrunk, symptom) >= most) {
      known = std::ranges::find(findings, symptom, &Finding::symptom);
    }
    if (known != findings.end()) {
      mark_duplicate(result, *known->result);
      continue;
    }

    const CaseResult as_found = result;
    Finding found = investigate(failure, runner);
    if (runner.observer.interrupted()) {
      result = as_found;
      return;
    }
    shrunk.push_back(symptom);
    known = std::ranges::find_if(findings, [&](const Finding& finding) {
      return finding.symptom == symptom &&
             (finding.result->needs == result.needs || meets(found.smallest, finding.smallest, finding.conditions));
    });
    if (known != findings.end()) {
      mark_duplicate(result, *known->result);
      continue;
    }
    if (!runner.options.repro.empty()) {
      runner.case_runner.write_repro(found.smallest.realise(result.id, runner.options.seed), runner.device, result);
    }
    findings.push_back(std::move(found));
  }
}

}  // namespace opvet::explorer
