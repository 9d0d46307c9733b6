#include "base/nearest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace opvet {
namespace {

std::string folded_name(std::string_view name) {
  std::string folded;
  for (const char letter : name) {
    if (letter == '_' || letter == '-' || letter == ' ') continue;
    folded += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return folded;
}

// Insertions, deletions, substitutions, and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  constexpr std::size_t kMostEdits = 2;
  constexpr std::size_t kLettersPerEdit = 3;
  const std::string wanted = folded_name(typed);
  std::optional<std::string> nearest;
  std::size_t least = kMostEdits + 1;
  for (const std::string& name : names) {
    const std::string folded = folded_name(name);
    const auto [shorter, longer] = std::minmax({wanted.size(), folded.size()});
    if (longer - shorter > kMostEdits) continue;
    const std::size_t distance = edit_distance(wanted, folded);
    if (distance < least && distance <= longer / kLettersPerEdit) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const std::optional<std::string> nearest = nearest_name(typed, names);
  return nearest ? fmt::format("; did you mean {:?}?", *nearest) : "";
}

}  // namespace opvet
