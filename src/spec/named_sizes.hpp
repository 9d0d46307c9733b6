#pragma once

#include <array>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tensor/shape.hpp"

// The `dims` of a case, and all that depends on them. Expressions stay text, such as "G*R".
namespace opvet {

using Sizes = std::map<std::string, Index, std::less<>>;

class SizeError : public std::runtime_error {
 public:
  explicit SizeError(const std::string& message, std::string name = {})
      : std::runtime_error(message), unknown_name(std::move(name)) {}

  std::string unknown_name;  // where that is the cause
};

// Of names and whole numbers, with + − * / and brackets. A division must be exact. Throws SizeError.
Index evaluate_size(std::string_view expression, const Sizes& sizes);
std::vector<std::string> names_in_size(std::string_view expression);

struct Dim {
  std::string name;
  Index size = 1;
  std::string min = "1";
  std::string max;  // empty for none
  Index multiple_of = 1;
  Shape values;  // empty for any
};

struct NamedInput {
  std::vector<std::string> shape;
  std::string offsets;                                 // where they end; empty for another source
  std::optional<std::array<std::string, 2>> integers;  // their bounds
};

struct NamedAttr {
  std::string node;  // the name of its first output; empty for the case's own op
  std::string name;
  std::vector<std::string> sizes;
  bool is_list = false;
};

struct NamedSizes {
  Sizes own_sizes() const;

  std::vector<Dim> dims;                     // a bound uses only earlier ones
  std::map<std::string, NamedInput> inputs;  // an input whose values give its shape has no entry
  std::vector<NamedAttr> attrs;
};

}  // namespace opvet
