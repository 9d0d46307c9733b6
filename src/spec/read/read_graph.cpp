#include "spec/read/read_graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/nearest.hpp"
#include "spec/json/keys.hpp"
#include "spec/json/limits.hpp"
#include "spec/read/read_input.hpp"
#include "spec/read/read_values.hpp"

namespace opvet {
namespace {

template <class Item>
Names names_in(const std::vector<Item>& items) {
  Names names(items.size());
  std::ranges::transform(items, names.begin(), &Item::name);
  return names;
}

Names names_of_ops(const std::vector<const Op*>& ops) {
  Names names(ops.size());
  std::ranges::transform(ops, names.begin(), &Op::name);
  return names;
}

WrittenNode read_constant_node(const Field& field) {
  field.allow_only(keys::kConstantNode);
  const Field outputs = field.at("outputs");
  WrittenNode node{.field = field, .outputs = read_output_names(outputs)};
  if (node.outputs.size() != 1) outputs.reject("one name");
  return node;
}

WrittenNode read_node(const Field& field) {
  if (field.is_object() && field.find("constant")) return read_constant_node(field);
  field.allow_only(keys::kNode);
  const Field name = field.at("op");
  WrittenNode node{.field = field, .op = find_op(name.text())};
  if (node.op == nullptr || node.op->is_internal()) {
    const std::string prefixed = std::string(kPrimitivePrefix) + name.text();
    const std::string hint = suggestion(find_op(prefixed) != nullptr ? prefixed : name.text(), public_op_names());
    name.fail(
        fmt::format("a node takes an op of the catalogue (opvet ops) or a primitive (opvet ops --primitives), not {}{}",
                    name.shown(), hint));
  }
  node.arguments = field.at("inputs").items("a list of names, in the op's order");
  for (const Field& argument : node.arguments) node.inputs.push_back(argument.is_null() ? "" : argument.name());
  for (const Field& output : field.at("outputs").items("a list of names")) {
    node.outputs.push_back(checked_tensor_name(output.text(), output));
  }
  if (node.outputs.size() != node.op->outputs.size()) {
    throw OpError(ErrorKind::value, field.pointer() + "/outputs",
                  fmt::format("{} needs a name for each of its outputs ({}): {}, not {}", node.op->name,
                              fmt::join(node.op->outputs, ", "), node.op->outputs.size(), node.outputs.size()));
  }
  return node;
}

// An op's refusal at the node's own place, with the nearest name for an attribute that the op lacks.
OpError placed_at(const WrittenNode& node, const OpError& error) {
  std::string place = error.place;
  std::string message = error.what();
  for (std::size_t i = 0; i < std::min(node.arguments.size(), node.op->inputs.size()); ++i) {
    if (error.place == "/inputs/" + node.op->inputs[i].name) place = fmt::format("/inputs/{}", i);
  }
  if (constexpr std::string_view kAttrs = "/attrs/"; error.place.starts_with(kAttrs)) {
    const std::string name = error.place.substr(kAttrs.size());
    const Names known = names_in(node.op->attrs);
    place = pointer_below("/attrs", name);
    if (std::ranges::count(known, name) == 0) message += suggestion(name, known);
  }
  return {error.kind, node.field.pointer() + place, message};
}

class Wiring {
 public:
  Wiring(Graph& graph, const std::vector<WrittenNode>& nodes, const Names& absent, DType dtype, CaseBudget& budget)
      : graph_(graph), nodes_(nodes), dtype_(dtype), budget_(budget) {
    values_[""] = kAbsent;
    for (const std::string& name : absent) values_[name] = kAbsent;
    for (const ValueId input : graph.inputs) values_[graph.name_of(input)] = input;
    for (std::size_t node = 0; node < nodes.size(); ++node) declare_outputs(node);
  }

  // Depth first, with a stack of its own: a graph listed backwards is as deep as it is long.
  void add_with_producers(std::size_t first) {
    std::vector<std::size_t> stack{first};
    std::set<std::size_t> waiting{first};
    while (!stack.empty() && !values_.contains(nodes_[first].outputs[0])) {
      const WrittenNode& node = nodes_[stack.back()];
      const auto missing = std::ranges::find_if(node.inputs, [&](const auto& name) { return !values_.contains(name); });
      if (missing == node.inputs.end()) {
        add(node);
        stack.pop_back();
        continue;
      }
      const Field& argument = node.arguments.at(missing - node.inputs.begin());
      stack.push_back(producer_of(argument));
      if (!waiting.insert(stack.back()).second) {
        throw OpError(ErrorKind::value, argument.pointer(),
                      fmt::format("the graph has a cycle: {:?} depends on {:?}, the output of this {} node", *missing,
                                  node.outputs[0], node.op->name));
      }
    }
  }

  ValueId result(const Field& name) const {
    if (values_.contains(name.name()) && !producers_.contains(name.text())) {
      throw OpError(ErrorKind::value, name.pointer(),
                    fmt::format("{} is an input, and a result must be the output of a node", name.shown()));
    }
    producer_of(name);
    return value(name.text());
  }

  ValueId value(const std::string& name) const { return values_.at(name); }

 private:
  void declare_outputs(std::size_t node) {
    const Names& outputs = nodes_[node].outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto [earlier, is_new] = producers_.emplace(outputs[i], node);
      if (is_new && !values_.contains(outputs[i])) continue;
      throw OpError(ErrorKind::value, fmt::format("{}/outputs/{}", nodes_[node].field.pointer(), i),
                    fmt::format("{:?} is defined twice: it is already {}", outputs[i],
                                is_new ? "an input" : fmt::format("an output of node {}", earlier->second)));
    }
  }

