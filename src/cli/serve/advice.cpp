#include "cli/serve/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "spec/read/read_contract.hpp"

namespace opvet {
namespace {

std::string python_literal(const SpecJson& json) {
  if (json.is_boolean()) return json.get<bool>() ? "True" : "False";
  if (json.is_null()) return "None";
  if (!json.is_structured()) return json.dump();
  std::vector<std::string> items;
  for (const auto& item : json.items())
    items.push_back((json.is_object() ? SpecJson(item.key()).dump() + ": " : "") + python_literal(item.value()));
  return json.is_object() ? fmt::format("{{{}}}", fmt::join(items, ", ")) : fmt::format("[{}]", fmt::join(items, ", "));
}

std::string option_text(const Contract& in_force, const std::vector<std::string>& offers) {
  return "contract=" + python_literal(SpecJson::parse(accepting_all(in_force, offers).text()));
}

}  // namespace

void add_advice(Report& report, const Contract& in_force) {
  std::set<std::string> offers;
  for (CaseResult& result : report.results) {
    if (result.promises.empty()) continue;
    result.advice = option_text(in_force, {result.promises});
    offers.insert(result.promises);
  }
  if (offers.size() > 1)
    report.notes.push_back("all the advice at once: " + option_text(in_force, {offers.begin(), offers.end()}));
}

}  // namespace opvet
