#include "judge/compare/choices.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_map>

#include "judge/compare/compare.hpp"
#include "judge/verdict/tally.hpp"
#include "oracle/stretched_outcomes.hpp"

namespace opvet {
namespace {

// An entry's outcomes count as listed if each was drawn so often. Rarer ones mean that others were never drawn.
constexpr int kLeastDrawsOfListedOutcome = 3;
constexpr int kDrawsPerListedOutcome = 8;
// Outcomes of many decisions scatter as noise does. The draws span about ±2σ, and this reaches 6σ.
constexpr double kHalfSpansOfRange = 3;
// If no entry has changed in so many draws, the result depends on no open decision.
constexpr int kDrawsWithoutChange = 16;
// Entries that change in just the same draws hang on one decision, unless they change so seldom that this is chance.
constexpr std::size_t kLeastDrawsOfSharedDecision = 8;
// The allowed error under another outcome takes all the samples again, and one such outcome serves many entries.
constexpr std::size_t kMostSampledOutcomes = 16;
// A right kernel may have so many times more outcomes that no other draw has than the draw with the most of them.
constexpr std::size_t kMarginOfRareOutcomes = 2;

using Draws = std::bitset<kManyOutcomes>;

// The values that one entry takes.
struct EntryOutcomes {
  struct Value {
    double value;
    int first_draw;  // negative for the estimate's own
    int draws;
  };

  bool is_listed() const {
    return !has_more &&
           std::ranges::all_of(values, [](const Value& one) { return one.draws >= kLeastDrawsOfListedOutcome; });
  }

  const Value& nearest(double actual) const {
    return *std::ranges::min_element(values, {}, [&](const Value& one) { return error_ratio(actual, one.value, 1); });
  }

  std::vector<Value> values;  // the estimate's own first
  bool has_more = false;
  Interval span{kInfinity, -kInfinity};  // of the finite ones
  Draws changes;                         // in which it is not the estimate's own
};

class ChoiceMatch {
 public:
  ChoiceMatch(const OpenResult& open, Outcomes outcomes, const Tensor& allowed)
      : open_(open),
        outcomes_(std::move(outcomes)),
        own_(open.estimate.value(open.result)),
        allowed_(allowed.clone()),
        is_mismatch_(allowed.count()) {
    for (const Index entry : open.mismatches) is_mismatch_[entry] = true;
    for (int draw = 0; draw < outcomes_.count && (draw < kDrawsWithoutChange || !varying_.empty()); ++draw)
      add_draw(draw);
  }

  // An entry that is masked in one outcome may be rounded in another, so it gets the larger allowed error. At a kink
  // both outcomes have one value, and differ only in that error. The first two outcomes take every decision either way.
  void sample_nearest_outcomes() {
    std::set<int> sampled;
    for (const Index entry : open_.mismatches) {
      const auto found = varying_.find(entry);
      for (const int draw : {found == varying_.end() ? 0 : found->second.nearest(actual(entry)).first_draw, 0, 1}) {
        if (draw < 0 || is_settled(entry) || sampled.size() == kMostSampledOutcomes || !sampled.insert(draw).second)
          continue;
        const Tensor other = outcomes_.allowed(draw);
        std::ranges::transform(allowed_.entries<double>(), other.entries<double>(), allowed_.entries<double>().begin(),
                               [](double a, double b) { return std::max(a, b); });
      }
    }
  }

