#pragma once

#include <algorithm>
#include <span>
#include <string>

namespace opvet {

// Bytes that can be read at any offset: a file, or a member of a zip file. Throws InputError.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual std::size_t size() const = 0;
  virtual void read(std::size_t offset, std::span<std::byte> bytes) const = 0;
  // Its first bytes, at most this many.
  virtual std::string head(std::size_t most) const {
    std::string bytes(std::min(most, size()), '\0');
    read(0, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }
};

}  // namespace opvet
