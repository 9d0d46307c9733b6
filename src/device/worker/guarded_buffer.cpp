#include "device/worker/guarded_buffer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

namespace opvet {
namespace {

constexpr std::size_t kBandBytes = 4096;

// Near 1 in every float dtype, so that adding to it changes it. It differs from the patterns of unwritten entries and
// of an input's bands, so that copying one over another shows.
constexpr std::uint64_t kOutputBand = 0x3fb53fb53fb53fb5;

// Eight bytes of entries that all have these bits.
std::uint64_t repeated(std::uint64_t entry, DType dtype) {
  for (int bits = traits_of(dtype).bits; bits < 64; bits *= 2) entry |= entry << bits;
  return entry;
}

void fill_with(std::span<std::byte> bytes, std::uint64_t pattern) {
  std::memcpy(bytes.data(), &pattern, std::min(sizeof pattern, bytes.size()));
  for (std::size_t done = sizeof pattern; done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

template <class Word>
Index count_equal(const std::byte* entries, std::uint64_t pattern, Index count) {
  Index equal = 0;
  for (Index i = 0; i < count; ++i) equal += std::memcmp(entries + i * sizeof(Word), &pattern, sizeof(Word)) == 0;
  return equal;
}

std::string entries_text(Index count) { return fmt::format("{} {}", count, count == 1 ? "entry" : "entries"); }

}  // namespace

GuardedBuffer::GuardedBuffer(const Tensor& input, Memory& memory)
    : type_(input.type()),
      placement_(place(type_.shape, input.layout())),
      entry_bytes_(size_of(type_.dtype)),
      input_(input),
      band_pattern_(repeated(traits_of(type_.dtype).guard_bits, type_.dtype)) {
  upload(memory);
}

GuardedBuffer::GuardedBuffer(const TensorType& output, OutputStart start, Memory& memory)
    : type_(output),
      placement_(place(type_.shape, Layout::contiguous)),
      entry_bytes_(size_of(type_.dtype)),
      band_pattern_(kOutputBand),
      entry_pattern_(start == OutputStart::zeros ? 0 : repeated(traits_of(type_.dtype).unwritten_bits, type_.dtype)) {
  upload(memory);
}

void GuardedBuffer::write_start(std::span<std::byte> to) const {
  fill_with(to, band_pattern_);
  if (input_) return scatter(input_, placement_, to.data() + kBandBytes);
  fill_with(to.subspan(kBandBytes, placement_.extent * entry_bytes_), entry_pattern_);
}

const std::vector<std::byte>& GuardedBuffer::before() const {
  if (!before_.empty()) return before_;
  before_.resize(bytes_);
  write_start(before_);
  return before_;
}

void GuardedBuffer::upload(Memory& memory) {
  // The second band grows to the end of its page, where the fence begins.
  static const std::size_t page = sysconf(_SC_PAGESIZE);
  bytes_ = (placement_.extent * entry_bytes_ + 2 * kBandBytes + page - 1) / page * page;
  block_ = memory.allocate(bytes_);
  if (memory.is_host()) {
    write_start({block_.get(), bytes_});
  } else {
    memory.upload(before(), block_.get());
  }
  view_ = View(type_, placement_.strides, memory.device(), block_.get() + first_entry() * entry_bytes_);
}

void GuardedBuffer::fetch(Memory& memory) {
  after_ = {block_.get(), bytes_};
  if (memory.is_host()) return;
  downloaded_.resize(bytes_);
  memory.download(block_.get(), downloaded_);
  after_ = downloaded_;
}

// Of a packed one. Each band ends at a multiple of eight bytes.
bool GuardedBuffer::has_its_bands() const {
  const auto holds_pattern = [&](std::size_t start, std::size_t end) {
    const auto pattern = std::bit_cast<std::array<std::byte, sizeof band_pattern_>>(band_pattern_);
    for (; start % pattern.size() != 0; ++start) {
      if (after_[start] != pattern[start % pattern.size()]) return false;
    }
    const auto words = static_cast<Index>((end - start) / pattern.size());
    return count_equal<std::uint64_t>(after_.data() + start, band_pattern_, words) == words;
  };
  return holds_pattern(0, kBandBytes) && holds_pattern(kBandBytes + placement_.extent * entry_bytes_, bytes_);
}

Index GuardedBuffer::first_entry() const { return static_cast<Index>(kBandBytes / entry_bytes_) + placement_.offset; }

bool GuardedBuffer::differs(Index position) const {
  return std::memcmp(&before()[position * entry_bytes_], &after_[position * entry_bytes_], entry_bytes_) != 0;
}

std::optional<std::string> GuardedBuffer::stray_write(const std::string& name) const {
  if (is_packed() && has_its_bands()) return std::nullopt;
  const Index count = count_of(type_.shape);
  const std::size_t start = first_entry() * entry_bytes_;
  const std::size_t end = kBandBytes + placement_.extent * entry_bytes_;
  const bool has_gaps = placement_.extent - placement_.offset > count;
  if (std::memcmp(before().data(), after_.data(), has_gaps ? end : start) == 0 &&
      std::memcmp(&before()[end], &after_[end], bytes_ - end) == 0) {
    return std::nullopt;
  }
  std::vector<bool> inside(bytes_ / entry_bytes_);
  Index past = first_entry();  // the position after the last entry
  if (is_packed()) std::fill_n(inside.begin() + std::exchange(past, past + count), count, true);
  for (const Index offset : is_packed() ? std::vector<Index>() : offsets_of(type_.shape, placement_.strides)) {
    inside[first_entry() + offset] = true;
    past = std::max(past, first_entry() + offset + 1);
  }
  std::vector<Index> strays;
  for (Index position = 0; position < std::ssize(inside); ++position) {
    if (!inside[position] && differs(position)) strays.push_back(position);
  }
  if (strays.empty()) return std::nullopt;
  const char* where = strays[0] < first_entry() ? "before the start" : strays[0] >= past ? "past the end" : "in a gap";
  return fmt::format("wrote out of bounds: {} outside {} {}, the first {}, at offset {}",
                     entries_text(std::ssize(strays)), name, to_text(type_.shape), where, strays[0] - first_entry());
}

std::optional<std::string> GuardedBuffer::change(const std::string& name) const {
  const std::span<const std::byte> given = is_packed() ? input_.bytes() : std::span(before());
  if (std::memcmp(given.data(), &after_[is_packed() ? kBandBytes : 0], given.size()) == 0) return std::nullopt;
  const std::vector<Index> offsets = offsets_of(type_.shape, placement_.strides);
  const auto is_changed = [this](Index offset) { return differs(first_entry() + offset); };
  const auto first = std::ranges::find_if(offsets, is_changed);
  if (first == offsets.end()) return std::nullopt;
  return fmt::format("changed its input {}: {} of {}, the first at {}; if that is by design, declare it in `mutates`",
                     name, std::ranges::count_if(offsets, is_changed), entries_text(std::ssize(offsets)),
                     to_text(unravel(first - offsets.begin(), type_.shape)));
}

std::optional<std::string> GuardedBuffer::unwritten(const std::string& name) const {
  const auto counter = entry_bytes_ == 8   ? count_equal<std::uint64_t>
                       : entry_bytes_ == 4 ? count_equal<std::uint32_t>
                       : entry_bytes_ == 2 ? count_equal<std::uint16_t>
                                           : count_equal<std::uint8_t>;
  const Index count = counter(&after_[kBandBytes], entry_pattern_, placement_.extent);
  if (count == 0) return std::nullopt;
  Index first = 0;
  while (counter(&after_[kBandBytes + first * entry_bytes_], entry_pattern_, 1) == 0) ++first;
  return fmt::format("left {} of {} of {} unwritten (or added to them without clearing them), the first at {}", count,
                     entries_text(placement_.extent), name, to_text(unravel(first, type_.shape)));
}

bool GuardedBuffer::is_redescribed() const {
  const DLTensor& view = *view_.get();
  return view.data != block_.get() + first_entry() * entry_bytes_ || from_dlpack(view.dtype) != type_.dtype ||
         view.ndim != std::ssize(type_.shape) || !std::equal(type_.shape.begin(), type_.shape.end(), view.shape) ||
         !std::equal(placement_.strides.begin(), placement_.strides.end(), view.strides);
}

void GuardedBuffer::explain_fault(const void* address, const std::string& name) const {
  const std::intptr_t distance =
      reinterpret_cast<std::intptr_t>(address) - reinterpret_cast<std::intptr_t>(block_.get());
  if (distance + kFenceBytes >= bytes_ + 2 * kFenceBytes) return;  // unsigned, so on either side
  std::array<char, 256> line;
  const char* end =
      fmt::format_to_n(line.data(), line.size(), "it read or wrote out of bounds: at offset {} of {} [{}]\n",
                       distance / static_cast<Index>(entry_bytes_) - first_entry(), name, fmt::join(type_.shape, ", "))
          .out;
  std::ignore = write(STDERR_FILENO, line.data(), end - line.data());
}

Tensor GuardedBuffer::entries() const {
  // A large result stays where it is. A small one is copied, so that its block can serve the next call.
  constexpr std::size_t kLeastBytesInPlace = 64 << 20;
  const bool stays = downloaded_.empty() && bytes_ >= kLeastBytesInPlace;
  Tensor tensor = stays ? Tensor(type_, Block(block_, block_.get() + kBandBytes)) : Tensor(type_.dtype, type_.shape);
  if (!stays) std::copy_n(&after_[kBandBytes], tensor.bytes().size(), tensor.bytes().data());
  if (type_.dtype == DType::boolean) {
    for (std::byte& entry : tensor.bytes()) entry = std::byte{entry != std::byte{0}};
  }
  return tensor;
}

}  // namespace opvet
