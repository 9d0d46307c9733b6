#include "explore/shrink/shrink.hpp"

#include <algorithm>
#include <utility>

namespace opvet::explorer {
namespace {

// One simplification may allow another, so the passes repeat.
constexpr int kMostShrinkPasses = 4;
// Enough to find an exact limit between two lengths that are 128 apart.
constexpr int kMostBisections = 7;

class Shrinker {
 public:
  Shrinker(ExploredCase failing, Prober& prober) : best_(std::move(failing)), prober_(prober) {}

  Shrunk run() {
    using enum ChoiceKind;
    // Many choices are simplified at once first, since each failing probe may cost a time-out.
    if (!simplify_all({layout, size, pick, attribute, presence, focus, cotangent, order, family})) {
      simplify_all({order});
      simplify_all({size, pick, attribute, presence});
      simplify_all({layout, focus, cotangent});
    }
    if (best_.graph().inputs.size() > kMostListedInputs) simplify_all({values});
    simplify_all({reach});
    // A wide dtype resolves more, so a limit shows exactly.
    if (best_.dtype() != DType::float32 && !attempt({{{dtype}, static_cast<Index>(DType::float32)}}) &&
        is_half(best_.dtype())) {
      attempt({{{dtype}, static_cast<Index>(DType::float64)}});
    }
    for (int pass = 0; pass < kMostShrinkPasses; ++pass) {
      const Settings before = best_.settings();
      for (const ChoiceKind kind : {family, order, values, reach, layout, presence, focus, cotangent})
        simplify_each(kind);
      shorten_axes();
      for (const ChoiceKind kind : {pick, attribute}) simplify_each(kind);
      merge_axes();
      move_only_long_axis();
      if (best_.settings() == before) break;
    }
    ExploredCase uncut = best_;
    cut_out_failing_values();
    simplify_each(digits);
    return {std::move(uncut), std::move(best_)};
  }

 private:
  // Takes the changes if the failure stays.
  bool attempt(const Settings& changes, AxisEnd end = AxisEnd::head) {
    std::optional<ExploredCase> explored = best_.with(changes, end);
    // A choice falls back to its simplest option where it cannot have the one that is set.
    if (explored && changes.contains({ChoiceKind::dtype}) &&
        explored->value_of({ChoiceKind::dtype}) != changes.begin()->second)
      return false;
    if (!explored || explored->settings() == best_.settings() || prober_.probe(explored) != Probe::same) return false;
    best_ = std::move(*explored);
    return true;
  }

  std::vector<Choice> choices_of(ChoiceKind kind) const {
    std::vector<Choice> choices = best_.choices();
    std::erase_if(choices, [&](const Choice& choice) { return choice.key.kind != kind; });
    return choices;
  }

  bool simplify_all(std::initializer_list<ChoiceKind> kinds) {
    Settings changes;
    for (const ChoiceKind kind : kinds) {
      for (const Choice& choice : choices_of(kind)) changes[choice.key] = choice.simplest();
    }
    return attempt(changes);
  }

  void simplify_each(ChoiceKind kind) {
    for (const Choice& choice : choices_of(kind)) {
      for (const Index option : choice.options) {
        if (option == choice.value || !best_.value_of(choice.key) || attempt({{choice.key, option}})) break;
        // Only picks, orders and reaches are on a scale. A later layout combines some of the first few.
        const bool may_be_part = kind == ChoiceKind::layout && choice.value > static_cast<Index>(Layout::broadcast) &&
                                 option < static_cast<Index>(Layout::offset);
        if (kind != ChoiceKind::pick && kind != ChoiceKind::order && kind != ChoiceKind::reach && !may_be_part) break;
      }
    }
  }

  // The shortest first, which makes the probes of the longest cheap. Then equal ones together, in case that matters.
  void shorten_axes() {
    std::vector<Choice> axes = choices_of(ChoiceKind::size);
    std::ranges::stable_sort(axes, {}, &Choice::value);
    for (const Choice& axis : axes) shorten({axis.key}, axis.value);
    std::map<Index, std::vector<ChoiceKey>> by_length;
    for (const Choice& axis : choices_of(ChoiceKind::size)) by_length[axis.value].push_back(axis.key);
    for (const auto& [length, keys] : by_length) {
      if (keys.size() > 1) shorten(keys, length);
    }
  }

