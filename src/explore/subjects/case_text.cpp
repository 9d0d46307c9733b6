// A case as the line `smallest` shows it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "explore/subjects/explored_case.hpp"
#include "spec/build/case_json.hpp"

namespace opvet::explorer {
namespace {

// The terminal shows the values of a case of up to this many entries.
constexpr Index kMostShownEntries = 4;
// With what stands before and after them, so many characters fill a line of 120.
constexpr std::size_t kMostWidthOfInputs = 80;

}  // namespace

std::string ExploredCase::input_text(std::size_t input, const std::string& id, std::uint64_t seed) const {
  const TensorType& type = graph().type_of(graph().inputs[input]);
  const InputPlan& plan = inputs_[input];
  std::string text =
      fmt::format("{} {} {}", graph().name_of(graph().inputs[input]), to_text(type.shape), name_of(type.dtype));
  if (plan.layout != Layout::contiguous) text += fmt::format(" {}", name_of(plan.layout));
  if (plan.profile != Profile::plain) text += fmt::format(" ({})", phrase_of(plan.profile));
  if (count_of(type.shape) > 0 && input_entries() <= kMostShownEntries)
    text += fmt::format(" = {:.7g}", fmt::join(values_of(input, id, seed).values(), " "));
  return text;
}

// Of many inputs it shows the first, and then as many as fit, the unusual ones first.
std::string ExploredCase::text(const std::string& id, std::uint64_t seed) const {
  std::vector<std::size_t> shown(inputs_.size());
  std::iota(shown.begin(), shown.end(), 0);
  const bool has_many = inputs_.size() > kMostListedInputs;
  std::stable_partition(shown.begin(), shown.end(), [&](std::size_t i) {
    return !has_many || i == 0 || inputs_[i].profile != Profile::plain || inputs_[i].layout != Layout::contiguous;
  });
  std::vector<std::string> parts;
  std::size_t width = 0;
  for (const std::size_t input : shown) {
    std::string part = input_text(input, id, seed);
    width += part.size();
    if (has_many && width > kMostWidthOfInputs && !parts.empty()) break;
    parts.push_back(std::move(part));
  }
  if (parts.size() < inputs_.size()) parts.push_back(fmt::format("{} more inputs", inputs_.size() - parts.size()));
  for (const auto& [result, input] : outline_.builder.draft().graph.in_place)
    parts.push_back(fmt::format("{} in place of {}", result, input));
  std::ranges::move(attr_texts(outline_.builder.draft()), std::back_inserter(parts));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace opvet::explorer
