#include "check/sampling/draws.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace opvet {
namespace {

constexpr double kDrawnInfinity = kDrawnNan / 2;

}  // namespace

void Draws::add(const Tensor& result) {
  const Index watched = std::min(result.count(), kMostWatchedEntries);
  const Index head = watched / 2;
  std::vector<double> values(watched);
  result.read(0, std::span(values).first(head));
  result.read(result.count() - (watched - head), std::span(values).subspan(head));
  by_entry_.resize(watched);
  for (Index i = 0; i < watched; ++i)
    by_entry_[i].push_back(std::isnan(values[i]) ? kDrawnNan : std::clamp(values[i], -kDrawnInfinity, kDrawnInfinity));
  ++calls_;
}

Shape index_of_watched(Index watched_entry, const Shape& shape) {
  const Index unwatched = std::max<Index>(count_of(shape) - kMostWatchedEntries, 0);
  return unravel(watched_entry < kMostWatchedEntries / 2 ? watched_entry : watched_entry + unwatched, shape);
}

bool is_finite_draw(double value) { return std::fabs(value) < kDrawnInfinity; }

std::string text_of_draw(double value) {
  if (value == kDrawnNan) return "NaN";
  return is_finite_draw(value) ? fmt::format("{:.7g}", value) : value > 0 ? "inf" : "-inf";
}

}  // namespace opvet
