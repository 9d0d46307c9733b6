#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "tensor/shape.hpp"

namespace opvet {

using SpecJson = nlohmann::ordered_json;

// A fault in a spec, which becomes an InputError where the file's name is known.
class SpecFault : public std::runtime_error {
 public:
  SpecFault(std::string place, const std::string& message) : std::runtime_error(message), place(std::move(place)) {}

  InputError in(const std::string& file) const {
    return InputError{file + ": " + place + (place.empty() ? "" : ": ") + what()};
  }

  std::string place;  // a JSON pointer, or a line; may be empty
};

// The JSON pointer one step below `parent`.
std::string pointer_below(std::string_view parent, std::string_view key);

// As `"a", "b" or "c"`, and then the one nearest to `typed` if one is near.
std::string choices_for(std::string_view typed, const std::vector<std::string>& names);

// A JSON value and its place. Whatever does not find what it asks for throws SpecFault.
class Field {
 public:
  Field(const SpecJson& json, std::string pointer, std::string_view key = {})
      : json_(&json), pointer_(std::move(pointer)), key_(key) {}

  const SpecJson& json() const { return *json_; }
  const std::string& pointer() const { return pointer_; }
  std::string key() const { return std::string(key_); }  // in the enclosing object

  bool is_null() const;
  bool is_flag() const;
  bool is_number() const;
  bool is_integer() const;  // written as one, and within int64
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  // A null counts as left out, so that a case or a sweep can take back a default.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;
  void allow_only(std::span<const std::string_view> keys) const;
  // `wanted` says what the object or list should be, for the message where it is none.
  std::vector<Field> members(std::string_view wanted) const;
  std::vector<Field> items(std::string_view wanted) const;

  bool flag() const;
  double number() const;
  double entry() const;   // also true, false, "nan", "inf" and "-inf"
  Index integer() const;  // also 3.0
  const std::string& text() const;
  const std::string& name() const;  // text that a file system or a C function can take: not empty, no NUL
  std::size_t choice(std::span<const std::string_view> names) const;

  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void reject(std::string_view wanted) const;  // "expected WANTED, not THIS"
  std::string shown() const;                                // as JSON, cut short

 private:
  const SpecJson* json_;
  std::string pointer_;
  std::string_view key_;
};

}  // namespace opvet
