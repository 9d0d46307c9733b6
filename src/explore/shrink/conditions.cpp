#include "explore/shrink/conditions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "explore/shrink/closeness.hpp"

namespace opvet::explorer {
namespace {

// An error that is so many times smaller is another fault's.
constexpr double kFactorOfOtherFault = 30;
// Enough for the longest axis of a drawn case.
constexpr int kMostBisectionsOfStart = 12;
// A larger case gets one other draw, since each takes a while.
constexpr Index kMostEntriesOfManyDraws = 20'000;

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

// The last axis that differs in the first input that does.
struct AxisChange {
  std::string text;  // as "axis 0 of x"; empty where no input shows one
  Index length = 0;
  Index other = 0;
};

AxisChange axis_change(const ExploredCase& failing, const ExploredCase& passing) {
  const std::optional<ShapeChange> change = first_shape_change(failing.graph(), passing.graph());
  if (!change || change->failing.size() != change->passing.size()) return {};
  std::size_t axis = change->failing.size() - 1;
  while (change->failing[axis] == change->passing[axis]) --axis;
  const std::string name = axis + 1 == change->failing.size() ? "the last axis" : fmt::format("axis {}", axis);
  return {name + " of " + change->input, change->failing[axis], change->passing[axis]};
}

// Empty where no input shows the size. An error that grows with the length has no limit to name.
std::string size_text(const ExploredCase& failing, const ExploredCase& passing, bool is_gradual) {
  const auto [axis, length, other] = axis_change(failing, passing);
  if (axis.empty()) return "";
  return axis + " is " +
         (is_gradual       ? "long"
          : length > other ? fmt::format("over {}", other)
                           : std::to_string(length));
}

std::string pick_text(const ExploredCase& failing, const ExploredCase& passing, bool is_broadcast) {
  const std::optional<ShapeChange> change = first_shape_change(failing.graph(), passing.graph());
  if (change && change->failing.size() != change->passing.size() && !is_broadcast) {
    const std::size_t rank = change->failing.size();
    return fmt::format("{} has {} {}", change->input, rank, rank == 1 ? "axis" : "axes");
  }
  for (const Attrs::Item& item : failing.attrs().items()) {
    const AttrValue* other = passing.attrs().find(item.first);
    if (other == nullptr || *other != item.second) {
      return fmt::format("{} is {}", item.first, to_text(item.second));
    }
  }
  if (!change) return "";
  return fmt::format("{} has shape {}, not {}", change->input, to_text(change->failing), to_text(change->passing));
}

std::string option_word(const ExploredCase& explored, const ChoiceKey& key, Index value) {
  switch (key.kind) {
    case ChoiceKind::reach:
      return static_cast<Reach>(value) == Reach::further ? "values beyond the range of yours" : "values of both signs";
    case ChoiceKind::values:
      if (const auto profile = static_cast<Profile>(value);
          profile == Profile::at_number || profile == Profile::near_number) {
        const double number = number_of_code(explored.value_of(kPlantedNumber).value_or(0)).value_or(1);
        return fmt::format("values {} ±{}", profile == Profile::at_number ? "at and around" : "of one sign near",
                           std::fabs(number));
      }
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
    default: {
      const ExploredCase other = explored.with({{key, value}}).value_or(explored);
      const AttrValue* attr = other.attrs().find(key.name);
      return attr != nullptr ? to_text(*attr) : "as in your call";
    }
  }
}

std::string option_lead(const ChoiceKey& key) {
  if (key.kind == ChoiceKind::dtype) return "the dtype is";
  if (key.kind == ChoiceKind::values || key.kind == ChoiceKind::reach) return key.name + " holds";
  if (key.kind == ChoiceKind::focus) return key.name == "wrt" ? "the only gradient is by" : "the only cotangent is for";
  if (key.kind == ChoiceKind::cotangent) return "the cotangent is";
  if (key.kind != ChoiceKind::layout) return key.name + " is";
  return fmt::format("the layout of {} is", key.name == kCotangentName ? "the cotangent" : key.name);
}

// Whether the case lacks the failure of `failing`. Another fault may leave a far smaller error in the same check.
bool is_rid_of(const std::optional<ExploredCase>& explored, const ExploredCase& failing, Prober& prober) {
  const Probe probe = prober.probe(explored);
  return probe == Probe::absent ||
         (probe == Probe::closer && kFactorOfOtherFault * excess_of(prober.result_of(explored.value())).distance <
                                        std::min(excess_of(prober.result_of(failing)).distance, 1.0));
}

// A longer axis holds more values, and so more often an unlucky one. A limit of the fault's own holds for other values
// too.
bool holds_for_other_draws(const ExploredCase& failing, const ExploredCase& passing, Prober& prober) {
  if (prober.symptom().status == Status::error) return true;
  const Index draws = failing.entries() > kMostEntriesOfManyDraws ? 1 : kOtherDraws;
  Index passes = 0;
  for (Index draw = 1; draw <= draws; ++draw) {
    const std::optional<ExploredCase> shorter = passing.with({{kOtherDraw, draw}});
    if (prober.probe(shorter) < Probe::absent && !is_rid_of(shorter, failing, prober)) return false;
    passes += prober.probe(failing.with({{kOtherDraw, draw}})) == Probe::absent ? 1 : 0;
  }
  // A result that is far off may need a certain value in a certain place. Were it only the value, shrinking would have
  // cut it out.
  return 2 * passes < draws || !is_close(prober.result_of(failing));
}

// Where two lengths were equal in the user's case, and the failure goes once both are as long as the longer.
Condition unequal_condition(const ExploredCase& smallest, const Choice& choice, Prober& prober) {
  for (const ChoiceKey& key : smallest.subject().once_equal_to(choice.key)) {
    const Index length = smallest.value_of(key).value_or(choice.value);
    if (length >= choice.value) continue;
    const std::optional<ExploredCase> longer = smallest.with({{key, choice.value}});
    const std::optional<ExploredCase> shorter = smallest.with({{choice.key, length}});
    if (!longer || !shorter || !is_rid_of(longer, smallest, prober) || !is_rid_of(shorter, smallest, prober)) continue;
    const std::string one = axis_change(smallest, *shorter).text;
    const std::string other = axis_change(smallest, *longer).text;
    if (!one.empty() && !other.empty())
      return {choice.key, {choice.value}, fmt::format("{} and {} differ in length", one, other)};
  }
  return {};
}

// A fault that starts at one length may be a small error there, which shrinking does not take. Unlike rounding that
// builds up, it is at once many times what is allowed.
Condition sharp_start(const ExploredCase& smallest, const Choice& choice, Index passing, Prober& prober) {
  const auto at = [&](Index length) { return smallest.with({{choice.key, length}}); };
  Index failing = choice.value;
  for (int round = 0; round < kMostBisectionsOfStart && failing - passing > 1; ++round) {
    // Limits lie at powers of two, so those and their successors come first.
    const auto power = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(failing - 1)));
    const Index middle = power > passing ? power : power == passing ? power + 1 : (passing + failing) / 2;
    const Probe probe = prober.probe(at(middle));
    if (probe == Probe::unknown) return {};
    (probe == Probe::absent ? passing : failing) = middle;
  }
  const std::optional<ExploredCase> first = at(failing);
  const std::optional<ExploredCase> last = at(passing);
  if (failing - passing > 1 || !first || !last) return {};
  const CheckResult* check = prober.result_of(*first).first_failure();
  if (check == nullptr || check->ratio.value_or(0) < kFactorOfOtherFault ||
      !holds_for_other_draws(*first, *last, prober))
    return {};
  return {choice.key, {failing}, size_text(*first, *last, false), true};
}

