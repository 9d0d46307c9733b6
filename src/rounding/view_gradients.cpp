#include "rounding/view_gradients.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "graph/overlap.hpp"

namespace opvet {
namespace {

// Fewer views, such as the queries, keys and values of one tensor, cost little.
constexpr std::size_t kLeastJoinedViews = 5;

struct ViewOfValue {
  bool is_like(const ViewOfValue& other) const { return shape == other.shape && strides == other.strides; }

  Shape shape;
  Shape strides;
  Index offset;
  ValueId values;  // in the view's shape
  ValueId whole;   // in the shape of what it is a view of
};

using RunOfViews = std::vector<ViewOfValue>;

Shape with_first(Index first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

// Whether so many such views, each one step after the last, have no entry in common.
bool are_apart(const ViewOfValue& view, Index count, Index step) {
  return !view_may_overlap(with_first(count, view.shape), with_first(step, view.strides));
}

bool continues(const RunOfViews& run, const ViewOfValue& view) {
  const Index step = view.offset - run.back().offset;
  return view.is_like(run[0]) && (run.size() == 1 || step == run[1].offset - run[0].offset) &&
         are_apart(view, std::ssize(run) + 1, step);
}

// Each has one view, or enough to join.
std::vector<RunOfViews> runs_of(std::vector<ViewOfValue> views) {
  std::ranges::stable_sort(views, {},
                           [](const ViewOfValue& view) { return std::tie(view.shape, view.strides, view.offset); });
  std::vector<RunOfViews> runs;
  for (auto next = views.begin(); next != views.end();) {
    RunOfViews& run = runs.emplace_back(1, *next);
    for (auto view = next + 1; view != views.end() && continues(run, *view); ++view) run.push_back(*view);
    if (run.size() < kLeastJoinedViews) run.resize(1);
    next += std::ssize(run);
  }
  return runs;
}

ViewOfValue view_in(const Graph& graph, const Node& node, ValueId values, ValueId whole) {
  return {graph.type_of(values).shape, node.attrs.integers("strides"), node.attrs.integer("offset"), values, whole};
}

Var joined_gradient(Graph& graph, const RunOfViews& run) {
  if (run.size() == 1) return {graph, run[0].whole};
  Vars parts;
  for (const ViewOfValue& view : run) parts.push_back(reshape(Var(graph, view.values), with_first(1, view.shape)));
  const Shape strides = with_first(run[1].offset - run[0].offset, run[0].strides);
  return emit("_prim.unstride", {emit("prim.concat", parts)},
              {{"shape", Var(graph, run[0].whole).shape()}, {"strides", strides}, {"offset", run[0].offset}});
}

}  // namespace

Vars with_joined_views(const Vars& terms) {
  if (terms.size() < kLeastJoinedViews) return terms;
  Graph& graph = terms[0].graph();
  std::multiset<ValueId> others;
  for (const Var term : terms) others.insert(term.id());
  std::vector<ViewOfValue> views;
  for (const Node& node : graph.nodes) {
    if (node.op == "_prim.unstride" && others.extract(node.outputs[0]))
      views.push_back(view_in(graph, node, node.inputs[0], node.outputs[0]));
  }
  const std::vector<RunOfViews> runs = runs_of(views);
  if (runs.size() == views.size()) return terms;
  Vars fewer;
  for (const ValueId term : others) fewer.emplace_back(graph, term);
  for (const RunOfViews& run : runs) fewer.push_back(joined_gradient(graph, run));
  return fewer;
}

double entries_of_view_gradients(const Graph& graph) {
  std::map<ValueId, std::vector<ViewOfValue>> by_whole;
  for (const Node& node : graph.nodes) {
    if (node.op == "prim.strided")
      by_whole[node.inputs[0]].push_back(view_in(graph, node, node.outputs[0], node.inputs[0]));
  }
  double entries = 0;
  for (const auto& [whole, views] : by_whole)
    entries += static_cast<double>(runs_of(views).size()) * static_cast<double>(count_of(graph.type_of(whole).shape));
  return entries;
}

}  // namespace opvet
