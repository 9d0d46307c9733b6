#include "device/pool/output.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <sstream>

namespace opvet {
namespace {

constexpr std::size_t kMostRelayedBytes = 256 << 10;
constexpr std::size_t kTailBytes = 16 << 10;
constexpr std::size_t kMostLines = 30;
constexpr std::size_t kMostLineBytes = 400;

bool is_noise(const std::string& line) {
  const bool own_frame = line.starts_with("  File ") && (line.find("/opvet_bridge/") != std::string::npos ||
                                                         line.find("/python/opvet/") != std::string::npos ||
                                                         line.find("/opvet_worker.py") != std::string::npos);
  return line.empty() || own_frame || line.starts_with("Extension modules: ");
}

}  // namespace

void OutputRelay::pass_on(std::string_view text) {
  const std::size_t before = passed_.fetch_add(text.size());
  if (before > kMostRelayedBytes) return;
  std::string passed(text.substr(0, kMostRelayedBytes - before));
  if (passed.size() < text.size()) passed += "\nopvet: further output of " + device_ + " is not shown\n";
  std::fwrite(passed.data(), 1, passed.size(), stderr);
}

void CapturedOutput::start(OutputRelay* relay) {
  relay_ = relay;
  tail_.clear();
  unflushed_ = 0;
}

void CapturedOutput::add(std::string_view text) {
  tail_ += text;
  unflushed_ += text.size();
  if (tail_.size() <= 2 * kTailBytes) return;
  flush();
  tail_.erase(0, tail_.size() - kTailBytes);
}

void CapturedOutput::flush() {
  if (relay_ != nullptr && unflushed_ > 0) relay_->pass_on(std::string_view(tail_).substr(tail_.size() - unflushed_));
  unflushed_ = 0;
}

std::string CapturedOutput::take_last_lines() {
  std::deque<std::string> lines;
  std::istringstream stream(tail_);
  for (std::string line; std::getline(stream, line);) {
    if (!is_noise(line)) lines.push_back(line.substr(0, kMostLineBytes));
  }
  if (lines.size() > kMostLines) {
    flush();
    lines.erase(lines.begin(), lines.end() - kMostLines);
  }
  unflushed_ = 0;
  std::string text;
  for (const std::string& line : lines) text += "\n" + line;
  return text;
}

}  // namespace opvet
