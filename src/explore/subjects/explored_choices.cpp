// How an ExploredCase makes its choices.
#include <algorithm>

#include "base/error.hpp"
#include "explore/subjects/explored_case.hpp"
#include "explore/subjects/steer.hpp"

namespace opvet::explorer {
namespace {

// A Hessian takes a backward pass for each input entry.
constexpr Index kMostHessianEntries = 64;

// A loss scaled for mixed precision, and a gradient that has passed through many layers.
constexpr double kLargeCotangent = 0x1p20;
constexpr double kSmallCotangent = 0x1p-30;

bool is_inside(CotangentScale scale, const ValueLimits& limits) {
  return scale == CotangentScale::large ? 2 * kLargeCotangent <= limits.max_abs
                                        : scale != CotangentScale::small || kSmallCotangent / 2 >= limits.min_abs;
}

DType chosen_dtype(const Subject& subject, Chooser& chooser) {
  std::vector<Index> codes(subject.dtypes.size());
  std::ranges::transform(subject.dtypes, codes.begin(), wire_code);
  return static_cast<DType>(chooser.among(ChoiceKind::dtype, "", codes));
}

}  // namespace

std::optional<ExploredCase> ExploredCase::make(const Subject& subject, Chooser chooser) {
  try {
    const DType dtype = chosen_dtype(subject, chooser);
    const Contract& contract = subject.steering.contract;
    if (contract.sizes.empty() && contract.ranks.empty() && contract.attrs.empty())
      return ExploredCase(subject, chooser, dtype);
    const std::optional<Settings> changes = settings_inside_contract(subject, chooser, dtype);
    if (!changes) return std::nullopt;
    Chooser steered = chooser.with(*changes);
    return ExploredCase(subject, steered, dtype);
  } catch (const OpError&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

ExploredCase::ExploredCase(const Subject& subject, Chooser& chooser, DType dtype)
    : subject_(&subject), outline_(subject.outline(chooser, dtype)) {
  const Contract& contract = subject.steering.contract;
  limits_ = {contract.finite, contract.max_abs, contract.min_abs};
  for (InputTraits& traits : outline_.traits) traits.limits = limits_;
  if (subject.reference) choose_details(chooser);
  choose_inputs(chooser);
  choose_far_input(chooser);
  choose_checks(chooser);
  has_few_digits_ = chooser.between(ChoiceKind::digits, "", 0, 1) == 0;
  if (!contract.in_place.empty() && chooser.of_family(kInPlace.name, 1) == 1)
    outline_.builder.share_memory(contract.in_place);
  draw_ = chooser.of_family(kOtherDraw.name, kOtherDraws);
  choices_ = chooser.take_record();
}

// Those that differ from each other at this rank, and that the contract takes.
std::vector<Index> ExploredCase::layout_options(const Shape& shape, bool may_repeat) const {
  const Steering& steering = subject_->steering;
  std::vector<Index> options;
  for (std::size_t number = 0; number < kLayoutNames.size(); ++number) {
    const auto layout = static_cast<Layout>(number);
    if (shape.size() < least_rank_of(layout)) continue;
    if (layout == Layout::broadcast && !(may_repeat && shape[0] > 1)) continue;
    if (steering.contract.takes(layout)) options.push_back(static_cast<Index>(number));
  }
  // A tensor of too few axes for a layout is packed in it.
  if (options.empty()) options.push_back(static_cast<Index>(steering.contract.layouts.at(0)));
  return options;
}

void ExploredCase::choose_details(Chooser& chooser) {
  stream_ = chooser.settle({.key = kValueStream, .options = {0}, .openness = Openness::integer});
  const Index number = chooser.settle({.key = kPlantedNumber, .options = {0}, .openness = Openness::coded});
  for (InputTraits& traits : outline_.traits) traits.number = number_of_code(number).value_or(1);
}

void ExploredCase::choose_inputs(Chooser& chooser) {
  for (std::size_t i = 0; i < graph().inputs.size(); ++i) {
    const std::string& name = graph().name_of(graph().inputs[i]);
    const TensorType& type = graph().type_of(graph().inputs[i]);
    const InputTraits& traits = outline_.traits[i];
    std::vector<Index> profiles;
    for (Index profile = 0; profile < static_cast<Index>(kProfileCount); ++profile) {
      if (suits(static_cast<Profile>(profile), traits, type)) profiles.push_back(profile);
    }
    const InputRecipe* given = i < subject_->given_inputs.size() ? &subject_->given_inputs[i] : nullptr;
    const bool may_repeat = (!traits.needs.is_matrix || type.shape.size() > 2) && !traits.is_ordered() &&
                            traits.meaning->allows_equal_slices(type.shape.size()) &&
                            (given == nullptr || !given->is_updated);
    const std::vector<Index> layouts = given != nullptr && given->is_fixed
                                           ? std::vector{static_cast<Index>(given->layout)}
                                           : layout_options(type.shape, may_repeat);
    const InputPlan plan{static_cast<Profile>(chooser.among(ChoiceKind::values, name, std::move(profiles))),
                         static_cast<Layout>(chooser.among(ChoiceKind::layout, name, layouts))};
    inputs_.push_back(plan);
  }
}

void ExploredCase::choose_far_input(Chooser& chooser) {
  if (!subject_->steering.has_far_layout || !subject_->steering.contract.layouts.empty()) return;
  const Index place = chooser.of_family(kFarApart.name, std::ssize(inputs_)) - 1;
  if (place >= 0 && !subject_->given_inputs.at(place).is_fixed) inputs_[place].layout = Layout::far_apart;
}

void ExploredCase::choose_checks(Chooser& chooser) {
  Checks& checks = outline_.builder.checks();
  const Steering& steering = subject_->steering;
  if (!steering.checks.empty()) checks = only_checks(checks, steering.checks);
  // A check that does not apply is left out without a word, and one failure is enough.
  checks.by_default = checks.until_failure = checks.measures_ulp = true;
  const Index entries = input_entries();
  const bool has_first = checks.grad || checks.jvp;
  const bool has_second = checks.hessian || checks.third_order;
  const Index least = checks.output || checks.properties ? 0 : has_first ? 1 : 2;
  Index most = has_second && entries > 0 && entries <= kMostHessianEntries ? 2 : has_first ? 1 : 0;
  for (const InputPlan& input : inputs_) most = std::min<Index>(most, highest_order(input.profile));
  most = std::min<Index>(most, steering.contract.order);
  if (most < least) throw InputError("no check applies");

  const Index order = chooser.between(ChoiceKind::order, "", least, most);
  if (order < 2) checks.hessian.reset();
  if (order < 2) checks.third_order.reset();
  if (order < 1) checks.grad.reset();
  if (order < 1) checks.jvp.reset();
  if (checks.hessian && !checks.third_order && steering.checks.empty() && steering.contract.order > 2 &&
      chooser.of_family(kThirdOrder.name, 1) == 1)
    checks.third_order = ThirdOrderOptions{checks.hessian->wrt, checks.hessian->tolerance};
  if (!checks.grad) return;
  if (subject_->spec.empty()) {
    checks.grad->wrt = choose_focus(chooser, "wrt", differentiable_inputs());
    checks.grad->outputs = choose_focus(chooser, "outputs", graph().results);
  } else {
    choose_result_of_own_case(chooser, *checks.grad);
  }
  choose_cotangents(chooser, *checks.grad);
  if (has_second && !checks.jvp && steering.checks.empty() && has_mild_values() &&
      chooser.of_family(kForwardMode.name, 1) == 1)
    checks.jvp = JvpOptions{checks.grad->wrt, checks.grad->tolerance, /*only_written_rules=*/true};
}

bool ExploredCase::has_mild_values() const {
  return std::ranges::all_of(inputs_, [](const InputPlan& input) { return highest_order(input.profile) == 2; });
}

void ExploredCase::choose_cotangents(Chooser& chooser, GradOptions& grad) const {
  const bool has_one_sign = chooser.between(ChoiceKind::cotangent, "", 0, 1) == 1;
  const auto holds = [&](Profile profile) { return std::ranges::count(inputs_, profile, &InputPlan::profile) > 0; };
  // Extremes in both the values and the cotangents would overflow in right kernels, and so would any scale in float16.
  // A tolerance that the user fixed suits one scale only.
  const auto is_fixed = [](const InputTraits& traits) { return traits.range == ValueRange::mild; };
  const auto is_float16 = [](const auto& value) { return value.type && value.type->dtype == DType::float16; };
  const Index scales = !has_mild_values() || std::ranges::any_of(outline_.traits, is_fixed) ? 0
                       : std::ranges::any_of(graph().values, is_float16)                    ? 1
                                                                                            : 3;
  auto scale = static_cast<CotangentScale>(chooser.rare(kCotangentScale.kind, kCotangentScale.name, scales));
  if (!is_inside(scale, limits_)) scale = CotangentScale::usual;
  const auto draw_from = [&](Distribution distribution, double low, double high) {
    grad.cotangent_fill = {distribution, low, high};
    grad.cotangent_layout = Layout::contiguous;
  };
  if (holds(Profile::near_limit) || holds(Profile::near_lowest)) {
    // A backward kernel may multiply by its cotangent first or last, and neither order should overflow.
    draw_from(Distribution::uniform, has_one_sign ? 0.5 : -1, 1);
  } else if (scale == CotangentScale::with_zeros) {
    draw_from(Distribution::integers, has_one_sign ? 0 : -1, has_one_sign ? 2 : 1);
  } else if (has_one_sign || scale != CotangentScale::usual) {
    const double unit = scale == CotangentScale::large   ? kLargeCotangent
                        : scale == CotangentScale::small ? kSmallCotangent
                                                         : 1;
    draw_from(Distribution::uniform, (has_one_sign ? 0.5 : -1.5) * unit, 1.5 * unit);
  }
  const std::optional<TensorType>& result = graph().values[graph().results[0]].type;
  const auto layout = static_cast<Layout>(
      chooser.among(ChoiceKind::layout, kCotangentName, layout_options(result ? result->shape : Shape{2, 2}, true)));
  if (layout != Layout::contiguous) grad.cotangent_layout = layout;
}

// A backward pass may take other paths when some of its results are not wanted, or some cotangents are absent.
std::vector<std::string> ExploredCase::choose_focus(Chooser& chooser, const std::string& option,
                                                    const ValueIds& values) const {
  const Index focus = values.size() < 2 ? 0 : chooser.between(ChoiceKind::focus, option, 0, std::ssize(values));
  return graph().names_of(focus == 0 ? ValueIds() : ValueIds{values[focus - 1]});
}

// The drawn cases leave this to the search, since a user's case has few variants.
void ExploredCase::choose_result_of_own_case(Chooser& chooser, GradOptions& grad) const {
  const std::vector<std::string> names = grad.outputs.empty() ? graph().names_of(graph().results) : grad.outputs;
  if (names.size() < 2) return;
  const Index focus = chooser.settle(
      {.key = {ChoiceKind::focus, "outputs"}, .options = options_between(0, std::ssize(names)), .share_of_first = 1});
  if (focus > 0) grad.outputs = {names[focus - 1]};
}

ValueIds ExploredCase::differentiable_inputs() const {
  const Op* op = graph().nodes.size() == 1 ? op_of(graph().nodes[0]) : nullptr;
  ValueIds inputs = op == nullptr ? graph().inputs : graph().nodes[0].inputs;
  for (std::size_t i = 0; op != nullptr && i < inputs.size(); ++i) {
    if (!op->operand(i).differentiable) inputs[i] = kAbsent;
  }
  std::erase_if(inputs, [&](ValueId input) { return input == kAbsent || !is_float(graph().type_of(input).dtype); });
  return inputs;
}

ExploredCase ExploredCase::within(const ValueLimits& limits) const {
  const auto scale = static_cast<CotangentScale>(value_of(kCotangentScale).value_or(0));
  ExploredCase copy = is_inside(scale, limits) ? *this : with({{kCotangentScale, 0}}).value_or(*this);
  copy.tamed_ = {limits.finite || tamed_.finite, std::min(limits.max_abs, tamed_.max_abs),
                 std::max(limits.min_abs, tamed_.min_abs)};
  return copy;
}

}  // namespace opvet::explorer
