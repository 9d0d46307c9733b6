#include "explore/stored_choices.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace opvet::explorer {
namespace {

// In the order of ChoiceKind.
constexpr std::array<std::string_view, static_cast<std::size_t>(ChoiceKind::detail) + 1> kChoiceKindNames{
    "values", "layout",    "size",  "pick",   "attribute", "presence", "dtype",
    "focus",  "cotangent", "order", "digits", "family",    "reach",    "detail"};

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
  const auto is_vast = [](const auto& choice) {
    const bool is_length = choice.first.starts_with(stored_name({ChoiceKind::size})) ||
                           choice.first.starts_with(stored_name({ChoiceKind::pick}));
    return is_length && choice.second > kMostReplayedEntries;
  };
  if (stored == nullptr || std::ranges::any_of(*stored, is_vast)) return std::nullopt;
  // A choice that a later release has added stays as in the user's case, and a length stays equal to its equals there.
  const Settings own = subject.own_sizes();
  const auto answer = [&](const Choice& choice) {
    std::vector<ChoiceKey> keys = subject.once_equal_to(choice.key);
    keys.insert(keys.begin(), choice.key);
    for (const ChoiceKey& key : keys) {
      if (const auto found = stored->find(stored_name(key)); found != stored->end()) return found->second;
    }
    return own.contains(choice.key) ? own.at(choice.key) : choice.simplest();
  };
  std::optional<ExploredCase> explored = ExploredCase::make(subject, Chooser({}, answer));
  if (!explored || !std::ranges::includes(stored_choices(explored->settings()), *stored)) return std::nullopt;
  if (entries_of(explored->graph()) > static_cast<double>(kMostReplayedEntries) || !explored->is_within_max_entries())
    return std::nullopt;
  return explored;
}

}  // namespace opvet::explorer
