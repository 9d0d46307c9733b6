#include "store/archives/safetensors.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "fuzz/targets.hpp"

namespace opvet {
namespace {

class BytesInMemory : public ByteSource {
 public:
  explicit BytesInMemory(std::string_view bytes) : bytes_(bytes) {}

  std::size_t size() const override { return bytes_.size(); }
  std::string head(std::size_t most) const override { return std::string(bytes_.substr(0, most)); }
  void read(std::size_t offset, std::span<std::byte> bytes) const override {
    ensure(offset <= size() && bytes.size() <= size() - offset, "each read lies within the file");
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, bytes.size()), bytes.begin());
  }

 private:
  std::string_view bytes_;
};

}  // namespace

bool accepts_safetensors(std::string_view bytes) {
  const auto source = std::make_shared<BytesInMemory>(bytes);
  try {
    for (const auto& [name, array] : read_safetensors_header(*source, "fuzz.safetensors")) {
      const std::unique_ptr<Dataset> dataset = open_packed_array(source, array, name);
      Shape shape = array.shape;
      if (array.contents.is_complex) shape.push_back(2);
      if (array.contents.dtype) ensure(dataset->to_tensor().shape() == shape, "a tensor has its header's shape");
    }
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace opvet
