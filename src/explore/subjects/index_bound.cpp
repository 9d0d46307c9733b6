#include "explore/subjects/index_bound.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace opvet::explorer {
namespace {

// Each costs a few calls of the reference.
constexpr std::size_t kMostTriedLengths = 12;

using LengthsByValue = std::map<Index, std::set<std::string>>;

// Those of the axes and of the attributes, and then products of two, as the capacity of a paged cache is.
LengthsByValue lengths_of(const NamedSizes& named) {
  const Sizes own = named.own_sizes();
  std::set<std::string> expressions;
  for (const auto& [name, input] : named.inputs) expressions.insert(input.shape.begin(), input.shape.end());
  for (const NamedAttr& attr : named.attrs) expressions.insert(attr.sizes.begin(), attr.sizes.end());
  std::erase_if(expressions, [&](const std::string& expression) { return size_of(expression, own) < 2; });
  LengthsByValue lengths;
  LengthsByValue products;
  for (const std::string& one : expressions) {
    lengths[size_of(one, own)].insert(one);
    for (const std::string& other : expressions) {
      if (one < other) products[size_of(one, own) * size_of(other, own)].insert(fmt::format("({})*({})", one, other));
    }
  }
  lengths.merge(products);
  return lengths;
}

}  // namespace

double IndexBound::at(const Sizes& sizes) const {
  Index least = std::numeric_limits<Index>::max();
  for (const std::string& length : lengths) least = std::min(least, size_of(length, sizes));
  return static_cast<double>(are_lengths ? least : least - 1);
}

// One step past the bound, the reference raises, or gives what it gave at the bound.
std::optional<IndexBound> index_bound_of(const ValueProber& prober, std::size_t input, double greatest) {
  const TensorType& type = prober.own().inputs[input].type;
  std::map<Index, Tensors> known;
  const auto results_at = [&](Index value) -> const Tensors& {
    const auto [found, is_new] = known.try_emplace(value);
    const auto real = static_cast<double>(value);
    if (is_new && real >= lowest_finite(type.dtype))
      found->second = prober.results_with(input, Tensor::filled(type.dtype, type.shape, real));
    return found->second;
  };
  const auto is_step = [&](Index value) { return !have_same_bits(results_at(value - 1), results_at(value)); };
  std::size_t tried = 0;
  for (const auto& [length, expressions] : lengths_of(prober.model().named)) {
    if (static_cast<double>(length) < greatest) continue;
    if (++tried > kMostTriedLengths || static_cast<double>(length) >= largest_finite(type.dtype)) break;
    IndexBound bound{{expressions.begin(), expressions.end()}};
    const bool may_be_index = static_cast<double>(length) > greatest;
    if (results_at(length - 1).empty()) break;
    if (results_at(length).empty() || (!is_step(length) && is_step(length - 1))) {
      if (may_be_index) return bound;
    } else if (is_step(length) && (results_at(length + 1).empty() || !is_step(length + 1))) {
      // An id that matches nothing gives the same at both ends, and a length does not.
      bound.are_lengths = !have_same_bits(results_at(-1), results_at(length));
      if (bound.are_lengths || may_be_index) return bound;
    }
  }
  return std::nullopt;
}

}  // namespace opvet::explorer
