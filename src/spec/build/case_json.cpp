#include "spec/build/case_json.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace opvet {
namespace {

// An input of up to this many entries has its values in the spec, where people can read them.
constexpr Index kMostWrittenEntries = 16;

SpecJson entry_json(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "nan";
  return value > 0 ? "inf" : "-inf";
}

SpecJson nested_lists(std::span<const double> values, std::span<const Index> shape) {
  if (shape.empty()) return entry_json(values[0]);
  SpecJson list = SpecJson::array();
  const std::size_t step = values.size() / shape[0];
  for (std::size_t start = 0; start < values.size(); start += step) {
    list.push_back(nested_lists(values.subspan(start, step), shape.subspan(1)));
  }
  return list;
}

SpecJson attr_json(const AttrValue& value) {
  return std::visit(
      []<class Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return SpecJson();
        } else {
          return SpecJson(held);
        }
      },
      value);
}

SpecJson input_json(const InputRecipe& input, DType case_dtype) {
  SpecJson json = outline_json(input);
  if (input.type.dtype == case_dtype) json.erase("dtype");
  if (input.values.count() > 0 && input.values.count() <= kMostWrittenEntries) {
    json["values"] = nested_lists(input.values.values(), input.type.shape);
  }
  return json;
}

SpecJson bound_json(const Bound& bound) { return {{"rtol", bound.rtol}, {"atol", bound.atol}}; }

// The options of one check. Each is left out where it has its default.
class CheckJson {
 public:
  CheckJson(SpecJson& checks, const char* name, const Tolerance& tolerance) : json_(checks[name] = SpecJson::object()) {
    if (tolerance.bound) json_["tolerance"] = bound_json(*tolerance.bound);
    for (const auto& [device, bound] : tolerance.devices) json_["tolerance"]["devices"][device] = bound_json(bound);
  }

  CheckJson& names(const char* key, const std::vector<std::string>& names) {
    if (!names.empty()) json_[key] = names;
    return *this;
  }
  CheckJson& number(const char* key, std::optional<double> value) {
    if (value) json_[key] = *value;
    return *this;
  }
  CheckJson& flag(const char* key, bool value, bool fallback = false) {
    if (value != fallback) json_[key] = value;
    return *this;
  }
  SpecJson& operator[](const char* key) { return json_[key]; }

 private:
  SpecJson& json_;
};

SpecJson fill_json(const Fill& fill) {
  if (fill.distribution == Distribution::constant) return entry_json(fill.first);
  if (fill.distribution == Distribution::integers) return Shape{std::llround(fill.first), std::llround(fill.second)};
  return SpecJson::array({fill.first, fill.second});
}

void add_grad_json(const GradOptions& grad, SpecJson& checks) {
  CheckJson json(checks, "grad", grad.tolerance);
  json.names("wrt", grad.wrt).names("outputs", grad.outputs);
  json.number("delta", grad.delta).number("max_relative_error", grad.max_relative_error);
  if (grad.method != Method::automatic) json["method"] = kMethodNames.at(static_cast<std::size_t>(grad.method));
  if (const std::optional<Fill>& fill = grad.cotangent_fill) {
    json["cotangent"][std::string(kDistributionNames.at(static_cast<std::size_t>(fill->distribution)))] =
        fill_json(*fill);
  }
  if (grad.cotangent_layout != Layout::contiguous) json["cotangent"]["layout"] = name_of(grad.cotangent_layout);
}

SpecJson checks_json(const Checks& checks) {
  SpecJson json = SpecJson::object();
  if (const auto& output = checks.output) CheckJson(json, "output", output->tolerance).names("ignore", output->ignore);
  if (const auto& properties = checks.properties) const CheckJson added(json, "properties", properties->tolerance);
  if (checks.grad) add_grad_json(*checks.grad, json);
  if (const auto& jvp = checks.jvp) CheckJson(json, "jvp", jvp->tolerance).names("wrt", jvp->wrt);
  if (const auto& hessian = checks.hessian) {
    CheckJson(json, "hessian", hessian->tolerance)
        .names("wrt", hessian->wrt)
        .flag("weighted", hessian->weighted)
        .flag("batch", hessian->batch)
        .flag("allow_unused", hessian->allow_unused)
        .flag("create_graph", hessian->create_graph, true)
        .number("delta", hessian->delta);
  }
  if (const auto& third = checks.third_order) CheckJson(json, "third_order", third->tolerance).names("wrt", third->wrt);
  return json;
}

