// Answers the Python package. Its standard input is a socket, on which each line of JSON gets one in reply. What a
// check prints goes to standard output and error, as with any command.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/commands/commands.hpp"
#include "cli/output/outcome.hpp"
#include "cli/terminal/console.hpp"
#include "graph/op.hpp"
#include "run/run.hpp"
#include "run/status.hpp"
#include "store/atomic_file.hpp"

namespace opvet {
namespace {

using ServedJson = nlohmann::json;

// A check under way ends as after Ctrl-C once the caller is gone.
void stop_when_caller_hangs_up() {
  std::signal(SIGTERM, [](int) {});
  std::thread([] {
    pollfd socket{STDIN_FILENO, POLLRDHUP};
    TEMP_FAILURE_RETRY(poll(&socket, 1, -1));
    kill(getpid(), SIGTERM);
  }).detach();
}

ServedJson signature_of_op(const std::string& name) {
  const Op* op = find_op(name);
  if (op == nullptr) return nullptr;
  ServedJson signature{{"inputs", ServedJson::array()}, {"attrs", ServedJson::array()}, {"outputs", op->outputs}};
  for (const Operand& input : op->inputs) signature["inputs"].push_back(input.name);
  for (const Attribute& attr : op->attrs) signature["attrs"].push_back(attr.name);
  return signature;
}

// The caller has asked for these checks on its own arguments, so a kernel that cannot take one has failed it.
void fail_skipped_checks(CaseResult& result, const ServedJson& hints) {
  for (CheckResult& check : result.checks) {
    if (check.status != Status::skipped || !hints.contains(check.check)) continue;
    check.status = Status::failed;
    check.message += hints.at(check.check).get<std::string>();
    if (!is_failure(result.status)) result.status = Status::failed;
  }
}

Report judge_given(std::vector<Case> given, const ServedJson& request, const RunOptions& options, Observer& observer) {
  for (InputRecipe& input : given.at(0).inputs) {
    if (request.at("placed").contains(input.name)) input.layout = Layout::as_given;
  }
  Report report = run_cases(given, options, observer);
  for (CaseResult& result : report.results) fail_skipped_checks(result, request.at("demanded"));
  return report;
}

// Each tensor's bytes go into a file of their own.
ServedJson smallest_cases(const Report& report) {
  ServedJson cases = ServedJson::object();
  int files = 0;
  for (const CaseResult& result : report.results) {
    for (const auto& [name, value] : result.smallest_integers) cases[result.id]["integers"][name] = value;
    for (const NamedTensor& input : result.smallest_inputs) {
      const std::string file = std::to_string(files++) + ".bin";
      const std::span bytes = input.tensor.bytes();
      write_file(file, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      const Placement placement = place(input.tensor.shape(), input.tensor.layout());
      cases[result.id]["inputs"][input.name] = {{"file", file},
                                                {"shape", input.tensor.shape()},
                                                {"strides", placement.strides},
                                                {"offset", placement.offset}};
    }
  }
  return cases;
}

// The request has the words of an `explore` command with one case, which is judged as it is before its variants.
ServedJson answer_check(const ServedJson& request) {
  const auto texts = request.at("words").get<std::vector<std::string>>();
  std::vector<const char*> words(texts.size());
  std::ranges::transform(texts, words.begin(), &std::string::c_str);
  Arguments arguments = parse_arguments(static_cast<int>(words.size()), words.data());
  arguments.run.tested_loader = request.at("tested").dump();
  arguments.run.baseline_loader = request.at("baseline").dump();
  arguments.shows_progress = false;
  const std::vector<Case> given = select_cases(arguments.paths, arguments.selection);
  ServedJson smallest;
  const int status = Outcome(arguments, given).follow([&](Observer& observer) {
    Report report = judge_given(given, request, arguments.run, observer);
    if (request.at("explores").get<bool>() && report.complete) {
      const Report first = std::exchange(report, explore(given, arguments.run, arguments.explore, observer));
      report.results.insert(report.results.begin(), first.results.begin(), first.results.end());
    }
    for (CaseResult& result : report.results) result.rerun.clear();
    smallest = smallest_cases(report);
    return report;
  });
  return {{"status", status}, {"smallest", smallest}};
}

ServedJson answer(const std::string& line) {
  try {
    const ServedJson request = ServedJson::parse(line);
    if (request.contains("describe")) return {{"signature", signature_of_op(request.at("describe"))}};
    return answer_check(request);
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return {{"status", kExitUnable}};
}

}  // namespace

int serve_command(const Arguments& /*arguments*/) {
  stop_when_caller_hangs_up();
  for (std::string line; std::getline(std::cin, line);) {
    const std::string reply = answer(line).dump() + "\n";
    if (write(STDIN_FILENO, reply.data(), reply.size()) != std::ssize(reply)) break;
  }
  return kExitPassed;
}

}  // namespace opvet
