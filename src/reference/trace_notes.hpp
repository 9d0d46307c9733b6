#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace opvet {

// Why a PyTorch baseline was measured in some cases of a run. Safe from any thread.
class TraceNotes {
 public:
  void add(const std::string& op, const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    reasons_.emplace(op, reason);
  }

  std::vector<std::string> sentences(const std::string& baseline) {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> all;
    all.reserve(reasons_.size());
    for (const auto& [op, reason] : reasons_)
      all.emplace_back(op)
          .append(" of ")
          .append(baseline)
          .append(" is measured, and has no trace, where ")
          .append(reason);
    return all;
  }

  std::vector<std::string> reasons() {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> distinct;
    for (const auto& [op, reason] : reasons_) distinct.insert(reason);
    return {distinct.begin(), distinct.end()};
  }

 private:
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> reasons_;
};

}  // namespace opvet
