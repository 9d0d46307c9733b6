#include "report/terminal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/table.hpp"
#include "report/wording.hpp"

namespace opvet {
namespace {

const char* colour_of(const std::string& label) {
  if (label == "FAIL" || label == "ERROR" || label == "NEW") return "\x1b[1;31m";
  return label == "FIXED" ? "\x1b[32m" : "\x1b[33m";
}

std::string painted(const Paragraph& paragraph, TerminalStyle style) {
  std::string text = paragraph.text();
  return style.colour ? colour_of(paragraph.label) + text.insert(paragraph.label.size(), "\x1b[0m") : text;
}

std::string painted(const std::vector<Paragraph>& paragraphs, TerminalStyle style) {
  std::string text;
  for (const Paragraph& paragraph : paragraphs) text += painted(paragraph, style);
  return text;
}

std::string aligned(const Table& table) {
  std::vector<Index> widths(table[0].size());
  for (const Lines& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::ssize(row[i]) - std::ranges::count_if(row[i], continues_character));
    }
  }
  std::string text;
  for (const Lines& row : table) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += row.back() + "\n";
  }
  return text;
}

std::string side_by_side(const Report& report, TerminalStyle style) {
  constexpr std::size_t kMostCaseRows = 30;
  const std::size_t devices = device_names(report).size();
  if (report.results.empty() || (devices < 2 && !style.verbose)) return "";
  const bool by_case = style.verbose || report.results.size() <= kMostCaseRows * devices;
  return aligned(by_case ? table_by_case(report) : table_by_op(report));
}

std::string closing_lines(const Report& report, const Changes& changes) {
  std::string text;
  for (const DeviceDescription& device : report.devices) {
    if (!device.description.empty()) text += printable(device.name + ": " + device.description) + "\n";
  }
  for (const std::string& note : report.notes) text += fmt::format("{}\n", fmt::join(printable_lines(note), "\n  "));
  for (const std::string& remark : remarks_on(report, changes)) text += remark + "\n";
  return text;
}

}  // namespace

std::string to_terminal(const Report& report, const Changes& changes, TerminalStyle style) {
  Lines blocks{painted(gap_paragraphs(report), style)};
  for (const Paragraph& failure : failure_paragraphs(report, changes)) blocks.push_back(painted(failure, style));
  if (!findings_of(report).empty()) std::rotate(blocks.begin(), blocks.begin() + 1, blocks.end());  // they come first
  blocks.push_back(painted(change_paragraphs(changes), style));
  blocks.push_back(side_by_side(report, style));
  std::string text;
  for (const std::string& block : blocks) text += block.empty() ? "" : block + "\n";
  return text + closing_lines(report, changes);
}

}  // namespace opvet
