#include "cli/options/numbers.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"

namespace opvet {
namespace {

template <class Number>
Number parse_number(std::string_view name, std::string_view text, Number least, Number most, const char* kind) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= least && value <= most)) {
    throw InputError(fmt::format("{} must be {} from {} to {}, not \"{}\"", name, kind, least, most, text));
  }
  return value;
}

}  // namespace

std::uint64_t parse_whole(std::string_view name, std::string_view text, std::uint64_t least, std::uint64_t most) {
  return parse_number(name, text, least, most, "a whole number");
}

double parse_real(std::string_view name, std::string_view text, double least, double most) {
  return parse_number(name, text, least, most, "a number");
}

}  // namespace opvet
