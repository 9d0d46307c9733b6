#include "explore/subjects/given_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// All but one value in a million lie within this many standard deviations.
constexpr double kDeviationsOfRange = 5;
// An input that the user keeps positive may be a divisor, so it goes no nearer to zero than this, unless theirs does.
constexpr double kLeastHintedPositive = 0x1p-10;
// Fewer integers may be all different by chance.
constexpr Index kFewestToShowUniqueness = 4;

Interval stated_range(const InputRecipe& recipe, const Tensor& values) {
  if (recipe.values || !recipe.file.empty()) {
    if (values.count() == 0) return is_float(values.dtype()) ? Interval() : Interval{0, 0};
    const auto [low, high] = std::ranges::minmax(values.values());
    return {low, high};
  }
  const Fill& fill = recipe.fill;
  if (fill.distribution != Distribution::normal) {
    return {fill.first, fill.distribution == Distribution::constant ? fill.first : fill.second};
  }
  return {fill.first - kDeviationsOfRange * fill.second, fill.first + kDeviationsOfRange * fill.second};
}

// Where no op tells the domain, a range that avoids negative values, or is one of probabilities, hints at it.
Interval hinted_domain(Interval stated) {
  if (stated.low < 0) return {};
  const bool is_probability = stated.high <= 1;
  return {stated.low > 0 ? std::min(stated.low, kLeastHintedPositive) : 0, is_probability ? stated.high : kInfinity};
}

// An integer may be an index into any axis that is longer than its greatest value.
Fill index_fill(Interval stated, const NewLengths& lengths) {
  const auto exact = lengths.find(std::llround(stated.high) + 1);
  double high = exact == lengths.end() ? stated.high : static_cast<double>(exact->second - 1);
  for (const auto& [before, after] : lengths) {
    if (static_cast<double>(before) > stated.high) high = std::min(high, static_cast<double>(after - 1));
  }
  return {Distribution::integers, std::min(stated.low, high), high};
}

// Adds what the graph's ops ask of one of its inputs.
void add_demands(const Graph& graph, ValueId input, InputTraits& traits) {
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    for (std::size_t i = 0; op != nullptr && i < node.inputs.size(); ++i) {
      const Operand& operand = op->operand(i);
      // Any op may get what the input holds, by way of the others.
      if (node.inputs[i] == input || graph.nodes.size() > 1) {
        traits.specials = std::max(traits.specials, operand.specials);
      }
      if (node.inputs[i] != input) continue;
      traits.domain = {std::max(traits.domain.low, operand.domain.low),
                       std::min(traits.domain.high, operand.domain.high)};
      const Needs needs = op->needs_of(signature_of(graph, node), i);
      if (needs.is_matrix || !traits.needs.is_matrix) traits.needs = needs;
    }
  }
}

// Whether an op takes only some values, and gets them from another op, so that nothing says which inputs are valid.
bool has_inner_demands(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    for (std::size_t i = 0; op != nullptr && i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kAbsent || std::ranges::count(graph.inputs, node.inputs[i]) > 0) continue;
      if (op->operand(i).domain.low > -kInfinity || op->needs_of(signature_of(graph, node), i).is_matrix) return true;
    }
  }
  return false;
}

// Written indices say more than their range: whether they repeat, and which negative values mark no index.
void follow_written_indices(const Tensor& sample, const NewLengths& lengths, InputTraits& traits) {
  const std::vector<double> values = sample.values();
  const std::set<double> distinct(values.begin(), values.end());
  Fill& fill = traits.needs.fill;
  if (distinct.size() > 1 && *distinct.begin() < 0 && *std::next(distinct.begin()) >= 0) {
    traits.needs.landmarks = {*distinct.begin()};
    fill = {Distribution::integers, 0, std::max(fill.second, 0.0)};
  }
  if (sample.count() < kFewestToShowUniqueness) return;
  const auto above = lengths.upper_bound(std::llround(*distinct.rbegin()));
  if (distinct.size() < values.size() || *distinct.begin() < 0 || above == lengths.end()) return;
  fill = {.distribution = Distribution::integers, .first = 0, .second = kInfinity, .is_unique = true};
  for (auto length = above; length != lengths.end(); ++length)
    fill.second = std::min(fill.second, static_cast<double>(length->second - 1));
}

