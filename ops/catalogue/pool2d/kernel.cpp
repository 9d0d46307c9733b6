#include "backend/kernel.hpp"
#include "backend/fold.hpp"

namespace opvet::kernels {
namespace {

// The windows along one axis of the image, without their padding.
struct Windows {
  Windows(const Call& call, Index axis)
      : size(call.input(0).size(2 + axis)),
        count(call.output().size(2 + axis)),
        width(call.integers("kernel")[axis]),
        stride(call.is_null("stride") ? width : call.integers("stride")[axis]),
        padding(call.integers("padding")[axis]) {}

  OPVET_SHARED Index begin(Index window) const { return std::max(window * stride - padding, Index{0}); }
  OPVET_SHARED Index end(Index window) const { return std::min(window * stride - padding + width, size); }

  Index size;
  Index count;
  Index width;
  Index stride;
  Index padding;
};

// out = result(a State with all entries of the window added).
template <class State, class Result>
void pool_windows(const Call& call, Result result) {
  const Windows down(call, 0);
  const Windows across(call, 1);
  const View output = call.output();
  const double* x = read(call.input(0));
  double* out = write(output);
  launch(output.count_before(-1), across.count, [=] OPVET_SHARED(Index line, Index window) {
    const double* plane = x + line / down.count * down.size * across.size;
    State state;
    for (Index row = down.begin(line % down.count); row < down.end(line % down.count); ++row) {
      for (Index column = across.begin(window); column < across.end(window); ++column) {
        state.add(plane[row * across.size + column]);
      }
    }
    out[line * across.count + window] = result(state);
  });
}

void max_pool2d(const Call& call) {
  pool_windows<Peak>(call, [] OPVET_SHARED(Peak peak) { return peak.value; });
}

void avg_pool2d(const Call& call) {
  const auto area = static_cast<double>(entries_in(call.integers("kernel")));
  pool_windows<Total>(call, [=] OPVET_SHARED(Total total) { return total.over(area); });
}

const RegisterKernels kPool2dKernels{{"max_pool2d", max_pool2d}, {"avg_pool2d", avg_pool2d}};

}  // namespace
}  // namespace opvet::kernels
