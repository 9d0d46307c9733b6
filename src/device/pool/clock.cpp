#include "device/pool/clock.hpp"

#include <atomic>
#include <chrono>
#include <csignal>

namespace opvet {
namespace {

std::atomic<double> seconds_suspended = 0;
std::atomic<double> standing_at = 0;  // other threads may resume before the one that adds to the above

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void suspend(int signal) {
  standing_at = monotonic_seconds();
  std::raise(signal);  // its default action is back, so this returns once the process resumes
  seconds_suspended = steady_seconds() - standing_at;
  standing_at = 0;
  stop_clock_while_suspended();
}

}  // namespace

double monotonic_seconds() {
  const double now = steady_seconds();
  const double standing = standing_at;
  return standing != 0 ? standing : now - seconds_suspended;
}

void stop_clock_while_suspended() {
  struct sigaction action {};
  action.sa_handler = suspend;
  action.sa_flags = SA_RESETHAND | SA_NODEFER | SA_RESTART;
  sigaction(SIGTSTP, &action, nullptr);
}

}  // namespace opvet
