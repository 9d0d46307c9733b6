#include "oracle/error_paths.hpp"

#include <algorithm>
#include <map>

namespace opvet {
namespace {

// How many entries of the output one entry of an input reaches, and how many reach one.
enum class Reach : std::uint8_t {
  one,      // each reaches at most one, unless the op broadcasts it
  several,  // as in a view with a stride of 0
  summed,   // each reaches one, in a sum with others
  product,  // each reaches several, in a sum with others
};

struct CarryRule {
  Reach reach;
  std::vector<Carry> by_input;  // the last stands for all further ones
};

const CarryRule* carry_rule_of(const Node& node) {
  using enum Carry;
  static const std::map<std::string_view, CarryRule> kRules = [] {
    const std::vector<std::pair<std::vector<std::string_view>, CarryRule>> groups{
        {{"reshape", "cast", "prim.convert", "prim.detach", "prim.may_round", "prim.may_shift", "_stored", "_jitter",
          "_parts_of_gradient", "_recomputed", "_errors_at_peak", "_errors_of_row", "_with_error", "_undecided",
          "_known_within", "_positive_known_within", "prim.may_reorder"},
         {Reach::one, {same, none}}},
        {{"add", "sub", "neg", "where", "prim.where", "transpose", "slice", "concat", "prim.concat", "_prim.unstride",
          "_prim.accumulate"},
         {Reach::one, {term}}},
        {{"mul"}, {Reach::one, {factor}}},
        {{"div", "_rescale"}, {Reach::one, {factor, divisor}}},
        {{"exp"}, {Reach::one, {power}}},
        {{"prim.strided", "_broadcast_to", "gather"}, {Reach::several, {term}}},
        {{"sum", "_scatter_add"}, {Reach::summed, {term}}},
        {{"matmul"}, {Reach::product, {factor}}}};
    std::map<std::string_view, CarryRule> rules;
    for (const auto& [ops, rule] : groups) {
      for (const std::string_view op : ops) rules.emplace(op, rule);
    }
    return rules;
  }();
  const auto found = kRules.find(node.op);
  return found == kRules.end() ? nullptr : &found->second;
}

// What must hold of the errors of a value, for them to count.
enum class Counted : std::uint8_t {
  none,
  independent,  // no two entries share one, since a sum follows
  any,
};

// Of those through which an error of the value moves a result.
std::vector<int> counts_of_readers(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const ValueId result : graph.results) ++readers[result];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::all_of(node->outputs, [&](ValueId output) { return readers[output] == 0; })) continue;
    // `_with_error` adds its second input to each sample.
    const bool reads_one = repeats_input(graph, *node) && node->op != "_with_error";
    for (const ValueId input : std::span(node->inputs).first(reads_one ? 1 : node->inputs.size())) {
      if (input != kAbsent) ++readers[input];
    }
  }
  return readers;
}

Counted counted_of_input(Reach reach, bool is_broadcast, Counted of_output) {
  const bool is_spread = is_broadcast || reach == Reach::several || reach == Reach::product;
  if (is_spread && of_output == Counted::independent) return Counted::none;
  return reach == Reach::summed || reach == Reach::product ? Counted::independent : of_output;
}

}  // namespace

Carry carry_of(const Graph& lowered, const Node& node, std::size_t input) {
  const CarryRule* rule = carry_rule_of(node);
  const auto is_real = [&](ValueId value) { return value != kAbsent && is_float(lowered.type_of(value).dtype); };
  if (rule == nullptr || !is_real(node.inputs[input]) || !is_real(node.outputs[0])) return Carry::none;
  return rule->by_input[std::min(input, rule->by_input.size() - 1)];
}

bool repeats_input(const Graph& lowered, const Node& node) {
  return !node.inputs.empty() && carry_of(lowered, node, 0) == Carry::same;
}

std::vector<bool> values_on_error_paths(const Graph& lowered) {
  const std::vector<int> readers = counts_of_readers(lowered);
  std::vector<Counted> counted(lowered.values.size(), Counted::none);
  for (const ValueId result : lowered.results) counted[result] = Counted::any;
  for (auto node = lowered.nodes.rbegin(); node != lowered.nodes.rend(); ++node) {
    const ValueId output = node->outputs[0];
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId input = node->inputs[i];
      if (counted[output] == Counted::none || carry_of(lowered, *node, i) == Carry::none || readers[input] > 1)
        continue;
      const bool is_broadcast = op_of(*node)->is_entrywise &&
                                count_of(lowered.type_of(input).shape) != count_of(lowered.type_of(output).shape);
      counted[input] = counted_of_input(carry_rule_of(*node)->reach, is_broadcast, counted[output]);
    }
  }
  std::vector<bool> is_on_path(counted.size());
  for (std::size_t value = 0; value < counted.size(); ++value) is_on_path[value] = counted[value] != Counted::none;
  return is_on_path;
}

}  // namespace opvet
