#include "judge/tiles/tile_graph.hpp"

#include <numeric>
#include <set>

namespace opvet {
namespace {

using Follows = std::vector<Index>;

// A shared value is kept whole, with its σ: 32 MiB at most. It comes from an input that is too large for a tile, and
// several times its own size.
constexpr Index kMostSharedEntries = Index{1} << 21;
constexpr Index kLeastEntriesToShareFrom = Index{1} << 16;
constexpr Index kLeastReductionToShare = 8;

// A shared value keeps only its σ. So it may not depend on a decision, whose outcomes would be lost, or be compared
// with the values that it came from, which would then differ from it in their last bits.
std::vector<bool> shareable_values(const Graph& graph) {
  std::vector<bool> follows_decision(graph.values.size());
  std::vector<bool> is_compared(graph.values.size());
  std::vector<bool> shareable(graph.values.size());
  const auto decides = [&](const Node& node) {
    return op_of(node) != nullptr && op_of(node)->decides && op_of(node)->decides(signature_of(graph, node));
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Op* op = op_of(*node);
    if (op == nullptr || !(op->compares || decides(*node) || (op->exact && is_compared[node->outputs[0]]))) continue;
    for (const ValueId input : node->inputs) {
      if (input != kAbsent) is_compared[input] = true;
    }
  }
  for (const Node& node : graph.nodes) {
    const ValueId output = node.outputs[0];
    bool is_decided = decides(node);
    Index largest = 0;
    for (const ValueId input : node.inputs) {
      if (input == kAbsent) continue;
      is_decided |= follows_decision[input];
      largest = std::max(largest, count_of(graph.type_of(input).shape));
    }
    for (const ValueId one : node.outputs) follows_decision[one] = is_decided;
    const Index count = count_of(graph.type_of(output).shape);
    shareable[output] = node.outputs.size() == 1 && is_float(graph.type_of(output).dtype) && !is_decided &&
                        !is_compared[output] && count <= kMostSharedEntries &&
                        largest >= std::max(kLeastEntriesToShareFrom, kLeastReductionToShare * count);
  }
  return shareable;
}

}  // namespace

std::vector<ParallelAxis> tile_axes_of(const Op& op, const Signature& signature, std::size_t input,
                                       const Shape& output) {
  if (op.tile_axes) return op.tile_axes(signature, input, output);
  if (!op.is_entrywise) return op.parallel_axes ? op.parallel_axes(signature, input) : std::vector<ParallelAxis>();
  std::vector<ParallelAxis> axes;
  const Index missing = std::ssize(output) - signature.rank(input);
  for (Index axis = 0; axis < signature.rank(input); ++axis) {
    if (signature.shape(input)[axis] == output[axis + missing]) axes.push_back({axis, axis + missing});
  }
  return axes;
}

// Goes from the results back to the inputs. A value that is needed in two ways, as x is in x·xᵀ, is computed twice.
class TileGraphBuilder {
 public:
  TileGraphBuilder(const Graph& whole, const ValueIds& results, const std::vector<bool>& split, Sharing sharing)
      : whole_(whole), results_(results), sharing_(sharing), needs_(whole.values.size()) {
    tile_.results_shape_ = parts_ = whole.type_of(results[0]).shape;
    for (Index axis = 0; axis < std::ssize(split); ++axis) split_.push_back(split[axis] ? axis : kNoAxis);
  }

  std::optional<TileGraph> build() {
    for (const ValueId result : results_) tile_.graph_.results.push_back(need(result, split_));
    const std::vector<bool> shareable = shareable_values(whole_);
    for (auto node = whole_.nodes.rbegin(); node != whole_.nodes.rend(); ++node) {
      std::set<Follows> ways;
      for (const ValueId output : node->outputs) {
        for (const auto& [follows, value] : needs_[output]) ways.insert(follows);
      }
      for (const Follows& follows : ways) {
        if (node->kind == NodeKind::constant) {
          tile_.sources_.push_back({TileSource::Kind::constant, need(node->outputs[0], follows)});
        } else if (shareable[node->outputs[0]] && should_share(node->outputs[0], follows)) {
          tile_.sources_.push_back({TileSource::Kind::shared, need(node->outputs[0], follows)});
        } else if (!add_node(*node, follows)) {
          return std::nullopt;
        }
      }
    }
    std::ranges::reverse(tile_.graph_.nodes);
    for (const ValueId input : whole_.inputs) {
      for (const auto& [follows, value] : needs_[input]) {
        tile_.sources_.push_back({TileSource::Kind::input, value});
        tile_.graph_.inputs.push_back(value);
      }
    }
    for (std::size_t axis = 0; axis < split_.size(); ++axis)
      tile_.least_tile_.push_back(tile_.results_shape_[axis] / (split_[axis] == kNoAxis ? 1 : parts_[axis]));
    tile_.graph_.is_lowered_to_oracles = true;
    return std::move(tile_);
  }

