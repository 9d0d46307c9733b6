#include "spec/build/case_builder.hpp"

#include "base/error.hpp"
#include "spec/read/read_types.hpp"

namespace opvet {
namespace {

Attrs varied_attrs(Attrs attrs, const Variation& variation, const std::string& node) {
  if (const auto found = variation.attrs.find(node); found != variation.attrs.end()) {
    for (const auto& [name, value] : found->second.items()) attrs.set(name, value);
  }
  return attrs;
}

// The same nodes on inputs of these types. Every value keeps its id, since a spec's graph has its inputs first.
Graph with_input_types(const Graph& source, const std::vector<TensorType>& types, const Variation& variation,
                       bool is_own_op) {
  Graph graph{.results = source.results, .in_place = source.in_place};
  for (std::size_t i = 0; i < types.size(); ++i) graph.add_input(source.name_of(source.inputs[i]), types[i]);
  for (const Node& node : source.nodes) {
    const std::vector<std::string> names = source.names_of(node.outputs);
    const Attrs attrs = varied_attrs(node.attrs, variation, is_own_op ? "" : names[0]);
    if (node.kind == NodeKind::constant) {
      const DType dtype = source.type_of(node.outputs[0]).dtype;
      graph.add_constant(names[0], dtype == variation.from ? variation.to : dtype, node.constant);
    } else if (const Op* op = op_of(node)) {
      graph.add_op(*op, node.inputs, attrs, names);
    } else {
      graph.add_user_op(node.op, node.inputs, attrs, names);
    }
  }
  return graph;
}

void require_within_limits(const Graph& graph) {
  CaseBudget budget(/*only_inferred=*/false);
  try {
    for (const Value& value : graph.values) {
      if (value.type) budget.spend(value.name, *value.type, "");
    }
  } catch (const SpecFault& fault) {
    throw InputError(fault.what());
  }
}

}  // namespace

CaseBuilder::CaseBuilder(Case draft) : case_(std::move(draft)) {
  case_.is_built = true;
  case_.inputs.resize(case_.graph.inputs.size());
  for (std::size_t i = 0; i < case_.inputs.size(); ++i) {
    const ValueId input = case_.graph.inputs[i];
    case_.inputs[i] = {.name = case_.graph.name_of(input),
                       .type = case_.graph.type_of(input),
                       .is_differentiable = case_.inputs[i].is_differentiable,
                       .domain = case_.inputs[i].domain,
                       .is_fixed = case_.inputs[i].is_fixed};
  }
}

CaseBuilder CaseBuilder::call_of(const Op& op, DType dtype, const std::vector<std::optional<Shape>>& shapes,
                                 const Attrs& attrs) {
  Case draft{.op = op.name, .attrs = attrs, .dtype = dtype};
  ValueIds operands;
  for (const std::optional<Shape>& shape : shapes) {
    const Operand& operand = op.inputs.at(operands.size());
    operands.push_back(shape ? draft.graph.add_input(operand.name, {operand.dtype.value_or(dtype), *shape}) : kAbsent);
  }
  draft.graph.results = draft.graph.add_op(op, std::move(operands), attrs);
  return CaseBuilder(std::move(draft));
}

CaseBuilder CaseBuilder::variant_of(const Case& given, const Variation& variation) {
  std::vector<TensorType> types;
  for (const InputRecipe& input : given.inputs) {
    const bool varies = input.type.dtype == variation.from && !input.has_own_dtype;
    types.push_back({varies ? variation.to : input.type.dtype, variation.shapes.at(types.size())});
  }
  Case draft = given;
  draft.dtype = variation.to;
  draft.reference.clear();  // its values are for the given inputs
  draft.after = nullptr;
  draft.attrs = varied_attrs(given.attrs, variation, "");
  draft.sizes = variation.sizes;
  draft.graph = with_input_types(given.graph, types, variation, given.is_user_op || given.op != "graph");
  if (given.is_user_op) draft.graph.stated_dtype = variation.to;
  if (given.definition) {
    const Graph& definition = draft.definition.emplace(with_input_types(*given.definition, types, variation, false));
    for (std::size_t i = 0; i < definition.results.size(); ++i) {
      draft.graph.values[draft.graph.results[i]].type = definition.type_of(definition.results[i]);
    }
  }
  require_within_limits(draft.graph_with_rules());
  return CaseBuilder(std::move(draft));
}

Case CaseBuilder::build(const std::string& suite, const std::string& name, const Tensors& inputs) const {
  Case built = case_;
  built.suite = suite;
  built.name = built.id = name;
  for (std::size_t i = 0; i < built.inputs.size(); ++i) {
    built.inputs[i].values = inputs.at(i);
    built.inputs[i].layout = inputs[i].layout();
  }
  return built;
}

}  // namespace opvet
