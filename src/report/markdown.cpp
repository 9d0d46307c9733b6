#include "report/markdown.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/table.hpp"
#include "report/wording.hpp"

namespace opvet {
namespace {

// Bytes for each section. With the headings they stay under 65,536.
constexpr std::size_t kTableBytes = 10'000;
constexpr std::size_t kFailureBytes = 34'000;
constexpr std::size_t kListBytes = 6'000;  // three times: changes, gaps and notes

// Users' text is always code, so that it makes no link, mention, emphasis or table cell.
std::string code_span(const std::string& text) {
  if (text.empty()) return "";
  if (text.find_first_of("`<|\\") == std::string::npos) return "`" + text + "`";
  return "<code>" + with_entities(text, R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)") + "</code>";
}

std::string code_block(const std::string& text) {
  if (text.find_first_of("`<") == std::string::npos) return "```text\n" + text + "```\n\n";
  return "<pre>\n" + with_entities(text, "&<>`") + "</pre>\n\n";
}

// Keeps the start, which says what is wrong, and the end, which has a traceback's cause and the rerun command.
std::string shortened(Paragraph paragraph) {
  constexpr std::ptrdiff_t kLinesAtEachEnd = 10;
  constexpr std::size_t kLineBytes = 400;
  Lines& lines = paragraph.lines;
  if (std::ssize(lines) > 2 * kLinesAtEachEnd + 1) {
    lines.insert(lines.erase(lines.begin() + kLinesAtEachEnd, lines.end() - kLinesAtEachEnd), "…");
  }
  for (std::string& line : lines) line = clipped(line, line.starts_with("rerun: ") ? 10 * kLineBytes : kLineBytes);
  return paragraph.text();
}

std::string left_out(std::size_t count) {
  return count == 0 ? "" : fmt::format("… and {} more, which the HTML and JSON reports have.\n\n", count);
}

// The first items that fit, each in a code block of its own or all in one.
std::string section(const char* heading, const Lines& items, std::size_t most_bytes, bool apart) {
  if (items.empty()) return "";
  std::string shown;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < items.size(); ++count) {
    const std::string block = code_block(items[count]);
    bytes += apart ? block.size() : with_entities(items[count], "&<>`").size();
    if (bytes > most_bytes) break;
    shown += apart ? block : items[count];
  }
  return fmt::format("### {}\n\n{}{}", heading, apart || shown.empty() ? shown : code_block(shown),
                     left_out(items.size() - count));
}

Lines shortened(const std::vector<Paragraph>& paragraphs) {
  Lines items;
  for (const Paragraph& paragraph : paragraphs) items.push_back(shortened(paragraph));
  return items;
}

bool shows_failure(const Lines& row) {
  return std::any_of(row.begin() + 1, row.end(),
                     [](const std::string& cell) { return cell.find("FAILED") != std::string::npos; });
}

std::string markdown_row(const Lines& row, bool is_heading) {
  constexpr std::size_t kNameBytes = 80;
  std::string text = "|";
  for (std::size_t i = 0; i < row.size(); ++i) {
    const bool is_name = is_heading != (i == 0);
    text += " " + (is_name ? code_span(clipped(row[i], kNameBytes)) : row[i]) + " |";
  }
  text += "\n";
  if (!is_heading) return text;
  for (std::size_t i = 0; i < row.size(); ++i) text += "|---";
  return text + "|\n";
}

std::string markdown_table(Table table) {
  std::stable_partition(table.begin() + 1, table.end(), shows_failure);
  std::string text;
  std::size_t count = 0;
  for (; count < table.size(); ++count) {
    const std::string row = markdown_row(table[count], count == 0);
    if (text.size() + row.size() > kTableBytes) break;
    text += row;
  }
  return count < 2 ? "" : text + "\n" + left_out(table.size() - count);
}

Lines run_notes(const Report& report) {
  std::vector<Paragraph> paragraphs{{"seed", {std::to_string(report.seed)}}};
  for (const DeviceDescription& device : report.devices) {
    paragraphs.push_back({"device", {printable(device.name + ": " + device.description)}});
  }
  for (const std::string& note : report.notes) {
    if (!note.empty()) paragraphs.push_back({"note", printable_lines(note)});
  }
  return shortened(paragraphs);
}

}  // namespace

std::string to_markdown(const Report& report, const Changes& changes) {
  std::string text = fmt::format("## opvet: {}\n\n", Counts(report.results).line());
  for (const std::string& remark : remarks_on(report, changes)) text += fmt::format("**{}**\n\n", remark);
  const std::string table = markdown_table(table_by_op(report));
  const std::string failures = section(limits_of(report).empty() ? "Failures" : "Failures and limits",
                                       shortened(failure_paragraphs(report, changes)), kFailureBytes, true);
  text += findings_of(report).empty() ? table + failures : failures + table;
  text += section("Since the earlier report", shortened(change_paragraphs(changes)), kListBytes, false);
  text += section("Without a verdict", shortened(gap_paragraphs(report)), kListBytes, false);
  return text + section("The run", run_notes(report), kListBytes, false);
}

}  // namespace opvet
