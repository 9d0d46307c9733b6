#include "explore/subjects/size_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// A dim that no shape shows is picked among its own size, its bounds, and so many steps between them.
constexpr Index kStepsBetweenBounds = 5;
// Without a max, it goes up to this many times its own size.
constexpr Index kReachWithoutMax = 8;
// The rank changes in one case of so many.
constexpr Index kCasesPerRankChange = 3;

// The ladder of lengths at which costs are measured has steps of 4, and the search affords two more.
constexpr Index kRoomOfCostly = 16;

struct DimRange {
  Index min;
  Index max;
};

Index on_grid(const Dim& dim, Index wanted, DimRange range) {
  const std::optional<Index> size =
      SizePromise{.min = range.min, .max = range.max, .multiple_of = dim.multiple_of}.nearest(wanted);
  if (!size) throw InputError(dim.name + " has no size in its range");
  return *size;
}

// The steps double towards the max, as the lengths at which kernels go wrong do.
Index picked_size(const Dim& dim, DimRange range, bool is_open, Chooser& chooser) {
  if (!dim.values.empty()) {
    std::vector<Index> options = dim.values;
    std::erase_if(options,
                  [&](Index value) { return value < range.min || value > range.max || value % dim.multiple_of != 0; });
    if (options.empty()) throw InputError(dim.name + " has no value in its range");
    std::stable_partition(options.begin(), options.end(), [&](Index value) { return value == dim.size; });
    const Index value = chooser.settle({.key = {ChoiceKind::pick, dim.name},
                                        .options = options,
                                        .openness = is_open ? Openness::integer : Openness::none});
    if (value < range.min) throw InputError(dim.name + " is below its range");
    return value;
  }
  const Index top = dim.max.empty()
                        ? std::max(range.min, std::min(dim.size, range.max / kReachWithoutMax) * kReachWithoutMax)
                        : range.max;
  const Index step = chooser.between(ChoiceKind::pick, dim.name, 0, kStepsBetweenBounds + 2);
  const Index above_min = step == 1 ? 0 : (top - range.min) >> (kStepsBetweenBounds + 2 - step);
  return on_grid(dim, step == 0 ? dim.size : range.min + above_min, range);
}

}  // namespace

Index size_of(const std::string& expression, const Sizes& sizes) {
  try {
    return evaluate_size(expression, sizes);
  } catch (const SizeError& error) {
    throw InputError(error.what());
  }
}

Variation SizeModel::variation(const Case& given, const Sizes& sizes, const RankChange* change,
                               Index extra_length) const {
  Variation variation{.sizes = sizes};
  for (const InputRecipe& input : given.inputs) {
    const auto found = named.inputs.find(input.name);
    Shape& shape = variation.shapes.emplace_back(found == named.inputs.end() ? input.type.shape : Shape());
    for (const std::string& axis : found == named.inputs.end() ? std::vector<std::string>() : found->second.shape) {
      const bool changes = change != nullptr && axis == change->dim;
      if (changes && !change->splits) continue;
      if (shape.emplace_back(size_of(axis, sizes)) < 0) throw InputError("a size is negative");
      if (changes) shape.push_back(extra_length);
    }
  }
  for (const NamedAttr& attr : named.attrs) {
    Shape values;
    for (const std::string& size : attr.sizes) values.push_back(size_of(size, sizes));
    variation.attrs[attr.node].set(attr.name, attr.is_list ? AttrValue(values) : AttrValue(values.at(0)));
  }
  return variation;
}

Variation SizeModel::choose(const Case& given, Chooser& chooser) const {
  const Index changes = std::ssize(rank_changes);
  const Index unchanged = changes * (kCasesPerRankChange - 1);
  const Index place =
      changes == 0 ? -1 : chooser.between(ChoiceKind::pick, "/rank", 0, unchanged + changes - 1) - unchanged;
  const RankChange* change = place < 0 ? nullptr : &rank_changes[place];
  const bool is_costly = !longest.empty() && chooser.among(kCostly.kind, kCostly.name, {0, 1}) == 1;
  const Index room = is_costly ? kRoomOfCostly : 1;
  Sizes sizes;
  for (const Dim& dim : named.dims) {
    DimRange range{size_of(dim.min, sizes),
                   dim.max.empty() ? std::numeric_limits<Index>::max() : size_of(dim.max, sizes)};
    if (change != nullptr && change->dim == dim.name && !change->splits) {
      sizes[dim.name] = 1;
    } else if (is_length(dim)) {
      if (longest.contains(dim.name)) range.max = std::min(range.max, std::max(longest.at(dim.name) * room, range.min));
      sizes[dim.name] = on_grid(dim, chooser.size(dim.name, range.min > 0 ? 1 : 0), range);
    } else {
      sizes[dim.name] = picked_size(dim, range, open_dims.contains(dim.name), chooser);
      if (open_dims.contains(dim.name) && open_dims.at(dim.name) == Beyond::powers_of_two)
        sizes[dim.name] = std::max(dim.values.front(),
                                   static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(sizes[dim.name]))));
    }
  }
  return variation(given, sizes, change, change != nullptr && change->splits ? chooser.size("/extra", 1) : 1);
}

