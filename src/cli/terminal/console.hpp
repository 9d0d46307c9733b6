#pragma once

#include <cstdint>
#include <string_view>

namespace opvet {

enum class Stream : std::uint8_t { out = 1, error = 2 };

// Makes a closed pipe an error of the write, which would otherwise end the program before its verdict.
void survive_closed_pipes();

// Throws InputError where standard output cannot take the text, unless its reader has gone, as under `| head`.
void print(Stream stream, std::string_view text);
// A message of opvet's own on standard error, made printable.
void complain(std::string_view message);

bool is_terminal(Stream stream);
bool takes_colour(Stream stream);

}  // namespace opvet
