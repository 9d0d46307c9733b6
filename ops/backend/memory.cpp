#include "backend/memory.hpp"

#include <utility>

namespace opvet::kernels {
namespace {

// A plugin's kernels are called one at a time.
std::vector<void*> scratch_blocks;
std::vector<std::pair<View, View>> pending_copies;

}  // namespace

void* scratch_bytes(std::size_t bytes) {
  void*& block = scratch_blocks.emplace_back(nullptr);
  block = allocate(std::max(bytes, std::size_t{1}));
  return block;
}

void copy_on_return(View from, View to) { pending_copies.emplace_back(std::move(from), std::move(to)); }

KernelScope::~KernelScope() {
  for (void* block : scratch_blocks) release(block);
  scratch_blocks.clear();
  pending_copies.clear();
}

void KernelScope::finish_outputs() {
  for (const auto& [from, to] : pending_copies) copy(from, to);
}

}  // namespace opvet::kernels
