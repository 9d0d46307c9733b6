#include "cli/terminal/progress.hpp"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/text.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/exit_status.hpp"

namespace opvet {
namespace {

std::atomic<std::int64_t> interrupted_at_ms = -1;

extern "C" void on_interrupt(int number) {
  // `timeout` and mpirun signal a process and then its group, and that echo is no second Ctrl-C.
  constexpr std::int64_t kEchoMs = 50;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first_ms = -1;
  if (!interrupted_at_ms.compare_exchange_strong(first_ms, now_ms) && number == SIGINT && now_ms - first_ms > kEchoMs) {
    std::_Exit(kExitInterrupted);
  }
}

}  // namespace

bool was_interrupted() { return interrupted_at_ms >= 0; }

Progress::Progress(bool is_shown) : is_shown_(is_shown), on_terminal_(is_terminal(Stream::error)) {
  struct sigaction action {};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

Progress::~Progress() {
  if (width_ > 0) std::fprintf(stderr, "\r%*s\r", static_cast<int>(width_), "");
}

bool Progress::interrupted() const { return was_interrupted(); }

void Progress::finished(const CaseResult& result) {
  const std::lock_guard lock(mutex_);
  counts_.add(result.status);
  show("");
}

void Progress::progressed(const std::string& id, const std::string& step) {
  const std::lock_guard lock(mutex_);
  show(fmt::format("; {}: {}", printable(id), step));
}

void Progress::show(const std::string& addition) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (!is_shown_ || now - shown_ < (on_terminal_ ? 100ms : 5000ms)) return;
  shown_ = now;
  const std::string line =
      fmt::format("[{}{}] {} s, {} failing{}", counts_.total(), total_ > 0 ? fmt::format("/{}", total_) : "",
                  (now - start_) / 1s, counts_.failures(), addition);
  print(Stream::error, on_terminal_ ? fmt::format("\r{:{}}", line, std::max<std::size_t>(width_, 1)) : line + "\n");
  if (on_terminal_) width_ = std::max(width_, line.size());
}

}  // namespace opvet
