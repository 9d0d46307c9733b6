#include "judge/tiles/key_axis.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include "oracle/error_paths.hpp"

namespace opvet {
namespace {

// A shorter axis has too few blocks to repay the look at them.
constexpr Index kLeastKeys = 4 * KeyAxis::kBlock;

using AxisOfValue = std::pair<ValueId, Index>;

// The axes that one node ties together, in groups that share an index.
struct AxisTies {
  std::vector<std::vector<AxisOfValue>> groups;
  std::vector<AxisOfValue> fixed;  // it needs all their entries
};

std::vector<ParallelAxis> kept_axes(const Graph& graph, const Node& node, std::size_t input) {
  const Shape& output = graph.type_of(node.outputs[0]).shape;
  if (!repeats_input(graph, node) || node.op == "reshape" || graph.type_of(node.inputs[input]).shape != output)
    return tile_axes_of(*op_of(node), signature_of(graph, node), input, output);
  // A marker may gather the errors of a row, and finds fewer in a part of it.
  std::vector<ParallelAxis> axes;
  for (Index axis = 0; axis < std::ssize(output); ++axis) axes.push_back({axis, axis});
  return axes;
}

void add_ties(const Graph& graph, const Node& node, AxisTies& ties) {
  const ValueId output = node.outputs[0];
  const bool reduces = node.op == "sum" || node.op == "max" || node.op == "matmul";
  std::vector<bool> is_explained(graph.type_of(output).shape.size());
  std::vector<AxisOfValue> reduced;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId input = node.inputs[i];
    if (input == kAbsent) continue;
    const Shape& shape = graph.type_of(input).shape;
    const std::vector<ParallelAxis> pairs = node.outputs.size() == 1 ? kept_axes(graph, node, i) : decltype(pairs)();
    for (const ParallelAxis pair : pairs) {
      is_explained[pair.output_axis] = true;
      if (pair.input_axis != kNoAxis) ties.groups.push_back({{input, pair.input_axis}, {output, pair.output_axis}});
    }
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] > 1 && std::ranges::count(pairs, axis, &ParallelAxis::input_axis) == 0)
        (reduces ? reduced : ties.fixed).emplace_back(input, axis);
    }
  }
  if (node.op == "matmul") ties.groups.push_back(reduced);
  for (Index axis = 0; axis < std::ssize(is_explained); ++axis) {
    if (!is_explained[axis]) ties.fixed.emplace_back(output, axis);
  }
}

// By value, the axis that shares the index of this one. Empty where a part of them will not do.
std::vector<Index> axes_tied_to(const TileGraph& tiles, const AxisTies& ties, AxisOfValue first) {
  const Graph& graph = tiles.whole();
  std::set<AxisOfValue> tied{first};
  const auto is_tied = [&](AxisOfValue one) { return tied.contains(one); };
  for (std::size_t before = 0; std::exchange(before, tied.size()) < tied.size();) {
    for (const auto& group : ties.groups) {
      if (std::ranges::any_of(group, is_tied)) tied.insert(group.begin(), group.end());
    }
  }
  if (std::ranges::any_of(ties.fixed, is_tied)) return {};
  std::vector<Index> axes(graph.values.size(), kNoAxis);
  for (const auto& [value, axis] : tied) {
    if (axes[value] != kNoAxis || tiles.follows(value)[axis] != kNoAxis ||
        std::ranges::count(graph.results, value) > 0 ||
        graph.type_of(value).shape[axis] != graph.type_of(first.first).shape[first.second])
      return {};
    axes[value] = axis;
  }
  return axes;
}

// The others only give it errors.
std::span<const ValueId> inputs_of_value(const Graph& graph, const Node& node) {
  return std::span(node.inputs).first(repeats_input(graph, node) ? 1 : node.inputs.size());
}

// The bytes of a tensor as [lines, length of the axis, bytes of a step].
struct LinesOfAxis {
  LinesOfAxis(const Tensor& tensor, Index axis)
      : lines(count_of({tensor.shape().begin(), tensor.shape().begin() + axis})),
        length(tensor.shape()[axis]),
        step(count_of({tensor.shape().begin() + axis + 1, tensor.shape().end()}) *
             static_cast<Index>(size_of(tensor.dtype()))) {}

  Index start(Index line, Index block) const { return (line * length + block * KeyAxis::kBlock) * step; }
  Index bytes(Index block) const { return std::min(KeyAxis::kBlock, length - block * KeyAxis::kBlock) * step; }

  Index lines;
  Index length;
  Index step;
};

// Nothing unless all entries of the block are the same.
std::optional<double> same_entry(const Tensor& tensor, const LinesOfAxis& along, Index block) {
  const std::size_t size = size_of(tensor.dtype());
  const std::byte* first = &tensor.bytes()[along.start(0, block)];
  if (std::memcmp(first, first + size, along.bytes(block) - size) != 0) return std::nullopt;
  for (Index line = along.lines - 1; line > 0; --line) {
    if (std::memcmp(first, &tensor.bytes()[along.start(line, block)], along.bytes(block)) != 0) return std::nullopt;
  }
  double entry = 0;
  tensor.read(along.start(0, block) / static_cast<Index>(size), {&entry, 1});
  return std::isnan(entry) ? std::nullopt : std::optional(entry);
}

}  // namespace

