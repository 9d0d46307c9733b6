#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "run/result.hpp"
#include "spec/case.hpp"

namespace opvet {

struct RunOptions {
  std::vector<std::string> devices{"cpu"};  // each as typed: [NAME=]D
  std::optional<std::string> baseline;
  std::uint64_t seed = 0;
  std::optional<int> jobs;  // by default all cores for built-in CPU devices, and one worker for the others
  double timeout = 60;      // seconds of a device's time for one case
  bool strict = false;
  std::optional<Bound> bound;   // from --rtol and --atol
  std::filesystem::path repro;  // a folder; empty for none
};

// Follows a run. Calls come one at a time, from any thread; only `interrupted` may overlap the others.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void started(std::size_t /*result_count*/) {}
  virtual void finished(const CaseResult& /*result*/) {}
  // Once true, the run stops soon, and reports what has finished as incomplete.
  virtual bool interrupted() const { return false; }
};

}  // namespace opvet
