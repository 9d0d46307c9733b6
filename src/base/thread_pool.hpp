#pragma once

#include <cstddef>
#include <functional>

namespace opvet {

// The cores that this process may use.
int core_count();

// Calls work(0) … work(count − 1), started in that order, and none once one has thrown or `must_stop` holds.
// Rethrows the exception of the lowest number, so that the same error shows on every run.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& work,
                  const std::function<bool()>& must_stop);

}  // namespace opvet
