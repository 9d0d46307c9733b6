#include "explore/shrink/conditions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace opvet::explorer {
namespace {

std::string any_of_words(std::vector<std::string> words) {
  constexpr std::size_t kMostWords = 3;
  if (words.size() > kMostWords) {
    words[kMostWords - 1] = fmt::format("one of {} other kinds", words.size() - kMostWords + 1);
    words.resize(kMostWords);
  }
  if (words.size() == 1) return words[0];
  return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

struct ShapeChange {
  std::string input;
  Shape failing;
  Shape passing;
};

std::optional<ShapeChange> first_shape_change(const Graph& failing, const Graph& passing) {
  for (std::size_t i = 0; i < std::min(failing.inputs.size(), passing.inputs.size()); ++i) {
    ShapeChange change{failing.name_of(failing.inputs[i]), failing.type_of(failing.inputs[i]).shape,
                       passing.type_of(passing.inputs[i]).shape};
    if (change.failing != change.passing) return change;
  }
  return std::nullopt;
}

// Empty where no input shows the size.
std::string size_text(const ExploredCase& failing, const ExploredCase& passing) {
  const std::optional<ShapeChange> change = first_shape_change(failing.graph(), passing.graph());
  if (!change || change->failing.size() != change->passing.size()) return "";
  std::size_t axis = change->failing.size() - 1;
  while (change->failing[axis] == change->passing[axis]) --axis;
  const Index length = change->failing[axis];
  const Index other = change->passing[axis];
  return fmt::format("{} of {} is {}",
                     axis + 1 == change->failing.size() ? "the last axis" : fmt::format("axis {}", axis), change->input,
                     length > other ? fmt::format("over {}", other) : std::to_string(length));
}

std::string pick_text(const ExploredCase& failing, const ExploredCase& passing) {
  const std::optional<ShapeChange> change = first_shape_change(failing.graph(), passing.graph());
  if (change && change->failing.size() != change->passing.size()) {
    const std::size_t rank = change->failing.size();
    return fmt::format("{} has {} {}", change->input, rank, rank == 1 ? "axis" : "axes");
  }
  for (const Attrs::Item& item : failing.graph().nodes[0].attrs.items()) {
    if (*passing.graph().nodes[0].attrs.find(item.first) != item.second) {
      return fmt::format("{} is {}", item.first, to_text(item.second));
    }
  }
  if (!change) return "";
  return fmt::format("{} has shape {}, not {}", change->input, to_text(change->failing), to_text(change->passing));
}

std::string option_word(const ExploredCase& explored, const ChoiceKey& key, Index value) {
  switch (key.kind) {
    case ChoiceKind::values:
      return std::string(phrase_of(static_cast<Profile>(value)));
    case ChoiceKind::layout:
      return std::string(name_of(static_cast<Layout>(value)));
    case ChoiceKind::dtype:
      return std::string(name_of(static_cast<DType>(value)));
    case ChoiceKind::presence:
      return value == 0 ? "absent" : "given";
    case ChoiceKind::focus:
      return explored.with({{key, value}}).value_or(explored).focus_name(key.name);
    case ChoiceKind::cotangent:
      if (key != kCotangentScale) return "of one sign";
      return std::array{"near 1", "zero in places", "large", "small"}.at(value);
    default:
      return to_text(*explored.with({{key, value}}).value_or(explored).graph().nodes[0].attrs.find(key.name));
  }
}

std::string option_lead(const ChoiceKey& key) {
  if (key.kind == ChoiceKind::dtype) return "the dtype is";
  if (key.kind == ChoiceKind::values) return key.name + " holds";
  if (key.kind == ChoiceKind::focus) return key.name == "wrt" ? "the only gradient is by" : "the only cotangent is for";
  if (key.kind == ChoiceKind::cotangent) return "the cotangent is";
  if (key.kind != ChoiceKind::layout) return key.name + " is";
  return fmt::format("the layout of {} is", key.name == kCotangentName ? "the cotangent" : key.name);
}

Condition size_condition(const ExploredCase& smallest, const Choice& choice, Prober& prober) {
  std::vector<Index> others;
  if (choice.value == 0) others = {1};
  for (Index length = choice.value - 1; length > 0 && others.size() < 4; length /= 2) others.push_back(length);
  for (const Index length : others) {
    const std::optional<ExploredCase> other = smallest.with({{choice.key, length}});
    if (other && prober.probe(other) == Probe::absent) return {choice.key, {choice.value}, size_text(smallest, *other)};
  }
  return {};
}

Condition pick_condition(const ExploredCase& smallest, const Choice& choice, const std::vector<Condition>& earlier,
                         Prober& prober) {
  if (choice.value == choice.simplest()) return {};
  const std::optional<ExploredCase> other = smallest.with({{choice.key, choice.is_rare ? 0 : choice.value - 1}});
  // That an axis must exist is clear from the length that it must have.
  const auto loses_axis = [&](const Condition& size) {
    return size.key.kind == ChoiceKind::size && !other->value_of(size.key);
  };
  if (!other || std::ranges::any_of(earlier, loses_axis) || prober.probe(other) != Probe::absent) return {};
  return {choice.key, {choice.value}, pick_text(smallest, *other)};
}

Condition option_condition(const ExploredCase& smallest, const ExploredCase& found, const Choice& choice,
                           Prober& prober) {
  const ChoiceKind kind = choice.key.kind;
  const bool has_neutral = kind <= ChoiceKind::layout || kind >= ChoiceKind::focus;
  if (has_neutral && choice.value == choice.simplest()) return {};
  Condition condition{choice.key, {choice.value}};
  std::vector<std::string> words{option_word(smallest, choice.key, choice.value)};
  bool can_pass = false;
  for (const Index option : choice.options) {
    if (option == choice.value) continue;
    Probe probe = prober.probe(smallest.with({{choice.key, option}}));
    // The smallest case fails by little, so almost any change may hide its error. The case as found has more to spare.
    if (probe == Probe::absent && !has_neutral && found.value_of(choice.key)) {
      probe = std::min(probe, prober.probe(found.with({{choice.key, option}})));
    }
    if (has_neutral && option == choice.simplest() && probe != Probe::absent) return {};
    can_pass = can_pass || probe == Probe::absent;
    if (probe != Probe::absent) condition.values.push_back(option);
    // Of a few options, one without a verdict is named too: "only when" must not rule it out.
    if (probe < Probe::absent || (probe == Probe::unknown && !has_neutral)) {
      words.push_back(option_word(smallest, choice.key, option));
    }
  }
  if (can_pass) condition.text = option_lead(choice.key) + " " + any_of_words(words);
  return condition;
}

}  // namespace

std::vector<Condition> conditions_of(const Shrunk& shrunk, const ExploredCase& found, Prober& prober) {
  const ExploredCase& smallest = shrunk.smallest;
  std::vector<Choice> choices = smallest.choices();
  std::ranges::stable_sort(choices, {}, [](const Choice& choice) { return choice.key.kind; });
  std::vector<Condition> conditions;
  for (const Choice& choice : choices) {
    const ChoiceKind kind = choice.key.kind;
    if (kind >= ChoiceKind::order) break;
    const bool has_more_values = kind == ChoiceKind::values && shrunk.uncut.entries() > smallest.entries();
    const ExploredCase& varied = has_more_values ? shrunk.uncut : smallest;
    Condition condition = kind == ChoiceKind::size   ? size_condition(smallest, choice, prober)
                          : kind == ChoiceKind::pick ? pick_condition(smallest, choice, conditions, prober)
                                                     : option_condition(varied, found, choice, prober);
    if (condition.text.empty() || std::ranges::count(conditions, condition.text, &Condition::text) > 0) continue;
    conditions.push_back(std::move(condition));
  }
  return conditions;
}

bool meets(const ExploredCase& explored, const ExploredCase& smallest, const std::vector<Condition>& conditions) {
  const auto has_empty_axis = [](const ExploredCase& one) {
    return std::ranges::any_of(
        one.choices(), [](const Choice& choice) { return choice.key.kind == ChoiceKind::size && choice.value == 0; });
  };
  if (has_empty_axis(explored) != has_empty_axis(smallest)) return false;
  // Several axes may add up to a length, and several picks lead to one shape, so only the total size is compared.
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    if (condition.key.kind == ChoiceKind::pick) return true;
    if (condition.key.kind == ChoiceKind::size)
      return has_empty_axis(explored) || explored.entries() >= condition.values[0];
    return std::ranges::count(condition.values, explored.value_of(condition.key).value_or(0)) > 0;
  });
}

}  // namespace opvet::explorer
