#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Users' text, made safe to show and to paste.
namespace opvet {

// Invalid bytes become U+FFFD.
std::string valid_utf8(std::string_view bytes);
// One line of valid UTF-8, in which control characters are escapes such as \n and \x1b.
std::string printable(std::string_view text);
std::vector<std::string> printable_lines(std::string_view text);
// The start of valid UTF-8 text, ending in "…" if it had more than `most_bytes`.
std::string clipped(std::string_view text, std::size_t most_bytes);
// Printable text, with each of the `special` ASCII characters as an XML and HTML character reference.
std::string with_entities(std::string_view text, std::string_view special = "&<>\"");

inline bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// One printable line that bash splits into exactly these words.
std::string shell_command(const std::vector<std::string>& words);
// The words of a line that `shell_command` made; none for any other syntax.
std::optional<std::vector<std::string>> shell_words(std::string_view command);

}  // namespace opvet
