#include "judge/estimate/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace opvet {
namespace {

class CombinedEstimate final : public Estimate {
 public:
  CombinedEstimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine)
      : parts_(std::move(parts)), combine_(std::move(combine)) {
    source = parts_.at(0)->source;
    origin = parts_[0]->origin;
  }

  Tensor value(std::size_t result) override {
    return gathered(result, [&](Estimate& part) { return part.value(result); });
  }
  Tensor allowed(std::size_t result, Allowance allowance) override {
    return gathered(result, [&](Estimate& part) { return part.allowed(result, allowance); });
  }
  bool refine() override { return std::ranges::count_if(parts_, &Estimate::refine) > 0; }

  std::vector<bool> marked(Mark mark, std::size_t result) override {
    if (parts_[0]->marked(mark, result).empty()) return {};
    const Tensor shares = gathered(result, [&](Estimate& part) {
      Tensor flags(DType::float64, part.value(result).shape());
      std::ranges::copy(part.marked(mark, result), flags.entries<double>().begin());
      return flags;
    });
    return {shares.entries<double>().begin(), shares.entries<double>().end()};
  }

  double zero_share(std::size_t result) const override { return parts_[0]->zero_share(result); }
  bool has_value(std::size_t result) const override { return parts_[0]->has_value(result); }

  // One part is a gradient, which `combine` at most makes symmetric.
  const RoundingModel* model_of_half_steps(std::size_t result) const override {
    return parts_.size() == 1 ? parts_[0]->model_of_half_steps(result) : nullptr;
  }
  RightErrors right_errors(std::size_t result, std::span<const Index> entries) override {
    return parts_[0]->right_errors(result, entries);
  }

  std::unique_ptr<Estimate> make_under(RangeOutcome outcome) override {
    if (origin != Origin::oracle) return nullptr;
    std::vector<std::shared_ptr<Estimate>> parts;
    parts.reserve(parts_.size());
    for (const auto& part : parts_) parts.push_back(part->make_under(outcome));
    return combined_estimate(std::move(parts), combine_);
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    std::vector<Outcomes> all;
    all.reserve(parts_.size());
    for (const auto& part : parts_) all.push_back(part->outcomes(result, follows));
    // A part without an open decision has only its own values.
    const auto combined = [this, all, result](auto of_outcome, auto of_part) {
      return [=, this](int number) {
        Tensors tensors;
        for (std::size_t i = 0; i < all.size(); ++i)
          tensors.push_back(all[i].count > 0 ? (all[i].*of_outcome)(number) : of_part(*parts_[i]));
        return combine_(tensors, result);
      };
    };
    Outcomes most = std::ranges::max(all, {}, &Outcomes::count);
    most.value = combined(&Outcomes::value, [result](Estimate& part) { return part.value(result); });
    most.allowed =
        combined(&Outcomes::allowed, [result](Estimate& part) { return part.allowed(result, Allowance::likely); });
    return most;
  }

 private:
  template <class Get>
  Tensor gathered(std::size_t result, Get get) {
    Tensors tensors;
    for (const auto& part : parts_) tensors.push_back(get(*part));
    return combine_(tensors, result);
  }

  std::vector<std::shared_ptr<Estimate>> parts_;
  Combine combine_;
};

