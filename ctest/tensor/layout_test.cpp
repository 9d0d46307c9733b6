#include "tensor/layout.hpp"

#include <gmock/gmock.h>

#include <set>

#include "base/random.hpp"

namespace opvet {
namespace {

TEST(Layout, EachEntryHasAPlaceOfItsOwnInsideTheBuffer) {
  Random random(0);
  for (int draw = 0; draw < 500; ++draw) {
    Shape shape(random.integer(0, 5));
    for (Index& length : shape) length = random.integer(0, 4);
    const auto layout = static_cast<Layout>(random.integer(0, std::ssize(kLayoutNames) - 1));
    const Placement placement = place(shape, layout);
    std::set<Index> places;
    for (const Index offset : offsets_of(shape, placement.strides)) places.insert(placement.offset + offset);
    EXPECT_TRUE(layout == Layout::broadcast || std::ssize(places) == count_of(shape)) << name_of(layout);
    EXPECT_TRUE(places.empty() || *places.rbegin() < placement.extent) << name_of(layout);
  }
}

TEST(Layout, HasTheStridesOfPyTorchsViews) {
  const Shape shape{2, 3, 4, 5};
  EXPECT_EQ(place(shape, Layout::channels_last).strides, (Shape{60, 1, 15, 3}));
  EXPECT_EQ(place(shape, Layout::heads_swapped).strides, (Shape{60, 5, 15, 1}));
  EXPECT_EQ(place(shape, Layout::transposed).strides, (Shape{60, 20, 1, 4}));
  EXPECT_EQ(place(shape, Layout::sliced_axis1).strides, (Shape{120, 20, 5, 1}));
  EXPECT_EQ(place(shape, Layout::sliced_axis1).offset, 60);
}

}  // namespace
}  // namespace opvet
