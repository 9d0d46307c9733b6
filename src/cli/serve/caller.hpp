#pragma once

#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "device/worker_host.hpp"

// The Python process that `opvet serve` works for; see src/python/opvet/_serving. Standard input is a socket to it,
// on which each message is a line of JSON.
namespace opvet {

using Message = nlohmann::json;

// Nothing once the caller is gone.
std::optional<Message> hear_caller();
void tell_caller(const Message& message, std::span<const int> descriptors = {});

// A check under way then ends as after Ctrl-C.
void stop_when_caller_hangs_up();

// The caller as the host of the workers of one check.
class CallerAsHost final : public WorkerHost {
 public:
  explicit CallerAsHost(const Message& request) : request_(request) {}

  bool forks() const override { return request_.at("isolates"); }
  pid_t start(const WorkerEnds& ends) override;
  int reap(pid_t fork) override;
  // Prints the arguments on the caller's standard error, and stores them in the caller's folder.
  void report_death(const std::string& kernel, const Graph& graph, const Tensors& inputs) override;

 private:
  std::optional<Message> ask(const Message& question, std::span<const int> descriptors = {});

  const Message& request_;
  std::mutex mutex_;
};

}  // namespace opvet
