#include "cli/serve/watch.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/stopwatch.hpp"
#include "cli/serve/backlog.hpp"
#include "cli/serve/watched_call.hpp"
#include "device/wire/protocol.hpp"
#include "report/html.hpp"
#include "report/json_report.hpp"
#include "report/terminal.hpp"
#include "spec/read/read_contract.hpp"
#include "tensor/transpose.hpp"

namespace opvet {
namespace {

class WatchChannel {
 public:
  WatchChannel() {
    std::array<int, 2> ends{};
    if (memory < 0 || ftruncate(memory, kKernelNameBytes) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot open a channel to the caller");
    socket = ends[0];
    tell_caller({{"channel", true}}, std::array{ends[1], memory});
    close(ends[1]);
  }
  WatchChannel(const WatchChannel&) = delete;
  WatchChannel& operator=(const WatchChannel&) = delete;
  ~WatchChannel() {
    close(socket);
    close(memory);
  }

  int memory = memfd_create("opvet-watch", MFD_CLOEXEC);
  int socket = -1;
};

Message forms_of_report(const Message& request, const Facts& versions) {
  Report report = parse_report(request.at("report").dump(), "the watch's report");
  report.versions = versions;
  Message forms{{"text", to_terminal(report, {}, {})}, {"json", to_json(report)}};
  if (request.at("wants_html").get<bool>()) forms["html"] = to_html(report, {});
  return forms;
}

WatchedCall read_call(const Message& request, MessageReader& reader) {
  WatchedCall call{.op = request.at("op"),
                   .input_names = request.at("inputs"),
                   .output_names = request.at("outputs"),
                   .contract = request.at("contract").dump(),
                   .architecture = request.at("architecture")};
  reader.get_integer();  // the trace has the form of a worker's reply
  call.trace = get_trace(reader);
  call.inputs = get_tensors(reader);
  call.results = get_tensors(reader);
  reader.release();
  return call;
}

// A weight often comes as it lies in memory, which saves the model's thread a slow copy.
WatchedCall with_inputs_in_order(WatchedCall call, const Message& request) {
  for (const std::size_t place : request.at("transposed"))
    call.inputs.at(place) = transposed_matrix(call.inputs.at(place));
  return call;
}

Message verdict_on_call(const WatchedCall& call) {
  const Stopwatch watch;
  Report report{.results = {judge_watched_call(call)}};
  report.results[0].seconds = watch.seconds();
  return Message::parse(to_json(report)).at("results").at(0);
}

template <class Answer>
Message answer_or_error(Answer answer) {
  try {
    return answer();
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

// With `most_left`, the call joins the backlog, and the reply has the verdicts of earlier ones.
Message answer_watch(MessageReader& reader, Backlog& backlog, const Facts& versions) {
  const Message request = Message::parse(reader.get_text());
  if (request.contains("most_left")) {
    if (request.contains("op")) {
      backlog.add([request, call = read_call(request, reader)] {
        return answer_or_error([&] { return verdict_on_call(with_inputs_in_order(call, request)); });
      });
    }
    return {{"verdicts", backlog.take_answers(request.at("most_left"))}};
  }
  if (request.contains("op")) {
    const WatchedCall call = with_inputs_in_order(read_call(request, reader), request);
    if (request.contains("save"))
      save_watched_call(call, request.at("description"), request.at("save").get<std::string>());
    return verdict_on_call(call);
  }
  if (request.contains("report")) return forms_of_report(request, versions);
  parse_contracts(Message{{"*", request.at("contract")}}.dump(), "`contract`");  // before any call is made
  return Message::object();
}

}  // namespace

Message serve_watch(const Facts& versions) {
  const WatchChannel channel;
  MessageWriter greeting(channel.memory);
  put_dtype_table(greeting);
  greeting.send(channel.socket);
  MessageReader reader(channel.memory);
  Backlog backlog;
  while (reader.receive(channel.socket)) {
    const Message answer = answer_or_error([&] { return answer_watch(reader, backlog, versions); });
    MessageWriter reply(channel.memory);
    reply.put_text(answer.dump(-1, ' ', false, Message::error_handler_t::replace));
    reply.send(channel.socket);
  }
  return Message::object();
}

}  // namespace opvet
