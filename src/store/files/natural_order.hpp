#pragma once

#include <cstring>
#include <string>

namespace opvet {

// "layer2" comes before "layer10".
inline bool naturally_before(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

}  // namespace opvet
