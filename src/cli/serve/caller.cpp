#include "cli/serve/caller.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>
#include <thread>

#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "base/text.hpp"
#include "cli/serve/stored_call.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

const Node& kernel_node(const Graph& graph) { return *std::ranges::find(graph.nodes, NodeKind::op, &Node::kind); }

// An input that the kernel does not take is a cotangent or a direction.
NamedTensors named_inputs(const Graph& graph, const Tensors& inputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = graph.name_of(graph.inputs[i]);
    const bool is_argument = std::ranges::count(kernel_node(graph).inputs, graph.inputs[i]) > 0;
    named.push_back({is_argument ? name : "d_" + name, inputs[i]});
  }
  return named;
}

std::string arguments_text(const NamedTensors& inputs, const Attrs& attrs) {
  std::vector<std::string> parts;
  for (const NamedTensor& input : inputs) {
    const Tensor& tensor = input.tensor;
    parts.push_back(fmt::format("{} {} {}", input.name, to_text(tensor.shape()), name_of(tensor.dtype())));
    if (tensor.layout() != Layout::contiguous) parts.back() += fmt::format(" {}", name_of(tensor.layout()));
  }
  for (const auto& [name, value] : attrs.items()) parts.push_back(fmt::format("{}={}", name, to_text(value)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::optional<Message> hear_caller() {
  std::string line;
  if (!std::getline(std::cin, line) || std::cin.eof()) return std::nullopt;
  return Message::parse(line);
}

void tell_caller(const Message& message, std::span<const int> descriptors) {
  std::string line = message.dump(-1, ' ', false, Message::error_handler_t::replace) + "\n";
  iovec text{line.data(), line.size()};
  msghdr packet{.msg_iov = &text, .msg_iovlen = 1};
  std::vector<char> control(CMSG_SPACE(descriptors.size_bytes()));
  if (!descriptors.empty()) {
    packet.msg_control = control.data();
    packet.msg_controllen = control.size();
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    *rights = {.cmsg_len = CMSG_LEN(descriptors.size_bytes()), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  TEMP_FAILURE_RETRY(sendmsg(STDIN_FILENO, &packet, MSG_NOSIGNAL));  // the next read shows a caller that is gone
}

void stop_when_caller_hangs_up() {
  std::signal(SIGTERM, [](int) {});
  std::thread([] {
    pollfd socket{STDIN_FILENO, POLLRDHUP};
    TEMP_FAILURE_RETRY(poll(&socket, 1, -1));
    kill(getpid(), SIGTERM);
  }).detach();
}

pid_t CallerAsHost::start(const WorkerEnds& ends) {
  const std::optional<Message> reply =
      ask({{"start", true}}, std::array{ends.output, ends.socket, ends.memory, ends.lifeline});
  if (!reply) throw std::system_error(EPIPE, std::generic_category(), "the caller is gone");
  return reply->at("pid");
}

int CallerAsHost::reap(pid_t fork) {
  const std::optional<Message> reply = ask({{"reap", fork}});
  return reply ? reply->at("status").get<int>() : 0;
}

void CallerAsHost::report_death(const std::string& kernel, const Graph& graph, const Tensors& inputs) {
  const Message& crash = request_.at("crash");
  const auto say = [&](const std::string& line) {
    dprintf(crash.at("stream").get<int>(), "opvet: %s\n", printable(line).c_str());
  };
  const Node& node = kernel_node(graph);
  const NamedTensors named = named_inputs(graph, inputs);
  say(fmt::format("the process ended in {}, called with {}", kernel, arguments_text(named, node.attrs)));
  try {
    const std::filesystem::path folder =
        make_unique_folder(std::filesystem::path(crash.at("folder").get<std::string>()) / ("crash-" + node.op + "-"));
    Message call = store_call(folder / "", named, named_texts(node.attrs));
    call.update({{"version", 1}, {"given", crash.at("given")}});
    write_file(folder / "call.json", call.dump(2) + "\n");
    say(fmt::format("opvet.load_repro({:?}) gives those arguments", folder.string()));
  } catch (const InputError& error) {
    say(fmt::format("they could not be stored: {}", error.what()));
  }
  say("with isolate=True, a crash fails only its check");
}

std::optional<Message> CallerAsHost::ask(const Message& question, std::span<const int> descriptors) {
  const std::scoped_lock lock(mutex_);
  tell_caller(question, descriptors);
  return hear_caller();
}

}  // namespace opvet
