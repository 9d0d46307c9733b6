#include "spec/read/read_types.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spec/json/limits.hpp"

namespace opvet {

DType read_dtype(const Field& field) {
  if (const auto dtype = field.is_text() ? parse_dtype(field.text()) : std::nullopt) return *dtype;
  return kDTypes.at(field.choice(dtype_names())).dtype;
}

Compute read_compute(const Field& field) {
  const std::optional<DType> dtype = field.is_text() ? parse_dtype(field.text()) : std::nullopt;
  if (dtype && is_half(*dtype)) return *dtype == DType::float16 ? Compute::float16 : Compute::bfloat16;
  if (field.is_text() && field.text() == "TF32") return Compute::tf32;
  return static_cast<Compute>(field.choice(kComputeNames));
}

SharedMemory read_shared_memory(const Field& owner) {
  SharedMemory shared;
  const std::optional<Field> field = owner.find("in_place");
  for (const Field& result : field ? field->members(R"(an object such as {"out": "x"})") : std::vector<Field>())
    shared[result.key()] = result.name();
  return shared;
}

Shape read_shape(const Field& field) {
  Shape shape;
  for (const Field& size : field.items("a shape, such as [2, 3]")) {
    if (size.is_text()) size.reject(R"(a whole number, or a name from the case's "dims")");
    if (shape.emplace_back(size.integer()) < kUnknown) size.reject("a size that is not negative, or -1 for unknown");
  }
  if (shape.size() > kMostRank) field.fail(fmt::format("rank {} is over the limit of {}", shape.size(), kMostRank));
  return shape;
}

CaseBudget::CaseBudget(bool only_inferred) : limit_(only_inferred ? Index{1} << 56 : kMostCaseBytes) {}

void CaseBudget::spend(const std::string& name, const TensorType& type, const std::string& place) {
  if (type.shape.size() > kMostRank) {
    throw SpecFault(place, fmt::format("{} has rank {}, over the limit of {}", name, type.shape.size(), kMostRank));
  }
  // A size of zero counts as one, since kernels still loop over the other axes of an empty tensor.
  auto bytes = static_cast<Index>(size_of(type.dtype));
  bool overflows = false;
  for (const Index size : type.shape) overflows |= __builtin_mul_overflow(bytes, std::max<Index>(size, 1), &bytes);
  if (overflows || bytes > limit_ - spent_) {
    throw SpecFault(place, fmt::format("{}, {} {}, is too large: the limit on a case's inputs and outputs is {} GiB",
                                       name, name_of(type.dtype), to_text(type.shape), limit_ >> 30));
  }
  if (limit_ == kMostCaseBytes && bytes > kMostBytesIfEmpty && std::ranges::count(type.shape, 0) > 0) {
    throw SpecFault(
        place, fmt::format("{}, {} {}, is too large: the limit on the other axes of an empty tensor is {} GiB", name,
                           name_of(type.dtype), to_text(type.shape), kMostBytesIfEmpty >> 30));
  }
  spent_ += bytes;
}

}  // namespace opvet
