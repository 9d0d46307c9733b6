#include "explore/taken_variant.hpp"

#include <bit>

#include "base/error.hpp"
#include "device/device.hpp"
#include "explore/schedule/affordable.hpp"
#include "explore/shrink/limits.hpp"

namespace opvet::explorer {
namespace {

// Kernels that want whole blocks have blocks of a power of two, up to this.
constexpr Index kLargestBlock = 256;
// Where no user's case tells a length that the kernel takes, this one is whole blocks for most.
constexpr Index kLikelyLength = 16;
// Rounding up several short axes multiplies their entries. A variant may grow to so many, as the longest drawn one has.
constexpr Index kMostEntriesOfGrowth = 300'000;
// Each costs a few calls.
constexpr int kMostRefusedChoices = 12;

// In the order in which they are made safe. The picks come last, since one may take an axis away.
constexpr std::array kKindsToReset{ChoiceKind::layout,    ChoiceKind::values, ChoiceKind::reach,
                                   ChoiceKind::cotangent, ChoiceKind::focus,  ChoiceKind::presence,
                                   ChoiceKind::attribute, ChoiceKind::size,   ChoiceKind::pick};

// Rounded up to whole blocks and to a power of two, and then ever shorter.
std::vector<Index> lengths_near(Index length, Index taken) {
  const auto wanted = static_cast<std::uint64_t>(std::max<Index>(length, 1));
  const auto rounded_up = [&](Index block) { return (static_cast<Index>(wanted) + block - 1) / block * block; };
  std::set<Index> longer{static_cast<Index>(std::bit_ceil(wanted)), rounded_up(std::max<Index>(taken, 1))};
  for (Index block = 1; block <= kLargestBlock; block *= 2) longer.insert(rounded_up(block));
  longer.erase(length);
  std::vector<Index> lengths(longer.begin(), longer.end());
  for (auto shorter = static_cast<Index>(std::bit_floor(wanted)); shorter > taken; shorter /= 2)
    lengths.push_back(shorter);
  return lengths;
}

class Mender {
 public:
  Mender(const ExploredCase& refused, const CaseResult& result, const std::string& id, const DeviceRunner& runner)
      : runner_(runner),
        id_(id),
        is_refused_at_once_(result.checks.front().is_refusal),
        most_entries_(std::max(refused.entries(), kMostEntriesOfGrowth)),
        safe_(refused.subject().own_sizes()) {}

  std::optional<TakenVariant> mend(ExploredCase explored) {
    std::set<ChoiceKey> changed;
    for (int round = 0; round < kMostRefusedChoices; ++round) {
      std::optional<Culprit> culprit = culprit_in(explored);
      if (!culprit && round == 0 && learn_layout(explored)) {
        explored = explored.with(layout_).value_or(explored);
        changed.insert(layout_.begin()->first);
        if (is_taken(explored)) return TakenVariant{explored.settings(), changed};
        culprit = culprit_in(explored);
      }
      const std::optional<ExploredCase> next =
          culprit ? explored.with({{culprit->choice.key, mildest_value(*culprit)}}) : std::nullopt;
      if (!next) break;
      explored = *next;
      changed.insert(culprit->choice.key);
      if (is_taken(explored)) return TakenVariant{explored.settings(), changed};
    }
    return std::nullopt;
  }

 private:
  // A choice that the kernel refuses, in a case that it takes once that choice is safe.
  struct Culprit {
    Choice choice;
    ExploredCase taken;
  };

  Index safe_value(const Choice& choice) const {
    const auto found = safe_.find(choice.key);
    return found != safe_.end()                  ? found->second
           : choice.key.kind == ChoiceKind::size ? kLikelyLength
                                                 : choice.simplest();
  }

  // It makes one choice after another safe. The one at which the kernel first takes the case is refused.
  std::optional<Culprit> culprit_in(ExploredCase explored) {
    for (const ChoiceKind kind : kKindsToReset) {
      for (const Choice& choice : std::vector(explored.choices())) {
        if (choice.key.kind != kind || choice.value == safe_value(choice)) continue;
        explored = explored.with({{choice.key, safe_value(choice)}}).value_or(explored);
        if (is_taken(explored)) return Culprit{choice, explored};
      }
    }
    safest_ = explored;
    return std::nullopt;
  }

  // A kernel may want one input in a layout other than the contiguous one, as a column-major matrix.
  bool learn_layout(const ExploredCase& explored) {
    for (const Choice& choice : explored.choices()) {
      if (choice.key.kind != ChoiceKind::layout) continue;
      for (const Layout layout : {Layout::transposed, Layout::channels_last, Layout::heads_swapped}) {
        layout_ = {{choice.key, static_cast<Index>(layout)}};
        if (!is_taken(safest_.value().with(layout_))) continue;
        safe_.insert(layout_.begin(), layout_.end());
        return true;
      }
    }
    return false;
  }

  Index mildest_value(const Culprit& culprit) {
    const Choice& choice = culprit.choice;
    if (choice.key.kind != ChoiceKind::size) return safe_value(choice);
    for (const Index length : lengths_near(choice.value, safe_value(choice))) {
      if (is_taken(culprit.taken.with({{choice.key, length}}))) return length;
    }
    return safe_value(choice);
  }

  bool is_taken(const std::optional<ExploredCase>& explored) {
    if (!explored || runner_.should_stop()) return false;
    const auto [found, is_new] = answers_.try_emplace(explored->settings(), false);
    if (is_new) found->second = is_within_budget(*explored) && ask(*explored);
    return found->second;
  }

  bool is_within_budget(const ExploredCase& explored) const {
    if (explored.is_as_given()) return true;
    return explored.entries() <= most_entries_ && explored.is_within_max_entries() && is_affordable(explored);
  }

  // A forward that refuses needs no verdict to show that.
  bool ask(const ExploredCase& explored) const {
    if (!is_refused_at_once_) {
      const CaseResult result = runner_.judge(explored, id_, runner_.options.timeout);
      return !is_refusal(result) && result.status != Status::skipped;
    }
    try {
      const Case realised = explored.realise(id_, runner_.options.seed);
      if (explored.subject().refusal_of_baseline(explored, realised)) return false;
      runner_.case_runner.lend(runner_.device)->run(realised.graph, input_values(realised));
      return true;
    } catch (const DeviceFailure& failure) {
      return failure.fault != Fault::exception && failure.fault != Fault::unsupported;
    } catch (const InputError&) {
      return false;
    }
  }

  const DeviceRunner& runner_;
  const std::string& id_;
  bool is_refused_at_once_;
  Index most_entries_;
  Settings safe_;                       // the values that the kernel is likely to take, where not the simplest
  std::optional<ExploredCase> safest_;  // with all of them
  Settings layout_;
  std::map<Settings, bool> answers_;
};

}  // namespace

std::optional<TakenVariant> nearest_taken_variant(const ExploredCase& refused, const CaseResult& result,
                                                  const std::string& id, const DeviceRunner& runner) {
  return Mender(refused, result, id, runner).mend(refused);
}

}  // namespace opvet::explorer
