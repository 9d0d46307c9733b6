#pragma once

#include "result/result.hpp"

namespace opvet {

// Follows a run. Calls come one at a time, from any thread; only `interrupted` may overlap the others.
class Observer {
 public:
  virtual ~Observer() = default;

  // It comes again where the run adds cases.
  virtual void started(std::size_t /*result_count*/) {}
  virtual void finished(const CaseResult& /*result*/) {}
  // From any thread, as a long case goes on.
  virtual void progressed(const std::string& /*id*/, const std::string& /*step*/) {}
  // Once true, the run stops soon, and reports what has finished as incomplete.
  virtual bool interrupted() const { return false; }
};

}  // namespace opvet
