#pragma once

#include "spec/case.hpp"

namespace opvet::explorer {

// Whether an attribute of a user's own op is the number of an axis, by its name and its value.
bool is_axis_attribute(const Case& given, const std::string& name);

// Throws InputError where such an attribute names no axis in the variant. A reference may well take that.
void require_axes(const Case& given, const Case& variant);

// Whether one of these words is a part of the name.
bool is_named_like(const std::string& name, std::initializer_list<std::string_view> words);

}  // namespace opvet::explorer
