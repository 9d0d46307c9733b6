#include "device/wire/protocol.hpp"

#include "device/wire/roles.hpp"

namespace opvet {
namespace {

constexpr std::int64_t kNothing = -1;  // in place of a dtype or a count

template <class Item, class Put>
void put_list(MessageWriter& writer, std::span<const Item> items, Put put) {
  writer.put_integer(std::ssize(items));
  for (const Item& item : items) put(writer, item);
}

template <class Get>
auto get_list(MessageReader& reader, Get get) {
  std::vector<decltype(get(reader))> items(reader.get_count());
  for (auto& item : items) item = get(reader);
  return items;
}

template <class Plain>
void put_plain(MessageWriter& writer, const std::vector<Plain>& items) {
  writer.put_integer(std::ssize(items));
  writer.put_bytes(std::as_bytes(std::span(items)));
}

template <class Plain>
std::vector<Plain> get_plain(MessageReader& reader) {
  std::vector<Plain> items(reader.get_count(sizeof(Plain)));
  reader.get_bytes(std::as_writable_bytes(std::span(items)));
  return items;
}

void put_ids(MessageWriter& writer, const ValueIds& ids) {
  put_list(writer, std::span(ids), [](MessageWriter& out, ValueId id) { out.put_integer(id); });
}

ValueIds get_ids(MessageReader& reader) {
  return get_list(reader, [](MessageReader& in) { return static_cast<ValueId>(in.get_integer()); });
}

void put_texts(MessageWriter& writer, const std::vector<std::string>& texts) {
  put_list(writer, std::span(texts), [](MessageWriter& out, const std::string& text) { out.put_text(text); });
}

void put_type(MessageWriter& writer, const TensorType* type) {
  writer.put_integer(type == nullptr ? kNothing : wire_code(type->dtype));
  if (type != nullptr) put_plain(writer, type->shape);
}

std::optional<TensorType> get_type(MessageReader& reader) {
  const std::int64_t dtype = reader.get_integer();
  if (dtype == kNothing) return std::nullopt;
  return TensorType{kDTypes.at(dtype).dtype, get_plain<Index>(reader)};
}

void put_tensor(MessageWriter& writer, const Tensor& tensor) {
  put_type(writer, tensor ? &tensor.type() : nullptr);
  if (!tensor) return;
  writer.put_integer(static_cast<std::int64_t>(tensor.layout()));
  writer.put_bytes(tensor.bytes());
}

Tensor get_tensor(MessageReader& reader) {
  std::optional<TensorType> type = get_type(reader);
  if (!type) return {};
  const auto layout = static_cast<Layout>(reader.get_integer());
  reader.require(count_of(type->shape), size_of(type->dtype));
  Tensor tensor(type->dtype, std::move(type->shape));
  reader.get_bytes(tensor.bytes());
  return layout == Layout::contiguous ? tensor : tensor.with_layout(layout);
}

struct AttrEncoder {
  MessageWriter& writer;

