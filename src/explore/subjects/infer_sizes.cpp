#include "explore/subjects/infer_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "explore/subjects/axis_attributes.hpp"
#include "explore/subjects/further_axes.hpp"
#include "explore/subjects/size_relations.hpp"

namespace opvet::explorer {
namespace {

// An attribute that is a power of two from here on is taken for a block size, and stays a power of two.
constexpr Index kLeastBlockSize = 16;
// Without a reference, a length that is up to so many times another is taken to be made of that many parts.
constexpr Index kMostParts = 4;
// Results of a reference that differ by this share of their largest are the same but for rounding, also in bfloat16.
constexpr double kShareOfSameResult = 1.0 / 32;

// They rise from 0 to the length of an axis.
bool are_offsets(const InputRecipe& recipe, const Tensor& values, const std::set<Index>& lengths) {
  if (!is_integral(recipe.type.dtype) || recipe.type.shape.size() != 1 || values.count() < 2) return false;
  const std::vector<double> entries = values.values();
  const bool is_written = recipe.values || !recipe.file.empty() || recipe.fill.distribution == Distribution::offsets;
  return is_written && entries[0] == 0 && std::ranges::is_sorted(entries) &&
         lengths.contains(std::llround(entries.back()));
}

bool have_same_entries(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.count() != b.count()) return false;
  double largest = 0;
  for (const double value : a.entries<double>()) largest = std::fmax(largest, std::fabs(value));
  return std::ranges::equal(a.entries<double>(), b.entries<double>(),
                            [&](double x, double y) { return !(std::fabs(x - y) > kShareOfSameResult * largest); });
}

bool is_block_size(const std::string& name, Index own) {
  return own >= kLeastBlockSize && (own & (own - 1)) == 0 && !is_named_like(name, {"window", "len", "top", "offset"});
}

Shape values_of_attribute(Index own, bool is_block) {
  std::set<Index> values{own, 2 * own, own / 2};
  if (!is_block) values.insert({1, 2, 3, own - 1, own + 1, 4 * own + 1});
  return {values.begin(), values.end()};
}

class SizeInference {
 public:
  SizeInference(const Example& example, std::vector<std::string>& unreached)
      : example_(example), given_(example.given), unreached_(unreached) {
    std::set<Index> lengths;
    for (const InputRecipe& input : given_.inputs) lengths.insert(input.type.shape.begin(), input.type.shape.end());
    // An axis of length 1 may be there to broadcast.
    std::erase_if(lengths, [](Index length) { return length <= 1; });
    for (std::size_t i = 0; i < given_.inputs.size(); ++i) {
      if (are_offsets(given_.inputs[i], example.inputs[i], lengths))
        offsets_[given_.inputs[i].name] = std::llround(example.inputs[i].values().back());
    }
    // Only a baseline can say what another value of an attribute means.
    for (const auto& [name, value] : given_.attrs.items()) {
      const Index* integer = std::get_if<Index>(&value);
      if (integer == nullptr || !example.reference.is_baseline()) continue;
      const bool is_size = *integer > 1 && !is_axis_attribute(given_, name);
      (is_size ? size_attrs_ : small_attrs_).emplace_back(name, *integer);
    }
    for (const auto& attr : size_attrs_) own_.push_back(attr.second);
    own_.insert(own_.end(), lengths.begin(), lengths.end());
  }

  SizeModel model() {
    SizeRelations relations;
    for (std::size_t i = 0; i < own_.size(); ++i)
      relations.add(i < size_attrs_.size() ? fmt::format("A{}", i + 1) : fmt::format("N{}", own_[i]), own_[i]);
    relations.learn([this](const Shape& values) { return accepts(values); });
    SizeModel model = model_of([&](std::size_t i) { return relations.expression_of(i); });
    model.named.dims = relations.free_names();
    for (Dim& dim : model.named.dims) {
      if (!dim.name.starts_with('A')) continue;
      const bool is_block = is_block_size(size_attrs_.at(std::stoul(dim.name.substr(1)) - 1).first, dim.size);
      dim.values = values_of_attribute(dim.size, is_block);
      model.open_dims[dim.name] = is_block ? SizeModel::Beyond::powers_of_two : SizeModel::Beyond::any;
    }
    for (const auto& [name, last] : offsets_) keep_two_offsets(model, name);
    if (example_.reference.source() == Reference::Source::kernels) return model;
    if (example_.reference.is_baseline()) vary_axis_of_one(model);
    free_further_axes(example_, model, unreached_);
    if (!example_.reference.is_baseline()) return model;
    vary_small_attributes(model);
    vary_rank(model);
    return model;
  }

 private:
  SizeModel model_of(const std::function<std::string(std::size_t)>& expression_of) const {
    SizeModel model;
    for (std::size_t i = 0; i < own_.size(); ++i) {
      if (i < size_attrs_.size()) {
        model.named.attrs.push_back({.name = size_attrs_[i].first, .sizes = {expression_of(i)}});
      } else {
        model.lengths.emplace(own_[i], expression_of(i));
      }
    }
    for (const InputRecipe& recipe : given_.inputs) {
      NamedInput& input = model.named.inputs[recipe.name];
      for (const Index length : recipe.type.shape)
        input.shape.push_back(length > 1 ? model.lengths.find(length)->second : std::to_string(length));
      if (offsets_.contains(recipe.name)) input.offsets = model.lengths.find(offsets_.at(recipe.name))->second;
    }
    return model;
  }

