#include "spec/read/read_dims.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/nearest.hpp"
#include "spec/json/keys.hpp"

namespace opvet {
namespace {

std::string expression_of(const Field& field) {
  return field.is_text() ? field.text() : std::to_string(field.integer());
}

class DimsReader {
 public:
  explicit DimsReader(const std::vector<Field>& dims) {
    for (const Field& dim : dims) names_.push_back(dim.key());
    for (const Field& dim : dims) {
      named.dims.push_back(read_dim(dim));
      sizes_[dim.key()] = named.dims.back().size;
    }
  }

  void resolve_input(SpecJson& json, const std::string& name) {
    const Field field(json, pointer_below("/inputs", name));
    NamedInput input;
    if (field.is_list()) {
      input.shape = resolve_shape(json, field);
    } else if (field.is_object()) {
      const std::optional<Field> shape = field.find("shape");
      if (shape && shape->is_list()) input.shape = resolve_shape(json["shape"], *shape);
      if (const auto offsets = field.find("offsets")) input.offsets = resolve(json["offsets"], *offsets);
      if (const auto range = field.find("integers"); range && range->is_list() && range->json().size() == 2) {
        const std::vector<std::string> ends = resolve_list(json["integers"], *range);
        input.integers = {ends[0], ends[1]};
      }
      if (!shape) return;
    }
    named.inputs[name] = std::move(input);
  }

  void resolve_attrs(SpecJson& call, const std::string& pointer, const std::string& node) {
    if (!call.contains("attrs") || !call["attrs"].is_object()) return;
    for (auto& [name, value] : call["attrs"].get_ref<SpecJson::object_t&>()) {
      const Field field(value, pointer_below(pointer + "/attrs", name));
      if (!field.is_object() || !field.find("dim")) continue;
      field.allow_only(keys::kDimAttr);
      const Field dim = field.at("dim");
      SpecJson resolved = dim.json();
      named.attrs.push_back({node, name,
                             dim.is_list() ? resolve_list(resolved, dim) : std::vector{resolve(resolved, dim)},
                             dim.is_list()});
      value = resolved;
    }
  }

  NamedSizes named;

 private:
  Index value_of(const Field& field) const {
    try {
      return evaluate_size(expression_of(field), sizes_);
    } catch (const SizeError& error) {
      const std::string& name = error.unknown_name;
      if (std::ranges::count(names_, name) > 0) {
        field.fail(
            fmt::format("a bound may use only earlier names, so that there is no cycle, and {:?} is none", name));
      }
      field.fail(error.what() + (name.empty() ? "" : suggestion(name, names_)));
    }
  }

  // Each gives what was written.
  std::string resolve(SpecJson& json, const Field& field) const {
    std::string expression = expression_of(field);
    json = value_of(field);
    return expression;
  }

  std::vector<std::string> resolve_list(SpecJson& json, const Field& list) const {
    std::vector<std::string> expressions;
    for (const Field& item : list.items("a list")) expressions.push_back(resolve(json[expressions.size()], item));
    return expressions;
  }

  std::vector<std::string> resolve_shape(SpecJson& json, const Field& shape) const {
    for (const Field& size : shape.items("a shape")) {
      if (size.is_text() && value_of(size) < 0)
        size.fail(fmt::format("{} is {}, and a size cannot be negative", size.shown(), value_of(size)));
    }
    return resolve_list(json, shape);
  }

  Dim read_dim(const Field& field) const {
    if (names_in_size(field.key()) != std::vector{field.key()})
      field.fail("the name of a size has only letters, digits and _, and starts with no digit");
    if (!field.is_object() && !field.is_number()) field.reject(R"(a number, or an object with "size")");
    Dim dim{.name = field.key()};
    if (field.is_object()) field.allow_only(keys::kDim);
    const Field size = field.is_object() ? field.at("size") : field;
    dim.size = size.integer();
    const auto key = [&](std::string_view name) { return field.is_object() ? field.find(name) : std::nullopt; };
    const std::optional<Field> min = key("min");
    const std::optional<Field> max = key("max");
    if (min) dim.min = expression_of(*min);
    if (max) dim.max = expression_of(*max);
    if (const auto multiple = key("multiple_of")) dim.multiple_of = read_multiple(*multiple);
    if (const auto values = key("values")) dim.values = read_size_values(*values);
    if (!min && std::ranges::count(dim.values, 0) > 0) dim.min = "0";

    const Index least = min ? value_of(*min) : std::stoll(dim.min);
    if (min && least < 0) min->reject("a size that is not negative");
    if (max && value_of(*max) < least)
      field.fail(fmt::format("the range is impossible: min is {} and max is {}", least, value_of(*max)));
    if (dim.size < least) size.fail(fmt::format("the size {} is below its min, {}", dim.size, least));
    if (max && dim.size > value_of(*max))
      size.fail(fmt::format("the size {} is over its max, {}", dim.size, value_of(*max)));
    if (dim.size % dim.multiple_of != 0)
      size.fail(fmt::format("the size {} is no multiple of {}", dim.size, dim.multiple_of));
    if (!dim.values.empty() && std::ranges::count(dim.values, dim.size) == 0)
      size.fail(fmt::format("the size {} is not among its values", dim.size));
    return dim;
  }

  std::vector<std::string> names_;
  Sizes sizes_;  // of the dims that are read
};

// The name of a node's first output, or nothing for a node that its reader will refuse.
std::optional<std::string> first_output_of(const SpecJson& node) {
  const SpecJson::json_pointer first("/outputs/0");
  if (!node.is_object() || !node.contains(first) || !node[first].is_string()) return std::nullopt;
  return node[first].get<std::string>();
}

}  // namespace

Shape read_size_values(const Field& list) {
  Shape values;
  for (const Field& value : list.items("a list of sizes")) {
    if (values.emplace_back(value.integer()) < 0) value.reject("a size that is not negative");
  }
  if (values.empty()) list.reject("at least one size");
  std::ranges::sort(values);
  return values;
}

Index read_multiple(const Field& field) {
  // Rounding a size up to it must not overflow.
  constexpr Index kLargestMultiple = Index{1} << 40;
  if (field.integer() < 1 || field.integer() > kLargestMultiple) field.reject("a whole number from 1 to 2^40");
  return field.integer();
}

NamedSizes resolve_dims(SpecJson& written) {
  std::vector<Field> members = Field(written, "").at("dims").members("an object that maps names to sizes");
  std::erase_if(members, [](const Field& dim) { return dim.key() == "description" && dim.is_text(); });
  DimsReader reader(members);
  if (written.contains("inputs") && written["inputs"].is_object()) {
    for (auto& [name, input] : written["inputs"].get_ref<SpecJson::object_t&>()) reader.resolve_input(input, name);
  }
  reader.resolve_attrs(written, "", "");
  for (const char* key : {"graph", "definition"}) {
    for (std::size_t i = 0; written.contains(key) && written[key].is_array() && i < written[key].size(); ++i) {
      if (const auto output = first_output_of(written[key][i]))
        reader.resolve_attrs(written[key][i], fmt::format("/{}/{}", key, i), *output);
    }
  }
  return std::move(reader.named);
}

}  // namespace opvet
