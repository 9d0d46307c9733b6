#include "explore/subjects/explored_case.hpp"

#include <algorithm>

#include "rounding/softmax_masks.hpp"

namespace opvet::explorer {
namespace {

bool has_minus_infinity(Profile profile) { return profile == Profile::minus_infinity || profile == Profile::masked; }

}  // namespace

Index ExploredCase::input_entries() const {
  Index entries = 0;
  for (const ValueId input : graph().inputs) entries += count_of(graph().type_of(input).shape);
  return entries;
}

Index ExploredCase::unusual_entries() const {
  Index entries = 0;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].profile != Profile::plain) entries += count_of(graph().type_of(graph().inputs[i]).shape);
  }
  return entries;
}

Index ExploredCase::longest_reduction() const {
  const Node& node = graph().nodes[0];
  const Op* op = graph().nodes.size() == 1 ? op_of(node) : nullptr;
  Index longest_reduction = 0;
  for (const ValueId input : differentiable_inputs()) {
    Shape shape = graph().type_of(input).shape;
    if (op != nullptr && op->parallel_axes) {
      const std::size_t place = std::ranges::find(node.inputs, input) - node.inputs.begin();
      for (const ParallelAxis axis : op->parallel_axes(signature_of(graph(), node), place)) shape[axis.input_axis] = 1;
    }
    longest_reduction = std::max(longest_reduction, count_of(shape));
  }
  return longest_reduction;
}

Index ExploredCase::fan_out() const {
  const std::optional<TensorType>& result = graph().values[graph().results[0]].type;
  Index fan_out = 0;
  for (const ValueId input : result ? differentiable_inputs() : ValueIds()) {
    fan_out = std::max(fan_out, count_of(result->shape) / std::max<Index>(count_of(graph().type_of(input).shape), 1));
  }
  return fan_out;
}

std::string ExploredCase::focus_name(const std::string& option) const {
  const GradOptions& grad = outline_.builder.draft().checks.grad.value();
  return (option == "wrt" ? grad.wrt : grad.outputs).at(0);
}

Settings ExploredCase::settings() const {
  Settings settings;
  for (const Choice& choice : choices_) settings[choice.key] = choice.value;
  return settings;
}

std::optional<Index> ExploredCase::value_of(const ChoiceKey& key) const {
  const auto found = std::ranges::find(choices_, key, &Choice::key);
  return found == choices_.end() ? std::nullopt : std::optional(found->value);
}

Index ExploredCase::entries() const { return static_cast<Index>(entries_of(graph())); }

std::optional<ExploredCase> ExploredCase::with(const Settings& changes, AxisEnd end) const {
  Settings all = changes;
  all.merge(settings());
  std::optional<ExploredCase> changed = make(*subject_, Chooser(all));
  if (!changed) return changed;
  changed->cutouts_ = cutouts_;
  changed->tamed_ = tamed_;

  for (std::size_t i = 0; end == AxisEnd::tail && i < std::min(inputs_.size(), changed->inputs_.size()); ++i) {
    const auto cutout = changed->cutouts_.find(graph().name_of(graph().inputs[i]));
    if (cutout != changed->cutouts_.end()) cutout->second.keep_tail(distinct_shape(i), changed->distinct_shape(i));
  }
  return changed;
}

ExploredCase ExploredCase::pinned() const {
  ExploredCase copy = *this;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Shape shape = distinct_shape(i);
    copy.cutouts_.try_emplace(graph().name_of(graph().inputs[i]), Cutout{shape, Shape(shape.size())});
  }
  return copy;
}

ExploredCase ExploredCase::with_plain_values() const {
  Settings plain{{kCotangentScale, 0}};
  for (const Choice& choice : choices_) {
    if (choice.key.kind == ChoiceKind::values) plain[choice.key] = choice.simplest();
  }
  return with(plain).value_or(*this);
}

ExploredCase ExploredCase::with_simplest(ChoiceKind kind) const {
  Settings simplest;
  for (const Choice& choice : choices_) {
    if (choice.key.kind == kind) simplest[choice.key] = choice.simplest();
  }
  return with(simplest).value_or(*this);
}

bool ExploredCase::is_mask(std::size_t input) const {
  if (!has_minus_infinity(inputs_[input].profile)) return false;
  return subject_->reference ? subject_->reference->takes_mask(input) : inputs_that_mask(graph())[input];
}

bool ExploredCase::is_frozen(const std::string& input) const {
  const std::optional<std::size_t> place = graph().find_input(input);
  return place && !outline_.builder.draft().inputs[*place].is_differentiable;
}

bool ExploredCase::holds_minus_infinity() const {
  return std::ranges::any_of(inputs_, has_minus_infinity, &InputPlan::profile);
}

bool ExploredCase::has_layout(const std::function<bool(Layout)>& holds) const {
  return std::ranges::any_of(choices_, [&](const Choice& choice) {
    return choice.key.kind == ChoiceKind::layout && holds(static_cast<Layout>(choice.value));
  });
}

bool ExploredCase::leaves_own_reach() const {
  return std::ranges::any_of(choices_,
                             [](const Choice& choice) { return choice.key.kind == ChoiceKind::reach && choice.value; });
}

bool ExploredCase::is_given_call() const {
  return is_as_given() && value_of({ChoiceKind::layout, kCotangentName}).value_or(0) == 0 &&
         std::ranges::equal(inputs_, subject_->given_inputs, {}, &InputPlan::layout, &InputRecipe::layout);
}

bool ExploredCase::is_as_given() const {
  return dtype() == subject_->given_dtype && unusual_entries() == 0 &&
         std::ranges::all_of(subject_->own_sizes(),
                             [&](const auto& size) { return value_of(size.first) == size.second; });
}

}  // namespace opvet::explorer