  void operator()(std::monostate /*null*/) const {}
  void operator()(bool flag) const { writer.put_integer(flag ? 1 : 0); }
  void operator()(Index integer) const { writer.put_integer(integer); }
  void operator()(double real) const { writer.put_real(real); }
  void operator()(const std::string& text) const { writer.put_text(text); }
  template <class Number>
  void operator()(const std::vector<Number>& list) const {
    put_plain(writer, list);
  }
};

void put_attr(MessageWriter& writer, const Attrs::Item& item) {
  writer.put_text(item.first);
  writer.put_integer(static_cast<std::int64_t>(item.second.index()));
  std::visit(AttrEncoder{writer}, item.second);
}

AttrValue get_attr_value(MessageReader& reader) {
  switch (reader.get_integer()) {  // the alternative of AttrValue
    case 1:
      return reader.get_integer() != 0;
    case 2:
      return reader.get_integer();
    case 3:
      return reader.get_real();
    case 4:
      return reader.get_text();
    case 5:
      return get_plain<Index>(reader);
    case 6:
      return get_plain<double>(reader);
    default:
      return {};
  }
}

void put_node(MessageWriter& writer, const Node& node) {
  writer.put_integer(static_cast<std::int64_t>(node.kind));
  writer.put_text(node.op);
  put_ids(writer, node.inputs);
  put_ids(writer, node.outputs);
  put_list(writer, std::span(node.attrs.items()), put_attr);
  put_tensor(writer, node.constant);
}

Node get_node(MessageReader& reader) {
  Node node{.kind = static_cast<NodeKind>(reader.get_integer()),
            .op = reader.get_text(),
            .inputs = get_ids(reader),
            .outputs = get_ids(reader)};
  for (std::size_t left = reader.get_count(); left > 0; --left) {
    const std::string name = reader.get_text();
    node.attrs.set(name, get_attr_value(reader));
  }
  node.constant = get_tensor(reader);
  return node;
}

void put_roles(MessageWriter& writer, const Graph& graph, const Node& node) {
  const Roles roles = roles_of(graph, node);
  writer.put_text(roles.kernel);
  writer.put_integer(roles.in_catalogue ? 1 : 0);
  writer.put_integer(op_of(node) != nullptr && op_of(node)->is_loss ? 1 : 0);
  put_texts(writer, roles.inputs);
  put_texts(writer, roles.outputs);
  Shape without_gradient;
  if (const Op* op = op_of(node)) {
    for (Index i = 0; i < std::ssize(node.inputs); ++i) {
      if (!op->operand(i).differentiable) without_gradient.push_back(i);
    }
  }
  put_plain(writer, without_gradient);
}

Graph get_values_and_nodes(MessageReader& reader) {
  reader.get_integer();  // the length of the text
  const auto get_value = [](MessageReader& in) { return Value{in.get_text(), get_type(in)}; };
  return {get_list(reader, get_value), get_list(reader, get_node), get_ids(reader), get_ids(reader)};
}

}  // namespace

void put_dtype_table(MessageWriter& writer) {
  put_list(writer, std::span<const DTypeTraits>(kDTypes), [](MessageWriter& out, const DTypeTraits& traits) {
    out.put_text(name_of(traits.dtype));
    out.put_integer(wire_code(traits.dtype));
    out.put_integer(is_float(traits.dtype) ? 1 : 0);
    out.put_integer(traits.bits);
    out.put_integer(static_cast<std::int64_t>(traits.guard_bits));
  });
}

void put_greeting(MessageWriter& writer, const Greeting& greeting) {
  writer.put_text(greeting.description);
  writer.put_integer(greeting.has_autograd ? 1 : 0);
  put_list(writer, std::span(greeting.kernels), [](MessageWriter& out, const KernelOffer& kernel) {
    out.put_text(kernel.name);
    out.put_integer(kernel.dtypes ? 1 : 0);
    if (kernel.dtypes) put_texts(out, *kernel.dtypes);
    out.put_text(kernel.imported_from);
  });
  put_texts(writer, greeting.files);
  writer.put_text(greeting.contract);
  writer.put_text(greeting.architecture);
}

Greeting get_greeting(MessageReader& reader) {
  const auto get_texts = [](MessageReader& in) {
    return get_list(in, [](MessageReader& list) { return list.get_text(); });
  };
  const auto get_kernel = [&](MessageReader& in) {
    KernelOffer kernel{in.get_text()};
    if (in.get_integer() != 0) kernel.dtypes = get_texts(in);
    kernel.imported_from = in.get_text();
    return kernel;
  };
  return {reader.get_text(), reader.get_integer() != 0, get_list(reader, get_kernel),
          get_texts(reader), reader.get_text(),         reader.get_text()};
}

void put_tensors(MessageWriter& writer, const Tensors& tensors) { put_list(writer, std::span(tensors), put_tensor); }

Tensors get_tensors(MessageReader& reader) { return get_list(reader, get_tensor); }

void put_placements(MessageWriter& writer, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    const Placement placement = place(tensor.shape(), tensor.layout());
    put_plain(writer, placement.strides);
    writer.put_integer(placement.offset);
    writer.put_integer(tensor.layout() == Layout::as_given ? kNothing : placement.extent);
  }
}