Condition size_condition(const ExploredCase& smallest, const Choice& choice, Prober& prober) {
  if (Condition unequal = unequal_condition(smallest, choice, prober); !unequal.text.empty()) return unequal;
  std::vector<Index> others;
  if (choice.value == 0) others = {1};
  for (Index length = choice.value - 1; length > 0 && others.size() < 4; length /= 2) others.push_back(length);
  bool is_gradual = false;
  for (const Index length : others) {
    const std::optional<ExploredCase> other = smallest.with({{choice.key, length}});
    if (!other || !is_rid_of(other, smallest, prober)) {
      is_gradual |= prober.probe(other) == Probe::faint || prober.probe(other) == Probe::closer;
      continue;
    }
    if (!holds_for_other_draws(smallest, *other, prober)) {
      is_gradual = true;
      continue;
    }
    if (Condition sharp = is_gradual ? sharp_start(smallest, choice, length, prober) : Condition(); sharp.is_sharp)
      return sharp;
    if (is_gradual) return {choice.key, {length}, size_text(smallest, *other, true)};
    return {choice.key, {choice.value}, size_text(smallest, *other, false), length == choice.value - 1};
  }
  return {};
}

Condition pick_condition(const ExploredCase& smallest, const Choice& choice, const std::vector<Condition>& earlier,
                         Prober& prober) {
  if (choice.value == choice.simplest()) return {};
  const bool is_on_scale = !choice.is_rare && choice.openness == Openness::none;
  const std::optional<ExploredCase> other =
      smallest.with({{choice.key, is_on_scale ? choice.value - 1 : choice.simplest()}});
  // That an axis must exist is clear from the length that it must have.
  const auto loses_axis = [&](const Condition& size) {
    return size.key.kind == ChoiceKind::size && !other->value_of(size.key);
  };
  if (!other || std::ranges::any_of(earlier, loses_axis) || prober.probe(other) != Probe::absent ||
      !holds_for_other_draws(smallest, *other, prober))
    return {};
  if (choice.key == kFarApart) {
    const std::string& input = smallest.graph().name_of(smallest.graph().inputs.at(choice.value - 1));
    return {
        choice.key, {choice.value}, fmt::format("the rows of {} lie so far apart that their offsets pass 2^31", input)};
  }
  const bool is_broadcast = std::ranges::count(smallest.subject().broadcasts, choice.key, &BroadcastInput::key) > 0;
  return {
      choice.key,
      {choice.value},
      choice.key == kInPlace ? "a result shares the memory of an input" : pick_text(smallest, *other, is_broadcast)};
}

