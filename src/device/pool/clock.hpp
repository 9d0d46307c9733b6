#pragma once

namespace opvet {

// Seconds on a clock that never jumps; deadlines are given on it.
double monotonic_seconds();

// From now on that clock stands still under Ctrl-Z, or the running cases would time out on `fg`.
void stop_clock_while_suspended();

}  // namespace opvet
