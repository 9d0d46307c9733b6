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

[[noreturn]] void refuse_device(const DeviceAddress& address, std::string_view reason) {
  throw InputError(fmt::format("device {} is not available: {}", address.target, reason));
}

Process start_process(const DeviceAddress& address) {
  try {
    return Process(launch_for(address.kind));
  } catch (const std::system_error& error) {
    const char* hint = runs_in_python(address.kind) ? "; OPVET_PYTHON names the interpreter" : "";
    refuse_device(address, fmt::format("{}{}", error.what(), hint));
  }
}

}  // namespace

void require_time(Deadline deadline) {
  if (monotonic_seconds() >= deadline.at) {
    throw DeviceFailure(Fault::timeout, fmt::format("timed out: the case has used up its {:g} s", deadline.allowed));
  }
}

RemoteWorker::RemoteWorker(const DeviceAddress& address, OutputRelay& relay, std::function<bool()> cancelled)
    : in_python_(runs_in_python(address.kind)),
      relay_(address.kind == DeviceKind::framework ? nullptr : &relay),  // frameworks chatter as they are imported
      cancelled_(std::move(cancelled)),
      process_(start_process(address)),
      reader_(process_.memory()) {
  MessageWriter request = start_request(RequestKind::open);
  request.put_integer(static_cast<std::int64_t>(address.kind));
  request.put_text(address.target);
  put_dtype_table(request);
  try {
    exchange(request, {monotonic_seconds() + kStartUpSeconds, kStartUpSeconds},
             [this] { greeting_ = get_greeting(reader_); });
  } catch (const DeviceFailure& failure) {
    refuse_device(address, failure.what());
  }
  relay_ = &relay;
}

Tensors RemoteWorker::run(const std::string& graph, const Tensors& inputs, Deadline deadline) {
  MessageWriter request = start_request(RequestKind::run);
  request.put_text(graph);
  put_tensors(request, inputs);
  if (in_python_) put_placements(request, inputs);
  Tensors results;
  exchange(request, deadline, [&] { results = get_tensors(reader_); });
  return results;
}

Differences RemoteWorker::differences(const std::string& graph, const DifferenceRequest& request, Directions directions,
                                      Deadline deadline) {
  MessageWriter message = start_request(RequestKind::differences);
  put_difference_request(message, request, graph, directions);
  Differences differences;
  exchange(message, deadline, [&] { differences = get_differences(reader_); });
  return differences;
}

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

void RemoteWorker::exchange(MessageWriter& request, Deadline deadline, const std::function<void()>& read_reply) {
  require_time(deadline);
  process_.output().start(relay_);
  const auto event = request.send(process_.socket()) ? process_.wait(deadline.at, cancelled_) : Process::Event::end;
  if (event != Process::Event::message || !reader_.receive(process_.socket())) give_up(event, deadline);
  process_.output().flush();
  try {
    if (const std::int64_t outcome = reader_.get_integer(); outcome != kSuccess) {
      const std::string message = reader_.get_text();
      if (reader_.get_integer() != 0) process_.stop(0);
      throw DeviceFailure(static_cast<Fault>(outcome), message);
    }
    read_reply();
    reader_.release();
  } catch (const DeviceFailure&) {
    throw;
  } catch (const std::exception& error) {
    process_.stop(0);
    throw DeviceFailure(Fault::crash, fmt::format("{} left a damaged reply: {}", running_kernel(), error.what()));
  }
}

void RemoteWorker::give_up(Process::Event event, Deadline deadline) {
  if (event == Process::Event::cancelled) {
    process_.stop(0);
    throw DeviceFailure(Fault::crash, "interrupted");
  }
  const bool late = event == Process::Event::deadline;
  if (late) process_.signal(SIGUSR1);  // Python then prints where it is
  std::string end = process_.stop(late ? kTracebackSeconds : kExitSeconds);
  if (late) end = fmt::format("timed out after {:g} s", deadline.allowed);
  throw DeviceFailure(late ? Fault::timeout : Fault::crash,
                      fmt::format("{} {}{}", running_kernel(), end, process_.output().take_last_lines()));
}

std::string RemoteWorker::running_kernel() const {
  std::array<char, kKernelNameBytes + 1> name{};
  const bool known = pread(process_.memory(), name.data(), kKernelNameBytes, 0) > 0 && name[0] != '\0';
  return known ? name.data() : "the worker";
}

}  // namespace opvet
