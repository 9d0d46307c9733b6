#pragma once

namespace opvet {

inline constexpr int kExitPassed = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUnable = 2;
inline constexpr int kExitInterrupted = 130;

}  // namespace opvet
