// Answers the Python package. What a check prints goes to standard output and error, as with any command.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"
#include "cli/output/versions.hpp"
#include "cli/serve/advice.hpp"
#include "cli/serve/caller.hpp"
#include "cli/serve/stored_call.hpp"
#include "cli/serve/varied_cases.hpp"
#include "cli/serve/watch.hpp"
#include "cli/terminal/console.hpp"
#include "explore/given_finding.hpp"
#include "explore/shrink/limits.hpp"
#include "graph/op.hpp"
#include "report/json_report.hpp"
#include "run/run.hpp"

namespace opvet {
namespace {

Message signature_of_op(const std::string& name) {
  const Op* op = find_op(name);
  if (op == nullptr) return nullptr;
  Message signature{{"inputs", Message::array()}, {"attrs", Message::array()}, {"outputs", op->outputs}};
  for (const Operand& input : op->inputs) signature["inputs"].push_back(input.name);
  for (const Attribute& attr : op->attrs) signature["attrs"].push_back(attr.name);
  return signature;
}

// The caller has asked for these checks on its own arguments, so a kernel that cannot take one has failed it.
void fail_skipped_checks(CaseResult& result, const Message& hints) {
  for (CheckResult& check : result.checks) {
    if (check.status != Status::skipped || !hints.contains(check.check)) continue;
    check.status = Status::failed;
    check.message += hints.at(check.check).get<std::string>();
    if (!is_failure(result.status)) result.status = Status::failed;
    result.kind = FailureKind::wrong;
    result.promises.clear();
  }
}

bool lacks_gradient(const CaseResult& result) {
  return std::ranges::any_of(
      result.checks, [](const CheckResult& check) { return check.check == "grad" && check.status == Status::skipped; });
}

Report judge_stage(Case spec, const Message& stage, const RunOptions& options, Observer& observer) {
  mark_placed_inputs(spec, stage);
  Report report = run_cases({spec}, options, observer);
  for (CaseResult& result : report.results) classify_given(spec, result, options, observer);
  return report;
}

// Of a call that the caller did not write, and that neither function need take. Only a wrong result counts.
Report judge_optional_stage(const Case& spec, const Message& stage, const RunOptions& options, Observer& observer) {
  try {
    Report report = judge_stage(spec, stage, options, observer);
    std::erase_if(report.results, [](const CaseResult& result) { return result.status != Status::failed; });
    return report;
  } catch (const InputError&) {
    return {};
  }
}

// A limit is told once, by the finding that was shrunk if there is one. The offers of the stages and of the variants
// were not tried on each other's cases, so none stands beside a wrong result.
void join_stages(std::vector<CaseResult> stages, Report& report) {
  for (CaseResult& stage : stages) {
    if (!stage.kind || !is_limit(*stage.kind)) continue;
    const auto is_first = [&](const CaseResult& other) {
      return other.kind == stage.kind && other.duplicate_of.empty();
    };
    const auto variant = std::ranges::find_if(report.results, is_first);
    const CaseResult& first = variant != report.results.end() ? *variant : *std::ranges::find_if(stages, is_first);
    if (&first != &stage) stage.duplicate_of = first.id;
  }
  report.results.insert(report.results.begin(), stages.begin(), stages.end());
  const bool is_wrong = std::ranges::count(report.results, FailureKind::wrong, &CaseResult::kind) > 0;
  for (CaseResult& result : report.results) {
    result.rerun.clear();
    if (is_wrong) result.promises.clear();
  }
}

// The first cases are stages, which are judged as they are. The others are varied.
Report judge_check(std::vector<Case> cases, const Message& request, const Arguments& arguments, Observer& observer) {
  const std::size_t stages = request.at("stages").size();
  // A name seeds the cotangents, and that of the caller's function must change nothing.
  for (std::size_t i = 0; i < cases.size(); ++i) cases[i].name = fmt::format("case {}", i);
  Report report;
  std::vector<CaseResult> results;
  for (std::size_t i = 0; i < stages && report.complete; ++i) {
    const Message& stage = request.at("stages").at(i);
    const RunOptions options = options_for(i, arguments.run);
    if (!stage.at("is_optional").get<bool>()) {
      report = judge_stage(cases[i], stage, options, observer);
      std::ranges::move(report.results, std::back_inserter(results));
    } else if (std::ranges::none_of(results, fails_check)) {
      std::ranges::move(judge_optional_stage(cases[i], stage, options, observer).results, std::back_inserter(results));
    }
  }
  const bool has_no_gradient = std::ranges::any_of(results, lacks_gradient);
  for (CaseResult& result : results) fail_skipped_checks(result, request.at("demanded"));
  report.results.clear();
  if (report.complete && request.at("varied").at(0).at("cases") != 0) {
    cases.erase(cases.begin(), cases.begin() + static_cast<std::ptrdiff_t>(stages));
    for (Case& varied : cases) {
      // A gradient that is lost in a variant fails it, which is no news of a kernel that has none.
      if (has_no_gradient && varied.checks.output) varied.checks.grad.reset();
    }
    report = judge_variants(cases, request, arguments.run, arguments.explore, observer);
  }
  if (arguments.explore.reports_limits) explorer::report_limits(results);
  join_stages(std::move(results), report);
  add_advice(report, cases.back().contract);
  return report;
}

Message smallest_calls(const Report& report) {
  Message calls = Message::object();
  for (const CaseResult& result : report.results) {
    if (result.smallest_inputs.empty()) continue;
    const std::string start = fmt::format("smallest-{}-", calls.size());
    calls[result.id] = store_call(start, result.smallest_inputs, result.smallest_attrs);
  }
  return calls;
}

// The request has the words of an `explore` command.
Message answer_check(const Message& request) {
  const auto texts = request.at("words").get<std::vector<std::string>>();
  std::vector<const char*> words(texts.size());
  std::ranges::transform(texts, words.begin(), &std::string::c_str);
  Arguments arguments = parse_arguments(static_cast<int>(words.size()), words.data());
  CallerAsHost host(request);
  arguments.run.host = &host;
  arguments.shows_progress = false;
  arguments.explore.is_brief = true;
  const std::vector<Case> cases = select_cases(arguments.paths, arguments.selection);
  Message reply;
  reply["status"] = Outcome(arguments, cases).follow([&](Observer& observer) {
    Report report = judge_check(cases, request, arguments, observer);
    report.versions = library_versions();
    reply["smallest"] = smallest_calls(report);
    reply["report"] = to_json(report);
    return report;
  });
  return reply;
}

Message answer(const Message& request) {
  try {
    if (request.contains("describe")) return {{"signature", signature_of_op(request.at("describe"))}};
    if (request.contains("watch")) return serve_watch(library_versions());
    return answer_check(request);
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return {{"status", kExitUnable}};
}

}  // namespace

// The folder is this process's own, so that it goes however the caller ends.
int serve_command(const Arguments& /*arguments*/) {
  stop_when_caller_hangs_up();
  const ScratchFolder folder;
  std::filesystem::current_path(folder.path());
  tell_caller({{"folder", std::filesystem::current_path()}});
  while (const std::optional<Message> request = hear_caller()) tell_caller(answer(*request));
  return kExitPassed;
}

}  // namespace opvet