Condition option_condition(const ExploredCase& smallest, const ExploredCase& found, const Choice& choice,
                           Prober& prober) {
  const ChoiceKind kind = choice.key.kind;
  const bool has_neutral = kind <= ChoiceKind::layout || kind >= ChoiceKind::focus;
  const bool is_left_out = kind == ChoiceKind::attribute && smallest.attrs().find(choice.key.name) == nullptr;
  if (is_left_out || (has_neutral && choice.value == choice.simplest())) return {};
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
    // Of a few options, one without a verdict is named too: "only when" must not rule it out. A slice is offset.
    const bool is_implied = kind == ChoiceKind::layout &&
                            place({2, 2, 2, 2, 2}, static_cast<Layout>(option)).offset > 0 &&
                            std::ranges::count(words, name_of(Layout::offset)) > 0;
    if ((probe < Probe::absent && !is_implied) || (probe == Probe::unknown && !has_neutral)) {
      const std::string word = option_word(smallest, choice.key, option);
      if (std::ranges::count(words, word) == 0) words.push_back(word);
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
    if (kind == ChoiceKind::order || kind == ChoiceKind::digits || kind == ChoiceKind::detail ||
        choice.key == kOtherDraw || choice.key == kThirdOrder || choice.key == kForwardMode)
      continue;
    const bool is_pick = kind == ChoiceKind::pick || kind == ChoiceKind::family;
    const bool has_more_values = kind == ChoiceKind::values && shrunk.uncut.entries() > smallest.entries();
    const ExploredCase& varied = has_more_values ? shrunk.uncut : smallest;
    Condition condition = kind == ChoiceKind::size ? size_condition(smallest, choice, prober)
                          : is_pick                ? pick_condition(smallest, choice, conditions, prober)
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
    const Index value = explored.value_of(condition.key).value_or(0);
    return std::ranges::count(condition.values, value) > 0 || number_of_code(value).has_value();
  });
}

}  // namespace opvet::explorer
