#pragma once

#include <type_traits>
#include <vector>

#include "backend/platform.hpp"

namespace opvet::kernels {

using Shape = std::vector<Index>;

enum class Type : std::uint8_t {
  float16,
  bfloat16,
  float32,
  float64,
  int64,
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float6_e2m3fn,
  float6_e3m2fn,
  float4_e2m1fn
};

template <class Entry>
constexpr Type type_of() {
  if constexpr (std::is_same_v<Entry, float>) {
    return Type::float32;
  } else if constexpr (std::is_same_v<Entry, double>) {
    return Type::float64;
  } else if constexpr (std::is_same_v<Entry, Index>) {
    return Type::int64;
  } else {
    static_assert(std::is_same_v<Entry, std::uint8_t>);
    return Type::boolean;
  }
}

Index entries_in(const Shape& shape);

// Entries in the device's memory, with strides in entries. An axis may count from the end.
struct View {
  static View packed(void* data, Type type, Shape shape);
  template <class Entry>
  static View packed(Entry* data, const Shape& shape) {
    return packed(data, type_of<Entry>(), shape);
  }

  Index rank() const { return static_cast<Index>(shape.size()); }
  Index count() const { return entries_in(shape); }
  Index from_start(Index axis) const { return axis < 0 ? axis + rank() : axis; }
  Index size(Index axis) const { return shape[from_start(axis)]; }
  // The product of the sizes of the axes before `axis`, and of those after it.
  Index count_before(Index axis) const;
  Index count_after(Index axis) const;
  bool is_packed() const;

  View permuted(const Shape& order) const;
  View transposed() const;  // in the last two axes
  View with_last(const Shape& axes) const;
  View with_new_axis(Index place) const;  // of size 1, at `place` of the result
  View narrowed(Index axis, Index start, Index length) const;
  View broadcast_to(const Shape& target) const;

  void* data = nullptr;
  Type type = Type::float64;
  Shape shape;
  Shape strides;
};

// Between views of one shape, and of one type or two float types. Rounds once, ties to even.
void copy(const View& from, const View& to);

}  // namespace opvet::kernels
