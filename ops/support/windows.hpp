#pragma once

#include "graph/draw.hpp"
#include "graph/var.hpp"

namespace opvet {

// A window that slides over the last two axes of an image [N, C, H, W]. Each member is a pair.
struct Windows {
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation{1, 1};

  // The number of places [OH, OW]. Throws OpError where there is none.
  Shape places(const Shape& image) const;
  // The entries under each window, as [N, C, KH·KW, OH·OW].
  Var unfold(Var image, double padded_with) const;
  // Draws an [H, W] that the window fits.
  Shape draw_extent(Draw& draw) const;
};

Shape draw_pair(Draw& draw, const std::string& name, Index low, const Shape& high);
// Its height and width.
Shape draw_window(Draw& draw);

}  // namespace opvet
