#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/attrs.hpp"
#include "tensor/tensor.hpp"

namespace opvet {

struct Op;

using ValueId = int;
using ValueIds = std::vector<ValueId>;
inline constexpr ValueId kAbsent = -1;

struct Value {
  std::string name;
  std::optional<TensorType> type;  // unknown for the results of a user's own op
};

// The Python worker knows these by their values.
enum class NodeKind : std::uint8_t {
  // `op` applied to `inputs`, which for a known op are in its order, with kAbsent for each one left out.
  op = 0,
  // A vector-Jacobian product. Inputs: n values, their n cotangents, then the values to differentiate by, each of
  // which has one output. A value that the first n do not depend on gets zeros.
  gradient = 1,
  // The next two appear only in lowered graphs.
  // The kernel `op`_grad. Inputs: the op's inputs, its outputs, one cotangent an output. Outputs: one for each of
  // the op's inputs, kAbsent where that has no gradient.
  op_grad = 2,
  // The sum of the inputs, which have the output's type; zeros where there is none. No kernel under test does this.
  accumulate = 3,
  // `constant`. A device rounds it to the output's dtype, and the oracle reads it as it is.
  constant = 4,
  // A Jacobian-vector product. Inputs: n values, each of which has one output; then an input of the graph, and its
  // tangent.
  tangent = 5,
  // The kernel `op`_jvp, in a lowered graph. Inputs: the op's inputs, its outputs, one tangent an input. Outputs: one
  // for each of the op's outputs. An input or an output that is no float has kAbsent for its tangent.
  op_jvp = 6,
};

// A flag of a tangent node: a user's kernel file declines it, unless the user wrote a forward-mode rule.
inline constexpr std::string_view kOnlyWrittenRules = "only_written_rules";

// What lower_to_oracles finds out about a node. The nodes that replace it, or that make its gradient, inherit it.
struct Lineage {
  ValueId origin = kAbsent;       // the first output of the op that it is a step of, in the graph that was lowered
  std::optional<DType> operands;  // of a product: the half or float8 type in which matrix units may get them
  std::optional<DType> parts;     // of a sum: the half type in which a kernel may store its partial sums
  bool adds_blocks = false;       // it stores some without a promise, as attention's backward does
};

struct Node {
  NodeKind kind = NodeKind::op;
  std::string op;
  ValueIds inputs;
  ValueIds outputs;
  Attrs attrs;
  Tensor constant;
  Lineage lineage;
};

// By the name that a kernel has for a result, the input whose memory it gets.
using SharedMemory = std::map<std::string, std::string>;

// Nodes in an order in which they can run. A single op is a graph of one node.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds results;
  std::optional<DType> stated_dtype;       // the "dtype" of a case that calls a user's own op
  SharedMemory in_place;                   // only a plugin's kernels are called so
  bool may_overwrite_in_backward = false;  // its kernels may reuse the memory of cotangents and of what they saved
  bool is_lowered_to_oracles = false;

  ValueId add_value(std::string name, std::optional<TensorType> type);
  ValueId add_input(std::string name, TensorType type);
  // Validates, fills in default attributes and infers the outputs' types. Throws OpError.
  // `names` names the outputs, or is empty for the op's own names.
  ValueIds add_op(const Op& op, ValueIds operands, const Attrs& attrs, const std::vector<std::string>& names = {});
  ValueId add_constant(std::string name, DType dtype, Tensor constant);
  ValueIds add_user_op(std::string op, ValueIds operands, Attrs attrs, const std::vector<std::string>& names);
  ValueIds add_gradient(const ValueIds& of, const ValueIds& cotangents, const ValueIds& wrt);
  ValueIds add_tangent(const ValueIds& of, ValueId input, ValueId tangent);

  const TensorType& type_of(ValueId value) const { return values.at(value).type.value(); }
  const std::string& name_of(ValueId value) const { return values.at(value).name; }
  std::vector<std::string> names_of(const ValueIds& ids) const;
  // The place in `inputs` of the input with this name.
  std::optional<std::size_t> find_input(std::string_view name) const;
};

// The three parts of a gradient node's inputs.
struct GradientStep {
  explicit GradientStep(const Node& node);
  GradientStep(ValueIds of, ValueIds cotangents, ValueIds wrt)
      : of(std::move(of)), cotangents(std::move(cotangents)), wrt(std::move(wrt)) {}

  ValueIds of;
  ValueIds cotangents;
  ValueIds wrt;
};

// The op of a node; null for a user's own op and for other kinds of node.
const Op* op_of(const Node& node);

// The same graph with every float value, and every attribute that names a float dtype, in `dtype`.
Graph with_float_dtype(Graph graph, DType dtype);

bool has_half_value(const Graph& graph);

// By value: the node that gives it, or null for an input.
std::vector<const Node*> producers_of(const Graph& graph);

// The nodes from `first` on that have no lineage yet get this one.
void pass_on_lineage(Graph& graph, std::size_t first, const Lineage& lineage);

// Without the nodes that no result needs. Value ids stay.
Graph pruned(Graph graph);

}  // namespace opvet