std::string encode_graph(const Graph& graph, bool with_roles) {
  MessageWriter writer;
  put_list(writer, std::span(graph.values), [](MessageWriter& out, const Value& value) {
    out.put_text(value.name);
    put_type(out, value.type ? &*value.type : nullptr);
  });
  put_list(writer, std::span(graph.nodes), put_node);
  put_ids(writer, graph.inputs);
  put_ids(writer, graph.results);
  writer.put_integer(graph.may_overwrite_in_backward ? 1 : 0);
  if (with_roles) {
    for (const Node& node : graph.nodes) put_roles(writer, graph, node);
  } else {
    writer.put_integer(std::ssize(graph.in_place));
    for (const auto& [result, input] : graph.in_place) {
      writer.put_text(result);
      writer.put_text(input);
    }
  }
  return writer.text();
}

Graph get_graph(MessageReader& reader) {
  Graph graph = get_values_and_nodes(reader);
  graph.may_overwrite_in_backward = reader.get_integer() != 0;
  for (std::int64_t pairs = reader.get_integer(); pairs > 0; --pairs) {
    const std::string result = reader.get_text();
    graph.in_place[result] = reader.get_text();
  }
  return graph;
}

Observation get_observation(MessageReader& reader) {
  Observation observation{get_tensors(reader), reader.get_integer()};
  for (std::vector<std::string>* texts : {&observation.paths, &observation.compilations}) {
    texts->resize(reader.get_count());
    for (std::string& text : *texts) text = reader.get_text();
  }
  observation.goals.resize(reader.get_count());
  for (Observation::Goal& goal : observation.goals) goal = {reader.get_text(), reader.get_integer() != 0};
  observation.numbers.resize(reader.get_count());
  for (Observation::Numbers& numbers : observation.numbers) {
    numbers.are_compared = reader.get_integer() != 0;
    numbers.values.resize(reader.get_count());
    for (double& value : numbers.values) value = reader.get_real();
  }
  return observation;
}

Trace get_trace(MessageReader& reader) {
  Trace trace;
  if (reader.get_integer() == 0) return {.refusal = reader.get_text()};
  trace.assumptions = static_cast<std::size_t>(reader.get_integer());
  trace.may_hide_gradient = reader.get_integer() != 0;
  trace.graph = get_values_and_nodes(reader);
  return trace;
}

void put_difference_request(MessageWriter& writer, const DifferenceRequest& request, const std::string& graph,
                            Directions directions) {
  writer.put_text(graph);
  put_tensors(writer, request.inputs);
  put_list(writer, std::span(request.projections), [](MessageWriter& out, const Projection& projection) {
    put_tensor(out, projection.weights);
    put_tensor(out, projection.slots);
    out.put_integer(static_cast<std::int64_t>(projection.vectors));
    put_tensor(out, projection.anchor);
  });
  writer.put_integer(request.slot_count);
  put_list(writer, directions, put_plain<Move>);
  writer.put_integer(request.extrapolate ? 1 : 0);
}

DifferenceRequest get_difference_request(MessageReader& reader) {
  const auto get_projection = [](MessageReader& in) {
    return Projection{get_tensor(in), get_tensor(in), static_cast<Vectors>(in.get_integer()), get_tensor(in)};
  };
  return {.graph = get_graph(reader),
          .inputs = get_tensors(reader),
          .projections = get_list(reader, get_projection),
          .slot_count = reader.get_integer(),
          .directions = get_list(reader, get_plain<Move>),
          .extrapolate = reader.get_integer() != 0};
}

void put_differences(MessageWriter& writer, const Differences& differences) { put_plain(writer, differences); }

Differences get_differences(MessageReader& reader) { return get_plain<Difference>(reader); }

}  // namespace opvet
