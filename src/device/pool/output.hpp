#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

// What kernels print. It goes to standard error, never into a report's stream, and its end explains a crash.
namespace opvet {

// Passes on the output of all of one device's workers, up to a bound.
class OutputRelay {
 public:
  explicit OutputRelay(std::string device) : device_(std::move(device)) {}

  void pass_on(std::string_view text);

 private:
  std::string device_;
  std::atomic<std::size_t> passed_ = 0;
};

// The output of one worker during one request.
class CapturedOutput {
 public:
  void start(OutputRelay* relay);  // null drops the output
  void add(std::string_view text);
  void flush();
  // The last lines, without the frames of opvet's own Python code. They are then not passed on as well.
  std::string take_last_lines();

 private:
  OutputRelay* relay_ = nullptr;
  std::string tail_;
  std::size_t unflushed_ = 0;
};

}  // namespace opvet