void SizeModel::take_promised_values(const Contract& contract) {
  for (const NamedAttr& attr : named.attrs) {
    const auto promised = contract.attrs.find(attr.name);
    if (promised == contract.attrs.end() || attr.is_list) continue;
    const auto dim = std::ranges::find(named.dims, attr.sizes[0], &Dim::name);
    if (dim == named.dims.end()) continue;
    open_dims.erase(dim->name);
    dim->values.clear();
    for (const AttrValue& value : promised->second) {
      if (const Index* size = std::get_if<Index>(&value)) dim->values.push_back(*size);
    }
  }
}

NewLengths SizeModel::lengths_at(const Sizes& sizes) const {
  NewLengths now;
  for (const auto& [before, expression] : lengths) {
    const Index length = size_of(expression, sizes);
    now[before] = now.contains(before) ? std::min(now.at(before), length) : length;
  }
  return now;
}

Settings SizeModel::declared_bounds(const Contract& contract) const {
  Settings bounds;
  for (const Dim& dim : named.dims) {
    if (!is_length(dim)) continue;
    Index bound = dim.max.empty() ? std::numeric_limits<Index>::max() : size_of(dim.max, named.own_sizes());
    for (const SizePromise& promise : contract.sizes) {
      const auto input = named.inputs.find(promise.input);
      const std::vector<std::string> shape = input == named.inputs.end() ? NamedInput().shape : input->second.shape;
      const Index axis = promise.axis < 0 ? promise.axis + std::ssize(shape) : promise.axis;
      if (axis >= 0 && axis < std::ssize(shape) && shape[axis] == dim.name)
        bound = std::min(bound, promise.values.empty() ? promise.max : promise.values.back());
    }
    if (bound < std::numeric_limits<Index>::max()) bounds[{ChoiceKind::size, dim.name}] = bound;
  }
  return bounds;
}

Settings SizeModel::own_sizes() const {
  Settings settings;
  for (const Dim& dim : named.dims) {
    settings[{is_length(dim) ? ChoiceKind::size : ChoiceKind::pick, dim.name}] =
        is_length(dim) || !dim.values.empty() ? dim.size : 0;
  }
  if (!rank_changes.empty()) settings[{ChoiceKind::pick, "/rank"}] = 0;
  return settings;
}

bool SizeModel::is_length(const Dim& dim) const {
  return dim.values.empty() && std::ranges::any_of(named.inputs, [&](const auto& input) {
           return std::ranges::any_of(input.second.shape, [&](const std::string& axis) {
             return axis == dim.name ||
                    (axis.find(dim.name) != std::string::npos && std::ranges::count(names_in_size(axis), dim.name) > 0);
           });
         });
}

std::string SizeModel::text(const Case& given) const {
  std::vector<std::string> parts;
  std::size_t left_out = 0;
  for (const InputRecipe& recipe : given.inputs) {
    const NamedInput& input = named.inputs.at(recipe.name);
    // A module has many parameters, and their shapes stay.
    const auto is_number = [](const std::string& axis) { return names_in_size(axis).empty(); };
    if (given.inputs.size() > kMostListedInputs && std::ranges::all_of(input.shape, is_number)) {
      ++left_out;
      continue;
    }
    parts.push_back(fmt::format("{} [{}]", recipe.name, fmt::join(input.shape, ", ")));
    if (!input.offsets.empty()) parts.back() += " with offsets up to " + input.offsets;
  }
  if (left_out > 0) parts.push_back(fmt::format("{} inputs that keep their shapes", left_out));
  for (const NamedAttr& attr : named.attrs) {
    const auto dim = std::ranges::find(named.dims, attr.sizes[0], &Dim::name);
    const bool is_listed = dim != named.dims.end() && !dim->values.empty();
    parts.push_back(is_listed ? fmt::format("{} = {} in {}", attr.name, dim->name, to_text(dim->values))
                              : fmt::format("{} = {}", attr.name, attr.sizes[0]));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace opvet::explorer
