#include <algorithm>
#include <cmath>
#include <utility>

#include "explore/subjects/subject.hpp"

namespace opvet::explorer {
namespace {

using NewLengths = std::map<Index, Index>;  // by the length in the user's case

// All but one value in a million lie within this many standard deviations.
constexpr double kDeviationsOfRange = 5;
// An input that the user keeps positive may be a divisor, so it goes no nearer to zero than this, unless theirs does.
constexpr double kLeastHintedPositive = 0x1p-10;

bool has_fixed_tolerance(const Case& given) {
  const Checks& checks = given.checks;
  const auto fixes = [](const auto& options) { return options && options->tolerance.is_fixed(); };
  return given.tolerance.is_fixed() || fixes(checks.output) || fixes(checks.properties) || fixes(checks.grad) ||
         fixes(checks.hessian) || fixes(checks.third_order) ||
         (checks.grad && (checks.grad->delta || checks.grad->max_relative_error)) ||
         (checks.hessian && checks.hessian->delta);
}

// The least and the greatest value that the user's case can give an input.
Interval stated_range(const InputRecipe& recipe, const Tensor& values) {
  if (recipe.values || !recipe.file.empty()) {
    if (values.count() == 0) return {0, 0};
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

// An expected failure would come back in every variant.
void skip_expected_failures(Case& given) {
  const Reasons xfail = std::exchange(given.xfail, {});
  if (given.skip.everywhere) return;
  if (xfail.everywhere) given.skip = xfail;
  for (const auto& [device, reason] : xfail.devices) given.skip.devices[device] = reason;
}

// The one that varies. Inputs of other dtypes keep theirs.
DType main_dtype(const Case& given) {
  std::optional<DType> first;
  for (const InputRecipe& input : given.inputs) {
    if (!is_float(input.type.dtype)) continue;
    if (input.type.dtype == given.dtype) return given.dtype;
    if (!first) first = input.type.dtype;
  }
  return first.value_or(DType::float32);
}

// An op may split an axis in two, or into parts as long as another axis, so some variants keep a length even, or
// a multiple of a shorter one. Shorter lengths are already new.
Index new_length(Chooser& chooser, Index before, const NewLengths& lengths) {
  const std::string name = std::to_string(before);
  const Index length = chooser.size(name, 1);
  const Index manner = chooser.between(ChoiceKind::pick, name + ".multiple", 0, 3);
  for (Index parts = 2; manner == 3 && parts <= 4; ++parts) {
    if (before % parts == 0 && lengths.contains(before / parts)) return parts * lengths.at(before / parts);
  }
  return manner >= 2 && before % 2 == 0 ? length + length % 2 : length;
}

class GivenSubject : public Subject {
 public:
  GivenSubject(const Case& given, const Tensors& inputs) : given_(given) {
    skip_expected_failures(given_);
    if (given.checks.by_default) given_.checks = all_checks(given.graph);
    const bool has_model = !given.is_user_op || given.definition;
    const Graph& graph = given.graph_with_rules();
    range_ = has_fixed_tolerance(given)               ? ValueRange::mild
             : has_model && !has_inner_demands(graph) ? ValueRange::full
                                                      : ValueRange::wide;
    is_hinted_ = !has_model || has_inner_demands(graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const InputRecipe& recipe = given.inputs[i];
      ranges_.push_back(stated_range(recipe, inputs[i]));
      samples_.push_back(recipe.values || !recipe.file.empty() ? inputs[i] : Tensor());
      for (const Index length : recipe.type.shape) {
        // An axis of length 1 may be there to broadcast.
        if (length > 1) lengths_[length] = length;
      }
    }
  }

  Settings own_sizes() const override {
    Settings sizes;
    for (const auto& length : lengths_) sizes[{ChoiceKind::size, std::to_string(length.first)}] = length.first;
    return sizes;
  }

  CaseOutline outline(Chooser& chooser, DType dtype) const override {
    NewLengths lengths = lengths_;
    for (auto& [before, after] : lengths) after = new_length(chooser, before, lengths);
    std::vector<Shape> shapes;
    for (const InputRecipe& recipe : given_.inputs) {
      for (Index& length : shapes.emplace_back(recipe.type.shape)) length = length > 1 ? lengths.at(length) : length;
    }
    CaseOutline outline{CaseBuilder::variant_of(given_, main_dtype(given_), dtype, shapes)};
    const Graph& graph = outline.builder.draft().graph_with_rules();
    for (std::size_t i = 0; i < given_.inputs.size(); ++i) outline.traits.push_back(input_traits(graph, i, lengths));
    return outline;
  }

 private:
  InputTraits input_traits(const Graph& graph, std::size_t input, const NewLengths& lengths) const {
    const InputRecipe& recipe = given_.inputs[input];
    InputTraits traits{.needs = {Operand().fill},
                       .domain = is_hinted_ ? hinted_domain(ranges_[input]) : Interval(),
                       .specials = Specials::all,
                       .range = range_,
                       .sample = samples_[input]};
    add_demands(graph, graph.inputs[input], traits);
    Needs& needs = traits.needs;
    if (is_float8(recipe.type.dtype)) return {.needs = {recipe.fill}, .range = ValueRange::mild};
    if (!is_float(recipe.type.dtype)) {
      const bool is_told = needs.fill.distribution == Distribution::integers;
      if (!is_told) {
        needs.fill = recipe.type.dtype == DType::boolean ? Fill{Distribution::integers, 0, 1}
                                                         : index_fill(ranges_[input], lengths);
      }
      return {.needs = needs, .range = range_, .sample = lengths == lengths_ ? traits.sample : Tensor()};
    }
    // The range of a user's source suits the matrices of that size alone.
    if (!traits.sample && !needs.is_matrix) {
      needs.fill = recipe.fill;
      needs.is_matrix = recipe.fill.structure != Structure::general || recipe.fill.condition;
      needs.invertible = needs.is_matrix && recipe.fill.structure != Structure::symmetric;
      if (recipe.fill.structure >= Structure::symmetric) needs.read = recipe.fill.structure;
    }
    return traits;
  }

  Case given_;

  ValueRange range_ = ValueRange::full;
  bool is_hinted_ = false;
  NewLengths lengths_;
  std::vector<Interval> ranges_;
  Tensors samples_;
};

std::vector<DType> dtypes_of_given(const Case& given) {
  std::vector<DType> dtypes(kFloatDTypes.begin(), kFloatDTypes.end());
  for (const Node& node : given.graph_with_rules().nodes) {
    const Op* op = op_of(node);
    if (op != nullptr) std::erase_if(dtypes, [&](DType dtype) { return std::ranges::count(op->dtypes, dtype) == 0; });
  }
  // A tolerance that was written for one dtype suits no narrower one.
  if (has_fixed_tolerance(given) && is_float(given.dtype)) {
    std::erase_if(dtypes, [&](DType dtype) { return dtype != given.dtype && dtype != DType::float64; });
  }
  return dtypes;
}

}  // namespace

std::unique_ptr<Subject> given_subject(const Case& given, const Tensors& inputs) {
  auto subject = std::make_unique<GivenSubject>(given, inputs);
  subject->suite = given.suite;
  subject->name = given.id;
  subject->op = given.op;
  subject->spec = given.spec;
  subject->dtypes = dtypes_of_given(given);
  subject->given_dtype = main_dtype(given);
  subject->lacks_definition = given.is_user_op && !given.definition;
  return subject;
}

}  // namespace opvet::explorer
