#include "explore/subjects/axis_attributes.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// As "dim", "axis1", "start_dim" or "dims.0".
bool has_name_of_axis(std::string_view name) {
  name = name.substr(0, name.find_last_not_of(".0123456789") + 1);
  name = name.substr(name.rfind('_') + 1);
  return name == "axis" || name == "axes" || name == "dim" || name == "dims";
}

bool names_an_axis(const Case& spec, const std::string& name) {
  const Index* axis = std::get_if<Index>(spec.attrs.find(name));
  return axis != nullptr && std::ranges::any_of(spec.inputs, [&](const InputRecipe& input) {
           return *axis >= -std::ssize(input.type.shape) && *axis < std::ssize(input.type.shape);
         });
}

}  // namespace

bool is_named_like(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

bool is_axis_attribute(const Case& given, const std::string& name) {
  return given.is_user_op && has_name_of_axis(name) && names_an_axis(given, name);
}

void require_axes(const Case& given, const Case& variant) {
  for (const auto& [name, value] : given.attrs.items()) {
    if (is_axis_attribute(given, name) && !names_an_axis(variant, name)) throw InputError(name + " names no axis");
  }
}

}  // namespace opvet::explorer