  std::size_t producer_of(const Field& name) const {
    if (const auto found = producers_.find(name.text()); found != producers_.end()) return found->second;
    Names known = graph_.names_of(graph_.inputs);
    for (const auto& producer : producers_) known.push_back(producer.first);
    throw OpError(ErrorKind::value, name.pointer(),
                  fmt::format("{} is undefined: it is no input, and no node's output{}", name.shown(),
                              suggestion(name.text(), known)));
  }

  ValueId add_constant(const WrittenNode& node) {
    const std::optional<Field> named = node.field.find("dtype");
    const DType dtype = named ? read_dtype(*named) : dtype_;
    // A float stays as it was written, since a kernel may hold it wider than the case's dtype.
    return graph_.add_constant(node.outputs[0], dtype,
                               read_values(node.field.at("constant"), is_float(dtype) ? DType::float64 : dtype));
  }

  ValueIds add_call(const WrittenNode& node) {
    ValueIds operands;
    for (const std::string& name : node.inputs) operands.push_back(value(name));
    const Attrs attrs = read_attrs(node.field);
    try {
      return graph_.add_op(*node.op, std::move(operands), attrs, node.outputs);
    } catch (const OpError& error) {
      throw placed_at(node, error);
    } catch (const std::runtime_error& error) {  // a size that overflows
      node.field.fail(error.what());
    }
  }

  void add(const WrittenNode& node) {
    for (const ValueId output : node.op == nullptr ? ValueIds{add_constant(node)} : add_call(node)) {
      values_[graph_.name_of(output)] = output;
      budget_.spend(graph_.name_of(output), graph_.type_of(output), node.field.pointer());
    }
  }

  Graph& graph_;
  const std::vector<WrittenNode>& nodes_;
  DType dtype_;
  CaseBudget& budget_;
  std::map<std::string, ValueId> values_;  // those that the graph has so far
  std::map<std::string, std::size_t> producers_;
};

}  // namespace

Names catalogue_names() { return names_of_ops(catalogue()); }

Names public_op_names() { return names_of_ops(public_ops()); }

AttrValue read_attr_value(const Field& field) {
  if (field.is_null()) return {};
  if (field.is_flag()) return field.flag();
  if (field.is_integer()) return field.integer();
  if (field.is_number()) return field.number();
  if (field.is_text()) return field.text();
  const std::vector<Field> items = field.is_list() ? field.items("a list") : std::vector{field};
  if (!std::ranges::all_of(items, &Field::is_number)) {
    throw OpError(ErrorKind::value, field.pointer(),
                  field.is_object() && field.find("dim")
                      ? R"({"dim": …} needs "dims" in its case)"
                      : fmt::format("expected a number, a string, true, false, null or a list of numbers, not {}",
                                    field.shown()));
  }
  if (std::ranges::all_of(items, &Field::is_integer)) {
    Shape integers(items.size());
    std::ranges::transform(items, integers.begin(), &Field::integer);
    return integers;
  }
  std::vector<double> reals(items.size());
  std::ranges::transform(items, reals.begin(), &Field::number);
  return reals;
}

Attrs read_attrs(const Field& call) {
  Attrs attrs;
  if (const auto written = call.find("attrs")) {
    for (const Field& attr : written->members("an object of attributes")) attrs.set(attr.key(), read_attr_value(attr));
  }
  return attrs;
}

Names read_output_names(const Field& list) {
  const std::vector<Field> items = list.items("a list of names");
  if (items.empty() || items.size() > kMostKeys) list.reject(fmt::format("1 to {} names", kMostKeys));
  Names names;
  for (const Field& item : items) {
    if (std::ranges::count(names, item.text()) > 0) item.fail(fmt::format("{} is named twice", item.shown()));
    names.push_back(checked_tensor_name(item.text(), item));
  }
  return names;
}

std::vector<WrittenNode> read_nodes(const Field& list) {
  const std::vector<Field> items = list.items("a list of nodes");
  if (items.empty()) list.reject("at least one node");
  if (items.size() > kMostNodes) list.fail(fmt::format("{} nodes are over the limit of {}", items.size(), kMostNodes));
  std::vector<WrittenNode> nodes;
  nodes.reserve(items.size());
  for (const Field& item : items) nodes.push_back(read_node(item));
  return nodes;
}

WrittenNode read_single_node(const Field& call, const Op& op, const std::vector<Field>& given) {
  const Names known = names_in(op.inputs);
  WrittenNode node{.field = call, .op = &op, .inputs = Names(known.size()), .outputs = op.outputs};
  for (const Field& input : given) {
    const auto found = std::ranges::find(known, input.key());
    if (found == known.end()) {
      input.fail(
          fmt::format("{} has no input {:?}; it takes {}", op.name, input.key(), choices_for(input.key(), known)));
    }
    node.inputs[found - known.begin()] = *found;
  }
  return node;
}

void wire_nodes(Graph& graph, const std::vector<WrittenNode>& nodes, const Names& absent,
                const std::optional<Field>& outputs, DType dtype, CaseBudget& budget) {
  Wiring wiring(graph, nodes, absent, dtype, budget);
  for (std::size_t node = 0; node < nodes.size(); ++node) wiring.add_with_producers(node);
  if (outputs) {
    read_output_names(*outputs);
    for (const Field& name : outputs->items("a list of names")) graph.results.push_back(wiring.result(name));
  } else {
    for (const std::string& name : nodes.back().outputs) graph.results.push_back(wiring.value(name));
  }
}

}  // namespace opvet
