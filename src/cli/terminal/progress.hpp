#pragma once

#include <chrono>

#include "report/summary.hpp"
#include "run/options.hpp"

namespace opvet {

// Shows a long run's progress on standard error: one changing line on a terminal, else a plain line now and then.
// From its construction on, Ctrl-C and SIGTERM ask the run to stop, and a second Ctrl-C ends the program at once.
class Progress : public Observer {
 public:
  explicit Progress(bool is_shown = true);
  ~Progress() override;

  void started(std::size_t result_count) override { total_ = result_count; }
  void finished(const CaseResult& result) override;
  bool interrupted() const override;

 private:
  using Clock = std::chrono::steady_clock;

  bool is_shown_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
  std::size_t total_ = 0;
  std::size_t width_ = 0;  // of the line on the terminal
  Counts counts_;
};

bool was_interrupted();

}  // namespace opvet
