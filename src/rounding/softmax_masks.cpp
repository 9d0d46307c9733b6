#include "rounding/softmax_masks.hpp"

#include "graph/op.hpp"

namespace opvet {
namespace {

enum class Carries : std::uint8_t { nothing, scores, exponentials };

bool masks_softmax(const Graph& graph, ValueId input) {
  std::vector<Carries> carried(graph.values.size());
  carried[input] = Carries::scores;
  for (const Node& node : graph.nodes) {
    const Op* op = op_of(node);
    for (std::size_t i = 0; op != nullptr && i < node.inputs.size(); ++i) {
      const Carries carries = node.inputs[i] == kAbsent ? Carries::nothing : carried[node.inputs[i]];
      Carries& result = carried[node.outputs[0]];
      if (carries == Carries::scores) {
        if (op->ignores_shift || op->name == "logsumexp" || op->operand(i).specials == Specials::negative_infinity)
          return true;
        if (op->exact || op->is_entrywise) result = op->name == "exp" ? Carries::exponentials : Carries::scores;
      } else if (carries == Carries::exponentials) {
        if (op->name == "sum") return true;  // the divisor of one that is written out
        if (op->exact || op->name == "cast") result = Carries::exponentials;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<bool> inputs_that_mask(const Graph& graph) {
  std::vector<bool> masks;
  for (const ValueId input : graph.inputs)
    masks.push_back(is_float(graph.type_of(input).dtype) && masks_softmax(graph, input));
  return masks;
}

}  // namespace opvet
