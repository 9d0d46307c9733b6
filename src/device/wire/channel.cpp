#include "device/wire/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>
#include <tuple>

#include "base/thread_pool.hpp"

namespace opvet {
namespace {

constexpr std::size_t kPacketBytes = 1 << 16;  // fits a socket's buffer, so sending never blocks
constexpr std::size_t kPageBytes = 4096;
constexpr std::uint64_t kMostKeptBytes = 64 << 20;
// A larger message is given back as it is read. Up to this, the next call of the case finds its pages ready.
constexpr std::uint64_t kMostBytesHeldTwice = std::uint64_t{2} << 30;
constexpr std::size_t kBytesPerRead = 16 << 20;

void move_front(std::span<const std::byte>& from, std::span<std::byte>& to) {
  const std::size_t count = std::min(from.size(), to.size());
  std::copy_n(from.begin(), count, to.begin());
  from = from.subspan(count);
  to = to.subspan(count);
}

}  // namespace

void MessageWriter::put_bytes(std::span<const std::byte> bytes) {
  if (memory_ >= 0 && buffer_.size() + bytes.size() > kPacketBytes) {
    spill(std::as_bytes(std::span(buffer_)));
    buffer_.clear();
    if (bytes.size() > kPageBytes) return spill(bytes);
  }
  buffer_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void MessageWriter::put_text(std::string_view text) {
  put_integer(std::ssize(text));
  put_bytes(std::as_bytes(std::span(text)));
}

void MessageWriter::spill(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(memory_, bytes.data(), bytes.size(), kKernelNameBytes + spilled_);
    if (count < 0 && errno == EFBIG) {
      throw std::runtime_error(
          "the tensors reach the worker through a file in memory, and are over the limit on the size of files; raise "
          "it with `ulimit -f`");
    }
    if (count < 0 && (errno == ENOMEM || errno == ENOSPC)) throw std::bad_alloc();
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot write to shared memory");
    spilled_ += count;
    bytes = bytes.subspan(count);
  }
}

bool MessageWriter::send(int socket) {
  std::array<iovec, 2> parts{{{&spilled_, sizeof spilled_}, {buffer_.data(), buffer_.size()}}};
  const msghdr packet{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) > 0;
}

MessageReader::MessageReader(int memory)
    : memory_(memory), packet_(sizeof spilled_ + kPacketBytes), page_(kPageBytes) {}

bool MessageReader::receive(int socket) {
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, packet_.data(), packet_.size(), 0));
  if (size < static_cast<ssize_t>(sizeof spilled_)) return false;
  std::memcpy(&spilled_, packet_.data(), sizeof spilled_);
  spilled_read_ = 0;
  page_left_ = {};
  packet_left_ = std::span(packet_).first(size).subspan(sizeof spilled_);
  return true;
}

void MessageReader::get_bytes(std::span<std::byte> bytes) {
  require(bytes.size(), 1);
  move_front(page_left_, bytes);
  if (const std::size_t waiting = spilled_ - spilled_read_; waiting > 0 && bytes.size() >= kPageBytes) {
    const std::size_t count = std::min(waiting, bytes.size());
    read_spilled(bytes.first(count));
    bytes = bytes.subspan(count);
  } else if (waiting > 0 && !bytes.empty()) {
    const std::span page = std::span(page_).first(std::min(waiting, kPageBytes));
    read_spilled(page);
    page_left_ = page;
    move_front(page_left_, bytes);
  }
  move_front(packet_left_, bytes);
}

void MessageReader::read_spilled(std::span<std::byte> bytes) {
  const auto read_piece = [&](std::size_t piece) {
    const std::size_t first = piece * kBytesPerRead;
    const auto start = static_cast<off_t>(kKernelNameBytes + spilled_read_ + first);
    const auto count = static_cast<ssize_t>(std::min(bytes.size() - first, kBytesPerRead));
    if (TEMP_FAILURE_RETRY(pread(memory_, &bytes[first], count, start)) != count)
      throw std::runtime_error("cannot read from shared memory");
    if (spilled_ > kMostBytesHeldTwice) fallocate(memory_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, count);
  };
  const std::size_t pieces = (bytes.size() + kBytesPerRead - 1) / kBytesPerRead;
  parallel_for(pieces, pieces, read_piece);
  spilled_read_ += bytes.size();
}

std::int64_t MessageReader::get_integer() {
  std::int64_t value = 0;
  get_bytes(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

double MessageReader::get_real() {
  double value = 0;
  get_bytes(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

std::size_t MessageReader::get_count(std::size_t item_bytes) {
  const auto count = static_cast<std::size_t>(get_integer());
  require(count, item_bytes);
  return count;
}

std::string MessageReader::get_text() {
  std::string text(get_count(1), '\0');
  get_bytes(std::as_writable_bytes(std::span(text)));
  return text;
}

void MessageReader::require(std::uint64_t count, std::size_t item_bytes) const {
  const std::uint64_t left = page_left_.size() + (spilled_ - spilled_read_) + packet_left_.size();
  if (count > left || count * item_bytes > left) throw std::runtime_error("a message ends too soon");
}

void MessageReader::release() const {
  if (spilled_ > kMostKeptBytes) release_shared_memory(memory_);
}

void release_shared_memory(int memory) {
  struct stat status {};
  if (fstat(memory, &status) == 0 && static_cast<std::uint64_t>(status.st_size) > kMostKeptBytes)
    std::ignore = ftruncate(memory, kKernelNameBytes);
}

}  // namespace opvet
