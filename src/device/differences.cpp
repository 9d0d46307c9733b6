#include "device/differences.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/vectorize.hpp"
#include "device/device.hpp"
#include "graph/freedom.hpp"
#include "tensor/convert.hpp"

namespace opvet {
namespace {

// Neighbouring entries of a result that have weights and share a slot.
struct SlotRun {
  Index begin;
  Index end;
  Index slot;
};

std::vector<SlotRun> slot_runs(const Projection& projection) {
  std::vector<SlotRun> runs;
  if (!projection.weights) return runs;
  const auto weights = projection.weights.entries<double>();
  for (Index i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] == 0) continue;
    const Index slot = projection.slots ? projection.slots.entries<Index>()[i] : 0;
    if (runs.empty() || runs.back().end != i || runs.back().slot != slot) runs.push_back({i, i, slot});
    ++runs.back().end;
  }
  return runs;
}

// Independent partial sums let the loop vectorise, and give the same bits with and without vector instructions.
template <class Term>
[[gnu::always_inline]] inline double sum_in_lanes(SlotRun run, Term term) {
  constexpr Index kLanes = 8;
  double sum = 0;
  Index i = run.begin;
  if (i + kLanes <= run.end) {
    std::array<double, kLanes> lanes{};
    for (; i + kLanes <= run.end; i += kLanes) {
#pragma GCC unroll 8
      for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] += term(i + lane);
    }
    for (const double lane : lanes) sum += lane;
  }
  for (; i < run.end; ++i) sum += term(i);
  return sum;
}

// One result at x + k·d and at x − k·d.
struct OppositeValues {
  const double* up;
  const double* down;
};

// How one result is projected.
struct Weighting {
  std::span<const SlotRun> runs;
  const double* weights;
};

OPVET_VECTORIZED void add_slopes(Weighting by, OppositeValues f, double share, double Difference::*slope,
                                 std::span<Difference> slots) {
  const auto term = [=](Index i) { return by.weights[i] * (f.up[i] - f.down[i]); };
  for (const SlotRun& run : by.runs) slots[run.slot].*slope += share * sum_in_lanes(run, term);
}

OPVET_VECTORIZED void add_jumps(Weighting by, const double* base, OppositeValues near, OppositeValues far,
                                std::span<Difference> slots) {
  const auto term = [=](Index i) {
    const double near_bend = (near.up[i] - base[i]) + (near.down[i] - base[i]);
    const double far_bend = (far.up[i] - base[i]) + (far.down[i] - base[i]);
    return std::fabs(by.weights[i] * (2 * near_bend - far_bend / 2));
  };
  for (const SlotRun& run : by.runs) slots[run.slot].jump += sum_in_lanes(run, term);
}

// Private copies of the inputs, whose entries move in place and go back.
class MovableInputs {
 public:
  explicit MovableInputs(const Tensors& originals) : originals_(originals), tensors_(originals) {}

  const Tensors& tensors() const { return tensors_; }

  void move(const std::vector<Move>& direction, double multiple) {
    for (const Move& move : direction) {
      Tensor& tensor = tensors_.at(move.input);
      if (shares_entries(tensor, originals_[move.input])) tensor = tensor.clone();
      std::byte* entry = tensor.bytes().data() + move.entry * size_of(tensor.dtype());
      double value = 0;
      widen(tensor.dtype(), entry, {&value, 1});
      value += multiple * move.step;
      narrow({&value, 1}, tensor.dtype(), entry);
    }
  }

  void restore(const std::vector<Move>& direction) {
    for (const Move& move : direction) {
      const std::size_t size = size_of(tensors_[move.input].dtype());
      const std::size_t offset = move.entry * size;
      std::memcpy(tensors_[move.input].bytes().data() + offset, originals_[move.input].bytes().data() + offset, size);
    }
  }

  // A device may hand an input back as a result, which would then move with it.
  bool holds(const Tensor& result) const {
    return std::ranges::any_of(tensors_, [&](const Tensor& input) { return input && shares_entries(input, result); });
  }

