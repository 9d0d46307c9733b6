#include "cli/terminal/console.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace opvet {

// A handler, since workers would inherit SIG_IGN.
void survive_closed_pipes() {
  std::signal(SIGPIPE, [](int) {});
}

void print(Stream stream, std::string_view text) {
  std::FILE* file = stream == Stream::out ? stdout : stderr;
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
  if (!written && stream == Stream::out && errno != EPIPE) {
    throw InputError(fmt::format("standard output: cannot write: {}", std::strerror(errno)));
  }
}

void complain(std::string_view message) {
  print(Stream::error, fmt::format("opvet: {}\n", fmt::join(printable_lines(message), "\n  ")));
}

bool is_terminal(Stream stream) {
  const char* kind = std::getenv("TERM");
  return ::isatty(static_cast<int>(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool takes_colour(Stream stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return is_terminal(stream) && (no_colour == nullptr || *no_colour == '\0');
}

}  // namespace opvet
