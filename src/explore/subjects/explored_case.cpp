#include "explore/subjects/explored_case.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "explore/subjects/steer.hpp"
#include "explore/subjects/unread_entries.hpp"
#include "explore/values/entry_values.hpp"
#include "rounding/softmax_masks.hpp"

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

bool has_minus_infinity(Profile profile) { return profile == Profile::minus_infinity || profile == Profile::masked; }

DType chosen_dtype(const Subject& subject, Chooser& chooser) {
  std::vector<Index> codes(subject.dtypes.size());
  std::ranges::transform(subject.dtypes, codes.begin(), wire_code);
  return static_cast<DType>(chooser.among(ChoiceKind::dtype, "", codes));
}

double with_four_bits(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::isfinite(value) ? std::ldexp(std::trunc(fraction * 16) / 16, exponent) : value;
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

ExploredCase ExploredCase::within(const ValueLimits& limits) const {
  const auto scale = static_cast<CotangentScale>(value_of(kCotangentScale).value_or(0));
  ExploredCase copy = is_inside(scale, limits) ? *this : with({{kCotangentScale, 0}}).value_or(*this);
  copy.tamed_ = {limits.finite || tamed_.finite, std::min(limits.max_abs, tamed_.max_abs),
                 std::max(limits.min_abs, tamed_.min_abs)};
  return copy;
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

// Only the first slice of a broadcast input counts, so that must hold the profile.
Shape ExploredCase::distinct_shape(std::size_t input) const {
  Shape shape = graph().type_of(graph().inputs[input]).shape;
  if (inputs_[input].layout == Layout::broadcast) shape[0] = 1;
  return shape;
}

Tensor ExploredCase::values_of(std::size_t input, const std::string& id, std::uint64_t seed) const {
  const std::string& name = graph().name_of(graph().inputs[input]);
  const TensorType& type = graph().type_of(graph().inputs[input]);
  const InputTraits& traits = outline_.traits[input];
  const Shape shape = distinct_shape(input);
  const auto cutout = cutouts_.find(name);
  // A part of a matrix, or of offsets, lacks the properties of the whole.
  const bool is_cut =
      cutout != cutouts_.end() && cutout->second.fits(shape) && !traits.must_stay_whole() &&
      (!traits.needs.is_matrix || std::equal(shape.end() - 2, shape.end(), cutout->second.whole.end() - 2));
  TensorType drawn = type;
  drawn.shape = is_cut ? cutout->second.whole : shape;
  const Random of_case = stream_ == 0 ? Random(seed).fork(id) : Random(stream_);
  const Random random = of_case.fork(traits.meaning->angles.empty() ? name : traits.meaning->angles);
  std::vector<double> values =
      profile_values(inputs_[input].profile, traits, drawn, draw_ == 0 ? random : random.fork(draw_));
  if (is_cut) values = cutout->second.cut(values, shape);
  if (has_few_digits_ && is_float(type.dtype) && !traits.needs.is_matrix && !traits.must_stay_whole()) {
    const auto rounded = [&](double value) {
      const double short_value = with_four_bits(value);
      return short_value < traits.stated_domain.low || short_value > traits.stated_domain.high ? value : short_value;
    };
    std::ranges::transform(values, values.begin(), rounded);
  }
  const double stand_in = std::clamp(1.0, traits.domain.low, std::max(traits.domain.low, traits.domain.high));
  fit_to_limits(values, limits_, type.dtype, stand_in);
  if (tamed_.finite && is_mask(input)) {
    for (const Index end : fully_masked_rows(values, shape)) values[end] = stand_in;
  } else if (!has_plain_values(input)) {
    fit_to_limits(values, tamed_, type.dtype, stand_in);
  }
  values.resize(count_of(type.shape));
  return lay_out(Tensor::from_values(type.dtype, type.shape, values), inputs_[input].layout);
}

Case ExploredCase::realise(const std::string& id, std::uint64_t seed) const {
  return realise(id, draw_inputs(id, seed));
}

Tensors ExploredCase::draw_inputs(const std::string& id, std::uint64_t seed) const {
  Tensors inputs;
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs.push_back(values_of(i, id, seed));
  return inputs;
}

Case ExploredCase::realise(const std::string& id, const Tensors& inputs) const {
  Case built = outline_.builder.build(subject_->suite, id, inputs);
  if (!subject_->steering.stream_name.empty()) built.name = subject_->steering.stream_name + std::to_string(stream_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].profile == Profile::unread_nan && !limits_.finite && !tamed_.finite)
      spoil_unread_entries(built, i, *subject_->reference);
  }
  return built;
}

Tensors input_values(const Case& spec) {
  Tensors values;
  for (const InputRecipe& input : spec.inputs) values.push_back(input.values);
  return values;
}

}  // namespace opvet::explorer
