#include "backend/matrices.hpp"

namespace opvet::kernels {
namespace {

// How the kernel moves along one axis of the image.
struct Sweep {
  Sweep(const Call& call, Index axis)
      : size(call.input(0).size(2 + axis)),
        taps(call.input(1).size(2 + axis)),
        places(call.output().size(2 + axis)),
        stride(call.integers("stride")[axis]),
        padding(call.integers("padding")[axis]),
        dilation(call.integers("dilation")[axis]) {}

  // Negative in the padding.
  OPVET_SHARED Index source(Index place, Index tap) const {
    const Index index = place * stride - padding + tap * dilation;
    return index < size ? index : -1;
  }

  Index size;
  Index taps;
  Index places;
  Index stride;
  Index padding;
  Index dilation;
};

// The entries under each tap of the kernel, as [C·KH·KW, N·OH·OW].
double* unfold_patches(const Call& call) {
  const View input = call.input(0);
  const Index images = input.size(0);
  const Index channels = input.size(1);
  const Sweep down(call, 0);
  const Sweep across(call, 1);
  const Index lines = channels * down.taps * across.taps * images;
  const Index places = down.places * across.places;
  const double* x = read(input);
  double* patches = scratch(lines * places);
  launch(lines, places, [=] OPVET_SHARED(Index line, Index place) {
    const Index tap = line / images;
    const Index plane = line % images * channels + tap / across.taps / down.taps;
    const Index row = down.source(place / across.places, tap / across.taps % down.taps);
    const Index column = across.source(place % across.places, tap % across.taps);
    patches[line * places + place] = row < 0 || column < 0 ? 0 : x[(plane * down.size + row) * across.size + column];
  });
  return patches;
}

// One matrix product a group, which gives the output as [O, N·OH·OW].
void conv2d(const Call& call) {
  const View weight = call.input(1);
  const View output = call.output().permuted({1, 0, 2, 3});
  const Index groups = call.integer("groups");
  const Index filters = weight.size(0);
  const Index taps = weight.count_after(0);
  const Index places = output.count_after(0);
  double* out = write(output);
  multiply(View::packed(clone(weight), {groups, filters / groups, taps}), false,
           View::packed(unfold_patches(call), {groups, taps, places}), false,
           View::packed(out, {groups, filters / groups, places}));
  if (!call.has(2)) return;
  const double* bias = read(call.input(2));
  launch(filters, places,
         [=] OPVET_SHARED(Index filter, Index place) { out[filter * places + place] += bias[filter]; });
}

const RegisterKernels kConv2dKernels{{"conv2d", conv2d}};

}  // namespace
}  // namespace opvet::kernels
