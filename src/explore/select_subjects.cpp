#include "explore/select_subjects.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "explore/case_reference.hpp"
#include "run/runner/run_report.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet::explorer {
namespace {

// Of all devices together, so that an id means the same case on each.
std::vector<DType> offered_dtypes(const std::string& op, const CaseRunner& case_runner) {
  std::vector<DType> dtypes;
  for (std::size_t device = 0; device < case_runner.device_count(); ++device) {
    const auto found = case_runner.info(device).ops.find(op);
    if (found != case_runner.info(device).ops.end())
      dtypes.insert(dtypes.end(), found->second.begin(), found->second.end());
  }
  return dtypes;
}

void check_op_names(const Subjects& all, const ExploreOptions& options, bool from_spec) {
  std::vector<std::string> names;
  for (const auto& subject : all) names.push_back(subject->op);
  for (const std::string& op : options.ops) {
    if (std::ranges::count(names, op) > 0) continue;
    const std::optional<std::string> nearest = nearest_name(op, names);
    throw InputError(fmt::format("--op {}: {}{}", op,
                                 from_spec ? "no case has this op" : "the catalogue has no such op",
                                 nearest     ? fmt::format("; did you mean {}?", *nearest)
                                 : from_spec ? ""
                                             : "; for an op of your own, give a spec: opvet explore SPEC"));
  }
}

// The case's own, and the wider ones that --dtype names. A model says nothing of how a narrower kernel may round.
void keep_dtypes_of_model(Subject& subject, const ExploreOptions& options) {
  if (!subject.given_dtype || subject.only_dtype) return;
  const DType own = *subject.given_dtype;
  std::erase_if(subject.dtypes, [&](DType dtype) {
    return dtype != own && (options.dtypes.empty() || size_of(dtype) <= size_of(own));
  });
}

}  // namespace

Subjects select_subjects(const std::vector<Case>& given, const RunOptions& run, const ExploreOptions& options,
                         const CaseRunner& case_runner) {
  const auto steering_for = [&](const Case& one) {
    // Every device gets the same cases, and skips those outside its own contract.
    Contract contract;
    for (std::size_t device = 0; device < case_runner.device_count(); ++device)
      contract = overlaid(case_runner.contracts(device).of(one), contract);
    return Steering{contract,
                    run.checks,
                    options.max_entries,
                    options.hints,
                    options.stream_name,
                    run.host != nullptr,
                    options.varies_scalars};
  };
  for (std::size_t device = 0; device < case_runner.device_count(); ++device) {
    if (case_runner.address(device).kind != DeviceKind::recording) continue;
    throw InputError(
        fmt::format("nothing to explore: {} holds stored results, and runs no new case. `opvet explore --export "
                    "DIR` writes cases for another program, and `opvet run` judges its results",
                    case_runner.address(device).target));
  }
  case_runner.validate_contracts(given);
  Subjects subjects;
  for (const Case& one : given) {
    if (one.expect) continue;
    if (one.is_traced) {
      throw InputError(
          fmt::format("{}: case {} holds a trace for its own inputs alone; explore the spec that it came from",
                      one.spec.string(), one.id));
    }
    case_runner.validate_baseline(one);
    subjects.push_back(
        given_subject(one, case_runner.inputs_of(one), steering_for(one), reference_of(one, case_runner, run)));
    subjects.back()->unreached = options.unreached;
  }
  for (const Op* op : given.empty() ? catalogue() : std::vector<const Op*>()) {
    if (op->draw) subjects.push_back(catalogue_subject(*op, steering_for({.op = op->name})));
  }
  check_op_names(subjects, options, !given.empty());

  for (const auto& subject : subjects) {
    const bool is_named = std::ranges::count(options.ops, subject->op) > 0;
    const std::vector<DType> offered = offered_dtypes(subject->op, case_runner);
    std::vector<DType> wanted = options.dtypes.empty() ? offered : options.dtypes;
    // What the user asks for and no device has shows as skipped.
    if (wanted.empty() || (subject->only_dtype && options.dtypes.empty())) wanted = subject->dtypes;
    if (!is_named && (!options.ops.empty() || (offered.empty() && given.empty()))) wanted.clear();
    std::erase_if(subject->dtypes, [&](DType dtype) { return std::ranges::count(wanted, dtype) == 0; });
    if (case_runner.has_model_as_baseline() && find_op(subject->op) == nullptr) keep_dtypes_of_model(*subject, options);
  }
  std::erase_if(subjects, [](const auto& subject) { return subject->dtypes.empty(); });
  if (!subjects.empty()) return subjects;
  Report hints = empty_report(case_runner, "explore");
  add_notes(case_runner, hints);
  hints.notes.insert(hints.notes.begin(),
                     !options.dtypes.empty() ? "nothing to explore: no op takes a dtype that --dtype names"
                     : !given.empty()        ? "nothing to explore: no case runs a kernel of the device"
                                      : "nothing to explore: the device has no op of the catalogue; for an op of "
                                        "your own, give a spec: opvet explore SPEC");
  throw InputError(fmt::format("{}", fmt::join(hints.notes, "\n")));
}

}  // namespace opvet::explorer
