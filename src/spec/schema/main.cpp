// Run by the build: adds the ops and dtypes to the JSON Schema of specs, so that a new op needs no edit here.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "graph/op.hpp"
#include "graph/validate.hpp"

namespace opvet {
namespace {

using Schema = nlohmann::ordered_json;

Schema reference_to(const std::string& definition) { return {{"$ref", "#/definitions/" + definition}}; }
Schema with_property(const std::string& key, const Schema& value) { return {{"properties", {{key, value}}}}; }
Schema having(const std::string& key) { return {{"required", {key}}}; }
Schema having(const std::string& key, const Schema& value) {
  return {{"required", {key}}, {"properties", {{key, value}}}};
}

Schema attribute_schema(const Attribute& attribute) {
  constexpr std::array kTypes{"boolean", "integer", "number", "string", "array", "string"};
  Schema schema{{"description", allowed_values(attribute)}};
  schema["type"].push_back(kTypes.at(static_cast<std::size_t>(attribute.kind)));
  if (attribute.fallback == AttrValue()) schema["type"].push_back("null");
  if (attribute.kind == AttrKind::choice) schema["enum"] = attribute.choices;
  if (attribute.kind == AttrKind::integers) schema["items"]["type"] = "integer";
  if (attribute.kind == AttrKind::integer || attribute.kind == AttrKind::integers) {
    schema["type"].push_back("object");
    schema["required"] = {"dim"};
  }
  if (attribute.fallback) schema["default"] = Schema::parse(to_text(*attribute.fallback));
  return schema;
}

// For a case or a node. A case with `expect` may be wrong on purpose.
Schema call_schema(const Op& op) {
  Schema inputs{{"properties", Schema::object()}, {"additionalProperties", false}};
  Schema attrs = inputs;
  for (const Operand& input : op.inputs) inputs["properties"][input.name] = Schema::object();
  for (const Attribute& attribute : op.attrs) attrs["properties"][attribute.name] = attribute_schema(attribute);
  return {{"if", having("expect")}, {"else", {{"properties", {{"inputs", inputs}, {"attrs", attrs}}}}}};
}

void add_op(const Op& op, Schema& schema) {
  const Schema names_op = having("op", {{"const", op.name}});
  const Schema call = reference_to("op." + op.name);
  Schema& definitions = schema["definitions"];
  definitions["op." + op.name] = call_schema(op);
  definitions["op_name"]["examples"].push_back(op.name);
  for (const char* caller : {"case", "node"})
    definitions[caller]["allOf"].push_back({{"if", names_op}, {"then", call}});

  const Schema by_default{{"if", {{"anyOf", Schema::array({having("op"), having("graph")})}}}, {"else", call}};
  schema["allOf"].push_back(
      {{"if", having("defaults", names_op)}, {"then", with_property("cases", {{"items", by_default}})}});
}

}  // namespace
}  // namespace opvet

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: opvet_schema BASE.json COMPLETE.json");
  opvet::Schema schema = opvet::Schema::parse(std::ifstream(arguments[1]));
  schema.erase("$comment");
  schema["definitions"]["dtype"]["examples"] = opvet::dtype_names();
  for (const opvet::Op* op : opvet::public_ops()) opvet::add_op(*op, schema);
  return std::ofstream(arguments[2]) << schema.dump(1) << std::endl ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