  std::optional<Case> built(const SizeModel& model, const Sizes& sizes, const RankChange* change = nullptr) const {
    return example_.built(model, sizes, change, kOtherTrialLength);
  }

  bool is_accepted(const std::optional<Case>& spec) const { return spec && !example_.reference.answer(*spec).refusal; }

  bool accepts(const Shape& values) const {
    if (example_.reference.source() == Reference::Source::kernels && !keeps_relations(values)) return false;
    return is_accepted(built(model_of([&](std::size_t i) { return std::to_string(values[i]); }), {}));
  }

  bool share_an_input(Index a, Index b) const {
    return std::ranges::any_of(given_.inputs, [&](const InputRecipe& input) {
      return std::ranges::count(input.type.shape, a) > 0 && std::ranges::count(input.type.shape, b) > 0;
    });
  }

  // A kernel need not check its shapes, so it gets every relation that the example has between different inputs.
  bool keeps_relations(const Shape& values) const {
    for (std::size_t whole = 0; whole < own_.size(); ++whole) {
      for (const auto& [name, value] : given_.attrs.items()) {
        const Index* attr = std::get_if<Index>(&value);
        if (attr != nullptr && *attr > 1 && own_[whole] % *attr == 0 && values[whole] % *attr != 0) return false;
      }
      for (std::size_t a = 0; a < whole; ++a) {
        if (!share_an_input(own_[whole], own_[a]) && !keeps_relations_of(values, whole, a)) return false;
      }
    }
    return true;
  }

  bool keeps_relations_of(const Shape& values, std::size_t whole, std::size_t a) const {
    const Index ratio = own_[whole] / own_[a];
    const bool is_multiple = own_[whole] % own_[a] == 0;
    bool is_product = false;
    for (std::size_t b = 0; b < whole; ++b) {
      if (share_an_input(own_[whole], own_[b])) continue;
      if (own_[a] + own_[b] == own_[whole] && a != b && values[a] + values[b] != values[whole]) return false;
      if (own_[a] * own_[b] != own_[whole] || a == b) continue;
      if (values[a] * values[b] != values[whole]) return false;
      is_product = true;
    }
    if (own_[whole] == own_[a] + 1 && values[whole] != values[a] + 1) return false;
    if (!is_multiple || is_product) return true;
    return ratio <= kMostParts ? values[whole] == ratio * values[a] : values[whole] % values[a] == 0;
  }

  static void keep_two_offsets(SizeModel& model, const std::string& input) {
    const auto dim = std::ranges::find(model.named.dims, model.named.inputs.at(input).shape[0], &Dim::name);
    if (dim != model.named.dims.end()) dim->min = "2";
  }

  // An axis of length 1 in the largest input is as a rule a batch. It grows in every input that has no other such axis,
  // since a baseline would take it in some of them only by broadcasting.
  void vary_axis_of_one(SizeModel& model) const {
    if (given_.inputs.empty()) return;
    const auto count = [](const InputRecipe& input) { return count_of(input.type.shape); };
    const Shape& largest = std::ranges::max_element(given_.inputs, {}, count)->type.shape;
    if (std::ranges::count(largest, 1) != 1) return;
    const auto axis = std::ranges::find(largest, 1) - largest.begin();
    for (const bool needs_same_rank : {true, false}) {
      SizeModel trial = model;
      trial.named.dims.push_back({"B", 1});
      for (const InputRecipe& input : given_.inputs) {
        const Shape& shape = input.type.shape;
        if (std::ranges::count(shape, 1) == 1 && std::ranges::find(shape, 1) - shape.begin() == axis &&
            (!needs_same_rank || shape.size() == largest.size()))
          trial.named.inputs.at(input.name).shape[axis] = "B";
      }
      Sizes sizes = trial.named.own_sizes();
      sizes["B"] = kTrialLength;
      if (!is_accepted(built(trial, sizes)) || is_broadcast(trial, sizes, axis)) continue;
      model = std::move(trial);
      return;
    }
  }

  // Whether the baseline also takes the batch in a further input that starts with an axis of length 1, so that it has
  // only broadcast that input so far.
  bool is_broadcast(const SizeModel& model, const Sizes& sizes, Index axis) const {
    return std::ranges::any_of(given_.inputs, [&](const InputRecipe& input) {
      SizeModel trial = model;
      std::vector<std::string>& shape = trial.named.inputs.at(input.name).shape;
      if (axis >= std::ssize(shape) || shape[axis] != "1" || count_of(input.type.shape) == 1) return false;
      shape[axis] = "B";
      return is_accepted(built(trial, sizes));
    });
  }

