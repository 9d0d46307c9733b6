#include "report/table.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "report/wording.hpp"

namespace opvet {
namespace {

using CellResults = std::vector<const CaseResult*>;

std::string counts_cell(const CellResults& results) {
  Counts counts;
  for (const CaseResult* result : results) counts.add(result->status);
  Lines parts;
  if (counts.of(Status::passed) > 0) parts.push_back(fmt::format("{} passed", counts.of(Status::passed)));
  if (counts.failures() > 0) parts.push_back(fmt::format("{} FAILED", counts.failures()));
  if (counts.undecided() > 0) parts.push_back(fmt::format("{} skipped", counts.undecided()));
  return listing(parts, parts.size());
}

std::string status_cell(const CellResults& results) {
  const CaseResult& result = *results.front();
  if (is_failure(result.status)) return result.status == Status::error ? "ERROR" : "FAILED";
  std::optional<double> worst;
  for (const CheckResult& check : result.checks) {
    if (check.ratio > worst) worst = check.ratio;
  }
  if (result.status != Status::passed || !worst) return std::string(name_of(result.status));
  return fmt::format("passed ({:.0f}% of allowed)", *worst * 100);
}

Table tabulate(const Report& report, const char* corner, std::string (*row_of)(const CaseResult&),
               std::string (*cell_of)(const CellResults&)) {
  Lines rows;
  std::map<std::string, std::map<std::string, CellResults>> cells;
  for (const CaseResult& result : report.results) {
    const auto [row, is_new] = cells.try_emplace(row_of(result));
    if (is_new) rows.push_back(row->first);
    row->second[result.device].push_back(&result);
  }
  const Lines devices = device_names(report);
  Table table{{corner}};
  for (const std::string& device : devices) table[0].push_back(printable(device));
  for (const std::string& row : rows) {
    table.push_back({row});
    for (const std::string& device : devices) {
      const CellResults& results = cells[row][device];
      table.back().push_back(results.empty() ? "-" : cell_of(results));
    }
  }
  return table;
}

}  // namespace

Table table_by_op(const Report& report) {
  const auto row_of = [](const CaseResult& result) { return printable(result.op.empty() ? result.suite : result.op); };
  return tabulate(report, "op", row_of, counts_cell);
}

Table table_by_case(const Report& report) { return tabulate(report, "case", case_title, status_cell); }

}  // namespace opvet
