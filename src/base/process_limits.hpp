#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

// What the system allows this process.
namespace opvet {

// Takes all the file descriptors that it may, and makes a lack of memory or a file that is too large an error that
// the program sees, where the system would otherwise end it with a signal.
void adjust_process_limits();
// A worker has the memory that the user gave opvet, and not the cap that `adjust_process_limits` adds.
void lift_memory_cap(pid_t worker);

// Of the machine, or of the container where that has less.
double memory_bytes();

// For a large block that is not yet touched. Otherwise its page faults take longer than filling it.
void prefer_huge_pages(void* start, std::size_t bytes);

std::int64_t most_file_descriptors();

}  // namespace opvet
