#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace opvet {

enum class ErrorKind : std::uint8_t { type, value, unused_input, no_gradient };

inline constexpr std::array<std::string_view, 4> kErrorKindNames{"type", "value", "unused_input", "no_gradient"};

inline std::string_view name_of(ErrorKind kind) { return kErrorKindNames.at(static_cast<std::size_t>(kind)); }

// An op or a check rejects a case. It is what `expect` tests, and a spec error without it.
class OpError : public std::runtime_error {
 public:
  OpError(ErrorKind kind, std::string place, const std::string& message)
      : std::runtime_error(message), kind(kind), place(std::move(place)) {}

  ErrorKind kind;
  std::string place;  // a JSON pointer below the case or node, such as "/attrs/axis"; may be empty
};

}  // namespace opvet
