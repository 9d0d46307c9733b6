#include "explore/subjects/steer.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace opvet::explorer {
namespace {

// A change may undo an earlier one, where two promises are about one choice.
constexpr int kMostChanges = 8;

class Steerer {
 public:
  Steerer(const Subject& subject, const Chooser& chooser, DType dtype)
      : subject_(subject), chooser_(chooser), dtype_(dtype) {}

  std::optional<Settings> run() {
    for (int change = 0; change < kMostChanges; ++change) {
      Chooser chooser = chooser_.with(changes_);
      const CaseOutline outline = subject_.outline(chooser, dtype_);
      const Graph& graph = outline.builder.draft().graph;
      const std::optional<Breach> breach = breach_of(subject_.steering.contract, graph);
      if (!breach) return changes_;
      if (!breach->input) return std::nullopt;
      const std::string& input = graph.name_of(graph.inputs[*breach->input]);
      const Shape& shape = graph.type_of(graph.inputs[*breach->input]).shape;
      const std::vector<Choice> choices = chooser.take_record();
      if (!std::ranges::any_of(choices, [&](const Choice& choice) {
            return breach->size != nullptr ? mend_size(choice, *breach->size, shape) : mend_rank(choice, input);
          }))
        return std::nullopt;
    }
    return std::nullopt;
  }

 private:
  std::optional<Shape> shape_with(const ChoiceKey& key, Index value, const std::string& input) const {
    Settings changes = changes_;
    changes[key] = value;
    Chooser chooser = chooser_.with(changes);
    try {
      const CaseOutline outline = subject_.outline(chooser, dtype_);
      const Graph& graph = outline.builder.draft().graph;
      const std::optional<std::size_t> place = graph.find_input(input);
      return place ? std::optional(graph.type_of(graph.inputs[*place]).shape) : std::nullopt;
    } catch (const OpError&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  // An axis is a multiple of the choice plus a rest, so one trial tells how far to move the choice.
  bool mend_size(const Choice& choice, const SizePromise& promise, const Shape& shape) {
    if (choice.key.kind != ChoiceKind::size) return false;
    const Index axis = promise.axis < 0 ? promise.axis + std::ssize(shape) : promise.axis;
    const auto length_at = [&](Index value) {
      const std::optional<Shape> other = shape_with(choice.key, value, promise.input);
      return other && other->size() == shape.size() ? (*other)[axis] : shape[axis];
    };
    const Index wanted = promise.nearest(shape[axis]).value();
    const Index step = std::max<Index>(std::abs(wanted - shape[axis]), 1);
    const Index slope = (length_at(choice.value + step) - shape[axis]) / step;
    const std::array values{wanted, choice.value + (slope > 0 ? (wanted - shape[axis]) / slope : 0),
                            wanted / std::max<Index>(slope, 1)};
    const auto* found = std::ranges::find_if(values, [&](Index value) { return promise.allows(length_at(value)); });
    if (found != values.end()) changes_[choice.key] = *found;
    return found != values.end();
  }

  bool mend_rank(const Choice& choice, const std::string& input) {
    if (choice.key.kind != ChoiceKind::pick) return false;
    const auto found = std::ranges::find_if(choice.options, [&](Index option) {
      const std::optional<Shape> shape = shape_with(choice.key, option, input);
      return shape && std::ranges::count(subject_.steering.contract.ranks.at(input), std::ssize(*shape)) > 0;
    });
    if (found != choice.options.end()) changes_[choice.key] = *found;
    return found != choice.options.end();
  }

  const Subject& subject_;
  const Chooser& chooser_;
  DType dtype_;
  Settings changes_;
};

}  // namespace

std::optional<Settings> settings_inside_contract(const Subject& subject, const Chooser& chooser, DType dtype) {
  return Steerer(subject, chooser, dtype).run();
}

}  // namespace opvet::explorer