  // Climbs 1, 2, 3, 5, 9, 17, …, since limits lie at powers of two, then bisects.
  void shorten(const std::vector<ChoiceKey>& axes, Index length, AxisEnd end = AxisEnd::head) {
    const auto fails_at = [&](Index candidate) {
      Settings changes;
      for (const ChoiceKey& axis : axes) changes[axis] = candidate;
      if (!attempt(changes, end)) return false;
      length = candidate;
      return true;
    };
    if (length == 0) fails_at(1);
    Index passing = 0;
    for (Index step = 1; step < length && !fails_at(step); step = step < 3 ? step + 1 : 2 * step - 1) passing = step;
    // A failure that one entry less removes is most likely at its limit.
    if (length - passing > 1 && !fails_at(length - 1)) return;
    for (int round = 0; round < kMostBisections && length - passing > 1; ++round) {
      const Index middle = (passing + length) / 2;
      if (!fails_at(middle)) passing = middle;
    }
  }

  // Where a failure needs certain values, new ones at each size stop the shrinking at a length that means nothing.
  // So the values are pinned, and both ends of each axis are cut away.
  void cut_out_failing_values() {
    const Index entries = best_.entries();
    // A long case that fails in a single entry has had an unlucky value, and little of the budget is left for it.
    if (const CheckResult* check = prober_.result_of(best_).first_failure(); check != nullptr && check->mismatches == 1)
      prober_.renew();
    ExploredCase unpinned = std::exchange(best_, best_.pinned());
    for (const Choice& axis : choices_of(ChoiceKind::size)) {
      for (const AxisEnd end : {AxisEnd::head, AxisEnd::tail}) {
        const Index length = best_.value_of(axis.key).value_or(0);
        if (length > 1 && attempt({{axis.key, length - 1}}, end)) shorten({axis.key}, length - 1, end);
      }
    }
    if (best_.entries() < entries) {
      for (const ChoiceKind kind : {ChoiceKind::pick, ChoiceKind::presence}) simplify_each(kind);
    } else {
      best_ = std::move(unpinned);
    }
  }

  // Where only the product of the lengths matters, the first axis gets all of it. Failures of one cause then shrink to
  // the same case.
  void merge_axes() {
    std::vector<Choice> axes = choices_of(ChoiceKind::size);
    for (std::size_t to = 0; to < axes.size(); ++to) {
      for (std::size_t from = to + 1; from < axes.size(); ++from) {
        if (axes[to].value == 0 || axes[from].value == 1) continue;
        const Settings merged{{axes[to].key, axes[to].value * axes[from].value}, {axes[from].key, 1}};
        const std::optional<ExploredCase> explored = best_.with(merged);
        if (!explored || explored->entries() > 2 * best_.entries() || !attempt(merged)) continue;
        axes[to].value *= std::exchange(axes[from].value, 1);
      }
    }
  }

  // The simplest picks may give a case other axes, so its one long axis is tried as each of those.
  void move_only_long_axis() {
    Settings simplest;
    std::vector<Index> long_axes;
    for (const Choice& choice : best_.choices()) {
      const bool is_size = choice.key.kind == ChoiceKind::size;
      if (is_size && choice.value != 1) long_axes.push_back(choice.value);
      if (is_size || choice.key.kind == ChoiceKind::pick) simplest[choice.key] = choice.simplest();
    }
    const auto is_simplest = [](const Choice& choice) { return choice.value == choice.simplest(); };
    const std::optional<ExploredCase> least = best_.with(simplest);
    if (long_axes.size() != 1 || !least || std::ranges::all_of(choices_of(ChoiceKind::pick), is_simplest)) return;
    for (const Choice& axis : least->choices()) {
      Settings moved = simplest;
      moved[axis.key] = long_axes[0];
      if (axis.key.kind == ChoiceKind::size && attempt(moved)) return;
    }
  }

  ExploredCase best_;
  Prober& prober_;
};

}  // namespace

Shrunk shrink(ExploredCase failing, Prober& prober) { return Shrinker(std::move(failing), prober).run(); }

}  // namespace opvet::explorer
