#pragma once

#include <functional>
#include <shared_mutex>

#include "judge/verdict/verdict.hpp"
#include "spec/case.hpp"

namespace opvet {

// Lets a lack of memory cost only the case that is too large. Safe from any thread.
class MemoryShortage {
 public:
  // Does the work, and where memory runs out, does it once more while no other work runs. False if that fails too,
  // and at once for a case that is larger than the machine.
  bool fits(const Case& spec, const std::function<void()>& work);

  static CheckResult verdict_on(const Case& spec);

 private:
  std::shared_mutex running_;
};

}  // namespace opvet