void set_named_source(const NamedInput& named, const Sizes& sizes, InputTraits& traits) {
  const auto value = [&](const std::string& expression) { return static_cast<double>(size_of(expression, sizes)); };
  Fill& fill = traits.needs.fill;
  if (!named.offsets.empty()) {
    traits = {.needs = {{Distribution::offsets, 0, value(named.offsets)}}, .sample = traits.sample};
  } else if (named.integers) {
    fill = {Distribution::integers, value(named.integers->front()), value(named.integers->back()), fill.structure, {},
            fill.is_unique};
  }
}

void require_values(const InputTraits& traits, const TensorType& type) {
  if (!traits.meaning->fits(type.shape) || (traits.is_fixed && traits.sample.shape() != type.shape))
    throw InputError("an input loses its meaning at these sizes");
  if (traits.is_fixed) return;
  const Fill& fill = traits.needs.fill;
  const auto count = static_cast<double>(count_of(type.shape));
  const bool are_offsets = fill.distribution == Distribution::offsets;
  if (fill.distribution != Distribution::integers && !are_offsets) return;
  if ((count > 0 && fill.second - fill.first + 1 < (fill.is_unique ? count : 1)) ||
      (are_offsets && (type.shape.back() < (fill.second > 0 ? 2 : 1) || fill.second > largest_finite(type.dtype))))
    throw InputError("an input has no values at these sizes");
}

}  // namespace

bool has_fixed_tolerance(const Case& given) {
  const Checks& checks = given.checks;
  const auto fixes = [](const auto& options) { return options && options->tolerance.is_fixed(); };
  return given.tolerance.is_fixed() || fixes(checks.output) || fixes(checks.properties) || fixes(checks.grad) ||
         fixes(checks.jvp) || fixes(checks.hessian) || fixes(checks.third_order) ||
         (checks.grad && (checks.grad->delta || checks.grad->max_relative_error)) ||
         (checks.hessian && checks.hessian->delta);
}

GivenValues::GivenValues(const Case& given, const Tensors& inputs, Reference::Source source)
    : is_hinted_(source != Reference::Source::ops || has_inner_demands(given.graph_with_rules())),
      has_dims_(given.named_sizes != nullptr),
      may_have_unread_entries_(given.is_user_op && source != Reference::Source::kernels) {
  const bool has_oracle = !is_hinted_ || source == Reference::Source::traced_baseline;
  range_ = has_fixed_tolerance(given) ? ValueRange::mild : has_oracle ? ValueRange::full : ValueRange::wide;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const InputRecipe& recipe = given.inputs[i];
    const bool is_written = recipe.values || !recipe.file.empty();
    inputs_.push_back({recipe, stated_range(recipe, inputs[i]), is_written || recipe.is_fixed ? inputs[i] : Tensor()});
    // An op of the catalogue says itself what it needs.
    if (given.is_user_op && !recipe.is_fixed) *inputs_[i].meaning = meaning_of(inputs_[i].sample, inputs.size() == 1);
  }
  if (given.is_user_op) pair_cosines_with_sines();
}

void GivenValues::pair_cosines_with_sines() {
  for (std::size_t second = 0; second < inputs_.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      Meaning& one = *inputs_[first].meaning;
      Meaning& other = *inputs_[second].meaning;
      if (!one.angles.empty() || !are_cosine_and_sine(inputs_[first].sample, inputs_[second].sample)) continue;
      // Any other meaning would move the entries of the two apart.
      const auto repetition = one.repetition == other.repetition ? one.repetition : Meaning::Repetition::none;
      one = other = {.repetition = repetition, .angles = inputs_[first].recipe.name};
    }
  }
}

void GivenValues::learn_reaches(const ValueProber& prober) {
  for (std::size_t i = 0; i < inputs_.size() && is_hinted_ && range_ != ValueRange::mild; ++i) {
    Input& input = inputs_[i];
    if (input.recipe.is_fixed || input.recipe.domain || input.recipe.fill.structure != Structure::general) continue;
    input.reach = InputReach::learn(prober, i, input.stated, *input.meaning);
  }
}

std::vector<Reach> GivenValues::choose_reaches(Chooser& chooser) const {
  std::vector<Reach> reaches;
  for (const Input& input : inputs_) reaches.push_back(input.reach.choose(input.recipe.name, chooser));
  return reaches;
}

Settings GivenValues::own_choices() const {
  Settings own;
  for (const Input& input : inputs_) {
    if (input.reach.varies()) own[{ChoiceKind::reach, input.recipe.name}] = 0;
  }
  return own;
}

std::vector<std::string> GivenValues::unreached() const {
  std::vector<std::string> phrases;
  for (const Input& input : inputs_) {
    if (const std::string left_out = input.reach.unreached(input.recipe.name); !left_out.empty())
      phrases.push_back(left_out);
    if (const std::vector<std::string> words = input.meaning->words(); !words.empty())
      phrases.push_back(fmt::format("{} other than {}", input.recipe.name, fmt::join(words, " and ")));
  }
  return phrases;
}

