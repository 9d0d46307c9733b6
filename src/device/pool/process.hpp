#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "device/pool/clock.hpp"
#include "device/pool/output.hpp"
#include "device/worker_host.hpp"

namespace opvet {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  WorkerHost* host = nullptr;  // starts the worker, in place of the command
};

// A child in a process group of its own. The group dies with this object, and with opvet however that ends.
// A worker on its host's own thread is no child: it ends as either side closes the socket.
class Process {
 public:
  enum class Event : std::uint8_t { message, end, deadline, cancelled };

  // Throws std::system_error.
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(0); }

  int socket() const { return socket_.get(); }
  int memory() const { return memory_.get(); }
  CapturedOutput& output() { return output_; }
  bool is_host_itself() const { return host_ != nullptr && !host_->forks(); }

  Event wait(double deadline, const std::function<bool()>& cancelled);
  bool has_ended() const;
  void signal(int number) const;
  // Gives it `grace` seconds to end by itself, then kills the group. Says how it ended, as "exited with status 3".
  std::string stop(double grace);

 private:
  void read_output();
  int kill_and_reap() const;

  WorkerHost* host_;
  pid_t pid_ = -1;  // -1 once it is stopped
  Descriptor socket_;
  Descriptor memory_;
  Descriptor lifeline_;
  Descriptor output_pipe_;
  CapturedOutput output_;
};

}  // namespace opvet
