#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/thread_pool.hpp"
#include "cli/commands/commands.hpp"
#include "cli/terminal/console.hpp"
#include "device/pool/worker_pool.hpp"

namespace opvet {
namespace {

std::string availability_of(const std::string& name) {
  try {
    return "works: " + WorkerPool(parse_device_address(name), 1).info().description;
  } catch (const UnavailableDevice& error) {
    return "not available: " + error.reason;
  } catch (const InputError& error) {
    return fmt::format("not available: {}", error.what());
  }
}

}  // namespace

int devices_command(const Arguments& /*arguments*/) {
  constexpr int kNameWidth = 12;
  const std::vector<std::string> names = named_devices();
  std::vector<std::string> answers(names.size());
  parallel_for(names.size(), names.size(), [&](std::size_t i) { answers[i] = availability_of(names[i]); });
  for (std::size_t i = 0; i < names.size(); ++i) {
    print(Stream::out, fmt::format("{:<{}}{}\n", names[i], kNameWidth,
                                   fmt::join(printable_lines(answers[i]), "\n" + std::string(kNameWidth, ' '))));
  }
  print(Stream::out,
        "\nA file is a device too: PATH.so (C, C++ or CUDA), PATH.py (Python) or PATH.h5 (a recording).\n"
        "So is DIR/, a folder of results as .npy files.\n");
  return kExitPassed;
}

}  // namespace opvet
