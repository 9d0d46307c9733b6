#include "spec/read/read_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/nearest.hpp"
#include "spec/read/read_graph.hpp"

namespace opvet {
namespace {

void refuse_key(const Field& field, std::string_view key, std::string_view reason) {
  if (const auto found = field.find(key)) found->fail(std::string(reason));
}

// Null for a user's own op.
const Op* identify_op(const Field& field, const SpecContext& context) {
  const Field name = field.at("op");
  const Op* op = find_op(name.name());
  if (op != nullptr && op->is_internal())
    name.fail(fmt::format("the name {} is reserved; choose another", name.shown()));
  if (op != nullptr || field.find("outputs") || field.find("definition") || !context.reference.empty()) return op;
  if (const auto nearest = nearest_name(name.text(), catalogue_names())) {
    name.fail(fmt::format(R"(unknown op {}; did you mean {:?}? For an op of your own, name its results in "outputs")",
                          name.shown(), *nearest));
  }
  return nullptr;
}

// The nodes that the case calls: its own op, its graph, or its definition.
std::vector<WrittenNode> read_calls(const Field& field, const std::vector<Field>& given, const SpecContext& context,
                                    Case& into) {
  if (const auto graph = field.find("graph")) {
    into.op = "graph";
    refuse_key(field, "op", R"(a case has "op" or "graph", not both)");
    refuse_key(field, "definition", R"(a definition goes with an "op" of your own, not with a graph)");
    if (!read_attrs(field).items().empty()) refuse_key(field, "attrs", "a graph's attributes go in its nodes");
    return read_nodes(*graph);
  }
  if (!field.find("op")) field.fail(R"(a case needs "op" or "graph")");
  const Op* op = identify_op(field, context);
  into.op = field.at("op").text();
  into.is_user_op = op == nullptr;
  const std::optional<Field> definition = field.find("definition");
  if (op == nullptr) return definition ? read_nodes(*definition) : std::vector<WrittenNode>();
  if (definition) definition->fail(fmt::format("{} is in the catalogue; give your own op another name", op->name));
  if (const auto outputs = field.find("outputs"); outputs && read_output_names(*outputs) != op->outputs) {
    outputs->fail(fmt::format("{} is in the catalogue, where its outputs are {}; a check's options can leave some out",
                              op->name, fmt::join(op->outputs, ", ")));
  }
  return {read_single_node(field, *op, given)};
}

DType dtype_of_input(const DeclaredInput& input, const std::vector<WrittenNode>& nodes, DType case_dtype) {
  if (input.named_dtype) return *input.named_dtype;
  for (const WrittenNode& node : nodes) {
    const std::size_t place = std::ranges::find(node.inputs, input.recipe.name) - node.inputs.begin();
    if (place == node.inputs.size()) continue;
    const Operand& operand = node.op->operand(place);
    if (!operand.any_dtype || node.op->tier() == OpTier::catalogue) return operand.dtype.value_or(case_dtype);
  }
  if (input.source && input.source->key() == "offsets") return DType::int64;
  return input.stored_dtype && !is_float(*input.stored_dtype) ? *input.stored_dtype : case_dtype;
}

// How much an op asks of an input.
int specificity(const Needs& needs, const Operand& operand) {
  const Fill plain = Operand().fill;
  const bool own_range = needs.fill.distribution != plain.distribution || needs.fill.first != plain.first ||
                         needs.fill.second != plain.second;
  return 16 * (needs.read == Structure::spd) + 8 * (needs.read != Structure::general) + 4 * needs.invertible +
         2 * (operand.domain.low > -kInfinity) + 2 * (operand.domain.high < kInfinity) +
         (own_range || needs.fill.condition);
}

// Those of the first node that asks the most of the value.
std::optional<Needs> needs_of_value(const Graph& graph, ValueId value) {
  std::optional<Needs> chosen;
  int most = -1;
  for (const Node& node : graph.nodes) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != value) continue;
      const Op& op = *op_of(node);
      const Needs needs = op.needs_of(signature_of(graph, node), i);
      if (const int asked = specificity(needs, op.operand(i)); asked > most) {
        most = asked;
        chosen = needs;
      }
    }
  }
  return chosen;
}