  // Where some entry has outcomes that were seldom drawn, others have outcomes that never were. An entry that misses
  // gets the span of the stretched outcomes, if open roundings move it beyond what was drawn.
  void reach_for_rare_outcomes() {
    if (std::ranges::all_of(varying_, [](const auto& item) { return item.second.is_listed(); })) return;
    std::unordered_map<Index, Interval> missed;
    for (const Index entry : open_.mismatches) {
      const double own = own_.entries<double>()[entry];
      if (!is_settled(entry)) missed[entry] = varying_.contains(entry) ? varying_.at(entry).span : Interval{own, own};
    }
    if (!are_as_few_as_in_a_draw(missed)) return;
    for (int draw = 0; draw < kFewOutcomes && !missed.empty(); ++draw) {
      const Tensor values = stretched_values(draw);
      for (auto& [entry, span] : missed) {
        const double value = values.entries<double>()[entry];
        if (!std::isfinite(value) || (value >= span.low - allowed(entry) && value <= span.high + allowed(entry)))
          continue;
        span = {std::min(span.low, value), std::max(span.high, value)};
        const Bounds bounds{std::midpoint(span.low, span.high),
                            (span.high - span.low) / 2 + allowed(entry) + roundings_of(value)};
        if (passes(entry, bounds)) reached_[entry] = bounds;
      }
      std::erase_if(missed, [&](const auto& item) { return reached_.contains(item.first); });
    }
  }

  // A kernel takes each decision once. Of two tied entries, it may not give a cotangent to both.
  void drop_contradictions() {
    std::unordered_map<Draws, bool> is_kept_somewhere;
    const auto is_two_way = [&](const EntryOutcomes& outcomes) {
      const std::size_t changes = outcomes.changes.count();
      return outcomes.values.size() == 2 && !outcomes.has_more &&
             std::min(changes, outcomes_.count - changes) >= kLeastDrawsOfSharedDecision;
    };
    for (const auto& [entry, outcomes] : varying_) {
      if (is_mismatch_[entry] || !is_two_way(outcomes)) continue;
      // Its allowed error under the other outcome may not be sampled, so only a plain miss counts.
      const double other = outcomes.values[1].value;
      if (error_ratio(actual(entry), other, 2 * allowed(entry) + std::fabs(other - outcomes.values[0].value) / 2) > 1)
        is_kept_somewhere[outcomes.changes] = true;
    }
    std::erase_if(varying_, [&](const auto& item) {
      return is_two_way(item.second) && is_kept_somewhere.contains(item.second.changes);
    });
  }

  std::vector<Index> apply(Tensor& expected, Tensor& allowed) const {
    std::vector<Index> decided;
    for (const Index entry : open_.mismatches) {
      allowed.entries<double>()[entry] = this->allowed(entry);
      if (!varying_.contains(entry) && !reached_.contains(entry)) continue;
      const Bounds bounds = reached_.contains(entry) ? reached_.at(entry) : bounds_of(entry);
      expected.entries<double>()[entry] = bounds.centre;
      // Between two indices or codes there may be none that is right, so a range judges nothing inside it.
      const bool is_undecided = !is_float(open_.dtype) && bounds.radius > this->allowed(entry) && passes(entry, bounds);
      allowed.entries<double>()[entry] = is_undecided ? kInfinity : bounds.radius;
      decided.push_back(entry);
    }
    return decided;
  }

 private:
  struct Bounds {
    double centre;
    double radius;
  };

  double actual(Index entry) const { return open_.actual.entries<double>()[entry]; }
  double allowed(Index entry) const { return allowed_.entries<double>()[entry]; }
  bool passes(Index entry, Bounds bounds) const {
    return error_ratio(actual(entry), bounds.centre, bounds.radius) <= 1;
  }

  bool is_settled(Index entry) const {
    return passes(entry,
                  varying_.contains(entry) ? bounds_of(entry) : Bounds{own_.entries<double>()[entry], allowed(entry)});
  }

  // A right kernel is one more draw, so it has about as many outcomes of its own as a draw has. Equal rows count once.
  bool are_as_few_as_in_a_draw(const std::unordered_map<Index, Interval>& missed) const {
    std::vector<std::size_t> own_of_draw(outcomes_.count);
    for (const auto& [entry, outcomes] : varying_) {
      for (const EntryOutcomes::Value& one : outcomes.values) {
        if (one.draws == 1) ++own_of_draw[one.first_draw];
      }
    }
    const Index width = own_.shape().empty() ? 1 : own_.shape().back();
    std::set<std::pair<Index, double>> distinct;
    for (const auto& [entry, span] : missed) {
      if (std::isnan(actual(entry))) return false;
      distinct.emplace(entry % width, actual(entry));
    }
    return distinct.size() <= kMarginOfRareOutcomes * (std::ranges::max(own_of_draw) + 1);
  }

