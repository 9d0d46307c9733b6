#include "device/pool/remote.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/error.hpp"
#include "device/pool/launch.hpp"

namespace opvet {
namespace {

constexpr double kStartUpSeconds = 300;  // a kernel file may compile an extension as it is imported
constexpr double kExitSeconds = 2;
constexpr double kTracebackSeconds = 0.2;
constexpr double kProgressSeconds = 0.1;  // how often the count of calls is read
// A worker copies and guards large tensors, and that is no part of the kernel's time.
constexpr double kLeastBytesPerSecond = 50e6;

double copying_seconds(const MessageWriter& request) {
  return static_cast<double>(request.size()) / kLeastBytesPerSecond;
}

[[noreturn]] void refuse_device(const DeviceAddress& address, std::string_view reason) {
  throw UnavailableDevice(address.target, std::string(reason));
}

Process start_process(const DeviceAddress& address) {
  try {
    return Process(address.host != nullptr ? Launch{.host = address.host} : launch_for(address.kind));
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::too_many_files_open) {
      throw std::system_error(error.code(), "cannot start a worker; raise `ulimit -n`, or lower --jobs");
    }
    const char* hint = runs_in_python(address.kind) ? "; OPVET_PYTHON names the interpreter" : "";
    refuse_device(address, fmt::format("{}{}", error.what(), hint));
  }
}

}  // namespace

RemoteWorker::RemoteWorker(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled)
    : in_python_(runs_in_python(address.kind)),
      relay_(address.kind == DeviceKind::framework ? nullptr : &relay),  // frameworks chatter as they are imported
      cancelled_(std::move(cancelled)),
      process_(start_process(address)),
      reader_(process_.memory()) {
  open(address);
  relay_ = &relay;
}

void RemoteWorker::reopen(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled) {
  relay_ = &relay;
  cancelled_ = std::move(cancelled);
  open(address);
}

void RemoteWorker::leave_pool() {
  relay_ = nullptr;
  cancelled_ = nullptr;
  process_.output().start(nullptr);
}

void RemoteWorker::open(const DeviceAddress& address) {
  MessageWriter request = start_request(RequestKind::open);
  request.put_integer(static_cast<std::int64_t>(address.kind));
  request.put_text(address.target);
  put_dtype_table(request);
  request.put_text(address.loader);
  request.put_integer(address.is_baseline ? 1 : 0);
  try {
    exchange(request, kStartUpSeconds, [this] { greeting_ = get_greeting(reader_); });
  } catch (const DeviceFailure& failure) {
    if (!address.loader.empty() && failure.fault == Fault::malformed) throw InputError(failure.what());
    refuse_device(address, failure.what());
  }
}

Tensors RemoteWorker::run(const std::string& graph, const Tensors& inputs, double seconds, int seed) {
  MessageWriter request = start_call(RequestKind::run, graph, inputs, seconds);
  if (in_python_) request.put_integer(seed);
  Tensors results;
  exchange(request, seconds, [&] { results = get_tensors(reader_); });
  return results;
}

Trace RemoteWorker::trace(const std::string& graph, const Tensors& inputs, bool needs_gradient, double seconds) {
  Trace trace;
  if (!in_python_) return trace;
  MessageWriter request = start_call(RequestKind::trace, graph, inputs, seconds);
  request.put_integer(needs_gradient ? 1 : 0);
  exchange(request, seconds, [&] { trace = get_trace(reader_); });
  return trace;
}

Index RemoteWorker::cost(const std::string& graph, const Tensors& inputs, Index limit, double seconds) {
  Index cost = 0;
  if (!in_python_) return cost;
  MessageWriter request = start_call(RequestKind::cost, graph, inputs, seconds);
  request.put_integer(limit);
  exchange(request, seconds, [&] { cost = reader_.get_integer(); });
  return cost;
}

Observation RemoteWorker::observe(const std::string& graph, const Tensors& inputs, Index limit, double seconds) {
  if (!in_python_) return {run(graph, inputs, seconds)};
  MessageWriter request = start_call(RequestKind::observe, graph, inputs, seconds);
  request.put_integer(limit);
  Observation observation;
  exchange(request, seconds, [&] { observation = get_observation(reader_); });
  return observation;
}

Differences RemoteWorker::differences(const std::string& graph, const DifferenceRequest& request, Directions directions,
                                      TimeLimits limits) {
  MessageWriter message = start_request(RequestKind::differences);
  put_difference_request(message, request, graph, directions);
  Differences differences;
  process_.output().start(relay_);
  take_reply(message.send(process_.socket()) ? await_differences(limits) : Process::Event::end, limits.call_seconds,
             [&] { differences = get_differences(reader_); });
  return differences;
}

