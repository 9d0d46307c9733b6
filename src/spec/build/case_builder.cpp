#include "spec/build/case_builder.hpp"

#include "base/error.hpp"
#include "spec/read/read_types.hpp"

namespace opvet {
namespace {

// The same nodes on inputs of these types. Every value keeps its id, since a spec's graph has its inputs first.
Graph with_input_types(const Graph& source, const std::vector<TensorType>& types, DType from, DType to) {
  Graph graph{.results = source.results};
  for (std::size_t i = 0; i < types.size(); ++i) graph.add_input(source.name_of(source.inputs[i]), types[i]);
  for (const Node& node : source.nodes) {
    const std::vector<std::string> names = source.names_of(node.outputs);
    if (node.kind == NodeKind::constant) {
      const DType dtype = source.type_of(node.outputs[0]).dtype;
      graph.add_constant(names[0], dtype == from ? to : dtype, node.constant);
    } else if (const Op* op = op_of(node)) {
      graph.add_op(*op, node.inputs, node.attrs, names);
    } else {
      graph.add_user_op(node.op, node.inputs, node.attrs, names);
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
  case_.inputs.clear();
  for (const ValueId input : case_.graph.inputs)
    case_.inputs.push_back({case_.graph.name_of(input), case_.graph.type_of(input)});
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

CaseBuilder CaseBuilder::variant_of(const Case& given, DType from, DType to, const std::vector<Shape>& shapes) {
  std::vector<TensorType> types;
  for (const InputRecipe& input : given.inputs)
    types.push_back({input.type.dtype == from ? to : input.type.dtype, shapes.at(types.size())});
  Case draft = given;
  draft.dtype = to;
  draft.reference.clear();  // its values are for the given inputs
  draft.graph = with_input_types(given.graph, types, from, to);
  if (given.is_user_op) draft.graph.stated_dtype = to;
  if (given.definition) {
    const Graph& definition = draft.definition.emplace(with_input_types(*given.definition, types, from, to));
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
