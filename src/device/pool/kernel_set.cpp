#include "device/pool/kernel_set.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "device/pool/launch.hpp"
#include "device/wire/roles.hpp"
#include "graph/lower.hpp"

namespace opvet {
namespace {

std::vector<DType> offered_dtypes(const DeviceAddress& address, const KernelOffer& kernel) {
  const Op* op = find_op(kernel.name);
  std::vector<DType> dtypes = op != nullptr ? op->dtypes : std::vector(kFloatDTypes.begin(), kFloatDTypes.end());
  for (const DTypeTraits& traits : kDTypes) {
    if (is_narrow_code(traits.dtype)) dtypes.push_back(traits.dtype);
  }
  if (!kernel.dtypes) return dtypes;
  std::vector<DType> named;
  for (const std::string& name : *kernel.dtypes) {
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) {
      throw InputError(fmt::format("{}: DTYPES gives {} the dtype \"{}\"; opvet has {}", address.target, kernel.name,
                                   name, fmt::join(dtype_names(), ", ")));
    }
    named.push_back(*dtype);
  }
  std::erase_if(dtypes, [&](DType dtype) { return std::ranges::count(named, dtype) == 0; });
  return dtypes;
}

// A kernel takes a call if it offers one of these: the dtype of the first float input, that of a quantised input, or
// the one that the case of an own op states. A call with integers alone has none, and any kernel takes it.
std::vector<DType> dtypes_of_call(const Graph& graph, const Node& node) {
  std::vector<DType> dtypes;
  for (const ValueId input : node.inputs) {
    if (input == kAbsent) continue;
    const std::optional<TensorType>& type = graph.values[input].type;
    if (!type) continue;
    const bool is_first_float = is_float(type->dtype) && std::ranges::none_of(dtypes, is_float);
    if (is_first_float || is_narrow_code(type->dtype)) dtypes.push_back(type->dtype);
  }
  if (op_of(node) == nullptr && std::ranges::all_of(dtypes, is_integral)) return {};
  if (graph.stated_dtype) dtypes.insert(dtypes.begin(), *graph.stated_dtype);
  return dtypes;
}

}  // namespace

KernelSet::KernelSet(const DeviceAddress& address, const Greeting& greeting)
    : address_(address), has_autograd_(greeting.has_autograd) {
  for (const KernelOffer& kernel : greeting.kernels) kernels_[kernel.name] = offered_dtypes(address, kernel);
}

std::map<std::string, std::vector<DType>> KernelSet::ops() const {
  std::map<std::string, std::vector<DType>> ops;
  for (const auto& [name, dtypes] : kernels_) {
    // OP_jvp stays, since a user's own op may have such a name.
    const bool backward = name.ends_with("_grad") && kernels_.contains(op_of_kernel(name));
    if (!backward && !name.starts_with('_') && name != kAnyOwnOp)
      std::ranges::copy_if(dtypes, std::back_inserter(ops[name]), is_float);
  }
  return ops;
}

std::string KernelSet::prepare(const Graph& graph) const {
  if (address_.is_built_in()) {
    // They have the whole catalogue. The oracle never stands in for a primitive, since it would be compared with
    // itself.
    const auto may_lack = [](const Node& node) {
      return node.kind == NodeKind::op && (op_of(node) == nullptr || op_of(node)->tier() == OpTier::primitive);
    };
    for (const Node& node : graph.nodes) {
      if (may_lack(node)) require_kernel(graph, node);
    }
    return encode_graph(graph, false);
  }
  std::optional<Graph> runnable = pruned(graph);
  for (const Node& node : runnable->nodes) {
    if (node.kind == NodeKind::op) require_kernel(*runnable, node);
  }
  if (needs_jvp_kernels(*runnable)) runnable = lower_to_jvp_kernels(*runnable);
  if (needs_lowering(*runnable)) runnable = lower_to_grad_kernels(*runnable);
  if (!runnable) {
    throw DeviceFailure(Fault::unsupported, fmt::format("{} has no second derivatives: an OP_grad kernel cannot be "
                                                        "differentiated again",
                                                        address_.target));
  }
  for (const Node& node : runnable->nodes) {
    const bool by_autograd = has_autograd_ && !kernels_.contains(kernel_name(node));
    if ((node.kind == NodeKind::op_grad && !by_autograd) || node.kind == NodeKind::op_jvp)
      require_kernel(*runnable, node);
  }
  return encode_graph(*runnable, runs_in_python(address_.kind));
}

// A backward that the user wrote is what gets tested, also where autograd could stand in for it.
bool KernelSet::needs_lowering(const Graph& graph) const {
  if (std::ranges::count(graph.nodes, NodeKind::gradient, &Node::kind) == 0) return false;
  return !has_autograd_ || has_kernel_for_an_op(graph, "_grad");
}

// Where the user wrote a backward, the framework may well not see through the forward.
bool KernelSet::needs_jvp_kernels(const Graph& graph) const {
  if (std::ranges::count(graph.nodes, NodeKind::tangent, &Node::kind) == 0) return false;
  return !has_autograd_ || has_kernel_for_an_op(graph, "_jvp") || has_kernel_for_an_op(graph, "_grad");
}

bool KernelSet::has_kernel_for_an_op(const Graph& graph, const char* suffix) const {
  return std::ranges::any_of(
      graph.nodes, [&](const Node& node) { return node.kind == NodeKind::op && kernels_.contains(node.op + suffix); });
}

void KernelSet::require_kernel(const Graph& graph, const Node& node) const {
  const std::string name = kernel_name(node);
  if (node.kind == NodeKind::op && op_of(node) == nullptr && kernels_.contains(kAnyOwnOp)) return;
  const auto found = kernels_.find(name);
  if (found == kernels_.end()) {
    throw DeviceFailure(Fault::unsupported, fmt::format("{} has no kernel {}", address_.target, name));
  }
  std::vector<DType> dtypes = dtypes_of_call(graph, node);
  // A kernel that offers some floats may have left out the others, whatever it says of quantised inputs.
  if (std::ranges::any_of(found->second, is_float) && std::ranges::any_of(dtypes, is_float))
    std::erase_if(dtypes, is_narrow_code);
  if (!dtypes.empty() && std::ranges::find_first_of(dtypes, found->second) == dtypes.end()) {
    throw DeviceFailure(Fault::unsupported,
                        fmt::format("{} has no {} for {}", address_.target, name, name_of(dtypes[0])));
  }
}

}  // namespace opvet
