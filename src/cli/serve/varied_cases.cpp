#include "cli/serve/varied_cases.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "run/run.hpp"

namespace opvet {
namespace {

AttrValue attr_of(const Message& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<Index>();
  if (value.is_number()) return value.get<double>();
  return value.get<std::string>();
}

ExploreOptions options_of_variants(const Message& varied, ExploreOptions options) {
  options.cases = varied.at("cases");
  options.stream_name = "variants";
  options.remembered = varied.at("remembered").get<std::vector<StoredChoices>>();
  for (const Message& hint : varied.at("hints")) {
    explorer::ScalarHint added{.name = hint.at("name"),
                               .is_default = hint.at("is_default"),
                               .is_seldom = hint.at("is_seldom"),
                               .gradient_of = hint.at("gradient_of"),
                               .stand_in_for = hint.at("stand_in_for")};
    for (const Message& value : hint.at("values")) added.values.push_back(attr_of(value));
    options.hints.push_back(std::move(added));
  }
  options.unreached = varied.at("unreached").get<std::vector<std::string>>();
  return options;
}

// Gives `error` where the reference refuses it too.
Status status_of_trial(const Case& spec, const RunOptions& options, Observer& observer) {
  try {
    return run_cases({spec}, options, observer).results.at(0).status;
  } catch (const InputError&) {
    return Status::error;
  }
}

void append(Report more, Report& report) {
  std::ranges::move(more.results, std::back_inserter(report.results));
  report.complete = more.complete;
  std::ranges::move(more.notes, std::back_inserter(report.notes));
  for (const auto list : {&Report::never_reached, &Report::not_traced}) {
    for (const std::string& phrase : more.*list) {
      if (std::ranges::count(report.*list, phrase) == 0) (report.*list).push_back(phrase);
    }
  }
}

}  // namespace

RunOptions options_for(std::size_t number, RunOptions options, bool is_trial) {
  options.tested_loader = options.baseline_loader = Message{{"case", number}, {"is_trial", is_trial}}.dump();
  return options;
}

void mark_placed_inputs(Case& spec, const Message& stage) {
  for (InputRecipe& input : spec.inputs) {
    if (stage.at("placed").contains(input.name)) input.layout = Layout::as_given;
  }
}

Report judge_variants(std::vector<Case> cases, const Message& request, const RunOptions& run,
                      const ExploreOptions& options, Observer& observer) {
  const Stopwatch watch;
  const std::size_t stages = request.at("stages").size();
  std::map<std::size_t, ExploreOptions> taken;
  int cases_left = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Message& wishes = request.at("varied").at(i);
    const Status status =
        i == 0 ? Status::passed : status_of_trial(cases[i], options_for(stages + i, run, /*is_trial=*/true), observer);
    const Message& unless = wishes.at("unless");
    const std::string outcome(name_of(status));
    if (unless.contains(outcome)) {
      for (const Message& phrase : unless.at(outcome)) taken.at(0).unreached.push_back(phrase);
    } else {
      cases_left += taken.emplace(i, options_of_variants(wishes, options)).first->second.cases;
    }
  }
  Report report;
  for (auto& [i, its_options] : taken) {
    if (!report.complete || std::ranges::any_of(report.results, fails_check)) break;
    cases[i].id = request.at("varied").at(i).at("id");
    mark_placed_inputs(cases[i], request.at("stages").at(0));
    if (options.seconds) its_options.seconds = (*options.seconds - watch.seconds()) * its_options.cases / cases_left;
    cases_left -= its_options.cases;
    Report explored = explore({cases[i]}, options_for(stages + i, run), its_options, observer);
    if (i == 0) {
      report = std::move(explored);
    } else {
      append(std::move(explored), report);
    }
  }
  return report;
}

}  // namespace opvet
