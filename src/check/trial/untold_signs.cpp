#include "check/trial/untold_signs.hpp"

#include <algorithm>
#include <cmath>

#include "check/trial/signed_sum.hpp"
#include "graph/var.hpp"

namespace opvet {
namespace {

bool has_say(double change) { return std::fabs(change) > kLeastShareOfSign; }

}  // namespace

std::vector<bool> entries_of_untold_signs(Index vectors, const ChangeOfSign& change_of) {
  if (vectors <= kMostSearchedSigns) return {};
  std::vector<Index> signs_of_entry;
  for (Index vector = 0; vector < vectors; ++vector) {
    const std::vector<double> change = change_of(vector);
    signs_of_entry.resize(change.size());
    for (std::size_t i = 0; i < change.size(); ++i) signs_of_entry[i] += has_say(change[i]) ? 1 : 0;
  }
  const auto most_mixed = std::ranges::max_element(signs_of_entry);
  if (most_mixed == signs_of_entry.end() || *most_mixed <= kMostSearchedSigns) return {};
  std::vector<std::vector<double>> terms;
  for (Index vector = 0; vector < vectors; ++vector) {
    std::vector<double> change = change_of(vector);
    if (has_say(change[most_mixed - signs_of_entry.begin()])) terms.push_back(std::move(change));
  }
  if (sum_tells_signs(std::move(terms))) return {};
  std::vector<bool> untold(signs_of_entry.size());
  std::transform(signs_of_entry.begin(), signs_of_entry.end(), untold.begin(),
                 [](Index signs) { return signs > kMostSearchedSigns; });
  return untold;
}

void leave_result_undecided(Graph& graph, std::size_t result, const Tensor& probe) {
  const Var value(graph, graph.results[result]);
  const Var factor =
      emit("_undecided", {filled(value, value.shape(), 1), constant(value, probe)}, {{"either_sign", true}});
  graph.results[result] = (value * factor).id();
}

}  // namespace opvet
