#pragma once

#include <stdexcept>
#include <string_view>

// Each feeds bytes to a parser, uses what comes out, and says whether the parser took them.
// Any exception that leaves one is a bug.
namespace opvet {

bool accepts_spec(std::string_view bytes);
bool accepts_npy(std::string_view bytes);
bool accepts_safetensors(std::string_view bytes);
bool accepts_report(std::string_view bytes);

inline void ensure(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace opvet
