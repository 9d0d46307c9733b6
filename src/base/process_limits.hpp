#pragma once

#include <sys/types.h>

#include <cstdint>

// What the system allows this process.
namespace opvet {

// Takes all the file descriptors that it may, and makes a lack of memory or a file that is too large an error that
// the program sees, where the system would otherwise end it with a signal.
void adjust_process_limits();
// A worker has the memory that the user gave opvet, and not the cap that `adjust_process_limits` adds.
void lift_memory_cap(pid_t worker);

std::int64_t most_file_descriptors();

}  // namespace opvet
