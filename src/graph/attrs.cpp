#include "graph/attrs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

namespace opvet {
namespace {

struct AttrPrinter {
  std::string operator()(std::monostate /*null*/) const { return "null"; }
  std::string operator()(const std::string& text) const { return fmt::format("{:?}", text); }
  template <class Number>
  std::string operator()(const std::vector<Number>& list) const {
    return fmt::format("[{}]", fmt::join(list, ", "));
  }
  template <class Scalar>
  std::string operator()(Scalar scalar) const {
    return fmt::format("{}", scalar);
  }
};

}  // namespace

std::string to_text(const AttrValue& value) { return std::visit(AttrPrinter(), value); }

const AttrValue* Attrs::find(std::string_view name) const {
  for (const auto& [key, value] : items_) {
    if (key == name) return &value;
  }
  return nullptr;
}

void Attrs::set(std::string_view name, AttrValue value) {
  for (auto& [key, old] : items_) {
    if (key == name) {
      old = std::move(value);
      return;
    }
  }
  items_.emplace_back(name, std::move(value));
}

const AttrValue& Attrs::at(std::string_view name) const {
  const AttrValue* value = find(name);
  if (value == nullptr) throw std::logic_error(fmt::format("no attribute {}", name));
  return *value;
}

std::vector<std::pair<std::string, std::string>> named_texts(const Attrs& attrs) {
  std::vector<std::pair<std::string, std::string>> texts;
  for (const auto& [name, value] : attrs.items()) {
    std::string text = to_text(value);
    // So that it is read back as a real, and −0 keeps its sign.
    if (std::holds_alternative<double>(value) && text.find_first_not_of("-0123456789") == std::string::npos)
      text += ".0";
    texts.emplace_back(name, text);
  }
  return texts;
}

}  // namespace opvet
