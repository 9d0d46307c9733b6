#include "store/cases/case_layout.hpp"

#include <algorithm>

namespace opvet::hdf5 {
namespace {

constexpr std::array<std::pair<std::string_view, char>, 4> kEscapes{
    {{"%2E", '.'}, {"%2F", '/'}, {"%00", '\0'}, {"%25", '%'}}};

std::optional<char> escaped_at_start(std::string_view text) {
  for (const auto& [code, letter] : kEscapes) {
    if (text.starts_with(code)) return letter;
  }
  return std::nullopt;
}

// A case may be called "inputs", and so may a tensor. Only a case has groups with the names of parts.
bool has_part_group(const Object& object) {
  return std::ranges::any_of(
      kCaseParts, [&](const CasePart& part) { return object.has(part.name) && object.child(part.name).is_group(); });
}

bool holds_only_cases(const Object& object) {
  if (!object.is_group() || holds_parts(object)) return false;
  return std::ranges::any_of(object.links().names, [&](const auto& name) { return holds_parts(object.child(name)); });
}

}  // namespace

std::string escape_name(std::string_view name) {
  if (name == ".") return "%2E";
  std::string escaped;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '/' || name[i] == '\0' || escaped_at_start(name.substr(i))) {
      escaped += std::ranges::find(kEscapes, name[i], &decltype(kEscapes)::value_type::second)->first;
    } else {
      escaped += name[i];
    }
  }
  return escaped;
}

std::string unescape_name(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const std::optional<char> letter = escaped_at_start(name);
    plain += letter.value_or(name[0]);
    name.remove_prefix(letter ? 3 : 1);
  }
  return plain;
}

bool holds_parts(const Object& object) {
  return std::ranges::any_of(kCaseParts, [&](const CasePart& part) {
    return object.has(part.name) && (part.nests || !has_part_group(object.child(part.name)));
  });
}

std::optional<Object> find_case_in(const Object& parent, const std::string& id) {
  std::optional<Object> found = parent.find(escape_name(id));
  if (!found && id.find('/') != std::string::npos) {
    found = parent.find(id);
    if (found && found->path() != parent.path() + "/" + id) return std::nullopt;  // "a/" is not case "a"
  }
  if (!found || holds_only_cases(*found)) return std::nullopt;
  const bool is_part = find_part(std::filesystem::path(found->path()).filename()) != nullptr && !has_part_group(*found);
  return is_part ? std::nullopt : std::move(found);
}

std::optional<Object> find_case(const Object& root, const std::string& suite, const std::string& id) {
  if (const std::optional<Object> group = root.find(escape_name(suite))) {
    if (std::optional<Object> found = find_case_in(*group, id)) return found;
  }
  return find_case_in(root, id);
}

}  // namespace opvet::hdf5
