#include "store/cases/case_parts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/nearest.hpp"

namespace opvet {

const CasePart* find_part(const std::string& name) {
  const auto found = std::ranges::find(kCaseParts, name, &CasePart::name);
  return found == kCaseParts.end() ? nullptr : &*found;
}

void refuse_unknown_part(const std::string& place, const std::string& name) {
  std::vector<std::string> parts;
  parts.reserve(kCaseParts.size());
  for (const CasePart& part : kCaseParts) parts.emplace_back(part.name);
  throw InputError(
      fmt::format("{}: a case holds {}, not \"{}\"{}", place, fmt::join(parts, ", "), name, suggestion(name, parts)));
}

NamedTensor read_named(std::string name, const Dataset& dataset) {
  constexpr double kLeastHalfBits = 1024;  // as bits, smaller integers are subnormal numbers or NaN
  NamedTensor read{std::move(name), dataset.to_tensor()};
  read.may_be_half_bits =
      dataset.contents().integer_bytes == 2 &&
      std::ranges::any_of(read.tensor.values(), [](double entry) { return std::fabs(entry) >= kLeastHalfBits; });
  return read;
}

}  // namespace opvet