void set_reasons(SpecJson& json, const char* key, const Reasons& reasons) {
  json.erase(key);
  if (!reasons.devices.empty()) json[key] = reasons.devices;
  if (reasons.everywhere) json[key] = *reasons.everywhere;
}

SpecJson node_json(const Graph& graph, const Node& node) {
  if (node.kind == NodeKind::constant) {
    const TensorType& type = graph.type_of(node.outputs[0]);
    return {{"constant", nested_lists(node.constant.values(), type.shape)},
            {"dtype", name_of(type.dtype)},
            {"outputs", graph.names_of(node.outputs)}};
  }
  SpecJson json{{"op", node.op}, {"inputs", SpecJson::array()}, {"outputs", graph.names_of(node.outputs)}};
  for (const ValueId input : node.inputs)
    json["inputs"].push_back(input == kAbsent ? SpecJson() : SpecJson(graph.name_of(input)));
  for (const auto& [name, value] : node.attrs.items()) json["attrs"][name] = attr_json(value);
  return json;
}

SpecJson nodes_json(const Graph& graph) {
  SpecJson nodes = SpecJson::array();
  for (const Node& node : graph.nodes) nodes.push_back(node_json(graph, node));
  return nodes;
}

void add_trace_json(const Graph& trace, SpecJson& json) {
  json["traced"] = trace.names_of(trace.results);
  json["definition"] = nodes_json(trace);
}

}  // namespace

SpecJson case_json(const Case& spec) {
  // A variant keeps the user's own words for all that a builder cannot change: nodes, outputs and tolerance.
  SpecJson json = spec.json.empty() ? SpecJson{{"name", spec.name}, {"op", spec.op}} : SpecJson::parse(spec.json);
  if (spec.is_traced) add_trace_json(spec.graph_with_rules(), json);
  if (!spec.contract.empty()) json["contract"] = SpecJson::parse(spec.contract.text());
  json.erase("after");
  if (!spec.is_built) return json;
  if (!spec.graph.in_place.empty()) json["in_place"] = spec.graph.in_place;
  // Only the attributes of nodes still use them.
  for (const auto& [name, size] : spec.sizes) json["dims"][name] = {{"size", size}, {"min", 0}};
  json["name"] = spec.name;
  json["dtype"] = name_of(spec.dtype);
  for (const InputRecipe& input : spec.inputs) json["inputs"][input.name] = input_json(input, spec.dtype);
  for (const auto& [name, value] : spec.attrs.items()) json["attrs"][name] = attr_json(value);
  json["checks"] = checks_json(spec.checks);
  set_reasons(json, "skip", spec.skip);
  set_reasons(json, "xfail", spec.xfail);
  return json;
}

SpecJson outline_json(const InputRecipe& input) {
  SpecJson json{{"shape", input.type.shape}, {"dtype", name_of(input.type.dtype)}};
  if (input.layout != Layout::contiguous) json["layout"] = name_of(input.layout);
  if (!input.is_differentiable) json["differentiable"] = false;
  if (input.is_fixed) json["fixed"] = true;
  return json;
}

std::string nodes_text(const Graph& graph) { return nodes_json(graph).dump(); }

std::vector<std::pair<std::string, std::string>> attrs_as_json(const Attrs& attrs) {
  std::vector<std::pair<std::string, std::string>> texts;
  for (const auto& [name, value] : attrs.items()) texts.emplace_back(name, attr_json(value).dump());
  return texts;
}

std::vector<std::string> attr_texts(const Case& spec) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : attrs_as_json(spec.attrs)) texts.push_back(fmt::format("{}={}", name, value));
  return texts;
}

}  // namespace opvet
