#include "store/files/file_names.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/random.hpp"

namespace opvet {
namespace {

std::string folder_name_of(const std::string& name) {
  constexpr std::size_t kLongest = 100;  // so that a whole path stays within the 255 bytes that small systems allow
  constexpr std::size_t kHashLength = 17;
  const std::string whole = file_name_of(name);
  return whole.size() <= kLongest
             ? whole
             : fmt::format("{}~{:016x}", whole.substr(0, kLongest - kHashLength), stable_hash(name));
}

}  // namespace

std::string file_name_of(std::string_view name) {
  std::string escaped;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<unsigned char>(name[i]);
    // A dot hides a file where it comes first, and FAT drops it where it comes last.
    const bool is_inner_dot = byte == '.' && i > 0 && i + 1 < name.size();
    const bool is_plain =
        std::isalnum(byte) != 0 || std::string_view("_-+=,[]").find(name[i]) != std::string_view::npos;
    escaped += is_plain || is_inner_dot ? std::string(1, name[i]) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

std::string name_of_file(std::string_view file_name) {
  std::string name;
  while (!file_name.empty()) {
    const char* start = file_name.data();
    auto byte = static_cast<unsigned char>(*start);
    const bool is_escape =
        *start == '%' && file_name.size() >= 3 && std::from_chars(start + 1, start + 3, byte, 16).ptr == start + 3;
    name += is_escape ? static_cast<char>(byte) : *start;
    file_name.remove_prefix(is_escape ? 3 : 1);
  }
  return name;
}

std::string case_folder_of(const std::string& suite, const std::string& id) {
  return fmt::format("cases/{}/{}", folder_name_of(suite), folder_name_of(id));
}

}  // namespace opvet
