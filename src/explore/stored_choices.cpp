#include "explore/stored_choices.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace opvet::explorer {
namespace {

// In the order of ChoiceKind.
constexpr std::array<std::string_view, static_cast<std::size_t>(ChoiceKind::family) + 1> kChoiceKindNames{
    "values", "layout", "size",      "pick",  "attribute", "presence",
    "dtype",  "focus",  "cotangent", "order", "digits",    "family"};

// Far more than any drawn case has, so that a damaged report cannot take all memory.
constexpr Index kMostReplayedEntries = Index{1} << 26;

std::string stored_name(const ChoiceKey& key) {
  return fmt::format("{}{}{}", kChoiceKindNames.at(static_cast<std::size_t>(key.kind)), key.name.empty() ? "" : " ",
                     key.name);
}

}  // namespace

StoredChoices stored_choices(const Settings& settings) {
  StoredChoices stored;
  for (const auto& [key, value] : settings) stored[stored_name(key)] = value;
  return stored;
}

std::optional<ExploredCase> replayed(const Subject& subject, const StoredChoices* stored) {
  const auto is_vast = [](const auto& choice) { return choice.second > kMostReplayedEntries; };
  if (stored == nullptr || std::ranges::any_of(*stored, is_vast)) return std::nullopt;
  // A choice that a later release has added takes its simplest value.
  const auto answer = [stored](const Choice& choice) {
    const auto found = stored->find(stored_name(choice.key));
    return found == stored->end() ? choice.simplest() : found->second;
  };
  std::optional<ExploredCase> explored = ExploredCase::make(subject, Chooser({}, answer));
  if (!explored || !std::ranges::includes(stored_choices(explored->settings()), *stored)) return std::nullopt;
  if (entries_of(explored->graph()) > static_cast<double>(kMostReplayedEntries) || !explored->is_within_max_entries())
    return std::nullopt;
  return explored;
}

}  // namespace opvet::explorer
