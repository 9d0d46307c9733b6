#pragma once

#include <cstddef>
#include <cstdint>

// What a spec may ask for. Each is checked before the memory or the time is spent.
namespace opvet {

inline constexpr std::size_t kMostSpecBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMostExpandedBytes = std::size_t{256} << 20;  // of a spec's cases, written out as JSON
inline constexpr std::size_t kMostNesting = 64;
inline constexpr std::size_t kMostKeys = 1000;      // of one object
inline constexpr std::size_t kMostCases = 250'000;  // of one spec
inline constexpr std::size_t kMostNodes = 30'000;
inline constexpr std::size_t kMostRank = 32;
inline constexpr std::int64_t kMostBytesIfEmpty = std::int64_t{8} << 30;  // of one tensor, with each 0 counted as 1
inline constexpr std::int64_t kMostCaseBytes = std::int64_t{1} << 40;     // inputs and every node's outputs

}  // namespace opvet
