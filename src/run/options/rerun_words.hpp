#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The words of a command, written so that no value is taken for an option.
namespace opvet {

inline std::string path_word(const std::filesystem::path& path) {
  return (path.string().starts_with('-') ? "." / path : path).string();
}

inline void add_option(std::vector<std::string>& words, const std::string& option, const std::string& value) {
  if (value.starts_with('-')) {
    words.push_back(option + "=" + value);
  } else {
    words.insert(words.end(), {option, value});
  }
}

}  // namespace opvet
