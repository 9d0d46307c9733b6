#include "run/devices/contracts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "device/address.hpp"
#include "graph/op.hpp"
#include "spec/json/keys.hpp"
#include "spec/read/read_contract.hpp"

namespace opvet {

DeviceContracts::DeviceContracts(const DeviceInfo& info, const std::string& target, const RunOptions& options) {
  if (!info.contract.empty()) own_keys_ = parse_contracts(info.contract, "the contract of " + target);
  for (const auto& [op, contract] : options.contracts) own_keys_[op] = overlaid(own_keys_[op], contract);
  const Contract for_all = own_keys_["*"];
  Contract compute = options.compute ? contract_of_compute(name_of(*options.compute)) : Contract();
  const auto has_partial_sums = [](const auto& op) { return op.second.precision.partial_sums.has_value(); };
  if (options.compute == Compute::native && std::ranges::any_of(own_keys_, has_partial_sums))
    compute = overlaid(compute, parse_contract(R"({"partial_sums": 0})"));
  for (const auto& [op, contract] : own_keys_) merged_[op] = overlaid(overlaid(for_all, contract), compute);
  own_keys_.erase("*");

  // One file may serve several devices, so an op that this one lacks is a fault only if it looks like a slip.
  std::vector<std::string> ops;
  for (const auto& op : info.ops) ops.push_back(op.first);
  for (const auto& [op, contract] : own_keys_) {
    if (info.ops.contains(op) || find_op(op) != nullptr) continue;
    std::erase_if(ops, [&](const std::string& name) { return own_keys_.contains(name); });
    if (const auto nearest = nearest_name(op, ops))
      throw InputError(
          fmt::format("the contract names {:?}, which {} lacks; did you mean {:?}?", op, target, *nearest));
  }
}

const Contract& DeviceContracts::of(const std::string& op) const { return merged_.at(merged_.contains(op) ? op : "*"); }

Contract DeviceContracts::of(const Case& spec) const {
  Contract contract = overlaid(of(spec.op), spec.contract);
  if (spec.op != "graph") return contract;
  // Each node of a graph gets the precision of its own op, unless the graph or the case has that key.
  const Contract of_graph = overlaid(own_keys_.contains(spec.op) ? own_keys_.at(spec.op) : Contract(), spec.contract);
  SpecJson ops = SpecJson::object();
  for (const Node& node : spec.graph.nodes) {
    for (const std::string_view name : keys::kPrecision) {
      const std::string key(name);
      if (own_keys_.contains(node.op) && own_keys_.at(node.op).written.contains(key) && !of_graph.written.contains(key))
        ops[node.op][key] = SpecJson::parse(of(node.op).written.at(key));
    }
  }
  return ops.empty() ? contract : overlaid(parse_contract(SpecJson{{"ops", ops}}.dump()), contract);
}

void DeviceContracts::validate_names(const std::string& op, const std::vector<const Case*>& cases) const {
  const auto found = own_keys_.find(op);
  if (found == own_keys_.end()) return;
  std::vector<std::string> inputs;
  std::vector<std::string> attrs;
  if (const Op* known = find_op(op)) {
    std::ranges::transform(known->inputs, std::back_inserter(inputs), &Operand::name);
    std::ranges::transform(known->attrs, std::back_inserter(attrs), &Attribute::name);
  }
  for (const Case* spec : cases) {
    std::ranges::transform(spec->inputs, std::back_inserter(inputs), &InputRecipe::name);
    std::ranges::transform(spec->attrs.items(), std::back_inserter(attrs), &Attrs::Item::first);
  }
  const auto require = [&](const char* key, const char* kind, const std::string& name, const auto& names) {
    if (std::ranges::count(names, name) > 0) return;
    throw InputError(
        fmt::format("the contract: /{0}/{1}: {0} has no {2} {3:?}{4}", op, key, kind, name, suggestion(name, names)));
  };
  const Contract& contract = found->second;
  for (const SizePromise& size : contract.sizes) require("sizes", "input", size.input, inputs);
  for (const auto& ranks : contract.ranks) require("ranks", "input", ranks.first, inputs);
  for (const auto& attr : contract.attrs) require("attrs", "attribute", attr.first, attrs);
}

std::string DeviceContracts::note(const std::string& device, const std::set<std::string>& ops) const {
  std::vector<std::string> lines;
  bool uses_common = false;
  for (const std::string& op : ops) {
    uses_common |= !own_keys_.contains(op);
    if (own_keys_.contains(op) && !of(op).empty()) lines.push_back(fmt::format("{}: {}", op, of(op).text()));
  }
  if (uses_common && !of("*").empty()) lines.push_back("*: " + of("*").text());
  return lines.empty() ? "" : fmt::format("the contract of {}:\n{}", device, fmt::join(lines, "\n"));
}

}  // namespace opvet
