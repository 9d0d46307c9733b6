#include "explore/accepting_contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "spec/read/read_contract.hpp"

namespace opvet {

std::string accepting_contract(const Report& report, const RunOptions& options) {
  Contracts contracts = options.contracts;
  if (options.compute) contracts["*"].written["compute"] = SpecJson(name_of(*options.compute)).dump();
  for (const CaseResult& result : report.results) {
    if (!result.promises.empty()) contracts[result.op] = accepting_all(contracts[result.op], {result.promises});
  }
  std::vector<std::string> lines;
  for (const auto& [op, contract] : contracts)
    lines.push_back(fmt::format("  {}: {}", SpecJson(op).dump(), contract.text()));
  return lines.empty() ? "{}\n" : fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

}  // namespace opvet
