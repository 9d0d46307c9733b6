#pragma once

#include "check/differences/differencer.hpp"
#include "check/differences/slices.hpp"
#include "judge/verdict/verdict.hpp"

namespace opvet {

// One direction is plainly random, and one spares zeros and ties.
inline constexpr int kProbeDirections = 2;

// A gradient as finite differences are to judge it. Tensors are float64.
struct ClaimedGradient {
  const Variable* variable;
  Tensor values;
  Tensor tolerance;        // an entry with an infinite one is left out
  std::vector<bool> left;  // further entries to leave out; may be empty
};

// The verdict of directions that move many entries at once.
struct Probed {
  CheckResult verdict;
  // The least error of one entry that would show, over the size of the entries that carry most of the gradient.
  double blur = 0;
};

// The sizes of a gradient's entries, each times its step.
struct EntrySizes {
  explicit EntrySizes(std::vector<double> sizes);

  // For a direction whose change is known to within `error`. A pass that a dropped entry would get too is inconclusive.
  Probed rate(CheckResult verdict, double error) const;

  double upper_quartile = 0;
  double carrying = 0;  // that, or where a few entries carry most of the norm, a share of their size
};

// Judges gradients of Σ weights·results.
class GradientDifferences {
 public:
  GradientDifferences(Trial& trial, Differencer& differencer, Tensors weights, std::optional<double> delta,
                      Effort effort);

  // Each entry by its own difference quotient. Throws OutOfTime.
  CheckResult full(const ClaimedGradient& gradient);
  // Along random directions; a mismatch is narrowed down to one entry.
  Probed probe(const ClaimedGradient& gradient, int directions = kProbeDirections);
  // The lines and slopes of these entries. A step may be given instead of the usual one.
  struct Entries {
    std::vector<Index> entries;
    std::vector<Line> lines;
    std::vector<Claim> claims;

    // The factor between an entry's gradient and its claim.
    double unit(std::size_t i) const { return lines[i].moves[0].step * static_cast<double>(lines[i].moves.size()); }
  };
  Entries lines_of(const ClaimedGradient& gradient, const std::vector<Index>& entries,
                   std::optional<double> step = std::nullopt);
  std::vector<Slope> measure(const Entries& entries, Patience patience = Patience::unlimited) {
    return differencer_.measure(entries.lines, entries.claims, effort_, patience);
  }
  // Of a tensor of which only these entries were measured.
  CheckResult verdict_on(const ClaimedGradient& gradient, const Entries& entries,
                         const std::vector<Slope>& slopes) const;

  // Along lines that may reach all of the results.
  std::vector<Slope> measure(const std::vector<Line>& lines, const std::vector<Claim>& claims);

  // 0 for an entry that is left out, or that moves with its mirror.
  double step_of(const ClaimedGradient& gradient, Index entry) const;
  Trial& trial() const { return trial_; }
  Differencer& differencer() const { return differencer_; }
  GradientDifferences with_effort(Effort effort) const { return {trial_, differencer_, weights_, delta_, effort}; }

  // Follows the half of a refuted line that has the larger excess, and then judges the last few entries one by one.
  CheckResult narrow_down(const ClaimedGradient& gradient, Line line);
  const Tensors& weights() const { return weights_; }

 private:
  CheckResult failure_along(const ClaimedGradient& gradient, const Line& line);

  Trial& trial_;
  Differencer& differencer_;
  Tensors weights_;
  std::optional<double> delta_;
  Effort effort_;
};

std::vector<Index> all_entries(const Tensor& tensor);

}  // namespace opvet
