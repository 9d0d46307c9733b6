#include "explore/subjects/choices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace opvet::explorer {
namespace {

constexpr Index kFirstCode = Index{1} << 32;

}  // namespace

Index code_of_number(double number) { return kFirstCode + std::bit_cast<std::uint32_t>(static_cast<float>(number)); }

std::optional<double> number_of_code(Index code) {
  if (code < kFirstCode) return std::nullopt;
  // By way of its shortest digits, so that 0.1 comes back as it was written.
  return std::strtod(fmt::to_string(std::bit_cast<float>(static_cast<std::uint32_t>(code))).c_str(), nullptr);
}

std::vector<Index> options_between(Index low, Index high) {
  std::vector<Index> options(std::max<Index>(high - low + 1, 1));
  std::iota(options.begin(), options.end(), low);
  return options;
}

Index Choice::simplest() const { return key.kind == ChoiceKind::size ? std::max<Index>(options[0], 1) : options[0]; }

Index Chooser::among(ChoiceKind kind, const std::string& name, std::vector<Index> options) {
  return settle({{kind, name}, std::move(options)});
}

Index Chooser::between(ChoiceKind kind, const std::string& name, Index low, Index high) {
  return among(kind, name, options_between(low, high));
}

Index Chooser::rare(ChoiceKind kind, const std::string& name, Index count) {
  return settle({.key = {kind, name}, .options = options_between(0, count), .is_rare = true});
}

Chooser Chooser::with(const Settings& changes) const {
  Chooser changed = *this;
  for (const auto& [key, value] : changes) changed.changes_[key] = value;
  return changed;
}

Index Chooser::settle(Choice choice) {
  const auto set = settings_.find(choice.key);
  const auto changed = changes_.find(choice.key);
  choice.value = changed != changes_.end() ? changed->second
                 : set == settings_.end()  ? otherwise_(choice)
                                           : set->second;
  const bool is_option = choice.key.kind == ChoiceKind::size ? choice.value >= choice.options[0]
                                                             : std::ranges::count(choice.options, choice.value) > 0;
  const bool is_open = choice.openness == Openness::integer ||
                       (choice.openness == Openness::coded && number_of_code(choice.value).has_value());
  if (!is_option && !is_open) choice.value = choice.simplest();
  return record_.emplace_back(std::move(choice)).value;
}

}  // namespace opvet::explorer
