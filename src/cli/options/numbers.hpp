#pragma once

#include <cstdint>
#include <string_view>

// Decimal numbers from options and the environment. `name` starts the message of the InputError.
namespace opvet {

std::uint64_t parse_whole(std::string_view name, std::string_view text, std::uint64_t least, std::uint64_t most);
double parse_real(std::string_view name, std::string_view text, double least, double most);

}  // namespace opvet
