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

Tensor as_declared_integers(const Tensor& tensor, DType declared) {
  if ((tensor.dtype() == DType::uint16 && declared == DType::int32) ||
      (tensor.dtype() == DType::uint32 && declared == DType::int64))
    return tensor.cast(declared);
  if (tensor.dtype() == declared || !is_wide_integer(tensor.dtype()) || !is_wide_integer(declared)) return tensor;
  const bool fit_both = std::ranges::none_of(tensor.entries<std::int64_t>(), [](auto entry) { return entry < 0; });
  return fit_both ? with_same_bytes(tensor, declared) : tensor;
}

void add_tensor(StoredCase& stored, const CasePart& part, const std::string& name, Dataset& dataset,
                const DeclaredTypes& declared) {
  const std::string path = fmt::format("{}/{}", part.name, name);
  NamedTensors& tensors = stored.*part.tensors;
  if (find_tensor(tensors, name)) throw InputError(fmt::format("{}: is the case's second {}", dataset.place(), path));
  const auto type = declared.find(path);
  if (type != declared.end()) dataset.name_minifloat(type->second.dtype);
  if (dataset.contents().is_guessed) stored.unnamed.insert(path);
  NamedTensor& added = tensors.emplace_back(read_named(name, dataset));
  if (type != declared.end()) added.tensor = as_declared_integers(added.tensor, type->second.dtype);
}

}  // namespace opvet
