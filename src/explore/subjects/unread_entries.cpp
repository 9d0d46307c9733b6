#include "explore/subjects/unread_entries.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

#include "graph/op.hpp"

namespace opvet::explorer {
namespace {

// Enough to find the end of each of a few sequences.
constexpr int kMostTriedBlocks = 48;
// A maximum or a comparison reads a NaN and may still drop it. It does not drop both of these.
constexpr double kConspicuous = 1e4;

struct Block {
  Shape start;
  Shape shape;
};

Tensor filled_in(const Tensor& tensor, const Block& block, double value) {
  std::vector<double> values = tensor.values();
  const Shape strides = packed_strides(tensor.shape());
  const Index first = std::inner_product(block.start.begin(), block.start.end(), strides.begin(), Index{0});
  for (const Index offset : offsets_of(block.shape, strides)) values[first + offset] = value;
  return Tensor::from_values(tensor.dtype(), tensor.shape(), values).with_layout(tensor.layout());
}

// Along the longest axis, which is the likeliest to be a sequence. The last axis comes only when no other is left.
std::vector<Block> halves_of(const Block& block) {
  if (count_of(block.shape) <= 1) return {};
  auto longest = std::max_element(block.shape.begin(), block.shape.end() - 1);
  if (longest == block.shape.end() - 1 || *longest == 1) longest = block.shape.end() - 1;
  const auto axis = longest - block.shape.begin();
  std::vector<Block> halves(2, block);
  halves[0].shape[axis] /= 2;
  halves[1].start[axis] += halves[0].shape[axis];
  halves[1].shape[axis] -= halves[0].shape[axis];
  return halves;
}

}  // namespace

void spoil_unread_entries(Case& spec, std::size_t input, const Reference& reference) {
  Tensor& values = spec.inputs[input].values;
  const Tensors results = reference.answer(spec).results;
  if (results.empty() || values.count() == 0 || values.layout() == Layout::broadcast) return;
  Tensor spoilt = values;
  const auto keeps_results = [&](const Block& block, double value) {
    values = filled_in(spoilt, block, value);
    return std::ranges::equal(reference.answer(spec).results, results, &Tensor::same_bits);
  };
  // An edge of what is read lies in the other half of a block that is unread, so that half goes first.
  std::deque<Block> open{{Shape(values.shape().size()), values.shape()}};
  for (int tried = 0; tried < kMostTriedBlocks && !open.empty(); tried += 2) {
    const std::vector<Block> halves = halves_of(open.front());
    open.pop_front();
    std::vector<Block> read;
    for (const Block& half : halves) {
      if (keeps_results(half, kNaN) && keeps_results(half, kConspicuous) && keeps_results(half, -kConspicuous)) {
        spoilt = filled_in(spoilt, half, kNaN);
      } else {
        read.push_back(half);
      }
    }
    open.insert(read.size() == 1 ? open.begin() : open.end(), read.begin(), read.end());
  }
  values = spoilt;
}

}  // namespace opvet::explorer
