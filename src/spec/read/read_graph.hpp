#pragma once

#include "graph/op.hpp"
#include "spec/json/field.hpp"
#include "spec/read/read_types.hpp"

// Nodes from a spec. It throws OpError for what an op refuses and for wrong wiring, and SpecFault for the rest.
// The places of both are JSON pointers below the case.
namespace opvet {

using Names = std::vector<std::string>;

// A node of a graph, or a whole case that calls one op.
struct WrittenNode {
  Field field;
  const Op* op = nullptr;        // null for a constant
  Names inputs;                  // in the op's order; empty where absent
  std::vector<Field> arguments;  // of a node: where it names its inputs
  Names outputs;
};

Names catalogue_names();
// With the primitives.
Names public_op_names();
AttrValue read_attr_value(const Field& field);
Attrs read_attrs(const Field& call);
// Names of new tensors: at least one, and each once.
Names read_output_names(const Field& list);

std::vector<WrittenNode> read_nodes(const Field& list);
// The case itself as a node, whose inputs have the op's names. `given` are the case's inputs, absent ones too.
WrittenNode read_single_node(const Field& call, const Op& op, const std::vector<Field>& given);

// Adds the nodes to a graph that has its inputs, each after those that it needs. `absent` names the null inputs.
// The results are the values that `outputs` names, or else the outputs of the last node in the list.
// `dtype` is that of a constant that names none.
void wire_nodes(Graph& graph, const std::vector<WrittenNode>& nodes, const Names& absent,
                const std::optional<Field>& outputs, DType dtype, CaseBudget& budget);

}  // namespace opvet