 private:
  ValueId need(ValueId value, const Follows& follows) {
    const auto [found, is_new] = needs_[value].try_emplace(follows, static_cast<ValueId>(tile_.origins_.size()));
    if (!is_new) return found->second;
    tile_.graph_.values.push_back(whole_.values[value]);
    tile_.origins_.push_back(value);
    tile_.follows_.push_back(follows);
    for (std::size_t axis = 0; axis < follows.size(); ++axis) {
      if (follows[axis] == kNoAxis) continue;
      parts_[follows[axis]] = std::gcd(parts_[follows[axis]], whole_.type_of(value).shape[axis]);
    }
    return found->second;
  }

  bool should_share(ValueId value, const Follows& follows) const {
    const auto is_followed = [&](Index axis) { return axis == kNoAxis || std::ranges::count(follows, axis) > 0; };
    if (sharing_ == Sharing::never || std::ranges::count(results_, value) > 0) return false;
    if (!std::ranges::all_of(split_, is_followed)) return true;
    // One of the results' own size saves nothing, and one open entry would need the whole model for all of it.
    return sharing_ == Sharing::always && count_of(whole_.type_of(value).shape) != count_of(tile_.results_shape_);
  }

  bool add_node(const Node& node, const Follows& follows) {
    const Signature signature = signature_of(whole_, node);
    const Shape& shape = whole_.type_of(node.outputs[0]).shape;
    const bool is_cut = std::ranges::count(follows, kNoAxis) < std::ssize(follows);
    Node added = node;
    for (ValueId& output : added.outputs) {
      if (is_cut && whole_.type_of(output).shape != shape) return false;
      output = need(output, is_cut ? follows : Follows(whole_.type_of(output).shape.size(), kNoAxis));
    }
    Follows unexplained = follows;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kAbsent) continue;
      Follows own(signature.rank(i), kNoAxis);
      for (const ParallelAxis pair :
           is_cut ? tile_axes_of(*op_of(node), signature, i, shape) : std::vector<ParallelAxis>()) {
        unexplained[pair.output_axis] = kNoAxis;
        if (pair.input_axis != kNoAxis) own[pair.input_axis] = follows[pair.output_axis];
      }
      added.inputs[i] = need(node.inputs[i], own);
    }
    tile_.graph_.nodes.push_back(std::move(added));
    return std::ranges::count(unexplained, kNoAxis) == std::ssize(unexplained);
  }

  const Graph& whole_;
  const ValueIds& results_;
  Sharing sharing_;
  Follows split_;
  Shape parts_;                                    // by axis of the results: the most equal parts that all values allow
  std::vector<std::map<Follows, ValueId>> needs_;  // by value of the whole graph
  TileGraph tile_;
};

std::optional<TileGraph> TileGraph::create(const Graph& whole, const ValueIds& results, const std::vector<bool>& split,
                                           Sharing sharing) {
  return TileGraphBuilder(whole, results, split, sharing).build();
}

Box TileGraph::box_of(ValueId value, const Box& tile) const {
  Box box{Shape(follows_[value].size()), graph_.type_of(value).shape};
  for (std::size_t axis = 0; axis < box.size.size(); ++axis) {
    const Index leader = follows_[value][axis];
    if (leader == kNoAxis) continue;
    const Index least = box.size[axis] / (results_shape_[leader] / least_tile_[leader]);
    box.start[axis] = tile.start[leader] / least_tile_[leader] * least;
    box.size[axis] = tile.size[leader] / least_tile_[leader] * least;
  }
  return box;
}

Graph TileGraph::graph_of(const Box& tile) const {
  return graph_with([&](ValueId value) { return box_of(value, tile).size; });
}

Graph TileGraph::graph_with(const std::function<Shape(ValueId)>& shape_of) const {
  Graph graph = graph_;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) graph.values[value].type->shape = shape_of(value);
  for (Node& node : graph.nodes) {
    if (!op_of(node)->tile_attrs) continue;
    node.attrs = op_of(node)->tile_attrs(signature_of(graph_, node), graph.type_of(node.inputs[0]).shape,
                                         graph.type_of(node.outputs[0]).shape);
  }
  return graph;
}

}  // namespace opvet
