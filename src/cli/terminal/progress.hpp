#pragma once

#include <chrono>
#include <mutex>

#include "report/summary.hpp"
#include "run/options/options.hpp"

namespace opvet {

// Shows a long run's progress on standard error: one changing line on a terminal, else a plain line now and then.
// From its construction on, Ctrl-C and SIGTERM ask the run to stop, and a second Ctrl-C ends the program at once.
class Progress : public Observer {
 public:
  explicit Progress(bool is_shown = true);
  ~Progress() override;

  void started(std::size_t result_count) override { total_ = result_count; }
  void finished(const CaseResult& result) override;
  void progressed(const std::string& id, const std::string& step) override;
  bool interrupted() const override;

 private:
  using Clock = std::chrono::steady_clock;

  void show(const std::string& addition);

  std::mutex mutex_;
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