Interval GivenValues::domain_of(const Input& input) const {
  if (const auto& domain = input.recipe.domain) return {domain->front(), domain->back()};
  if (!is_hinted_) return {};
  // A distribution may leave some classes out.
  if (input.meaning->normalisation && input.meaning->normalisation->terms == Meaning::Terms::values)
    return {0, kInfinity};
  if (input.stated.high > 0 || input.stated.low == 0) return hinted_domain(input.stated);
  // The mirror image, but with no floor: −1 to 0 is as a rule a part of a logarithm's range.
  return {-kInfinity, -hinted_domain({-input.stated.high, kInfinity}).low};
}

InputTraits GivenValues::float_traits(const Input& input, InputTraits traits) const {
  Needs& needs = traits.needs;
  traits.may_be_unread = may_have_unread_entries_;
  // The range of a user's source suits the matrices of that size alone.
  if (traits.sample || needs.is_matrix) return traits;
  const Fill& fill = needs.fill = input.recipe.fill;
  needs.is_matrix = fill.structure != Structure::general || fill.condition;
  needs.invertible = needs.is_matrix && fill.structure != Structure::symmetric;
  if (fill.structure >= Structure::symmetric) needs.read = fill.structure;
  return traits;
}

InputTraits GivenValues::integer_traits(const Input& input, InputTraits traits, const NewLengths& lengths) const {
  const InputRecipe& recipe = input.recipe;
  const bool is_as_given =
      std::ranges::all_of(lengths, [](const auto& length) { return length.first == length.second; });
  traits = {.needs = traits.needs, .range = range_, .sample = is_as_given ? input.sample : Tensor()};
  Fill& fill = traits.needs.fill;
  const bool is_told = fill.distribution == Distribution::integers;
  if (is_told && !(has_dims_ && recipe.names_source)) return traits;
  if (recipe.type.dtype == DType::boolean) {
    fill = {Distribution::integers, 0, 1};
  } else if (has_dims_ || is_narrow_code(recipe.type.dtype)) {
    fill = input.sample ? Fill{Distribution::integers, input.stated.low, input.stated.high} : recipe.fill;
  } else {
    // A range that ends at the length of an axis holds lengths, and no indices.
    const auto reached = lengths.find(std::llround(input.stated.high));
    const bool are_lengths = reached != lengths.end() && !lengths.contains(reached->first + 1) && input.stated.low > 0;
    fill = are_lengths ? Fill{Distribution::integers, 1, static_cast<double>(reached->second)}
                       : index_fill(input.stated, lengths);
    fill.is_unique = recipe.fill.is_unique;
    if (input.sample && !are_lengths) follow_written_indices(input.sample, lengths, traits);
  }
  return traits;
}

std::vector<InputTraits> GivenValues::traits(const Graph& graph, const NamedSizes& named, const Sizes& sizes,
                                             const NewLengths& lengths, const std::vector<Reach>& reaches) const {
  std::vector<InputTraits> all;
  for (const Input& input : inputs_) {
    const ValueId value = graph.inputs[all.size()];
    const DType dtype = input.recipe.type.dtype;
    InputTraits traits{.needs = {Operand().fill},
                       .domain = domain_of(input),
                       .specials = Specials::all,
                       .range = range_,
                       .sample = input.sample};
    add_demands(graph, value, traits);
    traits = is_float(dtype) ? float_traits(input, traits)
             : is_minifloat(dtype)
                 ? InputTraits{.needs = {input.recipe.fill}, .range = ValueRange::mild, .sample = input.sample}
                 : integer_traits(input, traits, lengths);
    input.reach.widen(traits, reaches.at(all.size()), sizes, graph.nodes[0].attrs);
    if (const auto found = named.inputs.find(input.recipe.name); found != named.inputs.end())
      set_named_source(found->second, sizes, traits);
    traits.is_defined_outside = !is_hinted_ && !input.recipe.domain;
    if (input.recipe.domain) traits.stated_domain = domain_of(input);
    traits.is_fixed = input.recipe.is_fixed;
    if (traits.is_fixed) traits.sample = input.sample;
    if (traits.needs.fill.distribution != Distribution::offsets) traits.meaning = input.meaning;
    require_values(traits, graph.type_of(value));
    all.push_back(std::move(traits));
  }
  return all;
}

}  // namespace opvet::explorer
