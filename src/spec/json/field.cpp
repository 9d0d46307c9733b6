#include "spec/json/field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/nearest.hpp"
#include "graph/validate.hpp"

namespace opvet {

std::string pointer_below(std::string_view parent, std::string_view key) {
  std::string pointer(parent);
  pointer += '/';
  for (const char& letter : key) pointer += letter == '~' ? "~0" : letter == '/' ? "~1" : std::string_view(&letter, 1);
  return pointer;
}

std::string choices_for(std::string_view typed, const std::vector<std::string>& names) {
  return quoted_choices(names) + suggestion(typed, names);
}

bool Field::is_null() const { return json_->is_null(); }
bool Field::is_flag() const { return json_->is_boolean(); }
bool Field::is_number() const { return json_->is_number(); }
bool Field::is_text() const { return json_->is_string(); }
bool Field::is_list() const { return json_->is_array(); }
bool Field::is_object() const { return json_->is_object(); }

bool Field::is_integer() const {
  return json_->is_number_unsigned() ? json_->get<std::uint64_t>() >> 63 == 0 : json_->is_number_integer();
}

std::optional<Field> Field::find(std::string_view key) const {
  if (!is_object()) reject("an object");
  for (const auto& [name, value] : json_->get_ref<const SpecJson::object_t&>()) {
    if (name == key && !value.is_null()) return Field(value, pointer_below(pointer_, name), name);
  }
  return std::nullopt;
}

Field Field::at(std::string_view key) const {
  std::optional<Field> found = find(key);
  if (!found) fail(fmt::format("the key {:?} is missing", key));
  return std::move(*found);
}

void Field::allow_only(std::span<const std::string_view> keys) const {
  if (!is_object()) reject("an object");
  for (const auto& [name, value] : json_->get_ref<const SpecJson::object_t&>()) {
    if (std::ranges::find(keys, name) != keys.end() || name == "description" || name == "$schema") continue;
    std::vector<std::string> names(keys.begin(), keys.end());
    names.emplace_back("description");
    throw SpecFault(pointer_below(pointer_, name),
                    fmt::format("unknown key {:?}; expected {}", name, choices_for(name, names)));
  }
}

std::vector<Field> Field::members(std::string_view wanted) const {
  if (!is_object()) reject(wanted);
  std::vector<Field> fields;
  fields.reserve(json_->size());
  for (const auto& [name, value] : json_->get_ref<const SpecJson::object_t&>()) {
    fields.emplace_back(value, pointer_below(pointer_, name), name);
  }
  return fields;
}

std::vector<Field> Field::items(std::string_view wanted) const {
  if (!is_list()) reject(wanted);
  std::vector<Field> fields;
  fields.reserve(json_->size());
  for (const SpecJson& item : *json_) fields.emplace_back(item, pointer_below(pointer_, std::to_string(fields.size())));
  return fields;
}

bool Field::flag() const {
  if (!is_flag()) reject("true or false");
  return json_->get<bool>();
}

double Field::number() const {
  if (!is_number()) reject("a number");
  return json_->get<double>();
}

double Field::entry() const {
  if (is_number()) return number();
  if (is_flag()) return flag() ? 1 : 0;
  std::string word = is_text() ? text() : "";
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (word == "nan") return kNaN;
  if (word == "inf" || word == "+inf" || word == "infinity") return kInfinity;
  if (word == "-inf" || word == "-infinity") return -kInfinity;
  reject(R"(a number, "nan", "inf" or "-inf")");
}

Index Field::integer() const {
  if (is_integer()) return json_->get<Index>();
  if (!is_number() || number() != std::floor(number())) reject("a whole number");
  if (std::fabs(number()) >= 0x1p63) reject("a whole number that fits 64 bits");
  return static_cast<Index>(number());
}

const std::string& Field::text() const {
  if (!is_text()) reject("a string");
  return json_->get_ref<const std::string&>();
}

const std::string& Field::name() const {
  if (text().empty() || text().find('\0') != std::string::npos) reject("a string that is not empty and has no NUL");
  return text();
}

std::size_t Field::choice(std::span<const std::string_view> names) const {
  const std::string typed = is_text() ? text() : "";
  const auto found = std::ranges::find(names, typed);
  if (found != names.end()) return found - names.begin();
  const std::vector<std::string> allowed(names.begin(), names.end());
  fail(fmt::format("expected {}, not {}{}", quoted_choices(allowed), shown(), suggestion(typed, allowed)));
}

void Field::fail(const std::string& message) const { throw SpecFault(pointer_, message); }

void Field::reject(std::string_view wanted) const { fail(fmt::format("expected {}, not {}", wanted, shown())); }

std::string Field::shown() const {
  std::string text = json_->dump();
  std::size_t cut = 60;
  if (text.size() <= cut) return text;
  while ((text[cut] & 0xc0) == 0x80) --cut;  // not within a character
  return text.substr(0, cut) + "...";
}

}  // namespace opvet
