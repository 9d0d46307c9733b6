#pragma once

#include <functional>
#include <string>

namespace opvet {

// Follows a long case. Either may be empty, and both are called from any thread.
struct Watcher {
  std::function<void(const std::string& step)> on_progress;
  std::function<bool()> is_interrupted;
};

// Thrown by long work that has seen an interrupt.
struct Interrupted {};

}  // namespace opvet