void RemoteWorker::release_memory() const { release_shared_memory(process_.memory()); }

void RemoteWorker::ask_to_close() {
  process_.output().start(relay_);
  start_request(RequestKind::close).send(process_.socket());
}

void RemoteWorker::await_close() {
  process_.stop(kExitSeconds);
  process_.output().flush();
}

MessageWriter RemoteWorker::start_request(RequestKind kind) const {
  MessageWriter request(process_.memory());
  request.put_integer(static_cast<std::int64_t>(kind));
  return request;
}

MessageWriter RemoteWorker::start_call(RequestKind kind, const std::string& graph, const Tensors& inputs,
                                       double seconds) const {
  MessageWriter request = start_request(kind);
  request.put_text(graph);
  put_tensors(request, inputs);
  if (in_python_) {
    put_placements(request, inputs);
    request.put_real(seconds + copying_seconds(request));
  }
  return request;
}

void RemoteWorker::exchange(MessageWriter& request, double seconds, const std::function<void()>& read_reply) {
  process_.output().start(relay_);
  const double deadline = is_host_itself() ? kInfinity : monotonic_seconds() + seconds + copying_seconds(request);
  take_reply(request.send(process_.socket()) ? process_.wait(deadline, cancelled_) : Process::Event::end, seconds,
             read_reply);
}

// The worker makes many calls for one request, and each call that begins has its own time.
Process::Event RemoteWorker::await_differences(TimeLimits limits) {
  std::uint64_t calls = calls_begun();
  for (double deadline = monotonic_seconds() + limits.call_seconds;;) {
    const Process::Event event = process_.wait(std::min(deadline, monotonic_seconds() + kProgressSeconds), cancelled_);
    if (event != Process::Event::deadline) return event;
    const double now = monotonic_seconds();
    if (const std::uint64_t before = std::exchange(calls, calls_begun()); before == calls) {
      if (now >= deadline) return event;
    } else if (now >= limits.give_up_at) {
      kill();
      throw OutOfTime();
    } else {
      deadline = now + limits.call_seconds;
    }
  }
}

void RemoteWorker::take_reply(Process::Event event, double seconds, const std::function<void()>& read_reply) {
  if (event != Process::Event::message || !reader_.receive(process_.socket())) give_up(event, seconds);
  process_.output().flush();
  try {
    if (const std::int64_t outcome = reader_.get_integer(); outcome != kSuccess) {
      const std::string message = reader_.get_text();
      const bool needs_restart = reader_.get_integer() != 0;
      const auto guard = static_cast<Guard>(reader_.get_integer());
      if (needs_restart) process_.stop(0);
      if (guard != Guard::unknown) throw DeviceFailure(guard, message);
      throw DeviceFailure(static_cast<Fault>(outcome), message);
    }
    read_reply();
  } catch (const DeviceFailure&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    process_.stop(0);
    throw DeviceFailure(Fault::crash, fmt::format("{} left a damaged reply: {}", culprit(), error.what()));
  }
}

void RemoteWorker::give_up(Process::Event event, double seconds) {
  if (event == Process::Event::cancelled) {
    process_.stop(0);
    throw DeviceFailure(Fault::crash, "interrupted");
  }
  const bool late = event == Process::Event::deadline;
  if (late) process_.signal(SIGUSR1);  // Python then prints where it is
  std::string end = process_.stop(late ? kTracebackSeconds : kExitSeconds);
  if (late) end = fmt::format("timed out after {:g} s", seconds);
  throw DeviceFailure(late ? Fault::timeout : Fault::crash,
                      fmt::format("{} {}{}", culprit(), end, process_.output().take_last_lines()));
}

std::uint64_t RemoteWorker::calls_begun() const {
  std::uint64_t calls = 0;
  return pread(process_.memory(), &calls, sizeof calls, kCallCountOffset) > 0 ? calls : 0;
}

std::string RemoteWorker::running_kernel() const {
  std::array<char, kKernelNameBytes + 1> name{};
  return pread(process_.memory(), name.data(), kKernelNameBytes, 0) > 0 ? name.data() : "";
}

std::string RemoteWorker::culprit() const {
  const std::string kernel = running_kernel();
  return kernel.empty() ? "the worker" : kernel;
}

}  // namespace opvet
