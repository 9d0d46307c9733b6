#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "spec/case.hpp"

namespace opvet {

// * stands for any text and ? for one character; everything else stands for itself.
bool matches_glob(std::string_view glob, std::string_view text);

// What --filter and --exclude say.
struct Selection {
  std::vector<std::string> filters;
  std::vector<std::string> excludes;

  // By the case's id, or by SUITE/CASE.
  bool has_case(const std::string& suite, const std::string& id) const;
  // By its path, with or without the leading slash.
  bool has_dataset(std::string_view path) const;
};

// The selected cases of these specs, at least one. Throws InputError.
std::vector<Case> select_cases(const std::vector<std::filesystem::path>& specs, const Selection& selection);

}  // namespace opvet
