#include "spec/contract.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "spec/case.hpp"

namespace opvet {
namespace {

// A spec may write 0 where the op has 0.0.
bool is_same_attr(const AttrValue& a, const AttrValue& b) {
  const auto as_real = [](const AttrValue& value) {
    const Index* integer = std::get_if<Index>(&value);
    return integer != nullptr ? AttrValue(static_cast<double>(*integer)) : value;
  };
  return as_real(a) == as_real(b);
}

std::string reason_outside_range(const Contract& contract, const Tensor& input) {
  if (is_integral(input.dtype()) || !(contract.finite || contract.min_abs > 0 || std::isfinite(contract.max_abs)))
    return {};
  for (const double value : input.values()) {
    const double size = std::fabs(value);
    if (!std::isfinite(size)) {
      if (contract.finite) return fmt::format("{}, and the contract says finite", value);
    } else if (size > contract.max_abs) {
      return fmt::format("{:.3g}, and max_abs is {:g}", value, contract.max_abs);
    } else if (size != 0 && size < contract.min_abs) {
      return fmt::format("{:.3g}, and min_abs is {:g}", value, contract.min_abs);
    }
  }
  return {};
}

}  // namespace

std::optional<Index> SizePromise::nearest(Index length) const {
  const auto fits = [this](Index one) { return one >= min && one <= max && one % multiple_of == 0; };
  if (!values.empty()) {
    std::optional<Index> found;
    for (const Index value : values) {
      if (fits(value) && (!found || *found < length)) found = value;
    }
    return found;
  }
  const Index wanted = std::clamp(length, min, std::max(min, max));
  const Index below = wanted - wanted % multiple_of;
  if (below < wanted && max - below >= multiple_of) return below + multiple_of;
  return fits(below) ? std::optional(below) : std::nullopt;
}

Precision PrecisionPromise::above(Precision below, const Graph& graph, const ValueIds& operands) const {
  const auto first_float = std::ranges::find_if(operands, [&](ValueId operand) {
    return operand != kAbsent && graph.values[operand].type && is_float(graph.type_of(operand).dtype);
  });
  const auto by_dtype =
      first_float == operands.end() ? compute_by_dtype.end() : compute_by_dtype.find(graph.type_of(*first_float).dtype);
  return {by_dtype == compute_by_dtype.end() ? compute.value_or(below.compute) : by_dtype->second,
          partial_sums.value_or(below.partial_sums)};
}

bool Contract::takes(Layout layout) const {
  return layouts.empty() || layout == Layout::as_given || std::ranges::count(layouts, layout) > 0;
}

std::string Contract::text() const {
  std::vector<std::string> items;
  items.reserve(written.size());
  for (const auto& [key, json] : written) items.push_back(fmt::format("\"{}\": {}", key, json));
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

std::optional<Breach> breach_of(const Contract& contract, const Graph& graph) {
  for (const auto& [name, ranks] : contract.ranks) {
    const std::optional<std::size_t> input = graph.find_input(name);
    const Index rank = input ? std::ssize(graph.type_of(graph.inputs[*input]).shape) : 0;
    if (input && std::ranges::count(ranks, rank) == 0)
      return Breach{fmt::format("{} has rank {}, which is not among its ranks", name, rank), input};
  }
  for (const SizePromise& size : contract.sizes) {
    const std::optional<std::size_t> input = graph.find_input(size.input);
    if (!input) continue;
    const Shape& shape = graph.type_of(graph.inputs[*input]).shape;
    const Index axis = size.axis < 0 ? size.axis + std::ssize(shape) : size.axis;
    if (axis >= 0 && axis < std::ssize(shape) && !size.allows(shape[axis])) {
      return Breach{
          fmt::format("axis {} of {} is {}, which is not among its sizes", size.axis, size.input, shape[axis]), input,
          &size};
    }
  }
  for (const auto& [name, values] : contract.attrs) {
    const AttrValue* value = graph.nodes.size() == 1 ? graph.nodes[0].attrs.find(name) : nullptr;
    if (value != nullptr && std::ranges::none_of(values, std::bind_front(is_same_attr, *value)))
      return Breach{fmt::format("{} is {}, which is not among its values", name, to_text(*value))};
  }
  return std::nullopt;
}

std::string reason_outside(const Contract& contract, const Case& spec, const Tensors& inputs) {
  if (const std::optional<Breach> breach = breach_of(contract, spec.graph)) return breach->reason;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = spec.inputs[i].name;
    if (!contract.takes(inputs[i].layout()) && !inputs[i].shape().empty())
      return fmt::format("{} is {}, which is not among its layouts", name, name_of(inputs[i].layout()));
    if (const std::string reason = reason_outside_range(contract, inputs[i]); !reason.empty())
      return fmt::format("{} holds {}", name, reason);
  }
  const Layout layout =
      spec.checks.grad && contract.order > 0 ? spec.checks.grad->cotangent_layout : Layout::contiguous;
  if (layout != Layout::contiguous && !contract.takes(layout))
    return fmt::format("the cotangent is {}, which is not among its layouts", name_of(layout));
  return {};
}

Case held_to(const Contract& contract, Case spec) {
  RoundingModel& model = spec.rounding;
  const Precision of_spec = model.precision;
  model.precision = contract.precision.above(of_spec, spec.graph, spec.graph.inputs);
  for (const Node& node : spec.graph.nodes) {
    if (spec.is_user_op || node.kind != NodeKind::op) continue;
    Precision own = contract.precision.above(of_spec, spec.graph, node.inputs);
    if (contract.ops.contains(node.op)) own = contract.ops.at(node.op).above(own, spec.graph, node.inputs);
    if (own != model.precision) model.by_node[node.outputs[0]] = own;
  }
  model.units = contract.arithmetic;
  model.extra_abs = contract.extra_abs;
  model.extra_rel = contract.extra_rel;
  model.max_ulp = contract.max_ulp;
  model.leniency = {
      .extra_rms = contract.extra_rms, .leaves_nan = contract.finite, .leaves_out_of_range = contract.finite};
  spec.graph.may_overwrite_in_backward = contract.overwrites;
  spec.contract = contract;
  if (contract.order < 3) spec.checks.third_order.reset();
  if (contract.order < 2) spec.checks.hessian.reset();
  if (contract.order < 1) spec.checks.grad.reset();
  if (contract.order < 1) spec.checks.jvp.reset();
  return spec;
}

}  // namespace opvet
