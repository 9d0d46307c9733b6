#include "graph/validate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace opvet {
namespace {

std::string listed(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "none" : items[0];
  return fmt::format("{} or {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

// The value as the attribute's kind, where it is one.
std::optional<AttrValue> as_kind(const Attribute& attribute, const AttrValue& value) {
  const auto* text = std::get_if<std::string>(&value);
  const auto* integer = std::get_if<Index>(&value);
  const auto* real = std::get_if<double>(&value);
  const auto is_whole = [](double number) { return number == std::floor(number) && std::fabs(number) < 0x1p63; };
  if (std::holds_alternative<std::monostate>(value) && attribute.fallback == value) return value;
  switch (attribute.kind) {
    case AttrKind::flag:
      if (std::holds_alternative<bool>(value)) return value;
      break;
    case AttrKind::integer:
      if (integer != nullptr) return value;
      if (real != nullptr && is_whole(*real)) return static_cast<Index>(*real);
      break;
    case AttrKind::real:
      if (integer != nullptr) return static_cast<double>(*integer);
      if (real != nullptr && std::isfinite(*real)) return value;
      break;
    case AttrKind::choice:
      if (text != nullptr && std::ranges::count(attribute.choices, *text) > 0) return value;
      break;
    case AttrKind::integers:
      if (std::holds_alternative<Shape>(value)) return value;
      if (const auto* reals = std::get_if<std::vector<double>>(&value);
          reals && std::ranges::all_of(*reals, is_whole)) {
        return Shape(reals->begin(), reals->end());
      }
      break;
    case AttrKind::dtype:
      if (const auto dtype = text == nullptr ? std::nullopt : parse_dtype(*text)) {
        return std::string(name_of(*dtype));
      }
      break;
  }
  return std::nullopt;
}

void check_operand_types(const Op& op, const Signature& signature) {
  if (signature.inputs.size() > op.inputs.size() && std::ranges::none_of(op.inputs, &Operand::repeats)) {
    throw OpError(ErrorKind::value, "/inputs",
                  fmt::format("{} takes {} inputs, not {}", op.name, op.inputs.size(), signature.inputs.size()));
  }
  std::optional<DType> shared;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const Operand& operand = op.operand(i);
    if (!signature.has(i)) {
      if (operand.optional) continue;
      throw OpError(ErrorKind::value, "/inputs", fmt::format("{} needs the input {}", op.name, operand.name));
    }
    if (operand.any_dtype) continue;
    const DType dtype = signature.inputs[i]->dtype;
    const auto reject = [&](std::string_view allowed) {
      throw OpError(ErrorKind::type, "/inputs/" + operand.name,
                    fmt::format("{} takes {} in {}, not {}", op.name, operand.name, allowed, name_of(dtype)));
    };
    if (operand.dtype) {
      if (dtype != *operand.dtype) reject(name_of(*operand.dtype));
    } else if (std::ranges::count(op.dtypes, dtype) == 0) {
      std::vector<std::string> names(op.dtypes.size());
      std::ranges::transform(op.dtypes, names.begin(), [](DType allowed) { return name_of(allowed); });
      reject(listed(names));
    } else if (!shared) {
      shared = dtype;
    } else if (dtype != *shared) {
      reject(fmt::format("{}, like its first {}input", name_of(*shared), is_float(*shared) ? "float " : ""));
    }
  }
}

std::vector<TensorType> types_of_one_dtype(const Op& op, const Signature& signature) {
  DType dtype = signature.float_dtype();
  for (const Attribute& attribute : op.attrs) {
    if (attribute.kind == AttrKind::dtype) dtype = signature.attrs.dtype(attribute.name);
  }
  std::vector<TensorType> types;
  for (Shape& shape : op.shapes(signature)) types.push_back({dtype, std::move(shape)});
  return types;
}

}  // namespace

std::string quoted_choices(const std::vector<std::string>& choices) {
  std::vector<std::string> quoted(choices.size());
  std::ranges::transform(choices, quoted.begin(), [](const std::string& choice) { return to_text(AttrValue(choice)); });
  return listed(quoted);
}

std::string allowed_values(const Attribute& attribute) {
  constexpr std::array kKinds{"true or false", "an integer", "a number", "", "a list of integers", "a dtype"};
  if (attribute.kind == AttrKind::choice) return quoted_choices(attribute.choices);
  return fmt::format("{}{}", kKinds.at(static_cast<std::size_t>(attribute.kind)),
                     attribute.fallback == AttrValue() ? " or null" : "");
}

Attrs complete_attrs(const Op& op, const Attrs& given) {
  for (const auto& [name, value] : given.items()) {
    if (std::ranges::count(op.attrs, name, &Attribute::name) > 0) continue;
    std::vector<std::string> names(op.attrs.size());
    std::ranges::transform(op.attrs, names.begin(), &Attribute::name);
    throw OpError(ErrorKind::value, "/attrs/" + name,
                  fmt::format("{} has no attribute {:?}; it takes {}", op.name, name, quoted_choices(names)));
  }
  Attrs attrs;
  for (const Attribute& attribute : op.attrs) {
    const AttrValue* value = given.find(attribute.name);
    std::optional<AttrValue> checked = value == nullptr ? attribute.fallback : as_kind(attribute, *value);
    if (!checked && value == nullptr) {
      throw OpError(ErrorKind::value, "/attrs",
                    fmt::format("{} needs the attribute {}, {}", op.name, attribute.name, allowed_values(attribute)));
    }
    if (!checked) {
      throw OpError(ErrorKind::value, "/attrs/" + attribute.name,
                    fmt::format("{} takes {}, not {}", op.name, allowed_values(attribute), to_text(*value)));
    }
    attrs.set(attribute.name, std::move(*checked));
  }
  return attrs;
}

std::vector<TensorType> infer_outputs(const Op& op, const Signature& signature) {
  check_operand_types(op, signature);
  try {
    return op.types ? op.types(signature) : types_of_one_dtype(op, signature);
  } catch (const OpError& error) {
    // Shape rules share their helpers, which do not know the op's name.
    throw OpError(error.kind, error.place, fmt::format("{} {}", op.name, error.what()));
  }
}

}  // namespace opvet
