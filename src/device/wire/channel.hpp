#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Messages between opvet and a worker. python/opvet_bridge/channel.py is the same in Python.
//
// A message is a stream of 8-byte numbers and raw bytes. Its end travels as one packet on a socket, after a number that
// says how many bytes came before; those wait in shared memory. So a small message costs one system call a side.
namespace opvet {

// The descriptors that a worker starts with.
inline constexpr int kWorkerSocket = 3;
inline constexpr int kWorkerMemory = 4;
inline constexpr int kWorkerLifeline = 5;

// The shared memory begins with the name of the running kernel, which outlasts a crash. The last eight of those bytes
// count the calls that have begun, so that opvet can tell many calls from one that hangs.
inline constexpr std::size_t kKernelNameBytes = 256;
inline constexpr std::size_t kCallCountOffset = kKernelNameBytes - 8;

// Gives back most of it, if it has grown large. No message may be waiting there.
void release_shared_memory(int memory);

class MessageWriter {
 public:
  // Without shared memory, all of the message stays in `text`.
  explicit MessageWriter(int memory = -1) : memory_(memory) {}

  void put_bytes(std::span<const std::byte> bytes);
  void put_integer(std::int64_t value) { put_bytes(std::as_bytes(std::span(&value, 1))); }
  void put_real(double value) { put_bytes(std::as_bytes(std::span(&value, 1))); }
  void put_text(std::string_view text);

  const std::string& text() const { return buffer_; }
  std::uint64_t size() const { return spilled_ + buffer_.size(); }
  // False where the other side is gone.
  bool send(int socket);

 private:
  void spill(std::span<const std::byte> bytes);

  int memory_;
  std::uint64_t spilled_ = 0;
  std::string buffer_;
};

// Throws std::runtime_error where a message ends too soon.
class MessageReader {
 public:
  explicit MessageReader(int memory);

  // Waits for the next message. False where the other side is gone.
  bool receive(int socket);

  void get_bytes(std::span<std::byte> bytes);
  std::int64_t get_integer();
  double get_real();
  // The length of a list whose items take at least `item_bytes` each.
  std::size_t get_count(std::size_t item_bytes = 8);
  std::string get_text();
  void require(std::uint64_t count, std::size_t item_bytes) const;

  // Gives back the shared memory of a large message that has been read.
  void release() const;

 private:
  void read_spilled(std::span<std::byte> bytes);

  int memory_;
  std::uint64_t spilled_ = 0;
  std::uint64_t spilled_read_ = 0;
  std::vector<std::byte> packet_;
  std::vector<std::byte> page_;
  std::span<const std::byte> page_left_;
  std::span<const std::byte> packet_left_;
};

}  // namespace opvet
