#include "spec/read/read_values.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tensor/convert.hpp"

namespace opvet {
namespace {

constexpr double kMostExactInteger = 0x1p53;

bool holds_exactly(DType dtype, double value) {
  // The largest of a 64-bit type rounds up to a power of two, which is beyond it.
  return round_to(dtype, value) == value && !(is_wide_integer(dtype) && value == largest_finite(dtype));
}

void check_rectangular(const SpecJson& values, std::span<const Index> shape, const std::string& pointer) {
  const auto fits = [](const SpecJson& item, std::span<const Index> sizes) {
    return sizes.empty() ? !item.is_array() : item.is_array() && std::ssize(item) == sizes[0];
  };
  if (!fits(values, shape)) {
    const std::string wanted = shape.empty() ? "a number" : fmt::format("a list of {}", shape[0]);
    throw SpecFault(pointer, fmt::format("the values are ragged: expected {} like the first, not {}", wanted,
                                         Field(values, "").shown()));
  }
  for (Index i = 0; !shape.empty() && i < shape[0]; ++i) {
    if (shape.size() == 1 && !values[i].is_array()) continue;
    check_rectangular(values[i], shape.subspan(1), pointer_below(pointer, std::to_string(i)));
  }
}

void store_entry(const Field& entry, Tensor& tensor, Index place) {
  if (tensor.dtype() == DType::int64 && entry.is_integer()) {
    tensor.entries<Index>()[place] = entry.integer();  // a double would round it
    return;
  }
  if (tensor.dtype() == DType::uint64 && entry.json().is_number_unsigned()) {
    tensor.entries<std::uint64_t>()[place] = entry.json().get<std::uint64_t>();
    return;
  }
  const double value = entry.entry();
  if (is_integral(tensor.dtype()) && !holds_exactly(tensor.dtype(), value)) {
    entry.reject(fmt::format("a value of {}", name_of(tensor.dtype())));
  }
  narrow({&value, 1}, tensor.dtype(), tensor.bytes().data() + place * size_of(tensor.dtype()));
}

// `stored` counts the entries. Their pointers are made only for a fault, since there may be millions.
void store_entries(const SpecJson& values, Tensor& tensor, Index& stored) {
  if (values.is_array()) {
    for (const SpecJson& item : values) store_entries(item, tensor, stored);
  } else {
    store_entry(Field(values, ""), tensor, stored);
    ++stored;
  }
}

}  // namespace

std::optional<Field> find_source(const Field& object) {
  std::optional<Field> source;
  for (const std::string_view key : {"uniform", "normal", "integers", "constant", "offsets", "values", "file"}) {
    std::optional<Field> found = object.find(key);
    if (found && source) found->fail(fmt::format("expected one source of values, not {} and {}", source->key(), key));
    if (found) source = std::move(found);
  }
  return source;
}

Fill read_fill(const Field& source) {
  const auto distribution =
      static_cast<Distribution>(std::ranges::find(kDistributionNames, source.key()) - kDistributionNames.begin());
  if (distribution == Distribution::constant) return {distribution, source.entry()};
  if (distribution == Distribution::offsets) {
    const auto last = static_cast<double>(source.integer());
    if (last < 0 || last > kMostExactInteger) source.reject("the last offset, from 0 to 2^53");
    return {distribution, 0, last};
  }
  const bool normal = distribution == Distribution::normal;
  const std::string_view wanted = normal ? "[mean, sd] with sd ≥ 0" : "[low, high] with low ≤ high";
  const std::vector<Field> pair = source.items(wanted);
  if (pair.size() != 2) source.reject(wanted);
  for (const Field& end : pair) {
    if (distribution == Distribution::integers && std::fabs(static_cast<double>(end.integer())) > kMostExactInteger) {
      end.reject("a whole number within ±2^53");
    }
  }
  const Fill fill{distribution, pair[0].number(), pair[1].number()};
  if (fill.second < (normal ? 0 : fill.first)) source.reject(wanted);
  return fill;
}

void check_fill_suits(const Fill& fill, DType dtype, const Field& source) {
  if (fill.distribution == Distribution::normal) return;
  const bool constant = fill.distribution == Distribution::constant;
  bool suits = false;
  if (!is_integral(dtype)) {
    suits = constant || (fill.first <= largest_finite(dtype) && fill.second >= -largest_finite(dtype));
  } else if (constant) {
    suits = holds_exactly(dtype, fill.first) && std::fabs(fill.first) <= kMostExactInteger;
  } else {
    const double low = std::ceil(fill.first);
    const double high = std::floor(fill.second);
    suits = low <= high && holds_exactly(dtype, low) && holds_exactly(dtype, high);
  }
  if (!suits) source.reject(fmt::format("{} of {}", constant ? "a value" : "a range of values", name_of(dtype)));
}

Shape shape_of_values(const Field& values) {
  Shape shape;
  for (const SpecJson* list = &values.json(); list->is_array(); list = &list->front()) {
    if (shape.emplace_back(std::ssize(*list)) == 0) break;
  }
  check_rectangular(values.json(), shape, values.pointer());
  return shape;
}

Tensor read_values(const Field& values, DType dtype) {
  Tensor tensor(dtype, shape_of_values(values));
  Index stored = 0;
  try {
    store_entries(values.json(), tensor, stored);
  } catch (SpecFault& fault) {
    fault.place = values.pointer();
    for (const Index i : unravel(stored, tensor.shape())) fault.place = pointer_below(fault.place, std::to_string(i));
    throw;
  }
  return tensor;
}

}  // namespace opvet
