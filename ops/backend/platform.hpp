#pragma once

// What differs between the two built-in devices: how a loop runs, and where memory lies. A kernel is written once, and
// compiled by the C++ compiler for `cpu` and by nvcc for `cuda`. Kernels keep to C++17, which Debian 12's nvcc needs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define OPVET_SHARED __host__ __device__
#else
#define OPVET_SHARED
#endif

namespace opvet::kernels {

using Index = std::int64_t;

// A kernel refuses its input, or a library fails.
class KernelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs ahead of each kernel.
void use_stream(void* stream);
void* allocate(std::size_t bytes);
void release(void* memory) noexcept;
void copy_to_device(void* to, const void* from, std::size_t bytes);
// Waits for all that was launched.
void copy_to_host(void* to, const void* from, std::size_t bytes);

#ifdef __CUDACC__

// The neighbouring entries that one call of a loop's body should take. Neighbouring threads share their loads.
inline constexpr Index kRunLength = 1;

cudaStream_t current_stream();
void check(cudaError_t status);

template <class Body>
__global__ void for_each_pair(Index count, Index columns, Body body) {
  const Index threads = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) body(i / columns, i % columns);
}

template <class Body>
__global__ void for_each_index(Index count, Body body) {
  const Index threads = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

template <class... Arguments>
void launch_grid(void (*loop)(Index, Arguments...), Index count, Arguments... arguments) {
  constexpr Index kThreads = 128;
  constexpr Index kMostBlocks = 65535;
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>(std::min((count + kThreads - 1) / kThreads, kMostBlocks));
  loop<<<blocks, kThreads, 0, current_stream()>>>(count, arguments...);
  check(cudaGetLastError());
}

template <class Body>
void launch(Index count, Body body) {
  launch_grid(for_each_index<Body>, count, body);
}

template <class Body>
void launch(Index rows, Index columns, Body body) {
  launch_grid(for_each_pair<Body>, rows * columns, columns, body);
}

#else

inline constexpr Index kRunLength = 4096;

// Calls body(i) for each i below `count`, in any order or all at once. Write it as `[=] OPVET_SHARED(Index i) {...}`.
template <class Body>
void launch(Index count, Body body) {
  for (Index i = 0; i < count; ++i) body(i);
}

// Likewise body(row, column).
template <class Body>
void launch(Index rows, Index columns, Body body) {
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) body(row, column);
  }
}

#endif

}  // namespace opvet::kernels