  Tensor stretched_values(int draw) const {
    try {
      return outcomes_.value(kFirstStretchedOutcome + draw);
    } catch (const OpError&) {
      return own_;  // a stretched rounding has made an index that is out of range
    }
  }

  // The result's own roundings, for an outcome whose size is not the estimate's.
  double roundings_of(double value) const {
    return std::isfinite(value) ? RoundingModel().result_roundings * unit_roundoff(open_.dtype) * std::fabs(value) : 0;
  }

  Bounds bounds_of(Index entry) const {
    const EntryOutcomes& outcomes = varying_.at(entry);
    const double nearest = outcomes.nearest(actual(entry)).value;
    const Bounds listed{nearest, std::max(allowed(entry), roundings_of(nearest))};
    if (outcomes.is_listed() || passes(entry, listed) || outcomes.span.low > outcomes.span.high) return listed;
    const double half_span = (outcomes.span.high - outcomes.span.low) / 2;
    return {outcomes.span.low + half_span, kHalfSpansOfRange * half_span + listed.radius};
  }

  void add_draw(int draw) {
    const Tensor values = outcomes_.value(draw);
    for (Index entry = 0; entry < values.count(); ++entry) {
      const double value = values.entries<double>()[entry];
      const double own = own_.entries<double>()[entry];
      const auto is_same = [&](double other) {
        return error_ratio(value, other, outcomes_.share_of_same * (allowed(entry) + roundings_of(value))) <= 1;
      };
      if (value == own || is_same(own)) continue;
      EntryOutcomes& outcomes = varying_[entry];
      if (outcomes.values.empty()) outcomes.values.push_back({own, -1, kLeastDrawsOfListedOutcome});
      outcomes.changes.set(draw);
      for (const double one : {own, value}) {
        if (std::isfinite(one)) outcomes.span = {std::min(outcomes.span.low, one), std::max(outcomes.span.high, one)};
      }
      // Of an entry that matches already, only a second value is of use.
      const std::size_t most = is_mismatch_[entry] ? outcomes_.count / kDrawsPerListedOutcome : 2;
      if (const auto known = std::ranges::find_if(outcomes.values, is_same, &EntryOutcomes::Value::value);
          known != outcomes.values.end()) {
        ++known->draws;
      } else if (outcomes.values.size() < most) {
        outcomes.values.push_back({value, draw, 1});
      } else {
        outcomes.has_more = true;
      }
    }
  }

  const OpenResult& open_;
  Outcomes outcomes_;
  Tensor own_;
  Tensor allowed_;
  std::vector<bool> is_mismatch_;
  std::unordered_map<Index, EntryOutcomes> varying_;
  std::unordered_map<Index, Bounds> reached_;  // by stretched outcomes
};

}  // namespace

std::vector<Index> decide_by_choices(const OpenResult& open, Expected& expected, Tensor& allowed) {
  // A baseline or a file has taken the decisions in a way of its own, so there the kernel's are open too.
  const bool is_of_estimate = !expected.rounded_in;
  Outcomes outcomes = open.estimate.outcomes(open.result, is_of_estimate);
  if (outcomes.count == 0 || open.estimate.value(open.result).count() != allowed.count()) return {};
  ChoiceMatch match(open, std::move(outcomes), allowed);
  if (!open.has_explicit_tolerance) match.sample_nearest_outcomes();
  if (open.estimate.origin == Origin::oracle) match.reach_for_rare_outcomes();
  if (is_of_estimate) match.drop_contradictions();
  expected.values = expected.values.clone();
  std::vector<Index> decided = match.apply(expected.values, allowed);
  const auto has_passed = [&](Index entry) {
    return error_ratio(open.actual.entries<double>()[entry], expected.values.entries<double>()[entry],
                       allowed.entries<double>()[entry]) <= 1;
  };
  if (!std::ranges::all_of(open.mismatches, has_passed))
    leave_undecided(allowed, open.estimate.marked(Mark::choice, open.result));
  return decided;
}

}  // namespace opvet