std::optional<KeyAxis> KeyAxis::find(const TileGraph& tiles) {
  const Graph& graph = tiles.whole();
  std::optional<AxisTies> ties;
  for (const Node& node : graph.nodes) {
    const Shape& shape = graph.type_of(node.outputs[0]).shape;
    for (Index axis = std::ssize(shape) - 1; node.op == "exp" && axis >= 0; --axis) {
      if (shape[axis] < kLeastKeys || tiles.follows(node.outputs[0])[axis] != kNoAxis) continue;
      if (!ties) {
        ties.emplace();
        for (const Node& one : graph.nodes) add_ties(graph, one, *ties);
      }
      std::vector<Index> axes = axes_tied_to(tiles, *ties, {node.outputs[0], axis});
      if (!axes.empty()) return KeyAxis(tiles, std::move(axes), shape[axis]);
    }
  }
  return std::nullopt;
}

KeyAxis::KeyAxis(const TileGraph& tiles, std::vector<Index> axes, Index length)
    : graph_(tiles.whole()), axes_(std::move(axes)), length_(length) {
  std::set<ValueId> needed(graph_.results.begin(), graph_.results.end());
  std::set<ValueId> read;
  std::vector<Node> steps;
  for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId output) { return needed.contains(output); })) continue;
    const std::span inputs = inputs_of_value(graph_, *node);
    needed.insert(inputs.begin(), inputs.end());
    if (!has_axis(node->outputs[0]) && std::ranges::none_of(inputs, [&](ValueId input) { return has_axis(input); }))
      continue;
    read.insert(inputs.begin(), inputs.end());
    if (node->op == "max") read.insert(node->outputs[0]);
    steps.push_back(*node);
  }
  graph_.nodes.assign(steps.rbegin(), steps.rend());
  for (const TileSource source : tiles.sources()) {
    if (read.erase(source.value) > 0) sources_.push_back(source.value);
  }
  std::ranges::copy_if(read, std::back_inserter(witnesses_),
                       [&](ValueId value) { return value != kAbsent && !has_axis(value); });
}

std::optional<KeyAxis::Blocks> KeyAxis::blocks(const std::function<Tensor(ValueId)>& part_of_source,
                                               const std::function<ValueRange(ValueId)>& range_of_source) const {
  using SameEntries = std::map<ValueId, double>;
  std::vector<SameEntries> by_block((length_ + kBlock - 1) / kBlock);
  for (const ValueId source : sources_) {
    if (!has_axis(source)) continue;
    const Tensor part = part_of_source(source);
    if (part.count() == 0) return std::nullopt;
    const LinesOfAxis along(part, axes_[source]);
    for (Index block = 0; block < std::ssize(by_block); ++block) {
      if (const std::optional<double> entry = same_entry(part, along, block)) by_block[block][source] = *entry;
    }
  }
  Blocks blocks;
  std::map<SameEntries, bool> looks_hidden{{{}, false}};
  for (const SameEntries& entries : by_block) {
    const auto [found, is_new] = looks_hidden.try_emplace(entries, false);
    if (is_new) {
      std::vector<ValueRange> ranges(axes_.size(), {1, 1});  // a guess for the witnesses
      for (const ValueId source : sources_)
        ranges[source] =
            entries.contains(source) ? ValueRange{entries.at(source), entries.at(source)} : range_of_source(source);
      found->second = adds_nothing(ranges);
      if (found->second) blocks.hidden.push_back(std::move(ranges));
    }
    blocks.is_kept.push_back(!found->second);
  }
  if (blocks.hidden.empty()) return std::nullopt;
  if (std::ranges::count(blocks.is_kept, true) == 0) blocks.is_kept[0] = true;
  for (Index block = 0; block < std::ssize(by_block); ++block)
    blocks.kept_length += blocks.is_kept[block] ? std::min(kBlock, length_ - block * kBlock) : 0;
  return blocks;
}

bool KeyAxis::proves(const Blocks& blocks, const Tensors& witnesses) const {
  return std::ranges::all_of(blocks.hidden, [&](std::vector<ValueRange> ranges) {
    for (std::size_t i = 0; i < witnesses.size(); ++i) ranges[witnesses_[i]] = range_of(witnesses[i]);
    return adds_nothing(std::move(ranges));
  });
}

bool KeyAxis::adds_nothing(std::vector<ValueRange> ranges) const {
  for (const Node& node : graph_.nodes) {
    ValueRange& output = ranges[node.outputs[0]];
    if (has_axis(node.outputs[0])) {
      output = range_after(graph_, node, ranges);
      continue;
    }
    const ValueRange terms = node.op == "matmul" ? range_after(graph_, node, ranges) : ranges[node.inputs[0]];
    if (!(node.op == "max" ? terms.high <= output.low : terms.is_zero())) return false;
  }
  return true;
}

Shape KeyAxis::kept_shape(ValueId value, Shape shape, const Blocks& blocks) const {
  if (has_axis(value)) shape[axes_[value]] = blocks.kept_length;
  return shape;
}

Tensor KeyAxis::kept_part(ValueId value, const Tensor& part, const Blocks& blocks) const {
  if (!has_axis(value)) return part;
  const LinesOfAxis along(part, axes_[value]);
  Tensor kept(part.dtype(), kept_shape(value, part.shape(), blocks));
  std::byte* next = kept.bytes().data();
  for (Index line = 0; line < along.lines; ++line) {
    for (Index block = 0; block < std::ssize(blocks.is_kept); ++block) {
      if (blocks.is_kept[block]) next = std::copy_n(&part.bytes()[along.start(line, block)], along.bytes(block), next);
    }
  }
  return kept;
}

}  // namespace opvet
