// A kernel may multiply many factors in another order than the oracle, and so leave the range of its type on the way.
#include <cmath>

#include "graph/var.hpp"
#include "support/describe.hpp"
#include "support/repeat_input.hpp"
#include "support/tile_axes.hpp"

namespace opvet {
namespace {

// The logarithm of a product of factors that are picked blindly lies within so many σ of its mean.
constexpr double kDeviationsOfPickedFactors = 5;
// A backward multiplies the products by cotangents and adds them up, before it divides by a factor.
constexpr double kHeadroomOfBackward = 256;

// At each place, the largest sum of a run of evenly spaced terms that ends there, as a loop or a vector's lane adds.
std::vector<double> largest_sums_of_runs(const std::vector<double>& terms) {
  std::vector<double> largest = terms;
  for (std::size_t stride = 1; stride < terms.size(); stride *= 2) {
    std::vector<double> sums = terms;
    for (std::size_t i = stride; i < terms.size(); ++i) {
      sums[i] += std::max(sums[i - stride], 0.0);
      largest[i] = std::max(largest[i], sums[i]);
    }
  }
  return largest;
}

// The first place at which a partial sum of the logarithms so far may exceed the limit, or else their count. A kernel
// picks factors by their places, so it never gathers all the large ones of a long line. A backward leaves one out.
Index first_place_beyond(const std::vector<double>& logarithms, double limit, bool is_backward) {
  std::vector<double> of_runs;
  double positive = 0;
  double sum = 0;
  double squares = 0;
  double least = 0;
  for (Index place = 0; place < std::ssize(logarithms); ++place) {
    const double term = logarithms[place];
    positive += std::max(term, 0.0);
    sum += term;
    squares += term * term;
    least = std::min(least, term);
    if (positive <= limit) continue;
    if (of_runs.empty()) of_runs = largest_sums_of_runs(logarithms);
    // A share t of the terms sums to t·sum ± √(t(1 − t))·scatter, and this is the largest of that for any t.
    const double scatter = std::sqrt(std::max(squares - sum * sum / static_cast<double>(place + 1), 0.0));
    const double by_chance = (sum + std::hypot(sum, kDeviationsOfPickedFactors * scatter)) / 2;
    if (std::max({of_runs[place], by_chance, is_backward ? sum - least : 0}) > limit) return place;
  }
  return std::ssize(logarithms);
}

// After an overflow an entry is undecided, and after an underflow it may have lost all its digits.
template <class Real>
void allow_other_orders(OracleCall<Real>& call) {
  repeat_input(call);
  if (call.pass != Pass::exact) return;
  const AroundAxis around(call.shape(0), axis_index(call.attrs().integer("axis"), std::ssize(call.shape(0))));
  const bool is_backward = call.attrs().flag("backward");
  const double headroom = is_backward ? std::log(kHeadroomOfBackward) : 0;
  std::vector<double> logarithms(around.length);
  for (Index line = 0; line < around.lines(); ++line) {
    for (Index place = 0; place < around.length; ++place) {
      const double logarithm = std::log(std::fabs(static_cast<double>(call.in[1][around.offset(line, place)])));
      logarithms[place] = std::isfinite(logarithm) ? logarithm : 0;
    }
    const Index overflow = first_place_beyond(logarithms, std::log(call.arithmetic.largest) - headroom, is_backward);
    std::ranges::transform(logarithms, logarithms.begin(), std::negate());
    const Index underflow = first_place_beyond(logarithms, -std::log(call.arithmetic.tiny) - headroom, is_backward);
    for (Index place = std::min(overflow, underflow); place < around.length; ++place) {
      const Index entry = around.offset(line, place);
      const Real size = std::fabs(call.out[0][entry]);
      if (!std::isfinite(size)) continue;
      call.amplitude().resize(call.out[0].size());
      call.amplitude()[entry] = place >= overflow ? kNaN : size / 2;
    }
  }
}

const RegisterOp kMayReorder(Op{
    .name = "prim.may_reorder",
    .summary = "x itself, the running products of `factors` along axis. In another order they may leave the range",
    .example = R"({"inputs": {"x": [3, 5], "factors": [3, 5]}})",
    .inputs = {{"x"}, {"factors"}},
    .attrs = {integer_attr("axis", -1), flag_attr("backward")},
    .shapes =
        [](const Signature& s) {
          axis_index(s.attrs.integer("axis"), s.rank(0));
          if (s.shape(1) != s.shape(0)) reject("/inputs/factors", "takes factors of the shape of x");
          return shape_of_first(s);
        },
    .oracle = oracle_of([](auto& call) { allow_other_orders(call); }),
    .exact = true,
    .rule = [](const Backward& b) -> Vars {
      return {emit("prim.may_reorder", {b.d_out[0], b.in[1]}, {{"axis", b.attrs.integer("axis")}, {"backward", true}}),
              Var()};
    },
    .tile_axes = all_but_axis,
});

}  // namespace
}  // namespace opvet
