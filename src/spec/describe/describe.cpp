#include "spec/describe/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "graph/validate.hpp"
#include "spec/describe/example.hpp"
#include "spec/read/read_graph.hpp"

namespace opvet {
namespace {

// As "layer_norm(x, weight?, bias?; eps=1e-05) -> out".
std::string signature_text(const Op& op) {
  std::vector<std::string> inputs;
  std::vector<std::string> attrs;
  inputs.reserve(op.inputs.size());
  attrs.reserve(op.attrs.size());
  for (const Operand& input : op.inputs)
    inputs.push_back(input.name + (input.optional ? "?" : "") + (input.repeats ? "..." : ""));
  for (const Attribute& attr : op.attrs)
    attrs.push_back(attr.name + (attr.fallback ? "=" + to_text(*attr.fallback) : ""));
  return fmt::format("{}({}{}{}) -> {}", op.name, fmt::join(inputs, ", "), attrs.empty() ? "" : "; ",
                     fmt::join(attrs, ", "), fmt::join(op.outputs, ", "));
}

std::string operand_text(const Operand& input) {
  std::string text(input.dtype ? name_of(*input.dtype) : input.any_dtype ? "any dtype" : "float");
  if (std::isfinite(input.domain.low) || std::isfinite(input.domain.high)) {
    text += fmt::format(" in [{}, {}]", input.domain.low, input.domain.high);
  }
  return text + (input.optional ? ", optional" : "") + (input.differentiable && !input.dtype ? "" : ", no gradient");
}

// The rows under a heading, with their second column aligned.
template <class Item, class Describe>
std::string section_text(std::string_view heading, const std::vector<Item>& items, Describe describe) {
  if (items.empty()) return "";
  std::size_t width = 0;
  for (const Item& item : items) width = std::max(width, item.name.size());
  std::string text = fmt::format("\n{}\n", heading);
  for (const Item& item : items) text += fmt::format("  {:{}}  {}\n", item.name, width, describe(item));
  return text;
}

}  // namespace

std::string describe_tier(OpTier tier) {
  std::string text;
  for (const Op* op : ops_of_tier(tier)) text += fmt::format("{}\n    {}\n", signature_text(*op), op->summary);
  return text + "\n? marks an optional input. `opvet ops OP` shows an op's dtypes, attributes and an example.\n" +
         (tier == OpTier::primitive
              ? "Primitives are for definitions and graphs. Of the built-in devices, only reference runs them.\n"
              : "`opvet ops --primitives` lists further ops for definitions and graphs.\n");
}

std::string describe_op(const Op& op) {
  std::vector<std::string_view> dtypes(op.dtypes.size());
  std::ranges::transform(op.dtypes, dtypes.begin(), [](DType dtype) { return name_of(dtype); });
  const auto attribute_text = [](const Attribute& attr) {
    return allowed_values(attr) + (attr.fallback ? "; default " + to_text(*attr.fallback) : "; required");
  };
  const std::string example_heading =
      op.tier() == OpTier::primitive ? "Example, for --device reference"
                                     : fmt::format("Example, which `opvet init {}` writes with a kernel file", op.name);
  return fmt::format("{}\n    {}\n\nDtypes\n  {}\n{}{}\n{}\n{}", signature_text(op), op.summary,
                     fmt::join(dtypes, ", "), section_text("Inputs", op.inputs, operand_text),
                     section_text("Attributes", op.attrs, attribute_text), example_heading, example_spec(op));
}

const Op& op_named(std::string_view name) {
  const Op* op = find_op(name);
  if (op != nullptr && !op->is_internal()) return *op;
  throw InputError(
      fmt::format("unknown op {:?} (opvet ops lists the catalogue){}", name, suggestion(name, public_op_names())));
}

}  // namespace opvet
