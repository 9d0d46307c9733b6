#include "explore/subjects/scalar_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "explore/subjects/axis_attributes.hpp"

namespace opvet::explorer {
namespace {

// The share of the drawn cases in which an attribute is sure to be the user's own.
constexpr double kShareOfOwn = 0.4;
constexpr double kShareOfOwnWhereSeldom = 0.7;
// A code holds every integer below this.
constexpr double kLargestCodedInteger = 0x1p24;

// A real keeps its sign, and one between 0 and 1 stays there. A 0 as a rule turns off a rate, a scale or a cap.
std::vector<double> reals_near(double own) {
  if (own == 0) return {0.1, 0.5, 1, 2.5, 30};
  if (own > 0 && own < 1) return {0.3, 0.9, own / 64, 0, 1};
  return {own / 2, 3 * own, std::copysign(1, own), std::copysign(0.3, own), std::copysign(0, own)};
}

// A kernel may rely on the sign of a scale, a rate or a cap. These have either sign in real calls.
bool takes_both_signs(const std::string& name, double own) {
  const bool may_be_share = own > 0 && own < 1;
  return is_named_like(name, {"slope", "shift", "offset", "bias", "exponent", "power", "value", "other"}) ||
         (is_named_like(name, {"alpha"}) && !may_be_share);
}

std::vector<AttrValue> values_near(const std::string& name, const AttrValue& own) {
  if (const bool* flag = std::get_if<bool>(&own)) return {!*flag};
  if (const double* real = std::get_if<double>(&own)) {
    std::vector<double> reals = reals_near(*real);
    if (takes_both_signs(name, *real)) reals.push_back(std::copysign(0.5, -*real));
    return {reals.begin(), reals.end()};
  }
  const Index* integer = std::get_if<Index>(&own);
  if (integer == nullptr) return {};
  // A negative integer stands for "none", as the size of a window or the index to ignore does.
  if (*integer <= 0) return {Index{0}, Index{1}, Index{2}, Index{5}, Index{33}};
  return {Index{1}, *integer + 1, 2 * *integer, (*integer + 1) / 2};
}

template <class Number>
bool holds_only(const std::vector<AttrValue>& values) {
  return std::ranges::all_of(values, [](const AttrValue& value) { return std::holds_alternative<Number>(value); });
}

std::vector<std::string> changed_names(std::vector<std::string> names, const std::string& name, bool is_in) {
  std::erase(names, name);
  if (is_in) names.push_back(name);
  return names;
}

}  // namespace

ScalarModel::ScalarModel(const Attrs& own, const std::vector<ScalarHint>& hints, const Trial& trial,
                         std::vector<std::string>& unreached) {
  std::vector<Scalar> scalars;
  for (const auto& [name, value] : own.items()) scalars.push_back({{name, values_near(name, value)}, value});
  for (const ScalarHint& hint : hints) {
    if (!hint.stand_in_for.empty()) {
      stand_ins_.push_back(hint);
      continue;
    }
    Scalar& scalar = scalars.emplace_back(Scalar{hint});
    if (!hint.is_default) continue;
    scalar.own = hint.values.at(0);
    scalar.hint.values = values_near(hint.name, hint.values.at(0));
  }
  for (Scalar& scalar : scalars) {
    std::vector<AttrValue> taken;
    std::vector<std::string> refused;
    for (const AttrValue& value : scalar.hint.values) {
      if (value == scalar.own || std::ranges::count(taken, value) > 0) continue;
      const Taker taker = trial({scalar.hint.name, value});
      if (taker == Taker::both) taken.push_back(value);
      if (taker == Taker::reference) refused.push_back(to_text(value));
    }
    if (!refused.empty()) {
      unreached.push_back(fmt::format("{}={}, which the kernel refuses", scalar.hint.name, fmt::join(refused, " or ")));
    } else if (taken.empty()) {
      unreached.push_back("other values of " + scalar.hint.name);
    }
    scalar.hint.values = taken;
    if (!taken.empty()) scalars_.push_back(std::move(scalar));
  }
}

// Whether it is of the kind of the listed values, so that the rule of reals_near holds for it too.
bool ScalarModel::admits(const Scalar& scalar, double number) {
  const std::vector<AttrValue>& values = scalar.hint.values;
  if (holds_only<Index>(values)) return number >= 0 && number == std::floor(number) && number < kLargestCodedInteger;
  const auto any = [&](const auto& holds) {
    return std::ranges::any_of(values, [&](const AttrValue& value) { return holds(std::get<double>(value)); });
  };
  return std::isfinite(number) && any([&](double value) { return value * number > 0; }) &&
         (std::fabs(number) <= 1 || any([](double value) { return std::fabs(value) > 1; }));
}

Attrs ScalarModel::choose(Chooser& chooser) const {
  Attrs attrs;
  for (const Scalar& scalar : scalars_) {
    const std::vector<AttrValue>& values = scalar.hint.values;
    const bool are_integers = holds_only<Index>(values);
    const Index place =
        chooser.settle({.key = {ChoiceKind::attribute, scalar.hint.name},
                        .options = options_between(0, std::ssize(values)),
                        .openness = are_integers || holds_only<double>(values) ? Openness::coded : Openness::none,
                        .share_of_first = scalar.hint.is_seldom ? kShareOfOwnWhereSeldom : kShareOfOwn});
    if (const std::optional<double> number = number_of_code(place)) {
      if (!admits(scalar, *number)) throw InputError(scalar.hint.name + " does not take this number");
      attrs.set(scalar.hint.name, are_integers ? AttrValue(static_cast<Index>(*number)) : AttrValue(*number));
    } else if (place > 0) {
      attrs.set(scalar.hint.name, values[place - 1]);
    }
  }
  for (const ScalarHint& hint : stand_ins_) {
    if (const Index place = chooser.of_family(hint.name, std::ssize(hint.values)); place > 0)
      attrs.set(hint.name, hint.values[place - 1]);
  }
  return attrs;
}

Settings ScalarModel::own_choices() const {
  Settings own;
  for (const Scalar& scalar : scalars_) own[{ChoiceKind::attribute, scalar.hint.name}] = 0;
  for (const ScalarHint& hint : stand_ins_) own[{ChoiceKind::family, hint.name}] = 0;
  return own;
}

// Without gradients, since a backward may reuse the memory of one input while it still reads another.
std::vector<Settings> ScalarModel::stand_ins() const {
  std::vector<Settings> all;
  for (const ScalarHint& hint : stand_ins_) {
    for (Index place = 1; place <= std::ssize(hint.values); ++place)
      all.push_back({{{ChoiceKind::family, hint.name}, place}, {{ChoiceKind::order}, 0}});
  }
  return all;
}

void ScalarModel::set_gradients(const Attrs& attrs, CaseBuilder& builder) const {
  Checks& checks = builder.checks();
  for (const Scalar& scalar : scalars_) {
    const std::string& input = scalar.hint.gradient_of;
    if (input.empty() || attrs.find(scalar.hint.name) == nullptr) continue;
    const bool is_required = attrs.flag(scalar.hint.name);
    builder.set_differentiable(input, is_required);
    const auto follow = [&](auto& options) {
      if (options) options->wrt = changed_names(options->wrt, input, is_required);
    };
    follow(checks.grad), follow(checks.jvp), follow(checks.hessian), follow(checks.third_order);
  }
  if (std::ranges::none_of(builder.draft().inputs, &InputRecipe::is_differentiable))
    checks = {.output = checks.output, .properties = checks.properties};
}

}  // namespace opvet::explorer
