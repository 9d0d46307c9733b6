#include "base/error.hpp"
#include "fuzz/targets.hpp"
#include "report/json_report.hpp"
#include "report/junit.hpp"
#include "report/markdown.hpp"
#include "report/merge.hpp"
#include "report/terminal.hpp"

namespace opvet {

// As `opvet report` does: read, merge, and write in every format.
bool accepts_report(std::string_view bytes) {
  Report report;
  try {
    report = merge_reports({{"fuzz.json", parse_report(bytes, "fuzz.json")}});
  } catch (const InputError&) {
    return false;
  }
  const Changes changes = changes_since(report, report);
  ensure(parse_report(to_json(report), "again.json").results.size() == report.results.size(), "a report reads back");
  ensure(to_junit(report, changes).find('\0') == std::string::npos, "XML holds no NUL");
  ensure(to_markdown(report, {}).size() <= 65'536, "Markdown fits a comment");
  ensure(to_terminal(report, {}, {.verbose = true}).find('\x1b') == std::string::npos, "text sends no escape codes");
  return true;
}

}  // namespace opvet
