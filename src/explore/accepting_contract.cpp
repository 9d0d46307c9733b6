#include "explore/accepting_contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "spec/read/read_contract.hpp"

namespace opvet {
namespace {

// Where both have a key, the one that asks less of the kernel stays.
void loosen(Contract& contract, const Contract& offered) {
  for (const auto& [key, json] : offered.written) {
    const auto [kept, is_new] = contract.written.emplace(key, json);
    const SpecJson before = SpecJson::parse(kept->second);
    const SpecJson now = SpecJson::parse(json);
    if (!now.is_number() || (key == "max_abs" ? now < before : now > before)) kept->second = json;
  }
}

}  // namespace

std::string accepting_contract(const Report& report, const RunOptions& options) {
  Contracts contracts = options.contracts;
  if (options.compute) contracts["*"].written["compute"] = SpecJson(name_of(*options.compute)).dump();
  for (const CaseResult& result : report.results) {
    if (!result.promises.empty()) loosen(contracts[result.op], parse_contract(result.promises));
  }
  std::vector<std::string> lines;
  for (const auto& [op, contract] : contracts)
    lines.push_back(fmt::format("  {}: {}", SpecJson(op).dump(), contract.text()));
  return lines.empty() ? "{}\n" : fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

}  // namespace opvet
