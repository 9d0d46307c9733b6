#include "base/random.hpp"

#include <Random123/philox.h>

#include <algorithm>

namespace opvet {

std::uint64_t stable_hash(std::string_view text, std::uint64_t seed) {
  std::uint64_t hash = 0xcbf29ce484222325 ^ seed;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

Random Random::fork(std::string_view label) const { return fork(stable_hash(label)); }

Random Random::fork(std::uint64_t number) const {
  // The counter's second word keeps keys apart from drawn numbers.
  const auto block = r123::Philox4x64()({{number, 1, 0, 0}}, {{key_[0], key_[1]}});
  Random child(block[0]);
  child.key_[1] = block[1];
  return child;
}

Random Random::after(std::uint64_t draws) const {
  if (draws == 0) return *this;
  const std::uint64_t position = counter_ * block_.size() - (block_.size() - used_) + draws;
  Random later = *this;
  later.counter_ = position / block_.size();
  later.refill();
  later.used_ = position % block_.size();
  return later;
}

std::int64_t Random::integer(std::int64_t low, std::int64_t high) {
  const std::uint64_t span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) + 1;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(low) + (span == 0 ? bits() : bits() % span));
}

void Random::refill() {
  const auto block = r123::Philox4x64()({{counter_++, 0, 0, 0}}, {{key_[0], key_[1]}});
  std::ranges::copy(block, block_.begin());
  used_ = 0;
}

}  // namespace opvet
