#pragma once

#include <array>

#include "graph/draw.hpp"
#include "graph/var.hpp"

namespace opvet {

// A window that slides over an image [N, C, ...]. Each member has an entry for each axis after the first two.
struct Windows {
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation{1, 1};
  bool rounds_up = false;  // a last window may reach beyond the padding, if it starts inside the image

  // The number of places [OH, OW]. Throws OpError where there is none.
  Shape places(const Shape& image) const;
  // For each tap and place, the offset in one channel of an image of this extent; its size for the padding.
  Tensor offsets(const Shape& extent, const Shape& places) const;
  // The entries under each window, as [N, C, KH·KW, OH·OW].
  Var unfold(Var image, double padded_with) const;
  // The formula of a convolution of x, weight and bias in `groups` groups.
  Var convolve(const Forward& f) const;
  // Draws an [H, W] that the window fits.
  Shape draw_extent(Draw& draw) const;
};

// Adds a bias for each channel, if there is one, to sums of so many terms.
Var with_bias(Var sums, Var bias, Index terms);

Shape draw_pair(Draw& draw, const std::string& name, Index low, const Shape& high);
// Its height and width.
Shape draw_window(Draw& draw);

// Hundreds of these windows hold each entry, so its gradient is a long sum.
inline const std::array<Windows, 3> kLargeOverlappingWindows{
    {{{25, 25}, {1, 1}, {12, 12}}, {{1, 601}, {1, 1}, {0, 300}}, {{1, 1201}, {1, 1}, {0, 600}}}};

}  // namespace opvet