class CompactEstimate final : public Estimate {
 public:
  CompactEstimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count)
      : make_(std::move(make)), kept_(result_count) {
    keep(*make_());
  }

  Tensor value(std::size_t result) override { return kept_[result].value; }
  Tensor allowed(std::size_t result, Allowance allowance) override {
    return (allowance == Allowance::least ? kept_[result].least : kept_[result].likely).clone();
  }

  bool refine() override {
    if (std::exchange(is_complete_, true)) return false;
    const std::unique_ptr<Estimate> whole = make_();
    whole->complete();
    keep(*whole);
    return true;
  }

  std::vector<bool> marked(Mark mark, std::size_t result) override {
    if (!kept_[result].marks.contains(mark)) {
      const std::unique_ptr<Estimate> whole = make_();
      for (std::size_t i = 0; i < kept_.size(); ++i) kept_[i].marks[mark] = whole->marked(mark, i);
    }
    return kept_[result].marks[mark];
  }

  double zero_share(std::size_t result) const override { return kept_[result].zero_share; }
  bool has_value(std::size_t result) const override { return kept_[result].has_value; }

  std::unique_ptr<Estimate> make_under(RangeOutcome outcome) override {
    return compact_estimate([make = make_, outcome] { return make()->make_under(outcome); }, kept_.size());
  }

  Outcomes outcomes(std::size_t result, bool follows) override {
    if (!may_have_outcomes) return {};
    const std::shared_ptr<Estimate> whole = make_();
    Outcomes outcomes = whole->outcomes(result, follows);
    // The function keeps the estimate alive.
    outcomes.value = [whole, value = outcomes.value](int number) { return value(number); };
    return outcomes;
  }

 private:
  struct Kept {
    Tensor value;
    Tensor least;
    Tensor likely;
    double zero_share = 0;
    bool has_value = true;
    std::map<Mark, std::vector<bool>> marks;
  };

  void keep(Estimate& whole) {
    source = whole.source;
    origin = whole.origin;
    may_have_outcomes = whole.may_have_outcomes;
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      kept_[i] = {whole.value(i),
                  whole.allowed(i, Allowance::least),
                  whole.allowed(i, Allowance::likely),
                  whole.zero_share(i),
                  whole.has_value(i),
                  std::move(kept_[i].marks)};
    }
  }

  std::function<std::unique_ptr<Estimate>()> make_;
  std::vector<Kept> kept_;
  bool is_complete_ = false;
};

}  // namespace

void Estimate::complete() {
  while (refine()) {
  }
}

Estimate* Estimate::under(RangeOutcome outcome) {
  if (!outcomes_.contains(outcome)) {
    std::unique_ptr<Estimate> made = make_under(outcome);
    outcomes_.emplace(outcome, std::move(made));
  }
  return outcomes_.at(outcome).get();
}

std::unique_ptr<Estimate> compact_estimate(std::function<std::unique_ptr<Estimate>()> make, std::size_t result_count) {
  return std::make_unique<CompactEstimate>(std::move(make), result_count);
}

Tensor allowed_error(const RoundingModel& model, const Tensor& value, Tensor spread, int samples,
                     Estimate::Allowance allowance, DType dtype) {
  const double factor =
      model.deviations / std::sqrt(allowance == Estimate::Allowance::least ? Oracle::kSamples : std::max(samples, 1));
  const double relative = model.result_roundings * unit_roundoff(dtype) + (is_float(dtype) ? model.extra_rel : 0);
  const double tiny = least_error(dtype) + (is_float(dtype) ? model.extra_abs : 0);
  const std::span values = value.entries<double>();
  const std::span allowed = spread.entries<double>();
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    const double size = std::fabs(values[i]);
    allowed[i] = factor * allowed[i] + relative * (size < kInfinity ? size : 0) + tiny;
  }
  return spread;
}

Expected rounded_values(const Tensor& tensor) {
  if (!tensor) return {};
  return {.values = tensor.cast(DType::float64),
          .rounded_in = tensor.dtype(),
          .integers = is_wide_integer(tensor.dtype()) ? tensor : Tensor()};
}

Expected estimated_values(Estimate& estimate, std::size_t result) {
  return {estimate.value(result), std::nullopt, estimate.origin, estimate.source, estimate.integers(result)};
}

std::unique_ptr<Estimate> combined_estimate(std::vector<std::shared_ptr<Estimate>> parts, Combine combine) {
  return std::make_unique<CombinedEstimate>(std::move(parts), std::move(combine));
}

}  // namespace opvet
