#include "store/arrays/packed_bits.hpp"

#include <vector>

namespace opvet {
namespace {

class UnpackedBits : public ByteSource {
 public:
  UnpackedBits(std::shared_ptr<const ByteSource> source, const PackedArray& array)
      : source_(std::move(source)),
        start_(array.data_offset),
        count_(count_of(array.shape)),
        bits_(array.packed_bits),
        sign_bit_(array.kind == 'i' ? 1U << (bits_ - 1) : 0) {}

  std::size_t size() const override { return count_; }

  void read(std::size_t offset, std::span<std::byte> bytes) const override {
    const std::size_t first = offset * bits_ / 8;
    const std::size_t size = ((offset + bytes.size()) * bits_ + 7) / 8 - first;
    std::vector<std::uint8_t> packed(size + 1);  // each code is cut from two bytes
    source_->read(start_ + first, std::as_writable_bytes(std::span(packed).first(size)));
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const std::size_t bit = (offset + i) * bits_ - 8 * first;
      const unsigned pair = packed[bit / 8] | static_cast<unsigned>(packed[bit / 8 + 1]) << 8;
      const unsigned code = pair >> bit % 8 & ((1U << bits_) - 1);
      bytes[i] = static_cast<std::byte>((code ^ sign_bit_) - sign_bit_);
    }
  }

 private:
  std::shared_ptr<const ByteSource> source_;
  std::size_t start_;
  std::size_t count_;
  std::size_t bits_;
  unsigned sign_bit_;
};

}  // namespace

std::shared_ptr<const ByteSource> unpacked_bits(std::shared_ptr<const ByteSource> source, const PackedArray& array) {
  return std::make_shared<UnpackedBits>(std::move(source), array);
}

}  // namespace opvet
