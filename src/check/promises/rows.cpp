#include "check/promises/rows.hpp"

#include <algorithm>

#include "judge/tiles/tile_graph.hpp"
#include "rounding/allowances.hpp"

namespace opvet {
namespace {

// Nothing where a row reads other rows, or a constant that tells its place, as a causal mask does.
std::optional<Rows> traced_rows(const Graph& lowered, std::size_t result, Index axis) {
  const Shape& shape = lowered.type_of(lowered.results[result]).shape;
  std::vector<bool> split(shape.size());
  split[axis] = true;
  const std::optional<TileGraph> tile = TileGraph::create(lowered, {lowered.results[result]}, split, Sharing::never);
  if (!tile) return std::nullopt;
  Rows rows{.count = shape[axis] / tile->least_tile()[axis], .result_axes = {{result, axis}}};
  std::map<ValueId, int> uses;
  for (const TileSource& source : tile->sources()) ++uses[tile->origin(source.value)];
  for (const auto [kind, value] : tile->sources()) {
    const std::vector<Index>& follows = tile->follows(value);
    const auto cut = std::ranges::find(follows, axis);
    if (cut == follows.end()) continue;
    if (kind != TileSource::Kind::input || uses[tile->origin(value)] > 1) return std::nullopt;
    rows.input_axes[std::ranges::find(lowered.inputs, tile->origin(value)) - lowered.inputs.begin()] =
        cut - follows.begin();
  }
  return rows.input_axes.empty() || (rows.count == 1 && shape[axis] > 1) ? std::nullopt : std::optional(rows);
}

// Of the tensors that have as many entries along it as the first result with an axis.
std::optional<Rows> first_axis(const Tensors& inputs, const Tensors& results) {
  Rows rows;
  const auto add = [&](const Tensors& tensors, std::map<std::size_t, Index>& axes) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].shape().empty()) continue;
      if (rows.count == 0) rows.count = tensors[i].shape()[0];
      if (tensors[i].shape()[0] == rows.count) axes[i] = 0;
    }
  };
  add(results, rows.result_axes);
  if (rows.count > 0) add(inputs, rows.input_axes);
  return rows.input_axes.empty() ? std::nullopt : std::optional(rows);
}

// A further axis of rows lies within the inputs that have the batch, and is not the last of them all.
bool lies_within(const Rows& rows, const Rows& batch, const Tensors& inputs) {
  const auto is_batched = [&](const auto& cut) { return batch.input_axes.contains(cut.first); };
  const auto is_last = [&](const auto& cut) { return cut.second + 1 == std::ssize(inputs[cut.first].shape()); };
  return std::ranges::all_of(rows.input_axes, is_batched) && !std::ranges::all_of(rows.input_axes, is_last);
}

// False where the two are different axes.
bool join(Rows& rows, const Rows& other) {
  const auto is_shared = [&](const auto& cut) { return std::ranges::count(other.input_axes, cut) > 0; };
  if (rows.count != other.count || std::ranges::none_of(rows.input_axes, is_shared)) return false;
  rows.input_axes.insert(other.input_axes.begin(), other.input_axes.end());
  rows.result_axes.insert(other.result_axes.begin(), other.result_axes.end());
  return true;
}

std::vector<Rows> all_traced_rows(Trial& trial, const std::optional<Rows>& guessed) {
  const Graph lowered = lower_to_oracles(*trial.forward().oracle_graph(), {});
  std::vector<Rows> all;
  // A view does not show where an axis of length 1 goes.
  if (guessed && guessed->count == 1) all.push_back(*guessed);
  for (std::size_t result = 0; result < lowered.results.size(); ++result) {
    const Shape& shape = trial.outputs()[result].shape();
    for (Index axis = 0; axis < std::ssize(shape) && shape == lowered.type_of(lowered.results[result]).shape; ++axis) {
      const std::optional<Rows> rows = shape[axis] > 1 ? traced_rows(lowered, result, axis) : std::nullopt;
      if (!rows || std::ranges::any_of(all, [&](Rows& known) { return join(known, *rows); })) continue;
      // A result's last axis has its features, unless it is one of the first input that is not that input's last.
      const auto first = rows->input_axes.find(0);
      const bool may_be_batch =
          axis + 1 < std::ssize(shape) ||
          (first != rows->input_axes.end() && (axis == 0 || first->second + 1 < std::ssize(trial.inputs()[0].shape())));
      if (all.empty() ? may_be_batch : lies_within(*rows, all[0], trial.inputs())) all.push_back(*rows);
    }
  }
  return all;
}

}  // namespace

std::vector<Rows> rows_of(Trial& trial) {
  const bool can_confirm = trial.has_baseline() || trial.setting.traced_baseline != nullptr;
  const std::optional<Rows> guessed = can_confirm ? first_axis(trial.inputs(), trial.outputs()) : std::nullopt;
  std::vector<Rows> all = trial.has_oracle() ? all_traced_rows(trial, guessed) : std::vector<Rows>();
  if (!all.empty() || !guessed) return all;
  // A weight may have that length by chance.
  Rows of_first_input = *guessed;
  of_first_input.input_axes = {*guessed->input_axes.begin()};
  return guessed->input_axes.size() > 1 ? std::vector{*guessed, of_first_input} : std::vector{*guessed};
}

Tensor with_rows(const Tensor& tensor, Index axis, Index count, const std::vector<Index>& rows) {
  Shape shape = tensor.shape();
  const Index blocks = count_of({shape.begin(), shape.begin() + axis});
  const Index row_bytes = std::ssize(tensor.bytes()) / blocks / count;
  shape[axis] = shape[axis] / count * std::ssize(rows);
  Tensor taken(tensor.dtype(), shape);
  auto next = taken.bytes().begin();
  for (Index block = 0; block < blocks; ++block) {
    for (const Index row : rows)
      next = std::copy_n(tensor.bytes().begin() + (block * count + row) * row_bytes, row_bytes, next);
  }
  return taken;
}

}  // namespace opvet
