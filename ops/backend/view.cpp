#include "backend/view.hpp"

#include <functional>
#include <numeric>

namespace opvet::kernels {
namespace {

Index entry_bytes(Type type) {
  if (type == Type::float64 || type == Type::int64) return 8;
  if (type == Type::float16 || type == Type::bfloat16 || type == Type::int16 || type == Type::uint16) return 2;
  return type == Type::float32 ? 4 : 1;
}

Index product_of(Shape::const_iterator first, Shape::const_iterator last) {
  return std::accumulate(first, last, Index{1}, std::multiplies<>());
}

}  // namespace

Index entries_in(const Shape& shape) { return product_of(shape.begin(), shape.end()); }

View View::packed(void* data, Type type, Shape shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return {data, type, std::move(shape), std::move(strides)};
}

Index View::count_before(Index axis) const { return product_of(shape.begin(), shape.begin() + from_start(axis)); }

Index View::count_after(Index axis) const { return product_of(shape.begin() + from_start(axis) + 1, shape.end()); }

bool View::is_packed() const {
  Index stride = 1;
  for (Index axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

View View::permuted(const Shape& order) const {
  View view = *this;
  for (Index axis = 0; axis < rank(); ++axis) {
    view.shape[axis] = size(order[axis]);
    view.strides[axis] = strides[from_start(order[axis])];
  }
  return view;
}

View View::transposed() const {
  View view = *this;
  std::swap(view.shape[rank() - 2], view.shape[rank() - 1]);
  std::swap(view.strides[rank() - 2], view.strides[rank() - 1]);
  return view;
}

View View::with_last(const Shape& axes) const {
  Shape order;
  for (const bool last : {false, true}) {
    for (Index axis = 0; axis < rank(); ++axis) {
      const auto names_it = [&](Index named) { return from_start(named) == axis; };
      if (std::any_of(axes.begin(), axes.end(), names_it) == last) order.push_back(axis);
    }
  }
  return permuted(order);
}

View View::with_new_axis(Index place) const {
  View view = *this;
  view.shape.insert(view.shape.begin() + place, 1);
  view.strides.insert(view.strides.begin() + place, 0);
  return view;
}

View View::narrowed(Index axis, Index start, Index length) const {
  View view = *this;
  view.shape[from_start(axis)] = length;
  if (view.count() > 0) view.data = static_cast<char*>(data) + start * strides[from_start(axis)] * entry_bytes(type);
  return view;
}

View View::broadcast_to(const Shape& target) const {
  View view{data, type, target, Shape(target.size(), 0)};
  for (Index back = 1; back <= std::min(rank(), view.rank()); ++back) {
    if (size(-back) != 1) view.strides[view.rank() - back] = strides[rank() - back];
  }
  return view;
}

}  // namespace opvet::kernels
