#pragma once

#include <functional>
#include <string>

#include "device/address.hpp"
#include "device/pool/process.hpp"
#include "device/wire/protocol.hpp"

namespace opvet {

struct TimeLimits {
  double call_seconds = 0;        // a kernel that takes longer for one call has timed out
  double give_up_at = kInfinity;  // in monotonic seconds: differences that go on beyond it throw OutOfTime
};

// One worker, seen from opvet. Its calls throw DeviceFailure; after some, it is no longer usable.
class RemoteWorker {
 public:
  // Starts the process and loads the device. Throws InputError, or std::system_error for a lack of descriptors.
  RemoteWorker(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled);

  // Loads the device anew, in a Python worker that another pool has left. Throws InputError.
  void reopen(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled);
  // It no longer refers to anything of its pool.
  void leave_pool();

  const Greeting& greeting() const { return greeting_; }
  bool is_usable() const { return !process_.has_ended(); }
  bool is_host_itself() const { return process_.is_host_itself(); }
  // Empty for none. It outlasts a crash.
  std::string running_kernel() const;

  // `graph` is encoded.
  Tensors run(const std::string& graph, const Tensors& inputs, double seconds, int seed = 0);
  Trace trace(const std::string& graph, const Tensors& inputs, bool needs_gradient, double seconds);
  Index cost(const std::string& graph, const Tensors& inputs, Index limit, double seconds);
  Observation observe(const std::string& graph, const Tensors& inputs, Index limit, double seconds);
  Differences differences(const std::string& graph, const DifferenceRequest& request, Directions directions,
                          TimeLimits limits);

  // After a case. Its calls reuse the shared memory, since fresh pages cost more than copying into them.
  void release_memory() const;
  // In two steps, so that several workers wind up at once. It lets users' code flush files and run exit handlers.
  void ask_to_close();
  void await_close();
  void kill() { process_.stop(0); }

 private:
  void open(const DeviceAddress& address);
  MessageWriter start_request(RequestKind kind) const;
  MessageWriter start_call(RequestKind kind, const std::string& graph, const Tensors& inputs, double seconds) const;
  void exchange(MessageWriter& request, double seconds, const std::function<void()>& read_reply);
  Process::Event await_differences(TimeLimits limits);
  void take_reply(Process::Event event, double seconds, const std::function<void()>& read_reply);
  [[noreturn]] void give_up(Process::Event event, double seconds);
  std::uint64_t calls_begun() const;
  std::string culprit() const;

  bool in_python_;
  OutputRelay* relay_;
  std::function<bool()> cancelled_;
  Process process_;
  MessageReader reader_;
  Greeting greeting_;
};

}  // namespace opvet
