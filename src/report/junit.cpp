#include "report/junit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/wording.hpp"

namespace opvet {
namespace {

struct TestSuite {
  Counts counts;
  double seconds = 0;
  std::string cases;
  std::map<std::string, int> uses_of_name;
};

// Jenkins splits a classname at its last dot, so the only dot is the one between suite and device.
std::string classname_of(const CaseResult& result) {
  const auto part = [](const std::string& name) {
    std::string text = name.empty() ? "opvet" : printable(name);
    std::ranges::replace(text, '.', '_');
    return text;
  };
  return part(result.suite) + "." + part(result.device);
}

// GitLab drops a test whose name repeats, and two names may differ only in what cannot be shown.
std::string unique_name(TestSuite& suite, const std::string& name) {
  const int use = ++suite.uses_of_name[name];
  return use == 1 ? name : unique_name(suite, fmt::format("{} ({})", name, use));
}

std::string outcome_element(Status status, const Lines& lines) {
  if (lines.empty()) return "";
  const std::string text = with_entities(fmt::format("{}", fmt::join(lines, "\n")), "&<>");
  if (status == Status::passed) return fmt::format("<system-out>{}</system-out>", text);
  const char* tag = status == Status::failed ? "failure" : status == Status::error ? "error" : "skipped";
  return fmt::format(R"(<{0} message="{1}">{2}</{0}>)", tag, with_entities(clipped(lines[0], 1000)), text);
}

std::string totals_attributes(const Counts& counts, double seconds) {
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", counts.total(),
                     counts.of(Status::failed), counts.of(Status::error), counts.undecided(), seconds);
}

class TestSuites {
 public:
  void add(const CaseResult& result, bool names_device, bool is_known) {
    const std::string classname = classname_of(result);
    const Status status = is_known ? Status::skipped : result.status;
    Lines lines = explanation_of(result);
    if (is_known) lines[0].insert(0, "known failure: ");
    TestSuite& suite = suites_[classname];
    const std::string name = unique_name(suite, title_of({"", result.id, names_device ? result.device : ""}));
    suite.cases +=
        fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}</testcase>\n",
                    with_entities(classname), with_entities(name), result.seconds, outcome_element(status, lines));
    for (TestSuite* sum : {&suite, &all_}) {
      sum->counts.add(status);
      sum->seconds += result.seconds;
    }
  }

  std::string document() const {
    std::string text = fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"opvet\" {}>\n",
                                   totals_attributes(all_.counts, all_.seconds));
    for (const auto& [name, suite] : suites_) {
      text += fmt::format("  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n", with_entities(name),
                          totals_attributes(suite.counts, suite.seconds), suite.cases);
    }
    return text + "</testsuites>\n";
  }

 private:
  std::map<std::string, TestSuite> suites_;
  TestSuite all_;
};

}  // namespace

std::string to_junit(const Report& report, const Changes& changes) {
  TestSuites suites;
  const bool names_device = device_names(report).size() > 1;
  for (const CaseResult* finding : findings_of(report)) suites.add(*finding, names_device, changes.is_known(*finding));
  for (const CaseResult& result : report.results) {
    if (!result.kind || !result.duplicate_of.empty() || !is_failure(result.status))
      suites.add(result, names_device, changes.is_known(result));
  }
  if (!report.complete) {
    // The format has no such mark, and what finished must not read as a whole run that passed.
    suites.add({.id = "incomplete", .device = "run", .status = Status::error, .message = "the run was interrupted"},
               false, false);
  }
  return suites.document();
}

}  // namespace opvet
