#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opvet {

// The name that `typed` is most likely a slip for: a few edits away, whatever the letter case and separators.
std::optional<std::string> nearest_name(std::string_view typed, const std::vector<std::string>& names);

// The end of a message, as `; did you mean "axis"?`. Empty where no name is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

}  // namespace opvet
