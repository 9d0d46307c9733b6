#pragma once

#include <optional>
#include <string>

#include "device/worker/frame.hpp"

namespace opvet {

enum class OutputStart : std::uint8_t { poison, zeros };

// One tensor of one call of a user's kernel, between two guard bands.
class GuardedBuffer {
 public:
  // An input, in its layout. Its bands and gaps are NaN, so that reading them shows in the results.
  GuardedBuffer(const Tensor& input, Memory& memory);
  GuardedBuffer(const TensorType& output, OutputStart start, Memory& memory);

  DLTensor* view() { return view_.get(); }
  const TensorType& type() const { return type_; }
  bool is_packed() const { return placement_.offset == 0 && placement_.strides == packed_strides(type_.shape); }

  // After the call, and before the rest.
  void fetch(Memory& memory);

  // Each says what is wrong, in words that follow the kernel's name. `name` is the tensor's.
  std::optional<std::string> stray_write(const std::string& name) const;
  std::optional<std::string> change(const std::string& name) const;
  std::optional<std::string> unwritten(const std::string& name) const;
  // The kernel altered the DLTensor itself.
  bool is_redescribed() const;

  // Prints a line if the address lies in a fence of this buffer. It allocates nothing, so a signal handler may call it.
  void explain_fault(const void* address, const std::string& name) const;

  Tensor entries() const;  // of a packed one

 private:
  void upload(Memory& memory);
  void write_start(std::span<std::byte> to) const;  // what it holds before the call
  const std::vector<std::byte>& before() const;
  bool has_its_bands() const;
  Index first_entry() const;  // in the whole buffer
  bool differs(Index position) const;

  TensorType type_;
  Placement placement_;
  std::size_t entry_bytes_;
  Tensor input_;  // absent for an output
  std::uint64_t band_pattern_;
  std::uint64_t entry_pattern_ = 0;  // of an output
  std::size_t bytes_ = 0;
  mutable std::vector<std::byte> before_;  // made only where needed, since a tensor may fill much of the memory
  std::vector<std::byte> downloaded_;
  std::span<const std::byte> after_;
  Block block_;
  View view_;
};

}  // namespace opvet