// The call of a user's op. `plain` has its inputs, and its definition if it has one.
Graph user_op_graph(const Field& field, const std::vector<Field>& given, const Graph& plain) {
  Graph graph;
  ValueIds operands;
  for (const Field& input : given) {
    operands.push_back(
        input.is_null() ? kAbsent : graph.add_input(input.key(), plain.type_of(plain.inputs[graph.inputs.size()])));
  }
  const std::optional<Field> outputs = field.find("outputs");
  const Names names = outputs                 ? read_output_names(*outputs)
                      : plain.results.empty() ? Names{"out"}
                                              : plain.names_of(plain.results);
  graph.results = graph.add_user_op(field.at("op").text(), std::move(operands), read_attrs(field), names);
  // A kernel may give other dtypes than its reference does, so a trace declares none.
  for (std::size_t i = 0; i < plain.results.size() && !field.find("traced"); ++i) {
    graph.values[graph.results[i]].type = plain.type_of(plain.results[i]);
  }
  return graph;
}

// Whether a size is unknown, which only shape inference can take.
bool is_only_inferred(const std::vector<DeclaredInput>& inputs, bool can_infer, const Case& into) {
  const auto unknown =
      std::ranges::find_if(inputs, [](const auto& input) { return !is_known(input.recipe.type.shape); });
  if (unknown == inputs.end()) return false;
  if (into.expect && can_infer) return true;
  const Field shape = unknown->field.is_list() ? unknown->field : unknown->field.at("shape");
  shape.fail(fmt::format("a negative size: -1 means unknown, and is only for shape inference, which needs {}",
                         can_infer ? R"("expect")" : "a catalogue op or a definition"));
}

}  // namespace

void read_call(const Field& field, const SpecContext& context, Case& into) {
  const std::vector<Field> given = field.at("inputs").members("an object that maps each input's name to its shape");
  const std::vector<WrittenNode> nodes = read_calls(field, given, context, into);
  const bool is_single = !into.is_user_op && !field.find("graph");

  std::vector<DeclaredInput> inputs;
  Names absent;
  for (const Field& input : given) {
    if (input.is_null()) {
      absent.push_back(input.key());
    } else {
      inputs.push_back(declare_input(input, context));
    }
  }
  if (is_single) {
    std::ranges::sort(inputs, {},
                      [&](const auto& input) { return std::ranges::find(nodes[0].inputs, input.recipe.name); });
  }

  const bool only_inferred = is_only_inferred(inputs, !nodes.empty(), into);
  CaseBudget budget(only_inferred);
  Graph graph;
  for (DeclaredInput& input : inputs) {
    input.recipe.type.dtype = dtype_of_input(input, nodes, into.dtype);
    budget.spend(input.recipe.name, input.recipe.type, input.field.pointer());
    graph.add_input(input.recipe.name, input.recipe.type);
  }
  const std::optional<Field> traced = field.find("traced");
  if (!nodes.empty()) wire_nodes(graph, nodes, absent, traced ? traced : field.find("outputs"), into.dtype, budget);
  if (traced && !(field.find("definition") && read_output_names(field.at("outputs")).size() == graph.results.size()))
    traced->fail(R"("traced" goes with a "definition", and names one of its values for each of "outputs")");
  into.is_traced = traced.has_value();
  into.rounding.is_fused = into.is_user_op && !nodes.empty();

  std::vector<InputRecipe> recipes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    recipes.push_back(only_inferred ? inputs[i].recipe
                                    : complete_input(inputs[i], needs_of_value(graph, graph.inputs[i])));
  }
  if (into.is_user_op) {
    into.graph = user_op_graph(field, given, graph);
    if (field.find("dtype")) into.graph.stated_dtype = into.dtype;
    if (!nodes.empty()) into.definition = std::move(graph);
  } else {
    into.graph = std::move(graph);
  }
  into.attrs = read_attrs(field);
  into.inputs = std::move(recipes);
}

}  // namespace opvet
