#pragma once

#include <cmath>

#include "check/differences/result_noise.hpp"
#include "check/differences/step_constants.hpp"

namespace opvet {

// A first step away from the inputs. Lines of one group reach different slots, so they are evaluated together.
struct Line {
  std::vector<Move> moves;
  Index group = 0;
};

// By how much a derivative says that a slot changes over a line's step.
struct Claim {
  std::size_t line = 0;
  Index slot = 0;
  double change = 0;
  double tolerance = 0;
};

// What finite differences say of the same change.
struct Slope {
  double change = kNaN;
  double error = kInfinity;
  bool is_kink = false;
  bool is_settled = false;  // two steps agree on it

  bool agrees_with(const Slope& other) const { return std::fabs(change - other.change) <= error + other.error; }
  bool supports(const Claim& claim) const { return std::fabs(change - claim.change) <= error + claim.tolerance; }
  double excess(const Claim& claim) const { return std::fabs(change - claim.change) / (error + claim.tolerance); }
  bool refutes(const Claim& claim) const { return is_settled && !supports(claim); }
};

enum class Effort : std::uint8_t {
  confirm,  // other evidence is sharp, so a claim is done once it is supported
  resolve,  // go on until the error is as small as it gets
};

// A difference for each entry takes so many calls that a slow kernel may not have the time. It then throws OutOfTime.
enum class Patience : std::uint8_t { unlimited, limited };

// Finite differences of a computation's weighted results: on the tested device where it has float64, else on the
// oracle, else in the widest dtype of the device or the baseline.
class Differencer {
 public:
  Differencer(Trial& trial, const Computation& function, bool only_oracle = false);
  // Starting costs a run of the function. Until then, such a one counts as false.
  struct Unstarted {};
  Differencer(Trial& trial, const Computation& function, Unstarted tag);
  void start(bool only_oracle = false);

  // False where nothing can run the function in float32 or wider.
  explicit operator bool() const { return run_.has_value(); }
  const std::string& source() const { return source_; }
  const WideRun& run() const { return run_.value(); }
  bool is_in_float64() const { return is_float64_unit(unit_); }
  // The first step, as a share of an entry's size.
  double relative_step() const { return is_in_float64() ? steps::kFirstInFloat64 : steps::kFirstInFloat32; }

  bool has_met_kink() const { return has_met_kink_; }

  // Weights and slots as in Projection.
  void project(const Tensors& weights, const Tensors& slots, Index slot_count);

  // Central differences at just the lines' steps.
  std::vector<double> central(const std::vector<Line>& lines, const std::vector<Claim>& claims, Patience patience);
  // With steps adapted, and the error estimated, for the claims that need it.
  std::vector<Slope> measure(const std::vector<Line>& lines, const std::vector<Claim>& claims, Effort effort,
                             Patience patience = Patience::unlimited);

 private:
  using Open = std::vector<std::size_t>;  // places of claims

  // What one step shows.
  struct Round {
    Slope slope;
    double truncation = kNaN;
    bool is_local = false;  // the step lies within the function's own scale, so the error can be trusted
  };

  bool has_signs_of_tested();
  Differences evaluate(const std::vector<Line>& lines, const std::vector<Claim>& claims, const Open& open, double scale,
                       bool extrapolate);
  void extrapolate(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open open, Effort effort,
                   std::vector<Slope>& slopes);
  Open try_shorter_steps(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open open,
                         std::vector<Slope>& slopes);
  void retry_at_unit_scale(std::vector<Line> lines, const std::vector<Claim>& claims, std::vector<Slope>& slopes);
  void ask_oracle(const std::vector<Line>& lines, const std::vector<Claim>& claims, std::vector<Slope>& slopes);
  void require_repeatable(const std::vector<Line>& lines, const std::vector<Claim>& claims, Open doubtful,
                          const std::vector<Slope>& slopes);
  Round round_of(const Difference& difference, Index slot, double scale, double step) const;
  double least_scale(const Line& line) const;

  Trial& trial_;
  Computation function_;
  bool is_of_forward_;
  bool has_started_ = false;
  OracleDevice oracle_;
  std::optional<WideRun> run_;
  std::string source_;
  double unit_ = unit_roundoff(DType::float64);
  DifferenceRequest request_;
  Tensors origin_;  // its inputs in float64
  ResultNoise noise_;
  bool has_met_kink_ = false;
};

}  // namespace opvet
