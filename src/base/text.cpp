#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>

namespace opvet {
namespace {

// What steers a terminal, breaks or reorders a line, or is not allowed in XML.
bool is_control(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

std::string escape_of(std::uint32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  return code < 0x80 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
}

bool needs_no_quotes(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-+=@%:,./").find(c) != std::string_view::npos;
}

std::string shell_word(const std::string& word) {
  if (!word.empty() && std::ranges::all_of(word, needs_no_quotes)) return word;
  std::string quoted;
  if (printable(word) == word) {
    for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return "'" + quoted + "'";
  }
  for (const char c : word) {
    if (c == '\0') {
      quoted += '?';  // no argument can hold it; only a filter can need it, and there this matches it
    } else {
      quoted += needs_no_quotes(c) ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return "$'" + quoted + "'";
}

// Moves one bare character or one quoted run from the start of `rest` to `word`.
bool take_piece(std::string_view& rest, std::string& word) {
  if (needs_no_quotes(rest[0]) || rest.starts_with("\\'")) {
    const std::size_t length = rest[0] == '\\' ? 2 : 1;
    word += rest[length - 1];
    rest.remove_prefix(length);
    return true;
  }
  const bool has_escapes = rest.starts_with("$'");
  const std::size_t start = has_escapes ? 2 : 1;
  const std::size_t end = rest.find('\'', start);
  if (rest[start - 1] != '\'' || end == std::string_view::npos) return false;
  for (std::size_t at = start; at < end; ++at) {
    auto byte = static_cast<unsigned char>(rest[at]);
    if (has_escapes && byte == '\\') {
      if (at + 3 >= end || rest[at + 1] != 'x') return false;
      const char* digits = rest.data() + at + 2;
      if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return false;
      at += 3;
    }
    word += static_cast<char>(byte);
  }
  rest.remove_prefix(end + 1);
  return true;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) {
  using nlohmann::json;
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string printable(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string shown;
  for (std::size_t at = 0; at < valid.size();) {
    const auto lead = static_cast<unsigned char>(valid[at]);
    const int length = std::max(1, std::countl_one(lead));
    std::uint32_t code = lead & (0xffU >> length);
    for (int i = 1; i < length; ++i) code = (code << 6) | (valid[at + i] & 0x3f);
    shown += is_control(code) ? escape_of(code) : valid.substr(at, length);
    at += length;
  }
  return shown;
}

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines.push_back(printable(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string clipped(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  while (most_bytes > 0 && continues_character(text[most_bytes])) --most_bytes;
  return std::string(text.substr(0, most_bytes)) + "…";
}

std::string with_entities(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : fmt::format("&#{};", int{c});
    }
  }
  return escaped;
}

std::string shell_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), shell_word);
  return fmt::to_string(fmt::join(quoted, " "));
}

std::optional<std::vector<std::string>> shell_words(std::string_view command) {
  std::vector<std::string> words;
  while (!command.empty()) {
    std::string& word = words.emplace_back();
    do {
      if (!take_piece(command, word)) return std::nullopt;
    } while (!command.empty() && command[0] != ' ');
    if (!command.empty()) command.remove_prefix(1);
  }
  return words;
}

}  // namespace opvet
