#include "report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"

namespace opvet {
namespace {

constexpr std::size_t kMostExamples = 3;

bool is_gap(Status status) { return status == Status::skipped || status == Status::inconclusive; }

void add_lines(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

// "SUBJECT: first line", then the other lines.
Lines with_subject(const std::string& subject, Lines lines) {
  if (lines.empty()) return {subject};
  if (!subject.empty()) lines[0] = subject + ": " + lines[0];
  return lines;
}

std::string subject_of(const CheckResult& check) { return printable(check.subject()); }

// Enough digits to show where two values part, and two more.
int digits_between(double a, double b) {
  constexpr double kLeast = 3;
  constexpr double kMost = 17;
  const double size = std::max(std::abs(a), std::abs(b));
  if (!std::isfinite(a - b) || a == b) return 6;
  const bool are_whole = a == std::trunc(a) && b == std::trunc(b) && size < 0x1p53;
  if (are_whole) return kMost;
  return static_cast<int>(std::clamp(std::floor(std::log10(size / std::abs(a - b))) + kLeast, kLeast, kMost));
}

std::string worst_line(const CheckResult& check) {
  const Mismatch& worst = check.worst.front();
  const int digits = digits_between(worst.actual, worst.expected);
  return fmt::format("worst {}: got {:.{}g}, expected {:.{}g}, allowed ±{:.2g}{}", to_text(worst.index), worst.actual,
                     digits, worst.expected, digits, worst.allowed,
                     check.source.empty() ? "" : " (" + printable(check.source) + ")");
}

Lines check_lines(const CheckResult& check) {
  const std::string status(name_of(check.status));
  const bool names_status = is_gap(check.status) || check.message.empty();
  Lines lines = with_subject(subject_of(check) + (names_status ? " " + status : ""), printable_lines(check.message));
  if (!check.worst.empty()) lines.push_back(worst_line(check));
  if (!check.node.empty()) lines.push_back("first wrong node: " + printable(check.node));
  return lines;
}

Lines direction_lines(const CaseResult& result) {
  Lines lines;
  if (!result.smallest.empty()) lines.push_back("smallest: " + printable(result.smallest));
  for (const std::string& need : result.needs) lines.push_back("only when " + printable(need));
  if (!result.matches.empty()) lines.push_back("the error matches " + printable(result.matches));
  if (result.kind) {
    const std::string offer = result.advice.empty()
                                  ? fmt::format("; this contract accepts it: {{{:?}: {}}}", result.op, result.promises)
                                  : "; this accepts it: " + result.advice;
    lines.push_back(fmt::format("kind: {}{}", name_of(*result.kind), result.promises.empty() ? "" : printable(offer)));
  }
  if (!result.rerun.empty()) lines.push_back("rerun: " + shell_command(result.rerun));
  if (!result.repro.empty()) lines.push_back("repro: " + shell_command({result.repro}));
  return lines;
}

std::string some_titles(const std::vector<const CaseResult*>& results) {
  Lines titles;
  for (std::size_t i = 0; i < std::min(results.size(), kMostExamples); ++i) titles.push_back(case_title(*results[i]));
  return listing(titles, results.size());
}

// Reasons that differ only in their figures count as one. The digits of a name such as float16 are no figure.
std::string without_figures(const std::string& reason) {
  std::string pattern;
  bool in_name = false;
  for (const unsigned char c : reason) {
    const bool in_figure = pattern.ends_with('#');
    if ((std::isdigit(c) && !in_name) || (in_figure && (c == '.' || c == ',' || c == 'e' || c == '-' || c == '+'))) {
      if (!in_figure) pattern += '#';
    } else {
      pattern += static_cast<char>(c);
      in_name = std::isalnum(c) || c == '_';
    }
  }
  return pattern;
}

// So do those that differ only in an op's name, as for all the ops that a file of kernels lacks.
std::string without_op(std::string reason, const std::string& op) {
  constexpr std::string_view kLack = " has no kernel ";
  if (const std::size_t at = reason.find(kLack); at != std::string::npos) return reason.erase(at + kLack.size());
  const std::size_t at = reason.rfind(" " + op);
  return op.empty() || at == std::string::npos ? reason : reason.erase(at + 1, op.size());
}

// The ops where there are several, and else the cases.
std::string some_members(const std::vector<const CaseResult*>& results) {
  constexpr std::size_t kMostOps = 10;
  std::set<std::string> ops;
  for (const CaseResult* result : results) ops.insert(printable(result->op));
  if (ops.size() == 1) return some_titles(results);
  return "of " + listing({ops.begin(), std::next(ops.begin(), std::min(ops.size(), kMostOps))}, ops.size());
}

struct Gap {
  Status status;
  std::string check;  // empty for a whole case
  std::string subject;
  std::string reason;
};

// A failure or a limit shows its own gaps.
std::vector<Gap> gaps_of(const CaseResult& result) {
  std::vector<Gap> gaps;
  if (is_failure(result.status) || result.is_reported_limit()) return gaps;
  for (const CheckResult& check : result.checks) {
    if (is_gap(check.status)) gaps.push_back({check.status, printable(check.check), subject_of(check), check.message});
  }
  const bool is_said = result.message.empty() ? !gaps.empty() : std::ranges::count(gaps, result.message, &Gap::reason);
  if (is_gap(result.status) && !is_said) gaps.insert(gaps.begin(), {result.status, "", "", result.message});
  return gaps;
}

// The cases of one device that lack a verdict for one reason.
struct GapGroup {
  std::vector<const CaseResult*> results;
  std::vector<Gap> gaps;  // one for each result

  void add(const CaseResult& result, const Gap& gap) {
    if (results.empty() || results.back() != &result) {
      results.push_back(&result);
      gaps.push_back(gap);
    } else if (gap.subject.size() > gap.check.size()) {
      gaps.back().subject += "," + gap.subject.substr(gap.check.size());
    }
  }

  void describe(std::vector<Paragraph>& paragraphs) const {
    const std::string label = gaps[0].status == Status::skipped ? "SKIP" : "INCONCLUSIVE";
    const auto add = [&](const std::string& title, const std::string& subject, const std::string& reason) {
      paragraphs.push_back(
          {label, with_subject(title + (subject.empty() ? "" : ": " + subject), printable_lines(reason))});
    };
    if (results.size() <= kMostExamples) {
      for (std::size_t i = 0; i < gaps.size(); ++i) add(title_of(key_of(*results[i])), gaps[i].subject, gaps[i].reason);
      return;
    }
    const bool agree = std::ranges::count(gaps, gaps[0].reason, &Gap::reason) == std::ssize(gaps);
    add(title_of({"", fmt::format("{} cases", results.size()), results[0]->device}), gaps[0].check,
        (agree ? "" : "such as: ") + gaps[0].reason);
    paragraphs.back().lines.push_back(some_members(results));
  }
};

}  // namespace

std::string Paragraph::text() const {
  return fmt::format("{} {}\n", label, fmt::join(lines, "\n" + std::string(label.size() + 1, ' ')));
}

std::string case_title(const CaseResult& result) { return title_of({result.suite, result.id, ""}); }

std::string title_of(const ResultKey& key) {
  const auto& [suite, id, device] = key;
  const char* slash = suite.empty() || id.starts_with('/') ? "" : "/";
  return printable(suite + slash + id + (device.empty() ? "" : " on " + device));
}

std::string listing(const std::vector<std::string>& names, std::size_t total) {
  const std::string rest = total > names.size() ? fmt::format(" and {} more", total - names.size()) : "";
  return fmt::format("{}{}", fmt::join(names, ", "), rest);
}

Lines explanation_of(const CaseResult& result) {
  Lines lines;
  if (result.message.empty() || std::ranges::count(result.checks, result.message, &CheckResult::message) == 0) {
    lines = printable_lines(result.message);
  }
  for (const auto wanted : {is_failure, is_gap}) {
    for (const CheckResult& check : result.checks) {
      if (wanted(check.status)) add_lines(lines, check_lines(check));
    }
  }
  if (lines.empty() && result.status != Status::passed) lines.emplace_back(name_of(result.status));
  add_lines(lines, direction_lines(result));
  return lines;
}

std::vector<Paragraph> failure_paragraphs(const Report& report, const Changes& changes) {
  const auto is_shown = [&](const CaseResult& result) {
    return changes.fails_run(result) || result.is_reported_limit();
  };
  std::map<ResultKey, std::vector<const CaseResult*>> duplicates;
  for (const CaseResult& result : report.results) {
    if (is_shown(result) && result.duplicate_of.empty()) duplicates[key_of(result)];
  }
  std::vector<const CaseResult*> shown;
  for (const CaseResult& result : report.results) {
    if (!is_shown(result)) continue;
    const auto first =
        duplicates.find(key_of({.suite = result.suite, .id = result.duplicate_of, .device = result.device}));
    (result.duplicate_of.empty() || first == duplicates.end() ? shown : first->second).push_back(&result);
  }
  std::ranges::stable_sort(shown, {},
                           [](const CaseResult* result) { return result->kind.value_or(FailureKind::wrong); });
  std::vector<Paragraph> paragraphs;
  for (const CaseResult* result : shown) {
    const ResultKey key = key_of(*result);
    Lines lines = with_subject(title_of(key), explanation_of(*result));
    if (const auto& same = duplicates[key]; !same.empty()) lines.push_back("the same fault: " + some_titles(same));
    paragraphs.push_back({result->is_reported_limit()       ? "LIMIT"
                          : result->status == Status::error ? "ERROR"
                                                            : "FAIL",
                          std::move(lines)});
  }
  return paragraphs;
}

std::vector<Paragraph> gap_paragraphs(const Report& report) {
  std::map<std::tuple<Status, std::string, std::string, std::string>, GapGroup> groups;
  for (const CaseResult& result : report.results) {
    for (const Gap& gap : gaps_of(result)) {
      groups[{gap.status, result.device, gap.check, without_figures(without_op(gap.reason, result.op))}].add(result,
                                                                                                             gap);
    }
  }
  std::vector<Paragraph> paragraphs;
  for (const auto& group : groups) group.second.describe(paragraphs);
  return paragraphs;
}

std::vector<Paragraph> change_paragraphs(const Changes& changes) {
  std::vector<Paragraph> paragraphs;
  const auto add = [&](const char* label, const auto& keys) {
    for (const ResultKey& key : keys) {
      const auto worse = changes.worse.find(key);
      paragraphs.push_back(
          {label, {title_of(key) + (worse == changes.worse.end() ? "" : ": " + printable(worse->second))}});
    }
  };
  add("NEW", changes.added);
  add("FIXED", changes.fixed);
  add("VANISHED", changes.vanished);
  add("KNOWN", changes.known);
  return paragraphs;
}

namespace {

// As "Findings: 1 wrong, 2 range.", if there are any.
void add_kinds(Lines& lines, std::string_view title, const std::vector<const CaseResult*>& findings) {
  Lines kinds;
  for (std::size_t kind = 0; kind < kFailureKindNames.size(); ++kind) {
    const auto count = std::ranges::count(findings, static_cast<FailureKind>(kind), &CaseResult::kind);
    if (count > 0) kinds.push_back(fmt::format("{} {}", count, kFailureKindNames.at(kind)));
  }
  if (!kinds.empty()) lines.push_back(fmt::format("{}: {}.", title, fmt::join(kinds, ", ")));
}

// Empty where every entry was judged.
std::string undecided_remark(const Report& report) {
  constexpr std::array<std::string_view, kUndecidedNames.size()> kWords{
      "without an agreed answer", "at a kink or a tie", "behind too many decisions", "without a bound"};
  Lines parts;
  for (std::size_t reason = 0; reason < kWords.size(); ++reason) {
    Index count = 0;
    for (const CaseResult& result : report.results) {
      for (const CheckResult& check : result.checks) count += check.undecided_by.by_reason.at(reason);
    }
    if (count > 0) parts.push_back(fmt::format("{} {}", fmt::group_digits(count), kWords.at(reason)));
  }
  return parts.empty() ? "" : fmt::format("Undecided entries: {}.", fmt::join(parts, ", "));
}

}  // namespace

Lines remarks_on(const Report& report, const Changes& changes) {
  Lines lines;
  if (report.shard) lines.push_back(fmt::format("This is shard {}/{}.", report.shard->index, report.shard->count));
  add_kinds(lines, "Findings", findings_of(report));
  add_kinds(lines, "Limits", limits_of(report));
  Lines skipped;
  Index total = 0;
  for (const auto& [check, count] : skipped_checks(report)) {
    skipped.push_back(fmt::format("{} {}", count, printable(check)));
    total += count;
  }
  if (total > 0) {
    lines.push_back(fmt::format("{} {} skipped in cases that passed: {}.", total,
                                total == 1 ? "check was" : "checks were", fmt::join(skipped, ", ")));
  }
  if (std::string undecided = undecided_remark(report); !undecided.empty()) lines.push_back(std::move(undecided));
  if (changes.compared) {
    lines.push_back(fmt::format("Failures: {} new, {} known, {} fixed, {} vanished.", changes.added.size(),
                                changes.known.size(), changes.fixed.size(), changes.vanished.size()));
  }
  if (!report.complete) lines.emplace_back("The run was interrupted, so these results are incomplete.");
  return lines;
}

}  // namespace opvet
