#include "spec/describe/example.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "spec/json/field.hpp"

namespace opvet {
namespace {

// On one line, with a space after each comma and colon.
std::string spaced(const SpecJson& json) {
  if (!json.is_structured()) return json.dump(-1, ' ', false, SpecJson::error_handler_t::replace);
  std::vector<std::string> parts;
  for (const auto& item : json.items()) {
    parts.push_back((json.is_object() ? spaced(item.key()) + ": " : "") + spaced(item.value()));
  }
  return json.is_object() ? fmt::format("{{{}}}", fmt::join(parts, ", ")) : fmt::format("[{}]", fmt::join(parts, ", "));
}

// A key of a case a line, and a node a line.
std::string spec_of_case(const std::string& op, const SpecJson& keys, const std::string& schema) {
  std::vector<std::string> lines{R"("name": "example")", R"("op": )" + spaced(op)};
  for (const auto& item : keys.items()) {
    std::string text = spaced(item.value());
    if (item.key() == "definition") {
      std::vector<std::string> nodes(item.value().size());
      std::ranges::transform(item.value(), nodes.begin(), spaced);
      text = fmt::format("[\n        {}\n      ]", fmt::join(nodes, ",\n        "));
    }
    lines.push_back(spaced(item.key()) + ": " + text);
  }
  lines.emplace_back(R"("sweep": {"dtype": ["float32", "float64"]})");
  return fmt::format("{{\n{}  \"version\": 1,\n  \"cases\": [\n    {{\n      {}\n    }}\n  ]\n}}\n",
                     schema.empty() ? "" : fmt::format("  \"$schema\": {},\n", spaced(schema)),
                     fmt::join(lines, ",\n      "));
}

}  // namespace

std::string example_spec(const Op& op, const std::string& schema) {
  return spec_of_case(op.name, SpecJson::parse(op.example), schema);
}

std::string own_op_example_spec(const std::string& name, const std::string& schema) {
  constexpr std::string_view kKeys = R"({
    "inputs": {"x": [4, 7], "y": {"shape": [4, 7], "normal": [0, 1]}},
    "outputs": ["out"],
    "definition": [{"op": "tanh", "inputs": ["x"], "outputs": ["gate"]},
                   {"op": "mul", "inputs": ["gate", "y"], "outputs": ["out"]}]})";
  return spec_of_case(name, SpecJson::parse(kKeys), schema);
}

}  // namespace opvet
