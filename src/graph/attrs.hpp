#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

namespace opvet {

// monostate is null. Only a user's own op has lists of reals.
using AttrValue = std::variant<std::monostate, bool, Index, double, std::string, Shape, std::vector<double>>;

// As JSON.
std::string to_text(const AttrValue& value);

// The attributes of a node. For a catalogue op they are complete and of the declared kinds, so the getters do not fail.
class Attrs {
 public:
  using Item = std::pair<std::string, AttrValue>;

  Attrs() = default;
  Attrs(std::initializer_list<Item> items) : items_(items) {}

  const std::vector<Item>& items() const { return items_; }
  const AttrValue* find(std::string_view name) const;
  void set(std::string_view name, AttrValue value);

  bool is_null(std::string_view name) const { return std::holds_alternative<std::monostate>(at(name)); }
  bool flag(std::string_view name) const { return std::get<bool>(at(name)); }
  Index integer(std::string_view name) const { return std::get<Index>(at(name)); }
  double real(std::string_view name) const { return std::get<double>(at(name)); }
  const std::string& text(std::string_view name) const { return std::get<std::string>(at(name)); }
  DType dtype(std::string_view name) const { return parse_dtype(text(name)).value(); }
  const Shape& integers(std::string_view name) const { return std::get<Shape>(at(name)); }

 private:
  const AttrValue& at(std::string_view name) const;

  std::vector<Item> items_;
};

// Each value as JSON.
std::vector<std::pair<std::string, std::string>> named_texts(const Attrs& attrs);

}  // namespace opvet
