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

bool is_frame_in(const std::string& line, std::string_view path) {
  return line.starts_with("  File ") && line.find(path) != std::string::npos;
}

// `is_below_worker` holds from the worker's first frame to the end of a stack. A fork has its parent's frames there.
bool is_noise(const std::string& line, bool& is_below_worker) {
  is_below_worker = is_frame_in(line, is_below_worker ? "" : "/opvet_bridge/process.py");
  const bool is_own_frame = is_frame_in(line, "/opvet_bridge/") || is_frame_in(line, "/python/opvet/") ||
                            is_frame_in(line, "-packages/opvet/");
  return line.empty() || is_own_frame || is_below_worker || line.starts_with("Extension modules: ");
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
  bool is_below_worker = false;
  for (std::string line; std::getline(stream, line);) {
    if (!is_noise(line, is_below_worker)) lines.push_back(line.substr(0, kMostLineBytes));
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
