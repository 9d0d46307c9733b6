#include "store/arrays/packed_array.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "store/arrays/packed_bits.hpp"
#include "tensor/transpose.hpp"

namespace opvet {
namespace {

static_assert(std::endian::native == std::endian::little);

// Calls `visit` with the offset of each index of `shape` under `strides`, in row-major order.
template <class Visit>
void for_each_offset(const Shape& shape, const Shape& strides, Index offset, Visit visit) {
  Shape index(shape.size());
  for (Index left = count_of(shape); left > 0; --left) {
    visit(offset);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

Shape reversed_axes(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

template <class From, class To>
void convert_entries(std::span<const std::byte> stored, std::span<std::byte> entries) {
  for (std::size_t i = 0; i < stored.size() / sizeof(From); ++i) {
    From from;
    std::memcpy(&from, &stored[i * sizeof from], sizeof from);
    const auto to = static_cast<To>(+from);
    std::memcpy(&entries[i * sizeof to], &to, sizeof to);
  }
}

class PackedDataset : public Dataset {
 public:
  PackedDataset(std::shared_ptr<const ByteSource> source, PackedArray array, std::string place)
      : Dataset(std::move(place)), source_(std::move(source)), array_(std::move(array)) {
    shape_ = array_.shape;
    contents_ = array_.contents;
    grain_ = array_.fortran_order ? fortran_grain() : Shape(shape_.size(), 1);
  }

  void read(const Box& box, std::span<std::byte> entries) const override {
    if (array_.stored_size == contents_.size) return read_stored(box, entries);
    std::vector<std::byte> stored(count_of(box.size) * array_.stored_size);
    read_stored(box, stored);
    if (array_.kind == 'f') return convert_entries<long double, double>(stored, entries);
    if (array_.stored_size == 4) return convert_entries<std::uint32_t, std::int64_t>(stored, entries);
    if (array_.stored_size == 2 && array_.kind == 'i') return convert_entries<std::int16_t, int>(stored, entries);
    if (array_.stored_size == 2) return convert_entries<std::uint16_t, int>(stored, entries);
    if (array_.kind == 'i') return convert_entries<std::int8_t, int>(stored, entries);
    convert_entries<std::uint8_t, int>(stored, entries);
  }

  std::vector<std::string> read_items(const Box& box) const override {
    std::vector<std::byte> stored(count_of(box.size) * array_.stored_size);
    read_stored(box, stored);
    return split_items(stored, array_.stored_size);
  }

 private:
  Shape fortran_grain() const {
    Shape grain(shape_.size(), 1);
    for (Index axis = 0, room = 1024; axis < std::ssize(grain); room /= grain[axis++]) {
      grain[axis] = std::clamp<Index>(shape_[axis], 1, room);
    }
    return grain;
  }

  // Entries of the file's type, little-endian and in row-major order.
  void read_stored(const Box& box, std::span<std::byte> entries) const {
    const std::size_t size = array_.stored_size;
    if (array_.fortran_order) {
      read_runs(reversed_axes(shape_), {reversed_axes(box.start), reversed_axes(box.size)}, entries);
      // Each transpose brings one more axis from the end to its place.
      for (auto axis = box.size.begin(); box.size.end() - axis > 1; ++axis) {
        const std::vector<std::byte> stored(entries.begin(), entries.end());
        transpose_entries(stored, entries, count_of(Shape(axis + 1, box.size.end())), *axis, size);
      }
    } else {
      read_runs(shape_, box, entries);
    }
    if (!array_.big_endian) return;
    const std::size_t word = array_.kind == 'U' ? 4 : size / (contents_.is_complex ? 2 : 1);
    for (std::size_t i = 0; i < entries.size(); i += word) std::ranges::reverse(entries.subspan(i, word));
  }

  // Reads a box of a row-major array as runs of neighbouring entries.
  void read_runs(const Shape& shape, const Box& box, std::span<std::byte> entries) const {
    const auto size = static_cast<Index>(array_.stored_size);
    Shape strides = packed_strides(shape);
    auto first = static_cast<Index>(array_.data_offset);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) first += box.start[axis] * (strides[axis] *= size);
    Shape runs = box.size;
    Index run = size;
    for (; !runs.empty() && strides[runs.size() - 1] == run; runs.pop_back()) run *= runs.back();

    // Runs that lie close together are cut from one read.
    constexpr Index kWindow = 1 << 16;
    const bool close = !runs.empty() && strides[runs.size() - 1] <= kWindow / 16;
    std::vector<std::byte> window;
    Index window_start = 0;
    for_each_offset(runs, strides, first, [&](Index offset) {
      const std::span target = entries.first(run);
      entries = entries.subspan(run);
      if (!close) return source_->read(offset, target);
      if (offset + run > window_start + std::ssize(window)) {
        window_start = offset;
        window.resize(std::min<Index>(kWindow, source_->size() - offset));
        source_->read(offset, window);
      }
      std::copy_n(&window[offset - window_start], run, target.data());
    });
  }

  std::shared_ptr<const ByteSource> source_;
  PackedArray array_;
};

}  // namespace

PackedArray array_of_dtype(DType dtype) {
  const char kind = traits_of(dtype).npy_code[0];
  const bool is_integer = kind == 'i' || kind == 'u';
  return {.contents = is_integer ? integers_of(size_of(dtype), kind == 'i') : numbers_of(dtype),
          .kind = kind,
          .stored_size = size_of(dtype)};
}

int packed_bits_of(DType dtype) {
  const int bits = 1 + traits_of(dtype).exponent_bits + traits_of(dtype).fraction_bits;
  return is_minifloat(dtype) && bits < 8 ? bits : 0;
}

std::size_t stored_bytes_of(const PackedArray& array) {
  const std::size_t count = count_of(array.shape);
  return array.packed_bits > 0 ? (count * array.packed_bits + 7) / 8 : count * array.stored_size;
}

std::unique_ptr<Dataset> open_packed_array(std::shared_ptr<const ByteSource> source, PackedArray array,
                                           std::string place) {
  if (array.packed_bits > 0) {
    source = unpacked_bits(std::move(source), array);
    array.data_offset = 0;
  }
  return std::make_unique<PackedDataset>(std::move(source), std::move(array), std::move(place));
}

}  // namespace opvet
