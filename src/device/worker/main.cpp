// The worker of the built-in devices and of C plugins. opvet starts it with the descriptors of device/wire/channel.hpp.

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "backend/cpu_plugin.hpp"
#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "device/address.hpp"
#include "device/worker/built_in.hpp"
#include "device/worker/cuda_module.hpp"
#include "device/worker/frame.hpp"
#include "device/worker/guarded.hpp"

namespace opvet {
namespace {

Greeting oracle_greeting() {
  Greeting greeting{.description = "the oracle: plain code in double, and in long double for float64"};
  for (const Op* op : public_ops()) greeting.kernels.push_back({op->name});
  return greeting;
}

class CountedOracle : public OracleDevice {
 public:
  Tensors run(const Graph& graph, const Tensors& inputs) override {
    note_running_kernel("");
    return OracleDevice::run(graph, inputs);
  }
};

class Server {
 public:
  // Writes the reply. Throws what a failure's reply is made of.
  void answer(RequestKind kind, MessageReader& request, MessageWriter& reply) {
    if (kind == RequestKind::open) {
      const auto device = static_cast<DeviceKind>(request.get_integer());
      put_greeting(reply, open(device, request.get_text()));
    } else if (kind == RequestKind::run) {
      const Graph graph = get_graph(request);
      const Tensors inputs = get_tensors(request);
      request.release();
      put_tensors(reply, device_->run(graph, inputs));
    } else {
      const DifferenceRequest differences = get_difference_request(request);
      request.release();
      put_differences(reply, device_->differences(differences));
    }
  }

  // A kernel that wrote out of bounds on the host may have reached beyond the fences too.
  bool is_spoilt_by(Fault fault) const {
    return fault == Fault::crash || (fault == Fault::guard && library_->memory().is_host());
  }

 private:
  Greeting open(DeviceKind kind, const std::string& target) {
    if (kind == DeviceKind::reference) {
      device_ = std::make_unique<CountedOracle>();
      return oracle_greeting();
    }
    if (kind == DeviceKind::plugin) {
      // A sanitizer's handlers would turn the signal of a user's kernel into an exit status.
      for (const int signal : {SIGBUS, SIGFPE, SIGILL}) std::signal(signal, SIG_DFL);
      explain_segmentation_faults();
      device_ = std::make_unique<GuardedDevice>(library_.emplace(load_plugin(target), 0, fenced_host_memory()));
    } else {
      const int ordinal = target.starts_with("cuda:") ? std::stoi(target.substr(5)) : 0;
      library_.emplace(kind == DeviceKind::cuda ? load_cuda_module(ordinal) : cpu_plugin(), ordinal, host_memory());
      device_ = std::make_unique<BuiltInDevice>(*library_);
    }
    return library_->greeting();
  }

  std::optional<Library> library_;
  std::unique_ptr<Device> device_;
};

MessageWriter failure_reply(Fault fault, const std::string& message, bool needs_restart, Guard guard = Guard::unknown) {
  MessageWriter reply(kWorkerMemory);
  reply.put_integer(static_cast<std::int64_t>(fault));
  reply.put_text(message);
  reply.put_integer(needs_restart ? 1 : 0);
  reply.put_integer(static_cast<std::int64_t>(guard));
  return reply;
}

MessageWriter reply_to(Server& server, RequestKind kind, MessageReader& request) {
  note_running_kernel("");
  try {
    MessageWriter reply(kWorkerMemory);
    reply.put_integer(kSuccess);
    server.answer(kind, request, reply);
    return reply;
  } catch (const DeviceFailure& failure) {
    // Only the GPU reports a crash from here, and it does not know the kernel.
    const bool on_gpu = failure.fault == Fault::crash && !running_kernel().empty();
    return failure_reply(failure.fault,
                         on_gpu ? fmt::format("{} crashed with {}", running_kernel(), failure.what()) : failure.what(),
                         server.is_spoilt_by(failure.fault), failure.guard);
  } catch (const std::bad_alloc&) {
    return failure_reply(Fault::exception, "the worker ran out of memory", true);
  } catch (const std::exception& error) {
    return failure_reply(Fault::exception, error.what(), false);
  }
}

int serve() {
  for (const int descriptor : {kWorkerSocket, kWorkerMemory, kWorkerLifeline}) {
    if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) {
      std::fputs("opvet-worker is a part of opvet, which starts it\n", stderr);
      return 2;
    }
  }
  std::signal(SIGXFSZ, SIG_IGN);             // a write past the limit then fails, and says why
  std::setvbuf(stdout, nullptr, _IONBF, 0);  // what a kernel printed before it crashed is kept
  // Repeated runs free and allocate the same buffers; keeping them saves a page fault for every page.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);

  set_thread_limit(1);  // opvet starts as many workers as it has jobs
  Server server;
  MessageReader request(kWorkerMemory);
  while (request.receive(kWorkerSocket)) {
    const auto kind = static_cast<RequestKind>(request.get_integer());
    if (kind == RequestKind::close) return 0;
    reply_to(server, kind, request).send(kWorkerSocket);
  }
  if (fcntl(kWorkerSocket, F_GETFD) < 0) throw std::runtime_error("it closed file descriptors that belong to opvet");
  return kill(0, SIGKILL);  // opvet is gone. Leaving first would cut the lifeline of a kernel's children
}

}  // namespace
}  // namespace opvet

int main() {
  try {
    return opvet::serve();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
