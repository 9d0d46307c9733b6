#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace opvet {

// What a kernel has done, where its numbers are not the fault. The Python worker knows these by their values.
enum class Guard : std::uint8_t {
  unknown = 0,  // as in a recording
  stray_write = 1,
  unwritten = 2,
  changed_input = 3,
  overwritten_result = 4,  // of an earlier call
  read_output = 5,         // before it wrote it
  unrepeatable = 6,
  layout = 7,  // contiguous inputs give another result
  stale = 8,
  // The contract promises the same bits.
  irreproducible = 9,
  batch_dependent = 10,
};

inline constexpr std::array<std::string_view, 11> kGuardNames{
    "unknown",      "stray_write", "unwritten", "changed_input",  "overwritten_result", "read_output",
    "unrepeatable", "layout",      "stale",     "irreproducible", "batch_dependent"};

inline std::string_view name_of(Guard guard) { return kGuardNames.at(static_cast<std::size_t>(guard)); }

}  // namespace opvet