 private:
  static bool shares_entries(const Tensor& a, const Tensor& b) { return a.bytes().data() == b.bytes().data(); }

  const Tensors& originals_;
  Tensors tensors_;
};

class DifferenceLoop {
 public:
  DifferenceLoop(Device& device, const DifferenceRequest& request)
      : device_(device), request_(request), inputs_(request.inputs) {
    for (const Projection& projection : request.projections) {
      runs_.push_back(slot_runs(projection));
      vectors_.push_back(projection.vectors);
      anchors_.push_back(projection.anchor);
    }
    if (request.extrapolate) base_ = evaluate();
  }

  // Adds to one Difference a slot.
  void measure(const std::vector<Move>& direction, std::span<Difference> slots) {
    try {
      const Opposites near = evaluate_opposites(direction, 1);
      const Opposites far = request_.extrapolate ? evaluate_opposites(direction, 2) : Opposites{};
      for (std::size_t result = 0; result < runs_.size(); ++result) project(result, near, far, slots);
    } catch (const DeviceFailure& failure) {
      if (failure.fault != Fault::exception) throw;
      inputs_.restore(direction);
      std::ranges::fill(slots, Difference{kNaN, kNaN, kNaN});
    }
  }

 private:
  struct Opposites {
    OppositeValues of(std::size_t result) const {
      return {up[result].entries<double>().data(), down[result].entries<double>().data()};
    }

    Tensors up;
    Tensors down;
  };

  // The results that matter, in float64 and with their signs aligned.
  Tensors evaluate() {
    Tensors results = device_.run(request_.graph, inputs_.tensors());
    bool has_vectors = false;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (runs_[i].empty() && vectors_[i] == Vectors::none) continue;
      const Projection& projection = request_.projections[i];
      const Tensor& like = projection.weights ? projection.weights : projection.anchor;
      if (!results.at(i) || (like && results[i].count() != like.count())) {
        throw DeviceFailure(Fault::malformed, request_.graph.name_of(request_.graph.results[i]) +
                                                  " is missing or changes its shape when an input moves");
      }
      results[i] = results[i].cast(DType::float64);
      if (inputs_.holds(results[i])) results[i] = results[i].clone();
      has_vectors = has_vectors || vectors_[i] != Vectors::none;
    }
    if (has_vectors) align_signs(vectors_, results, anchors_);
    return results;
  }

  Tensors evaluate_at(const std::vector<Move>& direction, double multiple) {
    inputs_.move(direction, multiple);
    Tensors results = evaluate();
    inputs_.restore(direction);
    return results;
  }

  Opposites evaluate_opposites(const std::vector<Move>& direction, double multiple) {
    return {evaluate_at(direction, multiple), evaluate_at(direction, -multiple)};
  }

  void project(std::size_t result, const Opposites& near, const Opposites& far, std::span<Difference> slots) const {
    if (runs_[result].empty()) return;
    const Weighting by{runs_[result], request_.projections[result].weights.entries<double>().data()};
    add_slopes(by, near.of(result), 0.5, &Difference::near, slots);
    if (!request_.extrapolate) return;
    add_slopes(by, far.of(result), 0.25, &Difference::far, slots);
    add_jumps(by, base_[result].entries<double>().data(), near.of(result), far.of(result), slots);
  }

  Device& device_;
  const DifferenceRequest& request_;
  MovableInputs inputs_;
  std::vector<std::vector<SlotRun>> runs_;
  std::vector<Vectors> vectors_;
  Tensors anchors_;
  Tensors base_;  // the results at x, which only the jumps need
};

}  // namespace

Differences differences_by_loop(Device& device, const DifferenceRequest& request) {
  Differences differences(request.directions.size() * request.slot_count);
  DifferenceLoop loop(device, request);
  for (std::size_t i = 0; i < request.directions.size(); ++i) {
    loop.measure(request.directions[i], std::span(differences).subspan(i * request.slot_count, request.slot_count));
  }
  return differences;
}

}  // namespace opvet
