#include "backend/memory.hpp"
#include "backend/small_numbers.hpp"

namespace opvet::kernels {
namespace {

// The axes of a copy, the fastest first, with neighbours merged wherever both sides allow it.
struct CopyPlan {
  struct Axis {
    Index size;
    Index from_stride;
    Index to_stride;
  };
  static constexpr int kMostAxes = 40;  // each has two entries or more, so no tensor in memory has as many

  int rank = 0;
  Axis axes[kMostAxes] = {{1, 0, 0}};
};

CopyPlan plan_copy(const View& from, const View& to) {
  CopyPlan plan;
  for (Index axis = to.rank() - 1; axis >= 0; --axis) {
    const CopyPlan::Axis next{to.shape[axis], from.strides[axis], to.strides[axis]};
    if (next.size == 1) continue;
    CopyPlan::Axis& last = plan.axes[std::max(plan.rank - 1, 0)];
    if (plan.rank > 0 && next.from_stride == last.size * last.from_stride &&
        next.to_stride == last.size * last.to_stride) {
      last.size *= next.size;
    } else if (plan.rank < CopyPlan::kMostAxes) {
      plan.axes[plan.rank++] = next;
    } else {
      throw KernelError("a tensor is too large");
    }
  }
  return plan;
}

template <class From, class To>
void copy_entries(const View& from, const View& to) {
  const CopyPlan plan = plan_copy(from, to);
  const CopyPlan::Axis inner = plan.axes[0];
  const auto* source = static_cast<const From*>(from.data);
  auto* target = static_cast<To*>(to.data);
  const Index runs = (inner.size + kRunLength - 1) / kRunLength;
  launch(to.count() / inner.size, runs, [=] OPVET_SHARED(Index line, Index run) {
    const From* line_source = source;
    To* line_target = target;
    for (int axis = 1; axis < plan.rank; ++axis) {
      const Index place = line % plan.axes[axis].size;
      line /= plan.axes[axis].size;
      line_source += place * plan.axes[axis].from_stride;
      line_target += place * plan.axes[axis].to_stride;
    }
    const Index end = run + 1 < runs ? (run + 1) * kRunLength : inner.size;
    for (Index i = run * kRunLength; i < end; ++i) {
      line_target[i * inner.to_stride] = static_cast<To>(line_source[i * inner.from_stride]);
    }
  });
}

// One side has entries of type Narrow, and the other has the same or float64.
template <class Narrow>
void copy_narrow(const View& from, const View& to) {
  if (from.type == to.type) return copy_entries<Narrow, Narrow>(from, to);
  if (to.type == Type::float64) return copy_entries<Narrow, double>(from, to);
  copy_entries<double, Narrow>(from, to);
}

}  // namespace

void copy(const View& from, const View& to) {
  if (to.count() == 0) return;
  if (from.type != to.type && from.type != Type::float64 && to.type != Type::float64) {
    return copy(View::packed(clone(from), from.shape), to);
  }
  switch (from.type == Type::float64 ? to.type : from.type) {
    case Type::float16:
      return copy_narrow<Float16>(from, to);
    case Type::bfloat16:
      return copy_narrow<BFloat16>(from, to);
    case Type::float8_e4m3fn:
      return copy_narrow<Float8E4M3>(from, to);
    case Type::float8_e5m2:
      return copy_narrow<Float8E5M2>(from, to);
    case Type::float8_e4m3fnuz:
      return copy_narrow<Float8E4M3Fnuz>(from, to);
    case Type::float8_e5m2fnuz:
      return copy_narrow<Float8E5M2Fnuz>(from, to);
    case Type::float8_e8m0fnu:
      return copy_narrow<Float8E8M0>(from, to);
    case Type::float6_e2m3fn:
      return copy_narrow<Float6E2M3>(from, to);
    case Type::float6_e3m2fn:
      return copy_narrow<Float6E3M2>(from, to);
    case Type::float4_e2m1fn:
      return copy_narrow<Float4E2M1>(from, to);
    case Type::uint16:
      return copy_narrow<UInt16>(from, to);
    case Type::int8:
      return copy_narrow<Int8>(from, to);
    case Type::uint8:
      return copy_narrow<UInt8>(from, to);
    case Type::int16:
      return copy_narrow<Int16>(from, to);
    case Type::float32:
      return copy_narrow<float>(from, to);
    case Type::float64:
      return copy_entries<double, double>(from, to);
    case Type::int64:
      return copy_entries<Index, Index>(from, to);
    case Type::boolean:
      return copy_entries<std::uint8_t, std::uint8_t>(from, to);
  }
}

}  // namespace opvet::kernels