  // Axes, and numbers such as a stride of 1.
  void vary_small_attributes(SizeModel& model) const {
    const Index rank = given_.inputs.empty() ? 0 : std::ssize(given_.inputs[0].type.shape);
    for (const auto& [name, own] : small_attrs_) {
      if (own < 0 && !is_axis_attribute(given_, name)) continue;
      SizeModel trial = model;
      Dim dim{.name = fmt::format("A{}", trial.named.attrs.size() + 1), .size = own, .min = std::to_string(-rank)};
      trial.named.attrs.push_back({.name = name, .sizes = {dim.name}});
      Sizes sizes = model.named.own_sizes();
      const bool is_axis = is_axis_attribute(given_, name);
      for (const Index value : is_axis ? options_between(-rank, rank - 1) : Shape{own, own + 1, 3, 7}) {
        sizes[dim.name] = value;
        if (value == own || is_accepted(built(trial, sizes))) dim.values.push_back(value);
      }
      if (dim.values.size() < 2 || std::ranges::count(dim.values, own) == 0) continue;
      if (!is_axis && dim.values.back() > own + 1) {
        dim.min = std::to_string(own);
        trial.open_dims[dim.name] = SizeModel::Beyond::any;
      }
      trial.named.dims.push_back(std::move(dim));
      model = std::move(trial);
    }
  }

  static bool is_plain_axis(const SizeModel& model, const Dim& dim) {
    const auto uses = [&](const std::string& text) { return std::ranges::count(names_in_size(text), dim.name) > 0; };
    return model.is_length(dim) && dim.min == "1" &&
           std::ranges::none_of(model.named.attrs, [&](const NamedAttr& attr) { return uses(attr.sizes[0]); }) &&
           std::ranges::none_of(model.named.inputs, [&](const auto& input) {
             const auto is_formula = [&](const std::string& axis) { return axis != dim.name && uses(axis); };
             return uses(input.second.offsets) || std::ranges::any_of(input.second.shape, is_formula);
           });
  }

  // The case at another rank, if the baseline gives the same entries for the same entries. That rules out what it
  // takes only by broadcasting.
  std::optional<Case> with_same_results(const SizeModel& model, const RankChange& change) const {
    Sizes sizes = model.named.own_sizes();
    sizes[change.dim] = change.splits ? kTrialLength * kOtherTrialLength : 1;
    const std::optional<Case> usual = built(model, sizes);
    sizes[change.dim] = change.splits ? kTrialLength : 1;
    std::optional<Case> changed = built(model, sizes, &change);
    if (!usual || !changed) return std::nullopt;
    for (std::size_t i = 0; i < changed->inputs.size(); ++i)
      changed->inputs[i].values = usual->inputs[i].values.reshaped(changed->inputs[i].type.shape);
    const Tensors results = example_.reference.answer(*changed).results;
    const bool is_same =
        !results.empty() && std::ranges::equal(example_.reference.answer(*usual).results, results, have_same_entries);
    return is_same ? changed : std::nullopt;
  }

  // Inputs of one rank, such as queries and keys, are as a rule laid out alike. None may become a scalar.
  bool changes_ranks_alike(const Case& changed) const {
    std::map<std::size_t, std::size_t> new_ranks;
    for (std::size_t i = 0; i < given_.inputs.size(); ++i) {
      const std::size_t before = given_.inputs[i].type.shape.size();
      const std::size_t after = changed.inputs[i].type.shape.size();
      if ((after == 0 && before > 0) || (before > 1 && new_ranks.emplace(before, after).first->second != after))
        return false;
    }
    return true;
  }

  void vary_rank(SizeModel& model) const {
    std::set<std::string> refusing;
    for (const Dim& dim : model.named.dims) {
      for (const bool splits : {true, false}) {
        const RankChange change{dim.name, splits};
        const std::optional<Case> changed = is_plain_axis(model, dim) ? with_same_results(model, change) : std::nullopt;
        if (!changed || !changes_ranks_alike(*changed)) continue;
        if (const std::optional<std::string> device =
                example_.reference.refusing_kernel(*changed, example_.reference.answer(*changed).results)) {
          refusing.insert(*device);
        } else {
          model.rank_changes.push_back(change);
        }
      }
    }
    for (const std::string& device : refusing)
      unreached_.push_back(fmt::format("some ranks that the baseline takes, and {} does not", device));
  }

  const Example& example_;
  const Case& given_;
  std::vector<std::string>& unreached_;
  std::map<std::string, Index> offsets_;  // the inputs that hold them, each with its last
  std::vector<std::pair<std::string, Index>> size_attrs_;
  std::vector<std::pair<std::string, Index>> small_attrs_;
  Shape own_;  // the values of size_attrs_, and then the lengths in order
};

}  // namespace

std::optional<Case> Example::built(const SizeModel& model, const Sizes& sizes, const RankChange* change,
                                   Index extra_length) const {
  try {
    return build(model, model.variation(given, sizes, change, extra_length));
  } catch (const OpError&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

SizeModel infer_sizes(const Example& example, std::vector<std::string>& unreached) {
  return SizeInference(example, unreached).model();
}

}  // namespace opvet::explorer
