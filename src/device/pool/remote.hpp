#pragma once

#include <functional>
#include <string>

#include "device/address.hpp"
#include "device/pool/process.hpp"
#include "device/wire/protocol.hpp"

namespace opvet {

struct Deadline {
  double at = 0;       // in monotonic seconds
  double allowed = 0;  // the whole limit, for messages
};

// Throws Fault::timeout where the deadline has passed.
void require_time(Deadline deadline);

// One worker, seen from opvet. Its calls throw DeviceFailure; after some, it is no longer usable.
class RemoteWorker {
 public:
  // Starts the process and loads the device. Throws InputError.
  RemoteWorker(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled);

  const Greeting& greeting() const { return greeting_; }
  bool is_usable() const { return !process_.has_ended(); }

  // `graph` is encoded.
  Tensors run(const std::string& graph, const Tensors& inputs, Deadline deadline);
  Differences differences(const std::string& graph, const DifferenceRequest& request, Directions directions,
                          Deadline deadline);

  // In two steps, so that several workers wind up at once. It lets users' code flush files and run exit handlers.
  void ask_to_close();
  void await_close();

 private:
  MessageWriter start_request(RequestKind kind) const;
  void exchange(MessageWriter& request, Deadline deadline, const std::function<void()>& read_reply);
  [[noreturn]] void give_up(Process::Event event, Deadline deadline);
  std::string running_kernel() const;

  bool in_python_;
  OutputRelay* relay_;
  std::function<bool()> cancelled_;
  Process process_;
  MessageReader reader_;
  Greeting greeting_;
};

}  // namespace opvet
